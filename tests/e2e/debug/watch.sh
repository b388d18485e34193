# A range of a process and one of the kernel, on either engine.
watched() {
    vdtrace -q --share "$BUILD/tests/programs:/programs" -c /programs/watched "$@"
}
same 'write 0 8 0 5 main read 0 8 5 5 main write 0 8 5 7 main write 0 8 7 7 main' "$(watched -n '
    pid$target::show:entry { watch(arg0, arg1); }
    watch:::read, watch:::write /regs[R_RIP] < 0x800000/ {
        printf("%s %d %d %d %d ", probename, arg0 - arg4, arg1, arg2, arg3); ufunc(regs[R_RIP]); printf("\n"); }' |
    sed 's/ *watched`/ /' | xargs)"

# The kernel's own count of forks is the reference.
vdtrace -q --cpus 2 -c 'sh -c "grep ^processes /proc/stat; ls | cat >/dev/null; grep ^processes /proc/stat"' -n '
    BEGIN { watch(&`total_forks, 8); }
    watch:::write { printf("%d %d %a\n", arg3 - arg2, arg3, regs[R_RIP]); }' >forks
same "$(sed -n 's/^processes //p' forks | tail -n 1)" "$(awk '/^1 / { last = $2 } END { print last }' forks)"
same '' "$(grep -v -e '^processes' -e '^1 [0-9]* vmlinux`copy_process+' forks)"

ends 0 'it is not mapped' vdtrace -qn 'BEGIN { watch(0xffffdead00000000, 8); } BEGIN { trace("kept"); exit(0); }' >kept
same kept "$(cat kept)"
[ "$ENGINE" = emu ] || ends 0 'KVM has four debug registers' vdtrace -qn 'BEGIN { watch(&`init_task, 40); } watch:::write {} BEGIN { exit(0); }'
