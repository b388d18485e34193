#!/usr/bin/env -S vdtrace -s
/*
 * A watch for changes of user and for module loads, which the guest cannot switch off.
 *
 *     vdtrace -s credentials.d -c 'sh -c "modprobe dummy; nsenter -S 1000 true"'
 */
#pragma D option quiet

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
