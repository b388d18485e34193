#!/usr/bin/env -S vdtrace -s
/*
 * Catches a module's use of memory that it has freed, on a kernel without KASAN.
 *
 *     vdtrace -s useafterfree.d --modules planted.ko -c 'sh -c "modprobe planted; echo freed >/proc/planted"'
 *
 * An object is watched from a module's kfree() until the allocator hands it out again. The allocator touches free
 * objects too, so only instructions of modules are reported: those lie above the kernel's own image.
 */
#pragma D option quiet
#pragma D option srclines
#pragma D option engine=emu

sdt:::kmalloc*, sdt:::kmem_cache_alloc*
/arg1/
{
	unwatch(arg1);
}

sdt:::kmalloc*
/(uint64_t)arg0 > (uint64_t)&`_end/
{
	size[arg1] = arg3;
}

sdt:::kfree
/size[arg1]/
{
	watch(arg1, size[arg1]);
	freed_by[arg1] = arg0;
	freed_at[arg1] = timestamp;
	size[arg1] = 0;
}

watch:::read, watch:::write
/regs[R_RIP] > (uint64_t)&`_end/
{
	printf("%s of %d bytes at offset %d of %p, which was freed %d ns ago by\n\n%14s%a\n\nin %s (pid %d):",
		probename, arg1, arg0 - arg4, arg4, timestamp - freed_at[arg4], "", freed_by[arg4] - 1, execname, pid);
	stack();
}
