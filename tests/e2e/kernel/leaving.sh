# rig: long
# The kernel's accessors of user memory run on into one another, and leave through code that their faults share.
# shellcheck disable=SC2016 # $target is D's
vdtrace -q --share "$BUILD/tests/programs:/programs" -c /programs/faults -n '
    syscall::pipe*:return /pid == $target/ { self->on = 1; }
    syscall::exit_group:entry { self->on = 0; }
    fbt::__get_user_*:entry, fbt::__put_user_*:entry /self->on/ { @entries[probefunc] = count(); }
    fbt::__get_user_*:return, fbt::__put_user_*:return /self->on/ { @returns[probefunc] = count(); }
    END { printa("%s %@d %@d\n", @entries, @returns); }' >counts
same '__get_user_4 15 15 __put_user_4 15 15 __put_user_8 15 15' "$(grep -v nocheck counts | sort | xargs)"
same '' "$(awk '$2 != $3' counts)"
