#!/usr/bin/env -S vdtrace -s
/*
 * A watch for changes of user and for module loads, which the guest cannot switch off. It also sees an exploit that
 * overwrites its own credentials.
 *
 *     vdtrace -s credentials.d -c 'sh -c "modprobe dummy; nsenter -S 1000 true"'
 *
 * On KVM, it can watch only four processes that are not root's at a time.
 */
#pragma D option quiet
#pragma D option engine=emu

fbt::commit_creds:entry
/args[0]->euid.val != curthread->cred->euid.val/
{
	printf("%Y %s (pid %d) goes from user %d to %d\n", walltimestamp, execname, pid,
		curthread->cred->euid.val, args[0]->euid.val);
}

sdt:::module_load
{
	printf("%Y %s (pid %d) loads the module %s\n", walltimestamp, execname, pid, stringof(args[0]->name));
}

/* The kernel never changes credentials that are in use: it commits a copy. */
fbt::commit_creds:return, proc:::start
/curthread->cred->euid.val != 0/
{
	watch(&curthread->cred->euid, sizeof (uid_t));
}

fbt::__put_cred:entry
{
	unwatch(&args[0]->euid);
}

watch:::write
{
	printf("%Y %s (pid %d) overwrites user %d with %d, in %a\n", walltimestamp, execname, pid, arg2, arg3, regs[R_RIP]);
}
