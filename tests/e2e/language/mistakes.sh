# engines: emu
# A mistake is shown where it is, with a hint, before any guest boots.
printf 'BEGIN\n{\n\ttrace(exename);\n}\n' >typo.d
vdtrace -x errtags --console-log log -s typo.d 2>&1 || echo "status $?"
[ ! -s log ]
ends 1 "did you mean 'f_path'" vdtrace -n 'fbt::vfs_read:entry { trace(args[0]->f_pth); }'
ends 1 'openat' vdtrace -n 'syscall::opneat:entry'
ends 1 D_AGG_REDEF vdtrace -x errtags -n 'BEGIN { @ = count(); @ = sum(1); }'
ends 1 D_PRINTF_ARG_TYPE vdtrace -x errtags -n 'BEGIN { printf("%s", 1); }'
ends 1 D_ATTR_MIN vdtrace -x errtags -x amin=Stable/Stable/Common -n 'BEGIN { trace(curthread); }'
ends 0 openat vdtrace -n 'syscall::open:entry' -c 'cat /dev/null' >/dev/null
