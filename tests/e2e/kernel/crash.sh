# A panic keeps the ring's last records, fires PANIC and END, and tells its cause.
status=0
vdtrace -q -x bufpolicy=ring -b 2k -c 'sh -c "cat /proc/version; echo c >/proc/sysrq-trigger"' -n '
    fbt::vfs_*:entry, fbt::*sysrq*:entry { printf("%s\n", probefunc); @ = count(); }
    PANIC { printf("%s\n", stringof(args[0])); }
    END { printf("end %d\n", `jiffies != 0); }' >trace 2>said || status=$?
same 125 $status
same 'sysrq_handle_crash|kernel panic: sysrq triggered crash|end 1' "$(grep '^[a-z]' trace | tail -n 3 | paste -sd '|')"
grep -qE '^ +[1-9][0-9]*$' trace
grep -q '^vdtrace: kernel panic: sysrq triggered crash' said
grep -q 'sysrq: Trigger a crash' said
grep -q 'vmlinux`write_sysrq_trigger' said

# A guest that spins with interrupts off is still sampled, and then timed out.
ends 124 'vmlinux`spin' vdtrace -q --kernel "$BUILD/guests/small-pvh" --append spin --timeout 1s -o profile \
    -n 'profile-997 { @[func(arg0)] = count(); }'
tail -n 1 profile | grep -qE 'spin +[1-9][0-9]+$'
