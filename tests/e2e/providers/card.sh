# engines: emu
# The same counts hold for a transfer each way through the network card.
# shellcheck source=tests/e2e/network/data/isolated
. "$HERE/../network/data/isolated"
head -c 300000 /dev/urandom >sent
cat >guest <<'END'
echo listening
nc -l -p 7 -e head -c 300000
sleep 1
cat /proc/net/snmp /proc/net/netstat /proc/net/snmp6
END
vdtrace --forward 7007:7 --share .:/here -s "$HERE/data/packets.d" -c 'sh /here/guest' \
    -n 'mib:::tcpInDataInorderBytes, mib:::tcpInDataUnorderBytes { @["stream bytes received"] = sum(arg0); }' >counts &
await listening counts
until "$busybox" nc 127.0.0.1 7007 <sent >received && [ -s received ]; do sleep 0.1; done
wait $!
same 'stream bytes 300000 stream bytes received 300000 stream bytes sent 300000 enough counters' \
    "$(awk -v least=12 -f "$HERE/data/compare.awk" counts | xargs)"
