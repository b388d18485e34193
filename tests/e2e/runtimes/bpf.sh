# engines: emu
# A BPF program's frame has the name that /proc/kallsyms gives it, also once it is gone, and the stack goes on below it.
for kernel in ${KERNELS:-$BUILD/share/vdtrace/guest $BUILD/kernels/debian-newest}; do
    vdtrace --kernel "$kernel/boot/vmlinuz" --share "$BUILD/tests/programs:/programs" -c 'sh -c "/programs/filter; sleep 1"' \
        -qn 'fbt::bpf_ktime_get_ns:entry { @[stack()] = count(); }' >out
    same "bpf\`$(head -n 1 out)" "$(grep -o 'bpf`[^+]*' out)"
    grep -q unix_dgram_sendmsg out
done
