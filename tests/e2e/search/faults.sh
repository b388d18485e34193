# override(), stores to registers and poke() change what a program sees, and nothing beside it.
cp "$BUILD/tests/programs/victim" .
run() {
    vdtrace -wq --append pti=on --share .:/test -c /test/victim -n "$@"
}
same '15 1 3 0 1 2 1' "$(run 'BEGIN {}')"
same 'returns 7
7 1 3 0 1 2 0' "$(run 'pid$target::triple:entry { override(7); } pid$target::triple:return { printf("returns %d\n", arg1); }')"
same 'errno 12
15 77 -1 12 1 2 1' "$(run 'syscall::getppid:entry { override(77); }
    syscall::dup:entry /pid == $target/ { override(-ENOMEM); } syscall::dup:return { printf("errno %d\n", errno); }')"
same 'returns -23
15 1 -1 23 1 2 1' "$(run 'fbt::__x64_sys_dup:entry { override(-ENFILE); } fbt::__x64_sys_dup:return { printf("returns %d\n", (int)arg1); }')"
same '22 9 40 0 255 2 1' "$(run 'pid$target::triple:entry { uregs[R_RDI] += 2; poke((uint8_t *)arg1, 0x1ff); }
    pid$target::triple:return { regs[R_RAX]++; }
    syscall::getppid:return { uregs[R_RAX] = 9; }
    fbt::__x64_sys_dup:return { regs[R_RAX] = 40; }' 2>&1)"
same 'xinux' "$(vdtrace -wqn 'BEGIN { poke(&`init_uts_ns.name.sysname[0], '"'x'"'); }' -c uname)"

ends 0 'that needs the entry probe of fbt, pid or syscall' vdtrace -wc echo -n 'syscall::write:return { override(1); }' >/dev/null
ends 0 'that probe is at no instruction' vdtrace -wc echo -n 'BEGIN { regs[R_RAX] = 1; }' >/dev/null
ends 0 'invalid address (0x8)' vdtrace -wc echo -n 'BEGIN { poke((int *)8, 1); }' >/dev/null
for action in 'override(1)' 'regs[R_RAX] = 1' 'uregs[R_RAX]++' 'poke((int *)8, 1)'; do
    ends 1 'Destructive actions not allowed' vdtrace -n "syscall::dup:entry { $action; }"
done
