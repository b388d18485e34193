# engines: emu
# shellcheck disable=SC2016 # $target is D's
# The same in a PIE, with libc's malloc. An untraced copy runs beside it.
gcc -O2 -pthread "$ROOT/tests/programs/allocate.c" -o allocate
set -- -q --host -s "$HERE/data/allocations.d"
same '70000:1 1000:10 24:100' "$(vdtrace "$@" -c './allocate 1' -c './allocate 4' | xargs)"
same '70000:4 1000:40 24:400' "$(vdtrace "$@" --cpus 4 -c './allocate 4' | xargs)"

# Stripped, its libraries still have names, and its own instructions have addresses.
address=$(nm allocate | sed -n 's/^0*\(.*\) t work$/\1/p')
strip allocate
vdtrace -q --host -c './allocate 1' -n 'pid$target:libc:malloc:entry { @ = quantize(arg0); }' \
    -n "pid\$target:a.out:-:$address { printf(\"%s\n\", probemod); }"
