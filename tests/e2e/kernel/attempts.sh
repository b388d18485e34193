# Every attempt at a system call fires once, with the result that the program got.
# rig: long
# check KERNEL DESCRIPTIONS NAMES: the program's own report, for the calls of those names, against the trace.
check() {
    entry=$(echo "$2" | sed s/NAME/entry/g) return=$(echo "$2" | sed s/NAME/return/g)
    seen=$(vdtrace ${1:+--kernel "$1"} --share "$BUILD/tests/programs:/p" -c /p/attempts -qn "
        $entry /arg1 == 0751/ { self->on = 1; entries++; }
        $return /self->on/ { printf(\"trace %s:%s %d\\n\", probemod, probefunc, errno); self->on = 0; returns++; }
        END { printf(\"unanswered %d\\n\", entries - returns); }")
    same "$(echo "$seen" | sed -n 's/^program //p' | grep -E "$3")" "$(echo "$seen" | sed -n 's/^trace //p')"
    same 'unanswered 0' "$(echo "$seen" | grep unanswered)"
}
for kernel in '' "$BUILD/kernels/debian-6.12/boot/vmlinuz"; do
    check "$kernel" syscall:::NAME .
    check "$kernel" syscall::mkdir:NAME,syscall::rmdir:NAME 'mkdir|rmdir'
done

run() { vdtrace --share "$BUILD/tests/programs:/p" -c /p/attempts -qn "$1" | grep -v '^program' | xargs; }
same 'vmlinux 777 vmlinux -1 x32 1073741883 ia32 99999' \
    "$(run 'syscall::unknown:entry { printf("%s %d\n", probemod, arg6); }')"
same 'vmlinux / 751 2 ia32 / 751 2 x32 / 751 2' "$(run 'syscall::mkdir:entry /n++ < 3/ {
    printf("%s %s %o %d\n", probemod, copyinstr((uintptr_t)args[0]), args[1], sizeof(args[1])); }')"
same '-100 1' "$(vdtrace -qc 'sleep 0.001' -c 'cat /dev/null' -n '
    syscall::clock_nanosleep:entry { milliseconds = args[2]->tv_nsec / 1000000; }
    syscall::openat:entry { directory = args[0]; } END { printf("%d %d", directory, milliseconds); }')"
