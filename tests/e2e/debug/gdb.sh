# engines: emu
# Real gdb, forward and backward. The run without it is the reference.
# shellcheck source=tests/e2e/debug/data/common.sh
. "$HERE/data/common.sh"
cat >script.d <<'END'
#pragma D option quiet
syscall::write:entry { printf("record %d %d\n", timestamp, arg2); }
END
mkdir share work
echo 'for word in a bcd e; do echo "output $word"; echo $word >>/share/words; done; ls / | wc -l' >work/script
flags="--cpus 2 --stats --share share:/share:rw --share work:/work -s script.d -c 'sh /work/script'"
essence() {
    grep -E '^(record|output|vdtrace: (instructions|state digest):)' "$1" | sort
}
eval "vdtrace $flags" >straight 2>&1
mv share/words words

debug "$flags" 'break vfs_write' 'continue' 'continue 4' 'info threads' 'info all-registers' 'x/16gx $sp' \
    'print $pc' 'print $sp' 'monitor timestamp' 'stepi 200' 'reverse-stepi 200' 'print $pc == $1 && $sp == $2' 'monitor timestamp' \
    finish 'reverse-continue' 'reverse-continue' 'delete' 'awatch *(long *)&jiffies_64' continue reverse-continue \
    delete reverse-continue 'tbreak do_exit' continue 'thread apply all backtrace' 'thread apply all stepi' continue >said
has said 'Thread 1 \(CPU 0, ' 'Thread 2 \(CPU 1, ' '^cr3 ' '^.3 = 1$' 'No more reverse-execution history' 'exited normally'
same 1 "$(grep -E '^[0-9]{10}$' said | uniq | wc -l)"
same "$(essence straight)" "$(essence said)"
cmp words share/words

# The host's files cannot go back.
debug "$flags" 'break do_exit' continue delete reverse-continue 'python
try: gdb.execute("set var $rbx = 12345")
except gdb.error: print("refused")
end' continue >said
has said refused 'exited normally'
has said 'when it last wrote to a :rw share'

# A predicate is a condition, both ways, and a timestamp is a place.
debug "-wq -n 'syscall::write:entry /arg2 == 4/ { printf(\"at %d\\n\", timestamp); breakpoint(); }' -c 'sh -c \"echo a; echo bcd; echo e; echo fgh\"'" \
    continue continue reverse-continue 'monitor timestamp' continue continue >said
first=$(sed -n 's/^at //p' said | head -n 1)
has said SIGTRAP SIGTRAP SIGTRAP "^$first\$" SIGTRAP 'exited normally'
same 2 "$(grep -c '^at ' said)"
debug "-c 'sh -c \"echo a; echo bcd; echo e; sleep 1\"'" "monitor goto $((first + 500000000))" stepi 'monitor timestamp' \
    "monitor goto $((first + 1000))" stepi 'monitor timestamp' 'monitor goto 5' 'monitor goto soon' >said
has said "^$((first + 500000000))\$" "^$((first + 1000))\$" 'the history starts at' 'goto takes a timestamp'

# On a socket, with Ctrl-C. After gdb has detached, the run goes on.
vdtrace --gdb socket -qn 'syscall::write:entry /!n++/ { printf("running\n"); } END { printf("the end\n"); }' \
    -c 'sh -c "echo >/dev/null; while :; do :; done"' >trace 2>said &
server=$!
until [ -e socket ]; do sleep 0.05; done
same 600 "$(stat -c %a socket)"
ends 1 'cannot make the socket socket' vdtrace --gdb socket
gdb -nx -batch -ex 'target remote socket' -ex continue -ex detach >session 2>&1 &
await running trace
kill -INT $!
wait $!
has session 'received signal SIGINT' detached
[ ! -e socket ]
kill -INT $server
wait $server
same 'running the end' "$(xargs <trace)"

debug "--from-boot -c true" 'break start_kernel' 'break rest_init' continue continue reverse-continue >said
has said 'Breakpoint 1, .* start_kernel' 'Breakpoint 2, .* rest_init' 'Breakpoint 1, .* start_kernel'
debug "--kernel $BUILD/guests/small-pvh" 'break print' continue 'print text' continue reverse-finish delete continue >said
has said 'Breakpoint 1, print' '^.1 = .* "' 'exited normally'
