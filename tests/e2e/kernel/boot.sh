# timeout: 600
# Probes are live from the first instruction, and each initcall is timed.
vdtrace -q --from-boot -c true -n '
    fbt::start_kernel:entry { printf("start_kernel %d\n", pid); }
    fbt::do_one_initcall:entry { self->call = arg0; self->start = timestamp; }
    fbt::do_one_initcall:return { @[func(self->call)] = sum(timestamp - self->start); }
    END { printa("%a %@d\n", @); }' >boot 2>said
same '' "$(grep -v 'while the kernel patched its text' said)"
same 'start_kernel 0' "$(head -n 1 boot)"
[ "$(grep -cE '^vmlinux`[a-z_0-9]+ [1-9]' boot)" -gt 400 ]
grep -q '^vmlinux`inet_init ' boot
