# A program that is only in the guest's memory has its symbols read from there, after an exec.
vdtrace -q --share "$BUILD/tests/programs:/programs" -s "$HERE/data/allocations.d" \
    -c 'sh -c "cp /programs/allocate /tmp/copy && exec /tmp/copy 1"' >out
same '70000:1 1000:10 24:100' "$(xargs <out)"
