/* flags: -q --cpus 4 -c 'sh -c "for cpu in 0 1 2 3; do taskset -c $cpu /bin/dd if=/dev/zero of=/dev/null bs=1 count=10000 status=none & done; wait"' */
/* timeout: 900 */
syscall::write:entry /execname == "dd"/ { @by_cpu[cpu] = count(); @all = count(); }
END { printa("cpu %d: %@d\n", @by_cpu); printa("%@d\n", @all); }
