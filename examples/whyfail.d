#!/usr/bin/env -S vdtrace -s
/*
 * The kernel functions that return on the way out of a system call, but only if the call fails.
 *
 *     vdtrace -s whyfail.d -c 'mount -t tmpfs -o size=huge none /mnt' mount
 */
#pragma D option quiet

syscall::$1:entry
{
	self->trace = speculation();
}

fbt:vmlinux::return
/self->trace/
{
	speculate(self->trace);
	printf("%-40s +%#-6x %d\n", probefunc, arg0, arg1);
}

syscall::$1:return
/self->trace && errno/
{
	commit(self->trace);
}

syscall::$1:return
/self->trace && !errno/
{
	discard(self->trace);
}

syscall::$1:return
/self->trace && errno/
{
	printf("%s failed with errno %d\n", probefunc, errno);
}

syscall::$1:return
{
	self->trace = 0;
}
