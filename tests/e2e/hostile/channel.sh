# engines: emu
# sanitized: yes
# Forged messages on init's channel are refused, and a forged complaint carries no escapes.
"$BUILD/vdtrace" --engine emu -qn 'BEGIN {}' --share "$BUILD/guests:/guests" -c true # boots faster, into the same cache
vdtrace -q --share "$BUILD/guests:/guests" -c /guests/forge -n 'syscall::ioperm:entry /pid == $target/ { @ = count(); }
    END { printa("ioperm %@d\n", @); }'
ends 1 forged vdtrace -q --share "$BUILD/guests:/guests" -c '/guests/forge fail' -n 'BEGIN {}'
same 0 "$(vdtrace -q --share "$BUILD/guests:/guests" -c '/guests/forge fail' -n 'BEGIN {}' 2>&1 | grep -c owned)"
