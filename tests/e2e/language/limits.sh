# engines: emu
# Large programs work, and what is past a limit is refused by name.
repeat() {
    yes -- "$2" | head -n "$1" | tr -d '\n'
}
echo "BEGIN { x = 1; trace($(repeat 300 '(x + ')0$(repeat 300 ')')); exit(0); }" >deep.d
same 300 "$(vdtrace -qs deep.d)"
echo "BEGIN { x = 1; trace(0$(repeat 20000 ' + x')); exit(0); }" >long.d
same 20000 "$(vdtrace -qs long.d)"
echo "BEGIN { $(repeat 2000 'printf("x");') exit(0); }" >many.d
same 2000 "$(vdtrace -qs many.d | tr -cd x | wc -c)"
echo "BEGIN { s = \"$(repeat 500000 x)\"; trace(strlen(strjoin(s, s))); exit(0); }" >string.d
same 1000000 "$(vdtrace -x strsize=1m -qs string.d)"

for opener in '(' '-' 'a['; do
    echo "BEGIN { trace($(repeat 100000 "$opener ")" >nested.d
    ends 1 1000 vdtrace -s nested.d
done
head -c 17000000 /dev/zero | tr '\0' ' ' >huge.d
ends 1 '16 MiB' vdtrace -s huge.d
ends 2 64 vdtrace --cpus 65 -n BEGIN
ends 2 strsize vdtrace -x strsize=2m -n BEGIN
