# engines: emu
vdtrace -wqn 'tick-1s /n++ == 0/ { printf("before\n"); breakpoint(); } tick-1s /n == 3/ { printf("after\n"); exit(0); }' >out 2>err &
await "kill -CONT $!" err
sleep 0.3
same before "$(cat out)"
kill -CONT $!
wait $!
same 'before after' "$(xargs <out)"
