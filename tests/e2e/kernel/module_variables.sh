# engines: emu
# A module's variables can be read once it is loaded, and not before or after.
vdtrace -q -c 'sh -c "sync; modprobe dummy numdummies=3; sync; modprobe -r dummy; sync"' -n '
    syscall::sync:entry { printf("%d %s\n", (int)dummy`numdummies, stringof(((struct rtnl_link_ops *)&dummy`dummy_link_ops)->kind)); }
    ERROR { printf("absent\n"); }' >trace 2>said
same 'absent 3 dummy absent' "$(xargs <trace)"
ends 1 no_such_variable vdtrace -n 'BEGIN { trace(dummy`no_such_variable); }' -c true
