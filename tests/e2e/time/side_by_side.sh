# engines: emu
# shellcheck disable=SC2016 # $target is D's
# vCPUs cover the same span of time, and a thread is charged for its own work only.
timed() {
    cpus=$1 work=$2
    shift 2
    vdtrace -q --share "$BUILD/tests/programs:/programs" --cpus "$cpus" -c "/programs/timed $work" -n "${1:-BEGIN {\}}" | xargs
}
[ $(($(timed 1 'loop 4') * 10 / $(timed 4 'loop 4'))) -ge 35 ]

# The loop is 40 million instructions and one more, whoever else runs, and wherever.
for cpus in 1 2 4; do
    same '4 40000001 40' "$(timed $cpus 'loop 4' '
        pid$target:a.out:long_loop:entry { self->i = vinstrs; self->v = vtimestamp; }
        pid$target:a.out:long_loop:return { @[vinstrs - self->i, (vtimestamp - self->v) / 1000000] = count(); }
        END { printa("%@d %d %d", @); }' | cut -d ' ' -f 2-)"
done

# Two equal halves of a loop get equal shares on each vCPU.
timed 2 'halves 2' '
    profile-4999 /arg1/ { @[cpu, ufunc(arg1)] = count(); }
    END { trunc(@, 4); printa("%d %A %@d\n", @); }' >shares
same 4 "$(grep -oE '_half (9[5-9][0-9]|10[0-4][0-9])\b' shares | wc -l)"
