#!/usr/bin/env -S vdtrace -ws
/*
 * Fails the $seed-th allocation of a command's system calls, so that a search takes each error path in turn.
 *
 *     vdtrace -ws failalloc.d --seeds 20 --modules planted.ko -c 'sh -c "modprobe planted; echo unwound >/proc/planted; true"' write
 *
 * The argument names the one system call to look at, and may be left out. The last line says how many seeds there are
 * to try. A command that gives up for lack of memory has failed too: excuse it as above, or use --keep-going.
 */
#pragma D option quiet
#pragma D option defaultargs
#pragma D option zdefs

/* The kernel has promised that such an allocation succeeds, so its caller does not check. */
inline uint64_t NOFAIL = 0x8000;

proc:::exec-success
/pid == $target/
{
	started = 1;
}

syscall:::entry
/started && progenyof($target)/
{
	self->in_call = $$1 == "" || probefunc == $$1;
}

syscall:::return
/self->in_call/
{
	self->in_call = 0;
}

/* Each kernel has some of these. */
fbt:vmlinux:alloc_pages:entry, fbt:vmlinux:alloc_pages_noprof:entry,
fbt:vmlinux:__kmalloc:entry, fbt:vmlinux:__kmalloc_noprof:entry, fbt:vmlinux:__kmalloc_node:entry,
fbt:vmlinux:kmalloc_trace:entry, fbt:vmlinux:kmem_cache_alloc_trace:entry, fbt:vmlinux:__kmalloc_cache_noprof:entry,
fbt:vmlinux:kmem_cache_alloc:entry, fbt:vmlinux:kmem_cache_alloc_noprof:entry
/self->in_call && !((strstr(probefunc, "pages") != NULL ? arg0 : arg1) & NOFAIL)/
{
	if (++allocations == $seed) {
		printf("seed %d fails %s in %s, for %a\n", $seed, probefunc, execname, caller);
		override(NULL);
	}
}

END
{
	@["allocations"] = max(allocations);
}
