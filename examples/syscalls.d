#!/usr/bin/env -S vdtrace -s
/*
 * The system calls of a command and its children, by name, and how long they took.
 *
 *     vdtrace -s syscalls.d -c 'ls -l /bin'
 */
#pragma D option quiet

syscall:::entry
/progenyof($target)/
{
	@calls[probefunc] = count();
	self->start = timestamp;
}

syscall:::return
/self->start/
{
	@latency = quantize(timestamp - self->start);
	self->start = 0;
}

END
{
	printf("\n%-24s %8s\n", "SYSTEM CALL", "COUNT");
	printa("%-24s %@8d\n", @calls);
	printf("\nLatency in nanoseconds:\n");
	printa(@latency);
}
