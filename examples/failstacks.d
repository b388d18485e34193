#!/usr/bin/env -S vdtrace -ws
/*
 * Fails the first allocation from the $seed-th distinct kernel stack, so that a search fails each stack once.
 *
 *     vdtrace -ws failstacks.d --seeds 20 --keep-going --modules planted.ko -c 'sh -c "modprobe planted; echo unwound >/proc/planted; true"' write
 *
 * It needs far fewer seeds than failalloc.d, and takes the same argument. It misses a bug that shows only when a later
 * round of a loop fails. The last line says how many seeds there are to try.
 */
#pragma D option quiet
#pragma D option defaultargs
#pragma D option zdefs

/* The kernel has promised that such an allocation succeeds, so its caller does not check. */
inline uint64_t NOFAIL = 0x8000;

int seen[uint64_t];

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
/self->in_call && !((strstr(probefunc, "pages") != NULL ? arg0 : arg1) & NOFAIL) && !seen[stackhash]/
{
	seen[stackhash] = 1;
	if (++stacks == $seed) {
		override(NULL);
	}
}

END
{
	@["allocation stacks"] = max(stacks);
}
