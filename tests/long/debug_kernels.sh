# engines: emu
# timeout: 14400
# A kernel with sanitizers, and one from clang with kCFI, LTO and frame pointers: all works, and crashes are named.
make -s -C "$ROOT" "BUILD=$BUILD" sanitizer-kernel clang-kernel >&2

# crash KERNEL KIND TITLE [FLAG]...: the title is that, and the LKDTM function is among the first three frames.
crash() {
    kernel=$1 kind=$2 title=$3 status=0
    shift 3
    vdtrace -q --kernel "$BUILD/built/$kernel" --timeout 600s --fail-on-oops --format json "$@" -n 'BEGIN {}' \
        -c "sh -c 'echo $kind >/sys/kernel/debug/provoke-crash/DIRECT'" >trace 2>said || status=$?
    same "$kind 125" "$kind $status"
    same "$title" "$(jq -r 'select(.type == "crash") | .title' trace)"
    grep -qxF "vdtrace: $title" said
    jq -r 'select(.type == "crash") | .stack[:3][]' trace | grep -q "\`lkdtm_$kind+" || same "a frame in $kind" "$(cat trace)"
}

for kernel in sanitizer clang; do
    MAY_LACK=CONFIG_SECCOMP_FILTER all_work --kernel "$BUILD/built/$kernel"
    "$HERE/data/same-instructions" "$BUILD/built/$kernel"
    crash $kernel BUG 'kernel BUG in lkdtm_BUG'
    crash "$kernel" WARNING 'WARNING in lkdtm_WARNING'
    crash "$kernel" WRITE_RO 'BUG: unable to handle page fault in lkdtm_WRITE_RO'
    crash "$kernel" HUNG_TASK 'the guest is hung in lkdtm_HUNG_TASK: nothing can wake its commands'
    crash "$kernel" HUNG_TASK 'INFO: task hung in lkdtm_HUNG_TASK' --append sysctl.kernel.hung_task_timeout_secs=1
done
crash sanitizer EXCEPTION 'general protection fault in lkdtm_EXCEPTION'
crash sanitizer READ_AFTER_FREE 'KASAN: slab-use-after-free in lkdtm_READ_AFTER_FREE'
crash sanitizer SLAB_LINEAR_OVERFLOW 'KASAN: slab-out-of-bounds in lkdtm_SLAB_LINEAR_OVERFLOW'
crash sanitizer SLAB_FREE_DOUBLE 'KASAN: double-free in lkdtm_SLAB_FREE_DOUBLE'
crash sanitizer ARRAY_BOUNDS 'UBSAN: array-index-out-of-bounds in lkdtm_ARRAY_BOUNDS'
crash sanitizer CORRUPT_LIST_ADD 'WARNING in lkdtm_CORRUPT_LIST_ADD'
crash sanitizer REFCOUNT_INC_OVERFLOW 'WARNING in lkdtm_REFCOUNT_INC_OVERFLOW'
crash clang EXCEPTION 'BUG: kernel NULL pointer dereference in lkdtm_EXCEPTION'
crash clang STACK_GUARD_PAGE_LEADING 'BUG: TASK stack guard page was hit in lkdtm_STACK_GUARD_PAGE_LEADING'
crash clang SOFTLOCKUP 'BUG: soft lockup in lkdtm_SOFTLOCKUP' --append watchdog_thresh=1
crash clang SOFTLOCKUP 'INFO: rcu detected stall in lkdtm_SOFTLOCKUP' --cpus 2 --append 'nowatchdog rcupdate.rcu_cpu_stall_timeout=3'

# drgn blames the task that crashed, and finds its stack. Debian 12's knows frame pointers, but not the newest ORC.
ends 125 'wrote the guest' vdtrace --kernel "$BUILD/built/clang" --cpus 2 --fail-on-oops --core core -n 'BEGIN {}' \
    -c "taskset 2 sh -c 'echo BUG >/sys/kernel/debug/provoke-crash/DIRECT'"
same '1000 sh True' "$(/usr/bin/python3 -c '
import drgn, sys
program = drgn.Program()
program.set_core_dump("core")
program.load_debug_info([sys.argv[1]])
thread = program.crashed_thread()
print(thread.tid, thread.object.comm.string_().decode(), thread.stack_trace()[0].name == "lkdtm_BUG")' "$BUILD/built/clang/vmlinux")"
