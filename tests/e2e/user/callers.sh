# engines: emu
# shellcheck disable=SC2016 # $target is D's
# A return address is named by the call before it, and an interrupted instruction by itself, at one and the same address.
deep() {
    what=$1
    shift
    vdtrace -q --share "$BUILD/tests/programs:/p" -c "/p/deep $what" "$@" | sed 's/[a-z]*`//g' | xargs
}
same 'getppid quit ends_in_call main' "$(deep call -n 'syscall::getppid:entry { ustack(4); }' | sed 's/+0x[0-9a-f]*//g')"
same 'getppid quit on_signal __restore_rt neighbour main' \
    "$(deep fault -n 'syscall::getppid:entry { ustack(6); }' | sed 's/+0x[0-9a-f]*//g')"
deep call --format folded -n 'syscall::getppid:entry { @[ustack()] = count(); }' | grep -q ';main;ends_in_call;quit;getppid 1$'

neighbour=0x$(nm "$BUILD/tests/programs/deep" | sed -n 's/ T neighbour$//p')
same '1 ends_in_call ends_in_call+0x3 ends_in_call+0x3 neighbour neighbour ends_in_call 2 neighbour 1' "$(deep call -n "
    pid\$target::quit:entry { self->from = ucaller; this->to = $neighbour; copy = self->from; }
    pid\$target::quit:entry
    {
        trace(ucaller == this->to);
        ufunc(ucaller);
        uaddr(copy);
        printf(\" %A %A\", self->from, this->to);
        ufunc(this->to);
        @from[ufunc(self->from)] = count();
        @from[ufunc(ucaller)] = count();
        @to[ufunc(this->to)] = count();
    }")"

# The kernel's exit path is made of calls that end their functions. In its place, each caller is the function that
# was entered last.
for kernel in "$BUILD/share/vdtrace/guest" "$BUILD/kernels/debian-6.12"; do
    same '__x64_sys_exit_group __x64_sys_exit_group do_group_exit do_group_exit do_exit do_exit' \
        "$(deep 1 --kernel "$kernel/boot/vmlinuz" -n 'fbt::do_group_exit:entry, fbt::do_exit:entry, fbt::do_task_dead:entry
            /pid == $target/ { stack(1); func(caller); }' | sed 's/+0x[0-9a-f]*//g')"
done
