#!/usr/bin/env -S vdtrace -s
/*
 * Each system call with its decoded arguments, its result and its duration, which the program cannot detect.
 *
 *     vdtrace -s syscallsnoop -c 'cat /proc/version /etc/missing'
 *
 * With -c or -p it shows that process and its descendants, and else all. The argument names the one call to show.
 */
#pragma D option quiet
#pragma D option defaultargs

inline int wanted = (!$target || progenyof($target)) && ($$1 == "" || probefunc == $$1);

syscall:::entry
/wanted/
{
	self->began = timestamp;
}

/* What these calls are given is gone when they return, if they do. */
syscall::exec*:entry, syscall::exit*:entry, syscall::close:entry
/wanted/
{
	self->arguments = syscallargs;
}

syscall::exit*:entry
/wanted/
{
	printf("%7d %-16s %s(%s) = ?\n", tid, execname, probefunc, self->arguments);
}

syscall:::return
/self->began/
{
	printf("%7d %-16s %s(%s) = ", tid, execname, probefunc, self->arguments != "" ? self->arguments : syscallargs);
	if (errno) {
		printf("-1 %s", errname(errno));
	} else if (probefunc == "mmap" || probefunc == "mremap" || probefunc == "brk" || probefunc == "shmat") {
		printf("%#x", arg0);
	} else {
		printf("%d", arg0);
	}
	printf(" <%d us>\n", (timestamp - self->began) / 1000);
}

syscall:::return, syscall::exit*:entry
{
	self->began = 0;
	self->arguments = 0;
}
