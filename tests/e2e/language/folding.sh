# engines: emu
# A constant ?: picks its arm before either is checked, and a unary operator declares a variable that it sees first.
same 'on 1 -1 4294967295 5 two 0 7 1 -1 8 ok 1 3' "$(vdtrace -qn '
    inline int ON = 1;
    BEGIN {
        ON ? printf("on ") : 1;
        !ON ? printf("%s", unknown) : 1;
        ON ? @a = count() : 1;
        (ON ? @b[ON ? "k" : stack()] : @c) = ON ? sum(3) : count();
        !ON ? x = "text" : 1;
        x = 5;
        printf("%d %d %d %d ", ON ? 1 : "one", ON ? -1 : unknown, ON ? -1 : 0u, x);
        printf(ON - 1 ? "%d " : "%s ", !ON ? 2 : "two");
    }
    BEGIN /!pending["vda"] && !self->task && !later/ {
        self->task = curthread;
        printf("%d %d %d %d %d ", -this->n, 7 + +self->m, self->task->pid, ~other[1, 2], sizeof(self->m));
    }
    BEGIN { self->m = 1 << 40; later = pending["vda"]++; }
    BEGIN /stringof(name) == "ok"/ { name = "unused"; }
    BEGIN { name = "ok"; printf("%s ", name); printa("%@d ", @a); printa("%@d", @b); exit(0); }')"

refused() { ends 1 "$1" vdtrace -x errtags -e -n "BEGIN { $2 }"; }
refused D_OP_ACT 'pid ? printf("a") : 1;'
refused "did you mean 'execname'" 'trace(!exename);'
refused D_OP_INCOMPAT 'trace(!a[1]); a[1] = "text";'
refused D_OP_WRITE '} fbt::vfs_read:entry { args[0] = 1;'
refused D_OP_WRITE '} fbt::vfs_read:entry { args[2]++;'
refused D_OP_ 'fds[0] = 1;'
vdtrace -e -n 'int regs[int]; BEGIN { regs[0] = 1; fds = 2; }'
