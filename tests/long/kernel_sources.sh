# engines: emu
# timeout: 14400
# A kernel with DWARF: its own gdb scripts work, and a line probe's variables are the function's arguments.
make -s -C "$ROOT" "BUILD=$BUILD" clang-kernel >&2
# shellcheck source=tests/e2e/debug/data/common.sh
. "$ROOT/tests/e2e/debug/data/common.sh"
kernel=$BUILD/built/clang
make -s -C "$kernel" LLVM=-19 scripts_gdb
truncate -s 1M disk

debug "--kernel $kernel --cpus 2 --disk disk -c 'cat /dev/vda'" "source $kernel/vmlinux-gdb.py" 'break virtio_queue_rq' continue \
    lx-version lx-ps lx-lsmod lx-dmesg 'print $lx_current().comm' "lx-symbols $kernel" 'print *bd' reverse-finish >said
has said 'Breakpoint 1, virtio_queue_rq .*virtio_blk.c:' '^Linux version ' ' 1000 +cat$' ' virtio_blk ' 'Run /init' '^.1 = "[a-z]' \
    '^loading @0x' '^.2 = \{rq = 0x' 'queue_rq\('

line=$(awk '/^ssize_t vfs_read\(/ { found = 1 } found && /FMODE_READ/ { print NR; exit }' "$BUILD/linux/fs/read_write.c")
vdtrace -q --kernel "$kernel" -c 'md5sum /proc/version /bin/busybox' -n '
    fbt::vfs_read:entry { printf("entry %p %d\n", arg0, arg2); }
    line:vmlinux:fs/read_write.c:'"$line"' { printf("line %p %d\n", locals.file, locals.count); }' >seen
[ "$(grep -c ^entry seen)" -gt 10 ]
same "$(sed -n 's/^entry //p' seen)" "$(sed -n 's/^line //p' seen)"
