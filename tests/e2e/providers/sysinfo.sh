# engines: emu
# sysinfo agrees with the kernel's own accounts of a thread's I/O and of the machine's forks and switches.
same '0 0 0 0 0 0 moved' "$(vdtrace -c 'sh -c "read a </proc/version; cat /proc/version; sleep 0.1; echo done; exec cp /bin/busybox /tmp/copy"' -qn '
    int on;
    inline int mine = pid == $target && on;
    inline long switches = ((struct rq *)&`runqueues)->nr_switches;
    long n[string];
    syscall::execve:return /pid == $target && !on/ {
        on = 1;
        n["readch"] = curthread->ioac.rchar; n["writech"] = curthread->ioac.wchar;
        n["sysread"] = curthread->ioac.syscr; n["syswrite"] = curthread->ioac.syscw;
        n["nthreads"] = `total_forks; n["pswitch"] = switches;
    }
    /* The kernel also counts what it reads of a program that it loads. */
    fbt::kernel_read:return /mine/ { n["readch"] += arg1; n["sysread"]++; }
    sysinfo:::readch, sysinfo:::writech, sysinfo:::sysread, sysinfo:::syswrite /mine/ { n[probename] += arg0; }
    sysinfo:::nthreads, sysinfo:::pswitch /on/ { n[probename] += arg0; }
    syscall::exit_group:entry /mine/ {
        printf("%d %d %d %d %d %d %s\n", n["readch"] - curthread->ioac.rchar, n["writech"] - curthread->ioac.wchar,
            n["sysread"] - curthread->ioac.syscr, n["syswrite"] - curthread->ioac.syscw,
            n["nthreads"] - `total_forks, n["pswitch"] - switches, n["writech"] > 1000000 ? "moved" : "little");
    }' | grep "^-*[0-9]")"
