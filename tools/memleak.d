#!/usr/bin/env -S vdtrace -s
/*
 * A process's stacks that still hold memory from malloc() when it or the trace ends, with the largest last.
 *
 *     vdtrace -s memleak --host -c ./leaky
 *
 * It needs -c or -p, and takes the allocator from whichever of the process's objects has it.
 */
#pragma D option quiet
#pragma D option aggnozero
#pragma D option zdefs

dt_ustack_t site[uint64_t];
int64_t size[uint64_t];
self int depth;

/* These functions call one another, and only the outermost call counts. */
pid$target::malloc:entry, pid$target::calloc:entry, pid$target::realloc:entry, pid$target::memalign:entry,
pid$target::aligned_alloc:entry, pid$target::posix_memalign:entry, pid$target::valloc:entry, pid$target::free:entry
/self->depth++ == 0/
{
	self->old = probefunc == "free" || probefunc == "realloc" ? arg0 : 0;
	self->result = probefunc == "posix_memalign" ? arg0 : 0;
	self->size = probefunc == "free" ? 0 : probefunc == "calloc" ? arg0 * arg1 : probefunc == "posix_memalign" ? arg2 :
		probefunc == "malloc" || probefunc == "valloc" ? arg0 : arg1;
	if (self->size) {
		self->site = ustack();
	}
	/* Another thread may get this address before the call has returned. */
	self->old_site = site[self->old];
	self->old_size = size[self->old];
	site[self->old] = 0;
	size[self->old] = 0;
}

pid$target::malloc:return, pid$target::calloc:return, pid$target::realloc:return, pid$target::memalign:return,
pid$target::aligned_alloc:return, pid$target::posix_memalign:return, pid$target::valloc:return, pid$target::free:return
/self->depth && --self->depth == 0/
{
	this->new = !self->size ? 0 : !self->result ? arg1 : (int)arg1 ? 0 : *(uint64_t *)copyin(self->result, 8);
	if (self->old_size && self->size && !this->new) {
		site[self->old] = self->old_site;
		size[self->old] = self->old_size;
	} else if (self->old_size) {
		@bytes[self->old_site] = sum(-self->old_size);
		@blocks[self->old_site] = sum(-1);
	}
	if (this->new) {
		site[this->new] = self->site;
		size[this->new] = self->size;
		@bytes[self->site] = sum(self->size);
		@blocks[self->site] = sum(1);
	}
}

END
{
	printa("%k%@14d bytes in %@d blocks\n", @bytes, @blocks);
}
