# engines: emu
program='syscall::write:entry /pid == $target/ { printf("about to write %d\n", arg2); } END { printf("end\n"); }'
vdtrace -qn "$program" -c "sh -c 'echo one; sleep 1; echo three'"

head -c 1000000 /dev/urandom >noise
vdtrace -qn 'END {}' -c cat <noise >copy
echo >>noise # as dtrace does, vdtrace ends with a newline
cmp noise copy

vdtrace -qn 'BEGIN { printf("first\n"); exit(0); }' -o log
vdtrace -qn 'BEGIN { printf("second\n"); exit(0); }' -o log
grep . log
