# engines: emu
run() {
    vdtrace -qn 'BEGIN {}' "$@"
}
same '1000 1001 1002' "$(run -c 'sh -c "echo $$"' -c 'sh -c "echo $$"' -c 'sh -c "echo $$"' | sort | xargs)"
same 'HOME=/root PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin TERM=linux' "$(run -c env | sort | xargs)"
same '0 1 2 3' "$(run -c 'ls /proc/self/fd' | xargs)"
same "$(seq 100000 | sha256sum)" "$(run -c 'seq 100000' | grep . | sha256sum)"
same execve "$(vdtrace -qn 'syscall::: /pid == $target/ { trace(probefunc); exit(0); }' -c true)"
run -c 'sh -c "yes & sleep 0.01"' >/dev/null

ends 1 'with --host, or a folder with --share' vdtrace -qn 'BEGIN {}' -c gcc
ends 1 'Permission denied' vdtrace -qn 'BEGIN {}' -c /etc/passwd
ends 1 '--memory' vdtrace -qn 'BEGIN {}' --memory 16M -c true
ends 1 'limit is 2047' vdtrace -qn 'BEGIN {}' --append "$(seq 1000 | xargs)" -c true

# All that a command leaves in its pipe arrives, however large it has made that. From a share it would be
# slower to exit than init is to read.
vdtrace -qn 'END {}' --share "$BUILD/tests/programs:/programs" \
    -c 'sh -c "cp /programs/large_pipe /tmp; exec /tmp/large_pipe"' >zeros
same 8388608 "$(tr -d '\n' <zeros | wc -c)"
