# The stub's packets on either engine, good and bad, under a kernel that boots at once.
# shellcheck source=tests/e2e/debug/data/common.sh
. "$HERE/data/common.sh"
bare() {
    vdtrace -q --kernel "$BUILD/guests/small-pvh" "$@"
}
packets() {
    for text; do
        printf '$%s#%02x' "$text" "$(printf %s "$text" | od -An -v -tu1 | awk '{ for (i = 1; i <= NF; i++) sum += $i } END { print sum % 256 }')"
    done
}
# converse STATUS TEXT: each answer becomes a line.
converse() {
    ends "$1" "$2" vdtrace -q --kernel "$BUILD/guests/small-pvh" --gdb - \
        -n 'fbt::print:entry { calls++; } END { printf("%d calls\n", calls); }' >raw
    tr '$%' '\n' <raw | sed -n '/^Busy/d; s/#.*//p' >answers
}
reversed() {
    printf '%016x\n' $((0x$1)) | sed -E 's/(..)(..)(..)(..)(..)(..)(..)(..)/\8\7\6\5\4\3\2\1/'
}
bare -n 'BEGIN { printf("%x ", (uint64_t)&`print); } fbt::print:entry /!calls++/ { printf("%x ", arg0); } END { printf("%d\n", calls); }' >facts
read -r print text calls <facts
next=$(printf %x $((0x$text + 1)))

packets QStartNoAckMode "Z0,$print,1" c p10 p5 "m$text,3" "z0,$print,1" s p10 "Z4,$next,1" c "z4,$next,1" P3=efbeadde00000000 p3 k | converse 0 '1 calls'
has answers '^OK$' '^OK$' '^T05thread:1;swbreak' "^$(reversed "$print")\$" "^$(reversed "$text")\$" '^[0-9a-f]{6}$' '^OK$' \
    '^T05thread:1;$' '^[0-9a-f]{16}$' '^OK$' "^T05thread:1;awatch:$next;" '^OK$' '^OK$' '^efbeadde00000000$'
same 1 "$(grep -c "^$(reversed "$print")\$" answers)"

packets "Z0,$print,1" c c c D | converse 0 "$calls calls"
packets "Z0,$print,1" c c | converse 1 'gdb has gone without detaching'
packets "Z0,$print,1" c c | converse 1 '2 calls'

packets mzz M1000,2:00 Hg9 pff Z2,ffff000000000000,8 mffff000000000000,8 qNothing D | converse 0 'a packet is malformed or too long: mzz'
same 'E16 E16 E16 E16 E16 E0e OK' "$(xargs <answers)"
packets Z2,ffff000000000000,8 D | converse 0 'a range cannot be watched: no memory is mapped at 0xffff000000000000'
{ printf '$g#00$g' && packets D; } | converse 0 'cut short or has a wrong checksum'
[ "$ENGINE" = emu ] || packets bs D | converse 0 'going back in time needs the emulator'
