# engines: emu
# SIGINT and SIGTERM fire END and print the aggregations, and leave no child and no file.
mkdir tmp
for signal in INT TERM; do
    TMPDIR=$PWD/tmp vdtrace -q --realtime -n 'BEGIN { @ = sum(42); printf("ready\n"); } END { printf("end\n"); }' >$signal &
    await ready $signal
    same '' "$(cat /proc/$!/task/*/children)"
    kill -$signal $!
    wait $!
    same 'ready end 42' "$(xargs <$signal)"
done
same '' "$(ls -A tmp)"

# So they do while a command waits for input that never comes.
mkfifo silent
vdtrace -qn 'BEGIN { @ = sum(42); }' -c 'sh -c "echo ready; cat"' <>silent >out &
await ready out
kill -TERM $!
wait $!
same 'ready 42' "$(xargs <out)"
