# engines: emu
# Random integer expressions have the values and sizes that the C compiler gives them, folded or not.
for seed in 1 2 3; do
    awk -v seed=$seed -v count=1000 -f "$HERE/data/expressions.awk" >random.d
    cc -w -fwrapv -x c -include stdio.h -include stdlib.h -include stdint.h '-DBEGIN=int main(void)' random.d -o random
    ./random >theirs
    vdtrace -qs random.d | grep . >ours
    same 1000 "$(wc -l <ours)"
    diff theirs ours >&2
done
