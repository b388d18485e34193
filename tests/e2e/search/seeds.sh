# engines: emu
# Each seed of a search is the run that --seed gives, and the jobs change nothing.
truncate -s 1M disk.img
echo shared >file
script='syscall:::entry { @calls[probefunc] = count(); @stacks[ustack(1)] = count(); @time = sum(timestamp); }
    proc:::exit { printf("%d %d %s\n", $seed, timestamp, execname); }
    END { printf("end of %d\n", $seed); }'
run() {
    echo input | vdtrace --cpus 2 --share .:/here --disk disk.img -qn "$script" "$@" \
        -c 'sh -c "cat - /here/file; head -c 1 /dev/vda | od; echo changed >/dev/vda; sync"'
}
for seed in 3 4 5 6; do
    run --seed $seed --format json 2>/dev/null
done >single
run --seeds 3-6 --jobs 1 --format json >one 2>said
run --seeds 3-6 --jobs 3 --format json >three
cmp one three
same '' "$(cat said)"
records='select(.type == "record" and .probe.name != "END") | del(.seed)'
same "$(jq -c "$records" single)" "$(jq -c "$records" one)"
same '3 4 5 6' "$(jq 'select(.type == "record").seed' one | uniq | xargs)"
sums='map(select(.type == "aggregation")) | group_by(.name, .keys) | map([.[0].name, .[0].keys, (map(.value) | add)])'
same "$(jq -cs "$sums" single)" "$(jq -cs "$sums" one)"
same '{"type":"search","first_seed":3,"runs":4,"failures":[]}' "$(grep '"type":"search"' one)"
same '' "$(run --seeds 2 | grep 'end of\|input\|shared')"

# A program's addresses differ from seed to seed, and its names do not.
vdtrace --seeds 4 --host -qn 'pid$target:libc.so.6:exit:entry { @[ustack(2)] = count(); @f[ufunc(uregs[R_PC])] = count(); }' \
    -c /bin/true >stacks
same '4 4' "$(awk '$NF ~ /^[0-9]+$/ { print $NF }' stacks | xargs)"
same 'sleep;vmlinux`hrtimer_nanosleep 5' "$(vdtrace --seeds 5 --format folded -c 'sleep 0.01' \
    -qn 'fbt::hrtimer_nanosleep:entry { @[execname, func(regs[R_RIP])] = count(); } END { printa(@); clear(@); }')"

# A guest without the bundled init starts from power-on each time.
tick='tick-1ms { printf("%d %d\n", $seed, rand()); exit(0); }'
bare=$BUILD/guests/small-pvh
same "$(for seed in 1 2; do vdtrace --kernel "$bare" --seed $seed -qn "$tick"; done | xargs)" \
    "$(vdtrace --kernel "$bare" --seeds 2 --jobs 1 -qn "$tick" | xargs)"
