#!/usr/bin/env -S vdtrace -s
/*
 * Where a command's threads wait, and for how many microseconds.
 *
 *     vdtrace -s offcpu.d -c 'sh -c "sleep 0.2 | cat"'
 */
#pragma D option quiet

sched:::off-cpu
/progenyof($target)/
{
	self->left = timestamp;
}

sched:::on-cpu
/self->left/
{
	@us[execname, stack()] = sum((timestamp - self->left) / 1000);
	self->left = 0;
}
