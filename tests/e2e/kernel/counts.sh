# Ten thousand writes are ten thousand firings, of the system call and of both edges of its function.
same 'vfs_write:entry 10000 vfs_write:return 10000 write:entry 10000 write:return 10000' "$(vdtrace -qn '
    syscall::write:, fbt::vfs_write: /pid == $target/ { @[probefunc, probename] = count(); }
    END { printa("%s:%s %@d\n", @); }' -c 'dd if=/dev/zero of=/dev/null bs=1 count=10000 status=none' | xargs)"

vdtrace -qn 'fbt::vfs_read:entry { @[stringof(args[0]->f_path.dentry->d_name.name)] = count(); }' \
    -c 'md5sum /proc/version /proc/cmdline' >files
grep -qE '^ +version +2$' files
grep -qE '^ +cmdline +2$' files

same '-1 -1 2' "$(vdtrace -qn 'syscall::openat:return /errno/ { printf("%d %d %d", arg0, arg1, errno); }' -c 'cat /none')"
