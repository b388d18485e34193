# engines: emu
# Of two threads that contend for a spin lock, each waits for about one hold. Waits that meet an interrupt are left out.
same '1 1' "$(vdtrace -q --share "$BUILD/tests/programs:/programs" --cpus 2 -c '/programs/timed contend 2' -n '
    int64_t disturbed, held, holds, hold, longest, waits;
    fbt::irq_enter_rcu:entry, fbt::irq_exit_rcu:return, sched:::off-cpu { disturbed = timestamp; }
    fbt::perform_atomic_semop:entry { self->holds = 1; }
    lockstat:::spin-acquire { self->since = timestamp; }
    lockstat:::spin-release /self->holds/ {
        held += timestamp - self->since;
        hold = held / ++holds;
        self->holds = 0;
    }
    lockstat:::spin-spin /execname == "timed" && timestamp - arg1 - hold > disturbed/ {
        waits++;
        longest = arg1 > longest ? arg1 : longest;
    }
    END { printf("%d %d", waits > 5000, longest < 2 * hold); }' | tail -n 1)"

# Linux keeps its fair locks, and finds no fault with the processor.
same '0 0' "$(vdtrace -q --cpus 2 --kernel "$BUILD/kernels/debian-newest/boot/vmlinuz" -c 'cat /proc/sys/kernel/tainted' \
    -n 'END { trace(*(int *)&`virt_spin_lock_key); }' | xargs)"
