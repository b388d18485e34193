# engines: emu
# A reader that leaves ends the run quietly, whoever was writing; a full disk is an error.
{ vdtrace -qn 'tick-1ms { printf("line\n"); }' 2>err; echo $? >status; } | head -n 1 >out
same 'line 0' "$(cat out status err | xargs)"
{ vdtrace -qn 'END {}' -c yes 2>err; echo $? >status; } | head -n 1 >out
same 'y 0' "$(cat out status err | xargs)"
vdtrace -l 2>err | head -n 1 >out
same '' "$(cat err)"

ends 1 'No space left on device' vdtrace -o /dev/full -qn 'tick-1ms { printf("line\n"); }'
ends 1 'No space left on device' vdtrace -o /dev/full -qn 'BEGIN { @ = count(); exit(0); }'
ends 1 'No space left on device' vdtrace -qn 'END {}' -c 'echo text' >/dev/full
ends 1 'No space left on device' vdtrace --console-log /dev/full -qn 'BEGIN { exit(0); }'
ends 1 'failed to open output file' vdtrace -o missing/file -n BEGIN

# So is a limit on the size of files, which a guest cannot turn against us.
mkdir share
ulimit -f 100
ends 1 'File too large' vdtrace -o big -qn 'tick-1ms { printf("line\n"); }'
ends 0 'File too large' vdtrace --share share:/mnt:rw -qn 'END {}' -c 'dd if=/dev/zero of=/mnt/file seek=1000 count=1'
