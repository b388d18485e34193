# engines: emu
# Copying and disks take time, and --stats tells the boot from the rest.
vdtrace -q --stats -c 'dd if=/dev/zero of=/dev/null bs=1M count=64 status=none' -n '
    syscall::read:entry /arg2 == 1 << 20/ { self->v = vtimestamp; self->i = vinstrs; }
    syscall::read:return /self->v/ { @time = min(vtimestamp - self->v); @work = min(vinstrs - self->i); self->v = 0; }
    END { printa("%@d %@d", @time, @work); }' >cost 2>stats
read -r time work <cost || true
same "$time $work 1" "$time $work $((time >= 1048576 / 4 && time <= work + 1048576 / 3))"
stat_of() { sed -n "s/^vdtrace: $1: //p" stats; }
same "$(stat_of instructions)" $(($(stat_of 'boot instructions') + $(stat_of 'traced instructions')))
[ "$(stat_of 'traced nanoseconds')" -gt $((64 * time)) ]
[ "$(stat_of 'traced nanoseconds')" -lt $((128 * time)) ]

truncate -s 1M disk
latencies() {
    vdtrace -q --disk disk "$@" -c 'dd if=/dev/vda of=/dev/null bs=4k count=50 iflag=direct status=none' -n '
        io:::start { began = timestamp; }
        io:::done { @least = min(timestamp - began); @most = max(timestamp - began); }
        END { printa("%@d %@d", @least, @most); }'
}
latencies >first
read -r least most <first || true
same "$least $most 1" "$least $most $((least > 54000 && least < 80000 && most > 140000 && most < 200000))"
same "$(cat first)" "$(latencies)"
[ "$(cat first)" != "$(latencies --seed 2)" ]
