# engines: emu
# timeout: 1800
# Hostile schedules break no correct guest and wake none of its watchdogs, and a search's seed is the single run's.
truncate -s 4M disk.img
cat >work <<'END'
set -e
sysctl -qw kernel.watchdog_thresh=1 kernel.softlockup_panic=1
dmesg -c >/dev/null
for n in 1 2 3; do
    (seq 300 | tee /tmp/$n | dd of=/dev/vda bs=4k seek=$n conv=fsync 2>/dev/null) &
done
wait
for n in 1 2 3; do
    dd if=/dev/vda bs=4k skip=$n count=1 iflag=direct 2>/dev/null | head -n 300 | cmp - /tmp/$n
done
! dmesg | grep -i 'lockup\|stall\|unstable\|blocked for\|watchdog'
END
script='END { printf("%d\n", timestamp); @ = sum(timestamp); }'
for cpus in 1 2 4; do
    set -- vdtrace --chaos --cpus $cpus --disk disk.img --share .:/here -c 'sh /here/work'
    ends 0 '0 of 600 seeds failed' "$@" --seeds 600
    sum=0
    for seed in 1 2 3 4; do
        sum=$((sum + $("$@" --seed $seed -qn "$script" | head -n 1)))
    done
    same $sum "$("$@" --seeds 4 -qn "$script" | xargs)"
done
