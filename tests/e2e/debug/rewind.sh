# engines: emu
# With --rewind and --since, the records are the tail of those of the run that is probed throughout.
# shellcheck source=tests/e2e/debug/data/common.sh
. "$HERE/data/common.sh"
RECORD='{ printf("%d %d %d %s:%s:%s\n", timestamp, cpu, tid, probeprov, probefunc, probename); }'

# compare PROBES DURATION FLAG...
compare() {
    probes=$1 duration=$2
    shift 2
    for mode in full part; do
        status=0
        [ $mode = full ] || set -- --rewind "$duration" "$@"
        vdtrace -q --stats -n "$probes $RECORD" "$@" >$mode 2>said </dev/null || status=$?
        { echo $status && grep -E '^vdtrace: (instructions:|state digest:|[a-zA-Z]*:? .* in )' said; } >$mode.end
        grep -vE '^[0-9]{9,} ' $mode >>$mode.end || true
        sed -Ei '/^[0-9]{9,} /!d' $mode
    done
    count=$(wc -l <part)
    [ $((count > 3 && count < $(wc -l <full))) = 1 ] || same "a part of $probes" "$count of $(wc -l <full)"
    tail -n "$count" full | cmp - part
    cmp full.end part.end
}

compare 'fbt:::' 1ms --cpus 2 --modules "$PLANTED" --fail-on-oops -c "$(bug stray)"
grep -q 'fbt:read_sensor:entry' part
compare 'fbt:planted::, line:planted:planted.c:, sched:::, profile-4999, tick-1ms' 22ms --cpus 2 --modules "$PLANTED" --fail-on-oops -c "$(bug stray)"
compare 'syscall:::, proc:::' 50ms --cpus 4 -c 'sh -c "ls /bin | sort | wc; sleep 0.1; echo more; sleep 0.04; ls / | wc"'
compare 'syscall:::, PANIC' 1ms -c 'sh -c "ls / | wc; sleep 0.01; echo c >/proc/sysrq-trigger"'
compare 'syscall:::, sched:::' 100s -c 'sh -c "sleep 200; mkfifo /tmp/pipe; cat /tmp/pipe"'
compare 'pid$target:a.out::' 400us --share "$BUILD/tests/programs:/programs" -c '/programs/watched bulk'

WORK='sh -c "ls /bin | sort | wc >/dev/null; sleep 0.1; ls / >/dev/null"'
vdtrace -q --cpus 2 -n "syscall:::, fbt::vfs_*: $RECORD" -c "$WORK" >full
since=$(awk '/clock_nanosleep:entry/ { printf "%.0f", $1 + 1000 }' full)
vdtrace -q --cpus 2 --since "${since}ns" -n "syscall:::, fbt::vfs_*: $RECORD" -c "$WORK" | grep . >part
awk -v since="$since" '$1 >= since' full | cmp - part
grep -q clock_nanosleep:return part

# Output and writes to the host happen once.
mkdir share
same 'once traced' "$(vdtrace -q --rewind 1s --share share:/share:rw -c 'sh -c "echo once; echo line >>/share/file"' \
    -n 'syscall::write:entry /arg2 == 5 && !n++/ {} END /n == 2/ { printf("traced"); }' | xargs)"
same line "$(cat share/file)"
ends 3 '' vdtrace -q --rewind 1s -c 'ls /' -n 'syscall::write:entry { exit(3); }' >/dev/null
ends 1 'needs the emulator' "$VDTRACE" --engine kvm --rewind 1ms -n 'BEGIN {}'
