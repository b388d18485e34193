#!/usr/bin/env -S vdtrace -s
/*
 * Who runs whom, however short a process's life.
 *
 *     vdtrace -s execs.d --host -c 'gcc -o /tmp/hello hello.c'
 */
#pragma D option quiet

proc:::exec
{
	self->caller = execname;
}

proc:::exec-success
{
	printf("%6d %-16s -> %6d %s\n", ppid, self->caller, pid, curpsinfo->pr_psargs);
}

proc:::exec-success, proc:::exec-failure
{
	self->caller = 0;
}
