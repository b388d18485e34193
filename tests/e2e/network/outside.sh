# engines: emu
# sanitized: yes
# With --net the guest has DHCP, DNS and other machines, but never the host's loopback or a link-local address.
# shellcheck source=tests/e2e/network/data/isolated
. "$HERE/data/isolated"
mkdir www
echo outside >www/index.html
background "$busybox" httpd -f -vv -p 8000 -h www 2>requests
background dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --listen-address=127.0.0.1 --bind-interfaces \
    --host-record=server.test,$OUTSIDE --local=/test/ 2>resolver
await started resolver
cat >www/guest <<END
wget -q -O - server.test:8000
udhcpc -nq -s /bin/true 2>&1 | grep -o 'lease of [0-9.]*'
ping -c 1 -s 60000 10.0.2.2 | grep -o '^60008 bytes'
# The guest sends even its own loopback's addresses to the gateway.
ip address del 127.0.0.1/8 dev lo
echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet
for address in 10.0.2.2 10.0.2.3 10.0.2.4 127.0.0.1 127.8.9.10 $LINK_LOCAL; do
    ip route add \$address via 10.0.2.2
    wget -O - \$address:8000 2>&1 | grep -o 'No route to host'
done | uniq -c
END
set -- --share www:/www -qn 'END {}'
same 'outside lease of 10.0.2.15 60008 bytes 6 No route to host' "$(vdtrace --net --pcap capture "$@" -c 'sh /www/guest' | xargs)"
same 1 "$(grep -c url: requests)"

# The capture is tcpdump's format, in the guest's time.
tcpdump -nAvv -tt -r - <capture >packets 2>/dev/null
grep -q 'A? server.test' packets
grep -q 'GET / HTTP' packets
grep -q 'admin prohibited' packets
same '' "$(grep 'bad cksum\|incorrect\|wrong' packets)"
same 20512224 "$(head -c 8 packets)"

same lo "$(vdtrace "$@" -c 'ls /sys/class/net')"
ends 1 'needs a network card' vdtrace --pcap capture -n BEGIN
ends 2 'takes HOSTPORT:GUESTPORT' vdtrace --forward 0.0.0.0:80:80 -n BEGIN
ends 1 'cannot listen on port 8000: Address already in use' vdtrace --forward 8000:80 -n BEGIN
ends 1 'does not go with a network' vdtrace --net --seeds 2 -n END -c true

# Going back repeats what the guest received, and sends nothing again.
head -c 500000 /dev/urandom >www/large
same "$(md5sum <www/large | cut -c 1-32) 500000" "$(vdtrace --net --rewind 1h -c "sh -c 'wget -q -O - $OUTSIDE:8000/large | md5sum'" \
    -qn 'syscall::read:return /execname == "md5sum"/ { @ = sum(arg0); }' | tr -d - | xargs)"
same 1 "$(grep -c url:/large requests)"
