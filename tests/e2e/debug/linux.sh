# rig: long
# timeout: 1800
# Real gdb on two vCPUs of either engine: breakpoints beside probes, steps, watchpoints, modules, writes and a crash.
# shellcheck source=tests/e2e/debug/data/common.sh
. "$HERE/data/common.sh"
printf %s 'fbt:planted:store_sample*:entry { n++; } END { printf("%d samples\n", n); }' >count.d
debug "--cpus 2 --modules $PLANTED --fail-on-oops -qs count.d -c \"$(bug stray)\"" 'break store_sample' continue \
    'continue 2' 'print index' 'info threads' 'stepi' finish next delete 'watch -l station.sensor' continue delete \
    'set var thermometer.reading = 22' 'print thermometer' continue backtrace continue >said
has said 'Thread 2 hit Breakpoint 1, store_sample' '^.1 = 2$' 'Thread 1 \(CPU 0' 'Thread 2 \(CPU 1, sampler' 'take_samples' \
    'Thread 2 hit Hardware watchpoint' 'New value = .* 0x3f0$' 'reading = 22' 'Thread 1 received signal SIGSEGV' \
    "^#0 .*read_sensor .*planted.c:$(line_of 'the crash')\$" ' in vfs_write ' 'exited with code 0175'
has said '^9 samples$'
