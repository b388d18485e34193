# engines: emu
# Each library defines what the headers declare, and nothing else; and the headers suit C++ and strict C.
cat "$ROOT"/consumer/include/*.h | cc -E -I"$ROOT/consumer/include" - | grep -v '^typedef' |
    grep -oE '\bv?dtrace_[a-z0-9_]+\(|^dtrace_aggregate_walk_f [a-z_]+|_dtrace_version' |
    sed 's/($//; s/.* //' | sort -u >declared
nm -D --defined-only "$BUILD/libvdtrace.so" | cut -d' ' -f3 | sort | diff declared -
nm -g --defined-only "$BUILD/libvdtrace.a" | cut -sd' ' -f3 | sort | diff declared -

echo '#include <vdtrace.h>' >use.c
cc -std=c99 -pedantic -Wall -Werror -fsyntax-only -I"$ROOT/consumer/include" use.c
c++ -Wall -Werror -fsyntax-only -I"$ROOT/consumer/include" -x c++ use.c
