# With the guest's tracing off, every tracepoint fires as often as ftrace counts it in a twin run with tracing on.
# engines: emu
# The workload fixes these counts, in its own processes.
exact='^(sys_enter|sys_exit|page_fault_user|signal_.*|sched_process_(fork|exec|exit|wait)|task_.*|block_(bio_queue|getrq)|mmap_lock_.*)$'
truncate -s 1M disk
# twin KERNEL on|off
twin() {
    vdtrace ${1:+--kernel "$1"} -q --disk disk:rw --share "$BUILD/tests/programs:/p" --share "$HERE/data:/data" \
        -c "sh /data/twin $2" -n 'int on, first;
        syscall::getpriority:entry /arg0 == 99/ { on = arg1; first = pid; }
        sdt::: /on && probefunc != ""/ { @all[probename] = count(); @workers[probename] = sum(pid > first); }
        END { printa("ours %s %@d %@d\n", @all, @workers); }' >"$2" 2>messages
    same '' "$(cat messages)"
}
# counts FILE WHOSE PATTERN: the names, with the counts in the workload's processes for those that match.
# The page allocator refills its lists at moments that the tracer's own buffers change.
counts() { awk -v whose="$2" -v exact="$3" '$1 == whose && (exact == "." || $2 !~ /zone_locked|pcpu_drain/) { print $2, $2 ~ exact ? $4 : "some" }' "$1" | sort; }

for kernel in '' "$BUILD/kernels/debian-6.12/boot/vmlinuz"; do
    twin "$kernel" on
    twin "$kernel" off
    [ "$(grep -c ^ftrace on)" -gt 60 ]
    same "$(counts on ftrace .)" "$(counts on ours .)"
    same "$(counts on ftrace "$exact")" "$(counts off ours "$exact")"
done

# An argument that only the tracepoint's set-up makes the kernel compute.
same / "$(vdtrace -qc true -n 'sdt:::mmap_lock_released { path = stringof(args[1]); } END { printf("%s", path); }')"
