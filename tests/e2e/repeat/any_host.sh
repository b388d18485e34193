# engines: emu
# timeout: 600
# A boot and the benchmark's workloads end in one state on the JIT, on the interpreter, and on another processor.
run() {
    "$@" --engine emu -q --stats -x bootcache=off -n 'syscall:::entry { @ = count(); }' \
        -c 'env BUSYBOX=/bin/busybox sh -s 1' <"$ROOT/bench/guest/workloads.sh" 2>&1
}
for cpus in 1 4 16; do
    run "$VDTRACE" --cpus $cpus >translated
    grep -q '^mark awk' translated
    grep -q '^vdtrace: state digest: ' translated
    run "$VDTRACE" --cpus $cpus -x jit=off | diff translated -
    [ $cpus = 16 ] || run qemu-x86_64 "$VDTRACE" --cpus $cpus | grep -v seccomp | diff translated -
done
