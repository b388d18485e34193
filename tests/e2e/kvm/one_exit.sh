# engines: kvm
# A hit at a function's entry or return, or at a system call, takes one exit.
vdtrace -qn 'BEGIN {}' -c true >/dev/null # fills the boot cache, so that no exit of the boot is counted below
# shellcheck disable=SC2016 # $target is D's
vdtrace --stats -c 'dd if=/dev/zero of=/dev/null bs=1 count=10000 status=none' -qn '
    syscall::write:entry, fbt::vfs_write:entry, fbt::vfs_write:return /pid == $target/ { @[probefunc, probename] = count(); }
    END { printa("%s:%s %@d\n", @); }' 2>stats
cat stats >&2
hits=$(sed -n 's/^vdtrace: hits: //p' stats)
[ "$hits" -ge 30000 ]
[ "$(sed -n 's/^vdtrace: breakpoint exits: //p' stats)" = "$hits" ]
# The rest are the command's start and end.
[ "$(sed -n 's/^vdtrace: exits: //p' stats)" -lt $((hits + hits / 10)) ]
