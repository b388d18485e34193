# Kernels that are not Linux boot by each protocol, and are traced by their symbols and DWARF.
printf payload >module
for protocol in PVH Multiboot Multiboot2; do
    kernel=$BUILD/guests/small-$(echo $protocol | tr '[:upper:]' '[:lower:]')
    vdtrace -q --kernel "$kernel" --initrd module --append 'two words' --memory 5G --console-log log -n '
        fbt::run_job:entry { @jobs[stringof(args[0]->name)] = sum(args[0]->size); }
        fbt::run_job:return { @sum = sum(args[1]); }
        END { printa("%s %@d\n", @jobs); printa("%@d\n", @sum); }' >trace
    same 'odd 25 even 30 143' "$(xargs <trace)"
    same "$protocol command line: two words memory: 5120M module: payload sum: 143" "$(xargs <log)"
done

vdtrace -q --kernel "$kernel" --append spin -n '
    fbt::spin:entry { spinning = 1; }
    profile-997 /spinning && ++n > 2/ { @[func(arg0)] = count(); }
    profile-997 /n == 12/ { printa("%a %@d\n", @); exit(0); }' >trace
grep -q 'spin 10$' trace
ends 1 'bundled init' vdtrace --kernel "$kernel" -c true -n 'BEGIN {}'
