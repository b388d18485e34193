# rig: long
# Destructive actions need -w, and act on the guest.
ends 1 'estructive actions not allowed' vdtrace -n 'BEGIN { system("true"); }'
ends 1 'needs -w' vdtrace -n '#pragma D option destructive
    BEGIN { freopen("file"); }'

same 'Jello' "$(vdtrace -wqn 'syscall::write:entry /pid == $target/ { copyout("J", arg1, 1); }' -c 'echo Hello')"
ends 137 '' vdtrace -wq --exit-status -n 'syscall::write:entry /pid == $target/ { raise(SIGKILL); }' -c yes >/dev/null
same 'T' "$(vdtrace -wq -c 'sh -c "sync & sleep 0.1; cut -d\" \" -f3 /proc/$!/stat"' -n 'syscall::sync:entry { stop(); }')"
same 1 "$(vdtrace -wq -c sync -n 'syscall::sync:entry { t = timestamp; chill(5000000); }
    syscall::sync:return { trace(timestamp - t >= 5000000); }')"
ends 125 'panic action at probe syscall' vdtrace -wqn 'syscall::sync:entry { panic(); }' -c sync

# system() runs in the guest, and a value is text wherever the format puts it.
cat >system.d <<'END'
BEGIN
{
	text = "a'b\"$(touch /tmp/x);`id`";
	system("echo %s \"%s\" '%s'; ls /tmp; cat /proc/1/comm", text, text, text);
	exit(0);
}
END
text='a'\''b"$(touch /tmp/x);`id`'
same "$text $text $text
init" "$(vdtrace -wqs system.d)"

same 'back' "$(vdtrace -wqn 'BEGIN { freopen("%s.txt", "aside"); printf("aside"); freopen(""); printf("back"); exit(0); }')"
same aside "$(cat aside.txt)"
