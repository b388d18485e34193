# engines: emu
# timeout: 7200
# A kernel with DWARF, and no BTF, modules or virtio, runs commands from its build tree and is told what it lacks.
tree=$BUILD/built/small
make -s -C "$ROOT" "BUILD=$BUILD" small-kernel >&2

for kernel in "$tree" "$tree/arch/x86/boot/bzImage" "$tree/vmlinux"; do
    same '1000 dd 100 null 100' "$(vdtrace -q --kernel "$kernel" -c 'dd if=/dev/zero of=/dev/null bs=1 count=100 status=none' -n '
        syscall::write:entry /pid == $target/ { @calls[pid, execname] = count(); }
        fbt::vfs_write:entry /pid == $target/ { @files[stringof(args[0]->f_path.dentry->d_name.name)] = sum(args[2]); }
        END { printa("%d %s %@d ", @calls); printa("%s %@d", @files); }')"
done

set -- -q --kernel "$tree/arch/x86/boot/bzImage" -c true
truncate -s 1M disk
ends 1 CONFIG_VIRTIO_FS vdtrace "$@" --share . -n 'BEGIN {}'
ends 1 CONFIG_VIRTIO_BLK vdtrace "$@" --disk disk -n 'BEGIN {}'
ends 1 CONFIG_RANDOMIZE_BASE vdtrace "$@" --kaslr -n 'BEGIN {}'

# Away from its tree, the image has no types.
cp "$tree/arch/x86/boot/bzImage" .
set -- -q --kernel bzImage -c 'dd if=/dev/zero of=/dev/null bs=1 count=100 status=none'
same 100 "$(vdtrace "$@" -n 'fbt::write_null:entry { @ = count(); }' | xargs)"
ends 1 CONFIG_DEBUG_INFO_BTF vdtrace "$@" -n 'fbt::vfs_write:entry { trace(args[0]->f_flags); }'
same dd "$(vdtrace "$@" --debuginfo "$tree/vmlinux" -n 'fbt::write_null:entry { trace(execname); exit(0); }')"
