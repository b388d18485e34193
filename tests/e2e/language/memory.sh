# engines: emu
# shellcheck disable=SC2016,SC3045 # $target is D's, and every sh that we run on has ulimit -v
# maxmem bounds the sum of all that grows, and a host that has less than that costs counted drops or an orderly end.
writes() {
    count=$1
    shift
    vdtrace -q -c "dd if=/dev/zero of=/dev/null bs=1 count=$count status=none" "$@" >out 2>said
}
dropped() {
    awk "/$1/"' { sum += $2 } END { print sum + 0 }' said
}
text="BEGIN { s = \"$(printf '%01000d' 0)\"; }"
write='syscall::write:entry /pid == $target/'

# Each of the three takes about 1.7 MiB.
variables="$write { a[n, s] = 1; }" aggregation="$write { @[n, s] = count(); }"
speculations="$write { speculate(speculation()); trace(s); }"
for one in "$variables" "$aggregation" "$speculations"; do
    writes 1500 -x maxmem=3m -n "$text $write { n++; } $one"
    same '' "$(cat said)"
done
writes 1500 -x maxmem=3m -n "$text $write { n++; } $variables $aggregation $speculations END { printf(\"ended\n\"); }"
grep -q 'used up maxmem, 3 MiB' said
grep -qx ended out
[ $((4500 - $(dropped 'drop|failed'))) -le 3000 ]

# With maxmem used up, the keys that an aggregation has go on counting, and records still come.
writes 20000 --stats -x maxmem=1m -n "$text $write { @[++n % 3000] = count(); printf(\"r\n\"); } $write { a[n, s] = 1; }"
same '20000 20000' "$(grep -cx r out) $(($(awk '{ sum += $2 } END { print sum }' out) + $(dropped 'aggregation drop')))"
same "drops: $(dropped ' drops?( on|$)')" "$(grep -o 'drops: .*' said)"
same '' "$(awk 'NF == 2 && $2 < 6' out)"

# A ring that cannot have its size keeps the newest records.
writes 5000 -x maxmem=1m -b 1g -x bufpolicy=ring -n "$text $write { printf(\"%.1s %d\n\", s, ++n); }"
same '0 5000' "$(grep . out | tail -n 1)"

# Each key is 512 KiB, so these would take all of maxmem.
(ulimit -v 1000000 && writes 3000 -n "$write { @[n++] = lquantize(1, 0, 65000); }
    END { printa(\"key %d\n\", @); }")
grep -q 'the host is short of memory' said
same 3000 $(($(grep -c ^key out) + $(dropped 'aggregation drop')))
grep -q ^key out

# Memory that is refused elsewhere ends the run, after END and with the aggregations.
cc -shared -fPIC "$HERE/data/refuse.c" -o refuse.so
ends 1 'the host is out of memory' env LD_PRELOAD="$PWD/refuse.so" vdtrace -qn '
    tick-1ms /++n == 5/ { @["kept"] = count(); }
    tick-1ms /n == 5/ { speculate(speculation()); tracemem(execname, 3000000, 1); }
    END { printf("ended\n"); }' >out
same 'ended kept 1' "$(xargs <out)"
ends 1 'memory' sh -c 'ulimit -v 1000000 && exec vdtrace -qn "BEGIN { $(seq -f "tracemem(execname, 250000000, %g);" 3) }"'

# The emulator's caches and all of fbt leave room for a script under a limit.
same ended "$(ulimit -v 1000000 && vdtrace --engine emu -qn 'fbt:::entry { @ = count(); } END { trunc(@); printf("ended"); }' -c true)"
