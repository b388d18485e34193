#!/usr/bin/env -S vdtrace -s
/*
 * How long threads that can run wait for a CPU, in microseconds.
 *
 *     vdtrace -s runqlat -c 'sh -c "for i in 1 2 3; do timeout 1 yes >/dev/null & done; wait"'
 *
 * With -c or -p it shows that process and its descendants, and else all. The argument `commands` gives each its own
 * histogram.
 */
#pragma D option quiet
#pragma D option defaultargs

/* A thread that moves to another queue has been waiting already. */
sched:::wakeup, sched:::enqueue
/!ready[args[0]->pr_lwpid] && args[0]->pr_sname != 'O'/
{
	ready[args[0]->pr_lwpid] = timestamp;
}

sched:::sleep
{
	ready[tid] = 0;
}

sched:::preempt
{
	ready[tid] = timestamp;
}

sched:::on-cpu
/ready[tid]/
{
	if (!$target || progenyof($target)) {
		@us[$$1 == "commands" ? execname : "microseconds"] = quantize((timestamp - ready[tid]) / 1000);
	}
	ready[tid] = 0;
}
