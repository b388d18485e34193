# engines: emu
# A size that is set is a hard limit, by each policy's rule. Unset, nothing is dropped.
numbers() {
    vdtrace -q "$@" -n 'syscall::write:entry /pid == $target/ { printf("%d\n", ++n); }' \
        -c 'dd if=/dev/zero of=/dev/null bs=1 count=1000 status=none' 2>said | grep . >numbers
}
numbers
same "$(seq 1000)" "$(cat numbers)"
numbers -b 1k -x bufpolicy=ring
same "$(seq "$(head -n 1 numbers)" 1000)" "$(cat numbers)"
[ "$(wc -l <numbers)" -lt 100 ]
numbers -b 1k -x bufpolicy=fill
same "$(seq "$(wc -l <numbers)")" "$(cat numbers)"
[ "$(wc -l <numbers)" -lt 100 ]
numbers -b 1k -x droptags
grep -qE 'DTRACEDROP_PRINCIPAL.* [0-9]+ drops on CPU 0' said

many='tick-1ms { a[n++] = 1; @[n] = count(); } tick-1ms /n == 90/ { trunc(@); exit(0); }'
ends 0 'dynamic variable drop' vdtrace -x dynvarsize=1k -qn "$many"
ends 0 'aggregation drop' vdtrace -x aggsize=256 -qn "$many"
ends 0 ' drops' vdtrace -x maxmem=1m -qn 'syscall::write:entry { a[n++] = 1; }' \
    -c 'dd if=/dev/zero of=/dev/null bs=1 count=100000'

# maxmem bounds aggregations, however often they are snapped, and each sample is either kept or counted as dropped.
for rate in 1ms 1h; do
    vdtrace -x maxmem=2m -x aggrate=$rate -c 'dd if=/dev/zero of=/dev/null bs=1 count=100000 status=none' -qn '
        syscall::write:entry /pid == $target/ { @[n++ % 50000] = count(); } END { printa("%d %@d\n", @); }' >kept 2>said
    grep -q 'aggregation drops' said
    same 100000 "$(cat kept said | awk '{ sum += $2 } END { print sum }')"
done
