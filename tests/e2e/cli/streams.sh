# The commands' streams are vdtrace's, and what they print stands in order with the trace.
program='syscall::write:entry /pid == $target && arg0 == 1/ { printf("[%d]", arg2); }'
printf 'a b\n' | vdtrace -qn "$program" -c "sh -c 'read -r line; echo \"\$line\"; echo aside >&2; echo last'" >out 2>err
head -n 1 out | grep -qx '\[4\].*a b'
grep -q 'last' out
same aside "$(cat err)"
