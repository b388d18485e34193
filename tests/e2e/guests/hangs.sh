# A guest in which nothing can wake the commands is hung at once. One that only waits for long is not.
status=0
vdtrace -q --timeout 120s -c 'sh -c "mkfifo /tmp/pipe; cat /tmp/pipe; echo never"' \
    -n 'PANIC { printf("%s\n", stringof(args[0])); }' >trace 2>said || status=$?
same 125 $status
grep -qE '^the guest is hung in (wait_for_partner|fifo_open): nothing can wake its commands$' trace
grep -A6 '^  blocked, cat (pid' said | grep -q 'vmlinux`fifo_open'
grep -q '^  blocked, sh (pid 1000)' said

same woken "$(vdtrace -qn 'BEGIN {}' -c 'sh -c "mkfifo /tmp/pipe; (sleep 6; echo woken >/tmp/pipe) & cat /tmp/pipe"')"
same 'late' "$(vdtrace -qn 'tick-6s { printf("late"); exit(0); }' -c 'sh -c "mkfifo /tmp/pipe; cat /tmp/pipe"')"
