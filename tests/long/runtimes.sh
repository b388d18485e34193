# engines: emu
# timeout: 900
# shellcheck disable=SC2016 # $target is D's
# In a profile of each runtime, 95% of the samples have a named leaf, and most are in the known function under its caller.
cp "$ROOT"/tests/e2e/runtimes/data/* .
GOCACHE=$PWD/cache go build -o hot-go -ldflags='-s -w' hot.go
rustc -O hot.rs -o hot-rust
rustc -O -C symbol-mangling-version=v0 hot.rs -o hot-rust-v0
javac Hot.java

# profile PATTERN COMMAND
profile() {
    vdtrace --host --format folded -c "$2" -qn 'profile-997 /progenyof($target)/ { @[ustack(), stack()] = count(); }' >stacks
    same "$2 named hot" "$2 $(awk -v pattern="$1" '
        { all += $NF; if ($0 !~ /0x[0-9a-f]+ [0-9]+$/) named += $NF; if ($0 ~ pattern) hot += $NF }
        END { print (named >= 0.95 * all ? "named" : named / all), (hot > all / 2 ? "hot" : hot / all) }' stacks)"
}

profile 'main.middle;hot-go`main.hot [0-9]+$' ./hot-go
profile 'hot::middle;hot-rust`<hot::Mill as hot::Work>::hot [0-9]+$' ./hot-rust
profile 'hot::middle::<hot::Mill>;hot-rust-v0`<hot::Mill as hot::Work>::hot [0-9]+$' ./hot-rust-v0
profile 'middle [^;]*;jit`[^;]*hot [^;]*$' 'node --perf-basic-prof --interpreted-frames-native-stack hot.js'
profile 'JavaMain;.*jit`int Hot.hot[(]int[)] [0-9]+$' 'java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit Hot'
if python3 -c 'import sys; sys.activate_stack_trampoline' 2>/dev/null; then
    profile 'jit`py::middle:.*jit`py::hot:' 'python3 -X perf hot.py'
else
    echo "Python is left out: this one writes no map" >&2
fi
