# Paths are as the guest's init sees them, from any jail, and files outside the tree have the names that /proc gives.
# engines: emu
for kernel in "$BUILD/share/vdtrace/guest" "$BUILD/kernels/debian-6.12"; do
    vdtrace --kernel "$kernel/boot/vmlinuz" --share "$BUILD/tests/programs:/p" -c /p/places -qn '
        syscall::fadvise64:entry { printf("tracer %s in %s\n", fds[arg0].fi_pathname, root); }' >names
    same 16 "$(grep -c ^guest names)"
    same "$(sed -n 's/^guest //p' names)" "$(sed -n 's/^tracer //p' names)"
done
