# engines: emu
# From the crash on one vCPU to the stray write on the other, with gdb and with a script.
# shellcheck source=tests/e2e/debug/data/common.sh
. "$HERE/data/common.sh"
guilty=planted.c:$(line_of 'the stray write')

for more in '' --kaslr; do
    debug "--cpus 2 $more --modules $PLANTED -c \"$(bug stray)\"" continue backtrace 'watch -l station.sensor' \
        reverse-continue backtrace 'print index' >said
    has said 'Thread 1 received signal SIGSEGV' "^#0 .* read_sensor .*planted.c:$(line_of 'the crash')\$" \
        ' in vfs_write ' ' in do_syscall_64 ' 'Thread 2 hit Hardware watchpoint' "^#0 .*store_sample .*$guilty\$" \
        ' in kthread ' '^.1 = 8$'
done

ends 125 "planted\`read_sensor+" vdtrace -q --cpus 2 --modules "$PLANTED" --fail-on-oops -x srclines -c "$(bug stray)" -n '
    fbt:planted:set_off:entry { watch(&planted`station.sensor, 8); }
    watch:::write { printf("%s writes %d\n", execname, arg3); stack(1); }' >said
has said '^sampler writes 1008$' "planted.store_sample.* at .*/$guilty\$"

# A write from gdb mends the pointer in the past, and the new future has no crash.
debug "--cpus 2 --modules $PLANTED --fail-on-oops -c \"$(bug stray)\"" continue 'break read_sensor' reverse-continue \
    'set var station.sensor = &thermometer' delete continue >said
has said SIGSEGV 'Breakpoint 1, read_sensor' 'exited normally'
