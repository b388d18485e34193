#!/usr/bin/env -S vdtrace -s
/*
 * Each file that is opened, with its descriptor or why that failed.
 *
 *     vdtrace -s opensnoop -c 'sh -c "cat /proc/version /etc/missing; echo >/proc/sys"'
 *
 * With -c or -p it shows that process and its descendants, and else all. The argument `failed` leaves out the successes.
 */
#pragma D option quiet
#pragma D option defaultargs

BEGIN
{
	printf("%7s %-16s %4s %-12s %s\n", "PID", "COMMAND", "FD", "ERROR", "PATH");
}

syscall::open:entry, syscall::creat:entry, syscall::openat*:entry
/!$target || progenyof($target)/
{
	self->path = index(probefunc, "openat") == 0 ? arg1 : arg0;
	self->opening = 1;
}

/* By now the kernel has read the name, so its page is in memory. */
syscall::open:return, syscall::creat:return, syscall::openat*:return
/self->opening/
{
	if (errno || $$1 != "failed") {
		printf("%7d %-16s %4d %-12s %s\n", pid, execname, arg0, errno ? errname(errno) : "-",
			errno == EFAULT ? "<unreadable>" : copyinstr(self->path));
	}
	self->path = 0;
	self->opening = 0;
}
