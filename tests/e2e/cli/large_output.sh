# engines: emu
# Large deliveries are printed while the guest runs on, and still keep their place among its own lines.
vdtrace -qn 'syscall::write:entry /execname == "dd" && arg2 == 1/ { printf("%d\n", ++n); }' \
    -c "sh -c 'for part in a b c; do dd if=/dev/zero of=/dev/null bs=1 count=60000 status=none; echo \$part; done'" >found
{ seq 60000 && echo a && seq 60001 120000 && echo b && seq 120001 180000 && echo c; } >expected
grep . found | cmp - expected
