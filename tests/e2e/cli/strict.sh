# engines: emu
# Whatever makes a trace less than whole ends a strict run with status 1, after END. A hint does not.
strict() {
    ends 1 "--strict: the run fails because of $1" vdtrace --strict -qn 'END { printf("end"); }' "$2" "$3" "$4" "$5" >out
    grep -q end out
}
strict 'an error in a clause' -n 'tick-1ms { trace(*(int *)0); }' -x bufpolicy=switch
strict 'an error in a clause' -n 'tick-1ms { trace(*(int *)0); }' -x bufpolicy=ring
strict 'an error in a clause' -n 'BEGIN { setopt("nonsense"); }' -x bufpolicy=switch
strict 'an error in a clause' -n 'BEGIN { exit(0); }' -n 'END { trace(1 / (pid - 1)); }'
strict 'data that was dropped or cut' -n 'tick-1ms { a[timestamp] = 1; }' -x dynvarsize=1k
strict 'data that was dropped or cut' -xstrsize=4 '-nsyscall::openat:entry { trace(copyinstr(arg1)); }' -c 'cat /dev/null'
strict 'a command that failed' -c 'sleep 1000' -c 'sh -c "exit 3"'
strict 'a warning' -c 'sh -c "echo f >/proc/sysrq-trigger; sleep 1000"' -c 'sleep 1000'

ends 0 'libc calls openat' vdtrace --strict -qn 'syscall::open:entry {}' -c 'cat /dev/null'
ends 7 '' vdtrace --strict -qn 'tick-1ms { exit(7); }' -c 'sleep 1000'
