# sched and vminfo agree with the kernel's own accounts of a thread, and locks are released as often as taken.
same 'switches 0 faults 0 slept 3 woken 3 mutexes 0 queue 0' "$(vdtrace -c 'sh -c "for i in 1 2 3; do read -t 0.01 <>/dev/ptmx; done"' -qn '
    int on;
    inline int mine = pid == $target && on;
    inline long switches = curthread->nvcsw + curthread->nivcsw;
    inline long faults = curthread->min_flt + curthread->maj_flt;
    syscall::execve:return /pid == $target/ { on = 1; s = switches; f = faults; }
    sched:::off-cpu /mine/ { s++; }
    vminfo:::as_fault /mine/ { f += arg0; }
    sched:::sleep /mine/ { slept++; }
    sched:::wakeup /on && args[1]->pr_pid == $target/ { woken++; }
    sched:::enqueue /on && args[1]->pr_pid == $target/ { queued++; }
    sched:::dequeue /on && args[1]->pr_pid == $target/ { queued--; }
    lockstat:::adaptive-acquire /mine/ { held++; taken++; }
    lockstat:::adaptive-release /mine/ { held--; }
    syscall::exit_group:entry /mine/ {
        printf("switches %d faults %d slept %d woken %d ", s - switches, f - faults, slept, woken);
        printf("mutexes %d queue %d", taken ? held : -1, queued);
        on = 0;
    }')"
