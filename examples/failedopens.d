#!/usr/bin/env -S vdtrace -s
/*
 * The files that a command and its children fail to open, and why.
 *
 *     vdtrace -s failedopens.d -c 'sh -c "cat /etc/missing; echo >/proc/sys"'
 */
#pragma D option quiet

syscall::open:entry, syscall::openat:entry
/progenyof($target)/
{
	self->path = copyinstr(probefunc == "open" ? arg0 : arg1);
}

syscall::open:return, syscall::openat:return
/self->path != "" && errno/
{
	printf("%6d %-16s %-8s %s\n", pid, execname,
		errno == ENOENT ? "ENOENT" : errno == EACCES ? "EACCES" : errno == EISDIR ? "EISDIR" : lltostr(errno),
		self->path);
}

syscall::open:return, syscall::openat:return
{
	self->path = 0;
}
