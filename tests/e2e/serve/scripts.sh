# Scripts come and go on one guest, several at once, and leave its text as it was.
# shellcheck source=tests/e2e/serve/data/serving
. "$HERE/data/serving"
serve --share "$BUILD/tests/programs:/programs"

# The guest lives on between scripts.
in_guest 'echo kept >/tmp/file; /programs/ticker >/tmp/ticker 2>&1 & until [ -s /tmp/ticker ]; do sleep 0.01; done'
same kept "$(in_guest 'cat /tmp/file')"
read -r ticker semaphore <<END
$(in_guest 'cat /tmp/ticker')
END
start=$(vdtrace -qn 'BEGIN { printf("%x", (uintptr_t)&`vfs_write & ~0xfffff); exit(0); }')
text="/programs/read_text /proc/kcore $start ${start%?????}fffff | md5sum
    /programs/read_text /proc/$ticker/mem 401000 404000 | md5sum
    /programs/read_text /proc/$ticker/mem $semaphore $(printf %x $((semaphore + 2))) | od -An -tu2"
before=$(in_guest "$text")

# Two scripts share their probes, each with its own variables, options and status.
writes='BEGIN { printf("ready\n"); } fbt::vfs_write:entry /execname == "dd" && arg2 == 1/ { n++; }'
vdtrace -qn "$writes"' END { printf("%d\n", n); }' >first &
first=$!
vdtrace -q --format json -n "$writes"' fbt::vfs_write:entry /n == 30/ { exit(7); }' >second &
second=$!
vdtrace -qn 'pid$target::tick:entry /!n++/ { printf("%d\n", args[0]->number > 0); } ticker$target:::ticked /!m++/ { printf("usdt\n"); }' \
    -p "$ticker" >third &
third=$!
await ready first
await ready second
await usdt third
during=$(in_guest "$text")
same 1 "$(echo "$during" | tail -n 1 | xargs)"
[ "$ENGINE" = emu ] || same '' "$(echo "$during" | grep -Fx "$before")"
in_guest 'dd if=/dev/zero of=/dev/null bs=1 count=50 status=none'
finishes 7 $second
in_guest 'dd if=/dev/zero of=/dev/null bs=1 count=50 status=none'
kill -TERM $first
finishes 0 $first
same 'ready 100' "$(xargs <first)"
same '1 usdt' "$(sort third | xargs)"

# One that is killed leaves nothing behind either.
kill -KILL $third
until [ "$(in_guest "$text")" = "$before" ]; do sleep 0.1; done

# A command is traced from its execve on, as without a server.
same 'execve 1' "$(vdtrace -qn 'syscall:::entry /pid == $target && !n++/ { printf("%s ", probefunc); }
    pid$target::main:entry { printf("1"); exit(0); }' -c /programs/ticker 2>&1 | grep -o 'execve 1')"

# A crash reaches the clients and the server.
vdtrace -qn 'BEGIN { printf("ready\n"); } dtrace:::PANIC { printf("panic\n"); }' >first 2>first.err &
first=$!
await ready first
ends 125 'sysrq triggered crash' vdtrace -qn 'END {}' -c 'sh -c "echo c >/proc/sysrq-trigger"'
finishes 125 $first
same 'ready panic' "$(xargs <first)"
grep -q 'sysrq_handle_crash' first.err
finishes 125 $server
[ ! -e socket ]
