# Threads and processes stay who they are, whatever the kernel does with their pids and their parents.
# rig: long
run() { vdtrace --share "$BUILD/tests/programs:/p" -q "$@"; }
step='syscall::getpriority:entry /arg0 == 99/'

# The thread that calls execve keeps its variables and its clock, and gets none of its leader's.
same '1:0:0 2:0:0 3:2:0 1' "$(run -c /p/identity -n 'self int last, leader; self uint64_t time; '"$step"' {
    printf("%d:%d:%d ", arg1, self->last, self->leader); self->leader = arg1 == 1; self->last = arg1;
    onward = vtimestamp > self->time && self->time; self->time = vtimestamp; } END { trace(onward); }' | xargs)"
# A thread has no variables of the dead one whose task_struct it has.
same '50 0 1' "$(run -c '/p/identity threads' -n 'self int seen; int used[void *]; '"$step"' {
    steps++; stale += self->seen; self->seen = 1; reused += used[curthread]; used[curthread] = 1; }
    END { printf("%d %d %d", steps, stale, reused > 0); }')"

same '1 1 0' "$(run -c '/p/identity orphan' -n "$step"' { printf("%d %d %d", ppid, progenyof($target), progenyof(2)); }')"

target=$(run -c true -n 'BEGIN { printf("%d", $target); }')
same 'pid 7 call 7 1 1 call 6 1 0' "$(run -c '/p/identity step 7' -c "/p/identity reuse $target" -n '
    pid$target:a.out:step:entry { printf("pid %d ", arg0); }
    '"$step"' { printf("call %d %d %d ", arg1, pid == $target, progenyof($target)); }' | xargs)"

# Another process's arguments are counted in its own memory.
same '3 sleep 9 8' "$(run -c "sh -c 'sleep 9 8 & sleep 0.1; kill \$!'" -n 'proc:::signal-send /args[2] == SIGTERM/ {
    printf("%d %s", args[1]->pr_argc, args[1]->pr_psargs); }' 2>/dev/null)"
