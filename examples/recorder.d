#!/usr/bin/env -S vdtrace -s
/*
 * A flight recorder: the last kernel functions that were called before a crash.
 *
 *     vdtrace -s recorder.d -c 'sh -c "echo c >/proc/sysrq-trigger"'
 */
#pragma D option quiet
#pragma D option bufpolicy=ring
#pragma D option bufsize=16k

fbt:vmlinux::entry
{
	printf("%d %-16s %s\n", timestamp, execname, probefunc);
}

dtrace:::PANIC
{
	printf("%s\n", stringof(args[0]));
}
