# Tracepoints give their arguments while the guest's own tracing is off, and kinst any instruction's registers.
same 'exec /bin/sh exec /bin/true kinst 1 signal 10 to sh switch 1' "$(vdtrace -qn '
    sdt:::sched_process_exec { printf("exec %s\n", stringof(args[2]->filename)); }
    sdt:::signal_generate /args[0] == SIGUSR1/ { printf("signal %d to %s\n", args[0], args[2]->comm); }
    sdt:::sched_switch { switches++; right += args[1] == curthread && args[2] != curthread; }
    kinst::vfs_write:0 /pid == $target/ { size = regs[R_RDX]; }
    END { printf("switch %d\nkinst %d\n", switches && right == switches, size == 6); }' \
    -c "/bin/sh -c 'trap : USR1; echo hello >/dev/null; kill -USR1 \$\$; /bin/true; :'" | sort | xargs)"
