# engines: emu
# More probes change neither the timestamps nor the final machine.
trace() {
    vdtrace -q --stats "$@" -c 'sh -c "ls /bin | sort -r | wc; sleep 0.1"' \
        -n 'syscall:::entry { printf("%d %d %s\n", timestamp, pid, probefunc); }' 2>stats
    grep -E '^vdtrace: (instructions|input digest|state digest): ' stats
}
hits() {
    sed -n 's/^vdtrace: firings: //p' stats
}
for cpus in 1 16 4; do
    trace --cpus $cpus >plain
    few=$(hits)
    trace --cpus $cpus -n 'fbt::vfs_*:, tick-997, profile-4999 { n++; }' >some
    [ "$(hits)" -gt "$few" ]
    cmp plain some
done
trace --cpus 4 -n 'fbt:vmlinux:: { n++; }' >all
[ "$(hits)" -gt $((few * 100)) ]
cmp plain all
