# rig: long
# A system() command's output stands at its place in the script, and tracing loses nothing while the command runs.
writes='syscall::write:entry /pid == $target/'

# What follows the action waits for the command, and so do the records and the output of -c, in their own order.
same 'before system after record command end last' "$(vdtrace -wqn '
    BEGIN { printf("before\n"); system("sleep 0.1; echo system"); } BEGIN { printf("after\n"); }
    '"$writes"' { printf("record\n"); } END { system("echo end"); printf("last\n"); }' -c 'echo command' | xargs)"

# Records that pile up behind a command keep their own commands inside them.
same '<0 ><1 ><2 >' "$(vdtrace -wqn "$writes"' { printf("<"); system("sleep 0.05; echo %d", n++); printf(">"); }' \
    -c 'dd if=/dev/zero of=/dev/null bs=1 count=3 status=none' | xargs)"

# With nothing after the action, a record comes before the command's output that it led to. stderr stays apart.
same 'record out' "$(vdtrace -wqn 'BEGIN { system("echo out; echo err >&2"); }
    syscall::write:entry /execname == "sh" && !n++/ { printf("record\n"); } proc:::exit { exit(0); }' 2>err | xargs)"
grep -qx err err

# The records would not fit in maxmem if they all waited, and they stay in order when they stop waiting.
vdtrace -wq --strict -x maxmem=1m -n '
    BEGIN { system("dd if=/dev/zero of=/dev/null bs=1 count=1500 status=none"); printf("0\n"); }
    syscall::write:entry /execname == "dd"/ { printf("%d %s\n", ++n, "'"$(printf %01000d 0)"'"); }
    proc:::exit { exit(0); }' | grep . | cut -d' ' -f1 >numbers
seq 0 1500 | cmp - numbers

# A timeout cuts the command short, and END still fires.
if [ "$ENGINE" = emu ]; then
    ends 124 'system() was cut short' vdtrace -wq --realtime --timeout 2s \
        -n 'BEGIN { system("sleep 1000"); } END { printf("end"); }' >out
    same end "$(cat out)"
fi
