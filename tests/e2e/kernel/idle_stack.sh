# engines: emu
# The idle stack goes on through code that the kernel has freed, to its first function.
vdtrace -qn 'tick-1s { stack(); exit(0); }' >stack
grep -q 'vmlinux`start_kernel+' stack
same 0 "$(grep -c '^ *0x' stack)"
