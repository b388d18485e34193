# A forwarded port leads in from the host's loopback alone, data arrives whole both ways, and the guest has no way out.
# shellcheck source=tests/e2e/network/data/isolated
. "$HERE/data/isolated"
mkdir www
echo outside >www/index.html
background "$busybox" httpd -f -p 8000 -h www
head -c 300000 /dev/urandom >sent
cat >www/guest <<END
wget -q -O - $OUTSIDE:8000 2>/dev/null || echo shut in
echo listening
nc -l -p 7 -e head -c 300000
END
background vdtrace --forward 7007:7 --share www:/www -qn 'END {}' -c 'sh /www/guest' >said
await listening said
same 'shut in' "$(head -n 1 said)"
same 127.0.0.1:7007 "$("$busybox" netstat -ltn 2>/dev/null | grep -o '[0-9.]*:7007')"
until "$busybox" nc 127.0.0.1 7007 <sent >received && [ -s received ]; do sleep 0.1; done
cmp sent received
