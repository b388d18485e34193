#!/usr/bin/env -S vdtrace -s
/*
 * For each mmap() of a file, the page faults in it and the pages that they read.
 *
 *     vdtrace -s pageins.d --host -c 'python3 -c pass'
 */
#pragma D option quiet

/* The loader maps a library in several parts, which share a row. */
syscall::mmap:entry
/progenyof($target) && (int)arg4 >= 0/
{
	@maps[fds[arg4].fi_pathname] = count();
}

fbt::handle_mm_fault:entry
/progenyof($target) && args[0]->vm_file/
{
	self->file = d_path(&args[0]->vm_file->f_path);
}

vminfo:::fspgin
/self->file != ""/
{
	@pages[self->file] = sum(arg0);
}

fbt::handle_mm_fault:return
/self->file != ""/
{
	@faults[self->file] = count();
	self->file = 0;
}

END
{
	printf("%6s %7s %7s  %s\n", "MMAPS", "FAULTS", "PAGES", "FILE");
	printa("%@6d %@7d %@7d  %s\n", @maps, @faults, @pages);
}
