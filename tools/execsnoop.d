#!/usr/bin/env -S vdtrace -s
/*
 * Each program that is started, however short its life.
 *
 *     vdtrace -s execsnoop --host -c 'gcc -o /tmp/hello hello.c'
 *
 * With the argument `failed` it also shows each attempt that fails, such as those of a search through PATH.
 */
#pragma D option quiet
#pragma D option defaultargs

BEGIN
{
	printf("%9s %7s %7s %5s %-16s %s\n", "TIME(ms)", "PID", "PPID", "UID", "CALLER", "COMMAND");
	began = timestamp;
}

proc:::exec
{
	self->caller = execname;
	self->path = stringof(args[0]);
}

proc:::exec-success
{
	printf("%9d %7d %7d %5d %-16s %s\n", (timestamp - began) / 1000000, pid, ppid, uid, self->caller, execargs);
}

proc:::exec-failure
/$$1 == "failed"/
{
	printf("%9d %7d %7d %5d %-16s %s (%s)\n", (timestamp - began) / 1000000, pid, ppid, uid, execname, self->path,
		errname(args[0]));
}

proc:::exec-success, proc:::exec-failure
{
	self->caller = 0;
	self->path = 0;
}
