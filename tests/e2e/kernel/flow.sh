# engines: emu
# Every entry has its return, through tail calls and cold parts, so -F ends where it began.
vdtrace -F -c 'cat /proc/version' -n '
    fbt::do_sys_openat2:entry /pid == $target/ { self->on = 1; }
    fbt:vmlinux:: /self->on/ {}
    fbt::do_sys_openat2:return { self->on = 0; }' >flow
[ "$(grep -c -e '->' flow)" -gt 100 ]
awk '$2 == "->" { stack[++depth] = $3 }
    $2 == "<-" && stack[depth--] != $3 { print "unbalanced:", $0; exit 1 }
    END { exit depth != 0 }' flow >&2
same 1 "$(grep -E '(->|<-) do_sys_openat2' flow | sed 's/[-<].*//' | sort -u | wc -l)"
