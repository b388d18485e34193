# rig: long
# ip, udp, tcp and mib count what the guest's /proc counts, and add up to the size of a known transfer.
cat >guest <<'END'
ip link set lo mtu 1500 up
/programs/traffic
ping -c 2 127.0.0.1 >/dev/null
sleep 1
cat /proc/net/snmp /proc/net/netstat /proc/net/snmp6
END
kernels=${KERNELS:-$BUILD/share/vdtrace/guest}
[ "$ENGINE" = kvm ] || kernels=${KERNELS:-$kernels $BUILD/kernels/debian-newest}
for kernel in $kernels; do
    vdtrace --strict --kernel "$kernel/boot/vmlinuz" --share .:/here --share "$BUILD/tests/programs:/programs" \
        -s "$HERE/data/packets.d" -c 'sh -e /here/guest' >counts
    grep -qE '^probe.TcpRetransSegs' counts
    same "$kernel datagram bytes 1000 stream bytes 600000 stream bytes sent 600000 enough counters" \
        "$kernel $(awk -v least=30 -f "$HERE/data/compare.awk" counts | xargs)"
done
