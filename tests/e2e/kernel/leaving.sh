# rig: long
# The kernel's accessors of user memory run on into one another, and leave through code that their faults share.
# shellcheck disable=SC2016 # $target is D's
vdtrace -q --share "$BUILD/tests/programs:/programs" -c /programs/faults -n '
    syscall::pipe*:return /pid == $target/ { self->on = 1; }
    syscall::exit_group:entry { self->on = 0; }
    fbt::__get_user_*:entry, fbt::__put_user_*:entry /self->on/ { @entries[probefunc] = count(); }
    fbt::__get_user_*:return, fbt::__put_user_*:return /self->on/ { @returns[probefunc] = count(); }
    END { printa("%s %@d %@d\n", @entries, @returns); }' >counts
# A preemption adds calls of its own.
same 3 "$(awk '$1 ~ /^__(get_user_4|put_user_[48])$/ && $2 >= 15' counts | wc -l)"
same '' "$(awk '$2 != $3' counts)"

# In Linux 6.12 these move their return address, and hold an instruction that the disassembler does not know.
[ "$ENGINE" = emu ] || exit 0
vdtrace -q --kernel "$BUILD/kernels/debian-6.12/boot/vmlinuz" -c 'sh -c "true | true"' -n '
    fbt::error_entry:entry, fbt::native_load_gs_index:entry { @entries[probefunc] = count(); }
    fbt::error_entry:return, fbt::native_load_gs_index:return { @returns[probefunc] = count(); }
    END { printa("%s %@d %@d\n", @entries, @returns); }' >counts
same 2 "$(awk '$2 > 0 && $2 == $3' counts | wc -l)"
