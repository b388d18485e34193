# engines: emu
# The console's shell is traced like anything else, and its exit ends the run.
printf 'echo $((6 * 7)) >/tmp/answer\ncat /tmp/answer\nexit\n' |
    vdtrace --console -qn 'syscall::openat:entry /copyinstr(arg1) == "/tmp/answer"/ { @ = count(); }
        END { printa("opens: %@d\n", @); }' | tr -d '\r' >output
grep -qx 42 output
grep -q 'opens: 2$' output
