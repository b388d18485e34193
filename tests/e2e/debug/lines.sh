# engines: emu
# Lines and local variables of a program. gcov counts its lines, addr2line names its places, and it prints its variables.
cp "$HERE/data/lines.c" .
cc -w -O0 -Dalways_inline=noinline --coverage lines.c -o counted
./counted >/dev/null
gcov -t counted-lines.gcda 2>/dev/null | awk -F : '$3 ~ /^ +(SHOW|total \+?=|pair.second \+=)/ { print $2 + 0, $1 + 0 }' >counts
[ "$(wc -l <counts)" = 10 ]
grep -n '^ *SHOW' lines.c | sed -E 's/^([0-9]+):.*"(.*)".*/line$target:a.out:lines.c:\1 { printf("D \1 \2 %d\\n", locals.\2); }/' >values.d
trace() {
    vdtrace -q --share .:/work -c /work/program "$@"
}

for compile in 'gcc -O0' 'gcc -O2' 'gcc -O2 -gdwarf-4' 'clang -O0' 'clang -O2' 'clang -O2 -gdwarf-4'; do
    $compile -g -static lines.c -o program
    trace -n 'line$target:a.out:lines.c: { @[probename] = count(); } END { printa("N %s %@d\n", @); }' | sed -n 's/^N //p' >seen
    # An optimizer may leave a line without code, and then it has no probe.
    same "$compile" "$compile$(awk -v all="${compile##*-O}" 'NR == FNR { seen[$1] = $2; next }
        $1 in seen ? seen[$1] != $2 : all == "0"' seen counts)"

    # A value is right, or it is an error. Without optimization it is never an error.
    trace -s values.d >values 2>said
    grep -v '^D' values | grep . >printed
    same "$compile" "$compile$(sed -n 's/^D //p' values | grep -vxFf printed)"
    same "$(wc -l <printed)" $(($(grep -c '^D' values) + $(grep -c 'error on enabled probe' said)))
    case $compile in
    *-O0) same '' "$(cat said)" ;;
    *) [ "$(grep -c '^D' values)" -gt $(($(wc -l <printed) / 2)) ] ;;
    esac

    [ "$compile" != 'clang -O2' ] || continue # addr2line misses its inlined calls in DWARF 5
    trace -x srclines -n 'pid$target::printf:entry /!seen[ucaller]++/ { printf("at %x\n", ucaller - 1); ustack(); }' >stacks
    sed -n 's/^at //p' stacks | addr2line -i -e program | sed -E 's,.*/,,; s/ \(.*//' >wanted
    same "$(cat wanted)" "$(awk '/^at / { own = 1; n = 0 } /`/ && n++ && own { sub(/.*[ \/]/, "", $NF); print $NF; own = /inlined/ }' stacks | sed 's,.*/,,')"
done

gcc -O2 -g -static lines.c -o program
nm program | grep -q 'scaled.*isra'
same '-2 0 2 4' "$(trace -n 'pid$target::scaled*:entry { printf("D %d\n", locals.factor); }' | sed -n 's/^D //p' | xargs)"
ends 0 'optimized out' vdtrace --share .:/work -c /work/program -qn 'pid$target::scaled*:entry { trace(locals.pair); }' >/dev/null
