#!/usr/bin/env -S vdtrace -s
/*
 * The kernel's stacks that still hold memory when tracing ends, with the largest last.
 *
 *     vdtrace -s kmemleak --modules planted.ko -c 'sh -c "modprobe planted; for i in 1 2 3; do echo leak >/proc/planted; done"' modules
 *
 * Caches keep objects on purpose, so look for a number that grows with the work. With the argument `modules`, only the
 * calls that a module makes count. An object that kmem_cache_free_bulk() frees counts until it is handed out again.
 */
#pragma D option quiet
#pragma D option defaultargs
#pragma D option aggnozero
#pragma D option zdefs

dt_stack_t site[uint64_t];
int64_t size[uint64_t];
this uint64_t old, new;

inline int is_wanted[uint64_t CALLER] = $$1 != "modules" || CALLER > (uint64_t)&`_end;

sdt:::kfree, sdt:::kmem_cache_free
{
	this->old = arg1;
	this->new = 0;
}

/* Older kernels pass the offset of the object's rcu_head in place of the object. */
fbt:vmlinux:vfree:entry, fbt:vmlinux:kvfree_call_rcu:entry
{
	this->old = probefunc == "vfree" ? arg0 : (uint64_t)arg1 < 4096 ? arg0 - arg1 : arg1;
	this->new = 0;
}

/* Newer kernels pass the cache in place of its objects' size. */
sdt:::kmalloc*, sdt:::kmem_cache_alloc*
{
	this->old = arg1;
	this->new = is_wanted[arg0] ? arg1 : 0;
	this->size = arg2 < 0 ? ((struct kmem_cache *)arg2)->object_size : arg2;
}

fbt:vmlinux:vmalloc:entry, fbt:vmlinux:vmalloc_noprof:entry, fbt:vmlinux:vzalloc:entry, fbt:vmlinux:vzalloc_noprof:entry
{
	self->size = arg0;
}

fbt:vmlinux:vmalloc:return, fbt:vmlinux:vmalloc_noprof:return, fbt:vmlinux:vzalloc:return, fbt:vmlinux:vzalloc_noprof:return
{
	this->old = arg1;
	this->new = is_wanted[caller] ? arg1 : 0;
	this->size = self->size;
	self->size = 0;
}

sdt:::kfree, sdt:::kmem_cache_free, sdt:::kmalloc*, sdt:::kmem_cache_alloc*,
fbt:vmlinux:vfree:entry, fbt:vmlinux:kvfree_call_rcu:entry,
fbt:vmlinux:vmalloc:return, fbt:vmlinux:vmalloc_noprof:return, fbt:vmlinux:vzalloc:return, fbt:vmlinux:vzalloc_noprof:return
{
	if (size[this->old]) {
		@bytes[site[this->old]] = sum(-size[this->old]);
		@objects[site[this->old]] = sum(-1);
		site[this->old] = 0;
		size[this->old] = 0;
	}
	if (this->new && this->size) {
		site[this->new] = stack();
		size[this->new] = this->size;
		@bytes[site[this->new]] = sum(this->size);
		@objects[site[this->new]] = sum(1);
	}
}

END
{
	printa("%k%@14d bytes in %@d objects\n", @bytes, @objects);
}
