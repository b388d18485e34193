/*
 * flags: -q -c 'sh -c "trap : USR1; kill -USR1 $$; /none; (exit 3); sleep 9 & sleep 0.01; kill -KILL $!; wait"'
 */
proc:::create /pid == $target/ { @["create", args[0]->pr_fname, args[0]->pr_ppid] = count(); }
proc:::exec /stringof(args[0]) == "/none"/ { @["exec", stringof(args[0]), 0] = count(); }
proc:::exec-failure /progenyof($target)/ { @["exec-failure", execname, args[0]] = count(); }
proc:::exec-success /pid == $target/ { @["exec-success", execname, curpsinfo->pr_argc] = count(); }
proc:::exit /progenyof($target)/ { @["exit", "", args[0]] = count(); }
proc:::signal-send /args[2] != SIGCHLD/ { @["signal-send", args[1]->pr_pid == $target ? "self" : "child", args[2]] = count(); }
proc:::signal-handle /args[0] == SIGUSR1/ { @["signal-handle", execname, args[0]] = count(); }

END
{
	setopt("aggsortkey");
	printa("%s %s %d: %@d\n", @);
}
