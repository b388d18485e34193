#!/usr/bin/env -S vdtrace -s
/*
 * Why dd is slower than cp: each program's system calls, and how much each of them moves.
 *
 *     vdtrace -s writesizes.d -c 'sh -c "dd if=/bin/busybox of=/tmp/a; cp /bin/busybox /tmp/b"'
 */
#pragma D option quiet

syscall:::entry
/progenyof($target)/
{
	@calls[execname] = count();
}

syscall::write:return, syscall::sendfile:return, syscall::copy_file_range:return
/progenyof($target) && arg0 > 0/
{
	@bytes[execname, probefunc] = quantize(arg0);
}

END
{
	printa("%-16s %@8d system calls\n", @calls);
	printa("\n%s, bytes for each %s:%@d", @bytes);
}
