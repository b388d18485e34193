# A probe named before its module loads fires in the module's init, typed by its BTF, and again after a reload.
same 'dummy dummy%d dummy dummy%d' "$(vdtrace -qn '
    fbt:dummy:dummy_dev_init:entry { printf("%s %s%%d\n", probemod, substr(args[0]->name, 0, 5)); }' \
    -c 'sh -c "modprobe dummy; modprobe -r dummy; modprobe dummy"' | xargs)"
vdtrace -qn 'fbt::register_netdevice:entry { stack(); sym(caller); mod(caller); }' -c 'modprobe dummy' >stack
grep -q 'dummy`.*init.*+0x' stack
grep -q 'vmlinux`do_one_initcall+0x' stack
grep -q 'vmlinux`entry_SYSCALL_64' stack
