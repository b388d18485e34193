#!/usr/bin/env -S vdtrace -s
/*
 * The slowest steps of the kernel's boot, in microseconds.
 *
 *     vdtrace -s initcalls.d -c true
 */
#pragma D option quiet
#pragma D option from-boot

self int depth;

fbt::start_kernel:entry
{
	printf("start_kernel at %d us\n", timestamp / 1000);
}

fbt::do_one_initcall:entry
{
	self->function[++self->depth] = arg0;
	self->start[self->depth] = timestamp;
}

fbt::do_one_initcall:return
/self->depth/
{
	@us[func(self->function[self->depth])] = sum((timestamp - self->start[self->depth]) / 1000);
	self->depth--;
}

END
{
	trunc(@us, 15);
	printa("%@8d  %a\n", @us);
}
