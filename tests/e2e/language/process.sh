# D's view of a process is the one that the guest's /proc has.
vdtrace -q -c "sh -c 'cd /tmp; exec 5>>log; echo text >&5; cut -d\" \" -f1,2,4-6,20 /proc/\$\$/stat; cut -d\" \" -f3 /proc/version; :' one" -n '
    syscall::write:entry /pid == $target/ {
        printf("%d (%s) %d %d %d %d\n", pid, execname, ppid, curpsinfo->pr_pgid, curpsinfo->pr_sid, curpsinfo->pr_nlwp);
        printf("%s\n", `init_uts_ns.name.release);
        printf("= %s %s %s %s %d\n", cwd, root, fds[arg0].fi_pathname, fds[5].fi_name, !!(fds[5].fi_oflags & O_APPEND));
        printf("= %d %d %d %c %s\n", tid == curlwpsinfo->pr_lwpid, uid, curpsinfo->pr_argc, curlwpsinfo->pr_sname,
            substr(curpsinfo->pr_psargs, 0, 13));
        printf("= %d %d %d %d\n", progenyof(1), progenyof(2), uregs[R_RDX], curcpu->cpu_id);
        printf("= %s %s\n", copyinstr(arg1, 4), substr(stringof((char *)arg1), 0, 4));
    }' -o ours >theirs
same "$(grep . theirs)" "$(head -n 2 ours)"
same '/tmp / /tmp/log log 1 1 0 4 O sh -c cd /tmp 1 0 5 0 text text' "$(sed -n 's/^= //p' ours | xargs)"
