# engines: emu
# The timeout and a signal end a run that waits for a pipe, in any phase. The runs mostly sleep, so they go at once.
vdtrace -qn 'BEGIN {}' -c true >/dev/null
flood='tick-1ms { printf("%999d\n", 0); }'
jobs=''
# check NAME STATUS TEXT COMMAND...: NAME is a FIFO that is open and never read, and the command's stdout.
check() {
    mkfifo "$1"
    (name=$1 && shift && ends "$@" 1<>"$name") &
    jobs="$jobs $!"
}
check records 124 'the output is cut short' vdtrace --timeout 3 -qn "$flood"
check command 124 'timed out' vdtrace --timeout 3 -qn 'END { printf("end"); }' -c yes
check totals 124 'the output is cut short' vdtrace --timeout 3 -qn 'tick-1ms { @[timestamp] = count(); } tick-9s { exit(0); }'
check list 124 'timed out after 1 s' vdtrace --timeout 1 -l
check errors 124 '' sh -c 'vdtrace --timeout 3 -qn "tick-1ms { trace(*(int *)0); }" 2>&1'
check log 124 'timed out' vdtrace --timeout 3 --console-log log -qn 'END {}' \
    -c 'sh -c "yes the console is flooded with this >/dev/console"'
mkfifo script unopened
check compile 124 'timed out after 1 s' vdtrace --timeout 1 -s script
check open 124 '' vdtrace --timeout 1 --console-log unopened -qn 'END {}'

mkfifo signal
vdtrace -qn "$flood" 1<>signal 2>err &
head -c 1 signal >/dev/null
# The pipe is full once the command stops using the processor.
until [ "${used:-}" = "$(cut -d' ' -f14,15 /proc/$!/stat)" ]; do
    used=$(cut -d' ' -f14,15 /proc/$!/stat)
    sleep 0.3
done
kill -TERM $!
status=0
wait $! || status=$?
same '1 vdtrace: the output is cut short: its reader had stalled when a signal came' "$status $(cat err)"

for job in $jobs; do
    wait "$job"
done

# A reader that is only slow gets everything, for however long that takes after the signal.
mkfifo slow
vdtrace -qn 'tick-1ms /n < 5000/ { @[n++] = count(); } tick-6s /!said++/ { printf("ready\n"); }' >slow &
{
    read -r _
    kill -TERM $!
    for _ in 1 2 3 4 5 6; do
        sleep 0.5
        dd bs=8k count=1 status=none
    done
    cat
} <slow >out
wait $!
same 5000 "$(grep -c . out)"
