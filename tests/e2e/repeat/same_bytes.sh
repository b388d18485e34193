# engines: emu
# Runs give the same bytes with the cache cold, warm or off, the host idle or busy, and stdout a file or a slow pipe.
export XDG_CACHE_HOME="$PWD/cache"
trace() {
    vdtrace -q --stats "$@" -c 'sh -c "ls /bin | sort -r | wc; date; head -c 8 /dev/urandom | od -x"' \
        -n 'syscall:::entry { printf("%d %d %d %s\n", timestamp, walltimestamp, pid, probefunc); }' 2>&1
}
trace >cold
[ "$(wc -l <cold)" -gt 200 ]
grep -q '^vdtrace: state digest: ' cold

for run in 1 2 3 4 5 6 7 8; do
    trace >"warm$run"
    trace >"busy$run" &
done
wait
trace | { sleep 1 && cat; } >piped
trace -x jit=off >interpreted
trace -x bootcache=off >uncached
for run in warm* busy* piped interpreted uncached; do
    cmp cold "$run"
done

for cpus in 4 16; do
    trace --cpus $cpus >cold
    trace --cpus $cpus | cmp cold -
    trace --cpus $cpus -x jit=off | cmp cold -
done
