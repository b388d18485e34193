# engines: emu
# sanitized: yes
# A task whose lists loop and whose pointers are wild costs errors in the clauses that follow them, and no more.
truncate -s 1M disk
set -- -q --disk disk --share "$BUILD/guests:/guests"
# The ordinary build boots faster, into the same cache.
"$BUILD/vdtrace" --engine emu "$@" -c true -n '
    BEGIN {
        printf("%#x %d %d\n", (uintptr_t)&`init_task, offsetof(struct task_struct, tasks), offsetof(struct task_struct, pid));
        printf("%d %d %d\n", offsetof(struct task_struct, tasks), offsetof(struct task_struct, sibling),
            offsetof(struct task_struct, comm));
        printf("%d %d %d %d %d\n", offsetof(struct task_struct, real_parent), offsetof(struct task_struct, parent),
            offsetof(struct task_struct, files), offsetof(struct task_struct, fs), offsetof(struct task_struct, real_cred));
    }' >layout
{ read -r where && read -r tasks sibling name && read -r pointers; } <layout

cat >follow.d <<'EOF'
syscall::sched_get_priority_max:entry { @calls = count(); }
syscall::sched_get_priority_max:entry { @names[execname] = count(); }
syscall::sched_get_priority_max:entry { n += ppid; }
syscall::sched_get_priority_max:entry { n += progenyof(12345); }
syscall::sched_get_priority_max:entry { n += uid + gid; }
syscall::sched_get_priority_max:entry { s = cwd; }
syscall::sched_get_priority_max:entry { s = fds[0].fi_pathname; }
syscall::sched_get_priority_max:entry { s = syscallargs; }
syscall::sched_get_priority_max:entry { n += xlate <csinfo_t> ((struct sock *)curthread).cs_pid; }
syscall::sched_get_priority_max:entry { s = curpsinfo->pr_psargs; }
syscall::sched_get_priority_max:entry { @stacks[stack(), ustack()] = count(); }
END { trunc(@stacks); printa("calls %@d\n", @calls); }
EOF

for value in self 0xdead000000000100 0xffffffffffffffff 0xffffffffff5fd000; do
    fields="$tasks=self $sibling=self $name=0x4a325b1b4a325b1b $((name + 8))=0x4a325b1b4a325b1b"
    for offset in $pointers; do
        fields="$fields $offset=$value"
    done
    vdtrace "$@" -s follow.d -c "/guests/scribble $where $fields" >trace 2>said
    grep -qx 'calls 100' trace
    grep -qF '.[2J.[2J' trace
    same 0 "$(cat trace said | grep -c "$(printf '\033')")"
done
grep -q 'error on enabled probe' said
