# engines: emu
# args[] gives what the caller passed to functions with random signatures, whichever compiler built them.
# SEEDS='1 2 3' tries others.
generate() { awk -v count=80 -v program=random.c -v script=random.d "$@" -f "$HERE/data/signatures.awk"; }
agree() { test "$(wc -l <theirs)" -gt 500 && grep . ours | diff theirs - >&2; }
flags='-w -Wno-psabi -g -fno-strict-aliasing'

# shellcheck disable=SC2086 # the lists are words
for seed in ${SEEDS:-2}; do
    for compiler in 'gcc -O0' 'gcc -O2 -gdwarf-4' 'clang -O1'; do
        generate -v seed="$seed" -v clang="$(echo "$compiler" | grep -c clang)"
        $compiler $flags -static random.c -o random
        vdtrace --share "$PWD:/here" -c /here/random -s random.d -o ours >theirs
        agree
        rm ours
        seed=$((seed + 1000))
    done

    # The same through fbt, in a kernel of their own. The host runs them to print what is expected.
    generate -v seed="$seed" -v probes=fbt:
    gcc $flags random.c -o random
    ./random >theirs
    bare-kernel kernel $flags -O1 random.c "$HERE/data/run_main.c"
    vdtrace --kernel kernel -s random.d >ours
    agree
    rm ours
done
