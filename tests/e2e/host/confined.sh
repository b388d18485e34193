# engines: emu
# Every thread of a running trace is under the seccomp filter.
vdtrace -q --realtime -n 'tick-10ms /n++ == 20/ { printf("ready\n"); }' >out 2>err &
await ready out
modes=$(grep -h '^Seccomp:' /proc/$!/task/*/status | sort -u | xargs)
kill $!
wait $!
if grep -q seccomp err; then
    cat err >&2
    exit 77
fi
same 'Seccomp: 2' "$modes"
