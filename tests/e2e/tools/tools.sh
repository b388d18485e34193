# engines: emu
# Each tool is found by its name, runs by the command in its own heading, and gives that workload's known answers.
PATH=$ROOT/tests/bin:/usr/bin:/bin # Debian's own programs, whatever else the user has
cp "$BUILD/guests/planted.ko" .
truncate -s 1M disk.img
echo 'int main(void) { return 0; }' >hello.c
gcc -O1 "$HERE/data/leaky.c" -o leaky

# tool NAME PATTERN...
tool() {
    name=$1
    shift
    sh -c "$(sed -n 's/^ \*     vdtrace \(.*\)/vdtrace \1/p' "$ROOT/tools/$name.d")" >"$name.out" 2>"$name.err"
    same '' "$(grep '^vdtrace: ' "$name.err" | grep -v 'using the emulator')"
    for pattern; do
        grep -qE "$pattern" "$name.out" || same "$pattern" "$(cat "$name.out")"
    done
}
leaks() {
    awk '/`(forget|leak)/ { sub(/.*`/, ""); sub(/\+.*/, ""); printf "%s ", $0 } / bytes in / { print $1, $4 }' "$1.out" | xargs
}

tool execsnoop ' 1000 +0 gcc +as ' 'collect2 +.*/ld '
same 5 "$(grep -c '^ *[0-9]' execsnoop.out)"
tool opensnoop 'cat +3 - +/proc/version$' 'cat +-1 ENOENT +/etc/missing$' 'sh +-1 EISDIR +/proc/sys$'
same 'PATH /missing' "$(vdtrace -s opensnoop.d -c 'cmp -s /proc/version /missing' failed 2>/dev/null | awk '{ print $NF }' | xargs)"
tool syscallsnoop 'execve\("[a-z/]*", \["cat", "/proc/version", "/etc/missing"\], 0x[0-9a-f]+\) = 0 <' \
    'openat\(AT_FDCWD, "/etc/missing", O_RDONLY, 0\) = -1 ENOENT <' 'close\(3</proc/version>\) = 0 <' 'exit_group\(1\) = \?$'
tool iosnoop
same '1000 dd vda R 48 8192 1000 dd vda R 64 8192' "$(awk 'NR > 1 { print $2, $3, $4, $5, $6, $7 }' iosnoop.out | xargs)"
tool tcpconnect 'wget +127.0.0.1 +[0-9]+ 127.0.0.1 +80 +[0-9]+ connected$' 'nc +::1 +[0-9]+ ::1 +81 +[0-9]+ refused$'
tool tcplife 'nc +127.0.0.1 +80 127.0.0.1 +[0-9]+ +50000 +0 ' 'nc +127.0.0.1 +[0-9]+ 127.0.0.1 +80 +0 +50000 '
tool kmemleak
same 'leak 900 3' "$(leaks kmemleak)"
tool memleak
same 'forget_aligned 64 1 forget_small 300 3 forget_grown 5000 1' "$(leaks memleak)"

# The kernel keeps the sum of a thread's waits too.
tool runqlat ' 4096 \|@{20}'
sed 's/^\(.*\)@us.* = quantize(\(.*\) \/ 1000);/\1waited[tid] += \2;/' "$ROOT/tools/runqlat.d" >sums.d
cat >>sums.d <<'END'
proc:::exit /execname == "yes"/ { printf("%d ", (1000 * waited[tid] / curthread->sched_info.run_delay + 5) / 10); }
END
sed -i 's/^sched:::wakeup/uint64_t waited[int];\n&/' sums.d
same '100 100 ' "$(vdtrace -s sums.d -c 'sh -c "timeout 1 yes >/dev/null & timeout 1 yes >/dev/null; wait"' 2>/dev/null)"

for script in "$ROOT"/tools/*.d; do
    [ -e "$(basename "$script" .d).out" ] || same "a test of $script" none
done

# A file of that name comes first.
echo 'BEGIN { trace("mine"); exit(0); }' >iosnoop
same mine "$(vdtrace -qs iosnoop)"
ends 1 'these scripts come with vdtrace: execsnoop ' vdtrace -s execsnop
