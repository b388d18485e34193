# engines: emu
# Nothing that follows from an event on another vCPU has an earlier time, in the guest or in D.
set -- -q --share "$BUILD/tests/programs:/programs"
for cpus in 2 3 16; do
    vdtrace "$@" --cpus $cpus --seed $cpus -c "/programs/timed clocks $cpus" -n 'BEGIN {}' >said
    same 1 "$(wc -w <said)"
    same "$((cpus * 500)) 0" "$(vdtrace "$@" --cpus $cpus -c "/programs/timed relay $cpus" -n '
        int64_t last, calls, earlier;
        syscall::getppid:entry /timestamp < last/ { earlier++; }
        syscall::getppid:return { last = timestamp; calls++; }
        END { printf("%d %d", calls, earlier); }' | tail -n 1)"
done

same '0 1' "$(vdtrace -q --cpus 4 -c 'sh -c "for i in 1 2 3 4 5 6; do ls -R /sys/devices | sort | gzip | wc & done >/dev/null; wait"' -n '
    int64_t woken[int], early, across;
    int by[int];
    sched:::wakeup { woken[args[0]->pr_lwpid] = timestamp; by[args[0]->pr_lwpid] = cpu; }
    sched:::on-cpu /woken[tid]/ { early += timestamp < woken[tid]; across += by[tid] != cpu; woken[tid] = 0; }
    END { printf("%d %d", early, across > 10); }')"
