# engines: emu
# A crash has the same signature as on the host, interpreted or translated.
"$BUILD/tests/programs/signatures_of_faults" >native
grep -qw avx /proc/cpuinfo || { echo "the host has no AVX" >&2 && exit 77; }
for jit in on off; do
    vdtrace -q -x jit=$jit --share "$BUILD/tests/programs:/programs" -c /programs/signatures_of_faults -n 'BEGIN {}' | grep . | diff native -
done
