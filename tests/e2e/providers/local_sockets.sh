# engines: emu
# In fds[], a UNIX socket shows its own name and its peer's.
for kernel in "$BUILD/share/vdtrace/guest" "$BUILD/kernels/debian-newest"; do
    vdtrace --kernel "$kernel/boot/vmlinuz" --share "$BUILD/tests/programs:/p" --exit-status -c /p/local_sockets \
        -qn 'syscall::fsync:entry { printf("%s\n", fds[arg0].fi_pathname); }' >names
    same 'UNIX /tmp/door,UNIX @guest->/tmp/door,UNIX ->/tmp/door' "$(sed -n 's/^socket:\[[0-9]*\] //p' names | paste -sd,)"
done
