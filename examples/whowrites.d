#!/usr/bin/env -S vdtrace -s
/*
 * Who writes this kernel variable? The arguments are its name and its size.
 *
 *     vdtrace -s whowrites.d -c 'sh -c "echo 7 >/proc/sys/vm/swappiness"' '`vm_swappiness' 4
 */
#pragma D option quiet
#pragma D option srclines

BEGIN
{
	watch(&$1, $2);
}

watch:::write
{
	printf("%s (pid %d) changes %d to %d", execname, pid, arg2, arg3);
	stack();
}
