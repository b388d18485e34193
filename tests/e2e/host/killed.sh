# engines: emu
# kill -9 loses nothing that the guest has flushed to a disk, and leaves a cache that the next run can use.
export XDG_CACHE_HOME="$PWD/cache" TMPDIR="$PWD/tmp"
mkdir tmp
run() {
    vdtrace -q --stats -c true -n 'syscall:::entry { @ = count(); }' 2>&1
}
XDG_CACHE_HOME=$PWD/other-cache run >expected

# Each of these dies as soon as it has one more file open in the cache, which is while it writes that file.
for _ in 1 2 3; do
    vdtrace -q -c 'sleep 1000' --realtime -n 'syscall:::entry { @ = count(); }' >out &
    while ! readlink /proc/$!/fd/* | grep -qF "$XDG_CACHE_HOME/vdtrace/"; do :; done
    kill -9 $!
    wait $! || true
done
run | cmp expected -

truncate -s 1M disk
vdtrace -q --disk disk:rw --realtime -n 'BEGIN {}' >out \
    -c 'sh -c "echo kept | dd of=/dev/vda conv=sync,fsync status=none; echo flushed; sleep 1000"' &
await flushed out
kill -9 $!
wait $! || true
same kept "$(head -n 1 disk)"
same '' "$(ls tmp)"
