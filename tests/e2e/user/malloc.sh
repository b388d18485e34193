# Every allocation of a static program is counted once, in four threads too.
set -- -q --share "$BUILD/tests/programs:/programs" -s "$HERE/data/allocations.d"
same '70000:4 1000:40 24:400' "$(vdtrace "$@" --cpus 2 -c '/programs/allocate 4' | xargs)"
