# engines: emu
# shellcheck disable=SC2016 # $target is D's
# Symbols, types and lines are found in each separate file in which gdb finds them, and in none of another build.
cat >p.c <<'END'
struct pair { long first, second; };
__attribute__((noipa)) static long inner(struct pair *pair) { return pair->second - 4; }
int main(void) { return inner(&(struct pair){3, 4}); }
END
build() {
    rm -rf bin debug && mkdir -p bin debug
    gcc -O1 -g "$@" p.c -o bin/p
}
split() {
    mkdir -p "$(dirname "$1")"
    objcopy --only-keep-debug ${2:+"$2"} bin/p "$1"
    objcopy --strip-all --add-gnu-debuglink="$1" bin/p
}
trace() {
    vdtrace --host --share debug:/usr/lib/debug -x srclines -c bin/p -qn "pid\$target:p:inner:entry { $1 }"
}
is_whole() {
    same "$1 4 p\`inner at p.c:2" "$1 $(trace 'printf("%d %A", args[0]->second, uregs[R_RIP]);' | sed 's| /.*/| |')"
}

build && split bin/p.debug && is_whole beside
build && split bin/.debug/p.debug --compress-debug-sections && is_whole hidden
build && split "debug$PWD/bin/p.debug" && is_whole global
build -Wl,--build-id=none && split bin/p.debug && is_whole checksum
build -Wl,--build-id=0xabcdef && split debug/.build-id/ab/cdef.debug && is_whole id
build -gsplit-dwarf && is_whole dwo
build && cp bin/p bin/q && dwz -m bin/common -M common bin/p bin/q && split bin/p.debug && is_whole dwz

build && objcopy --only-keep-debug --strip-debug bin/p mini && xz mini
objcopy --strip-all --add-section .gnu_debugdata=mini.xz bin/p
same inner "$(trace 'trace(probefunc);')"

for id in none sha1; do
    build -Wl,--build-id=$id && split bin/p.debug
    gcc -O0 -g -Wl,--build-id=$id p.c -o bin/p.debug
    ends 1 'p.debug is not used: it is of another build' vdtrace --host -c bin/p -qn 'pid$target:p:inner:entry {}'
done
