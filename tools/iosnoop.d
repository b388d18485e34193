#!/usr/bin/env -S vdtrace -s
/*
 * Each block I/O as it completes, with the process that started it and its latency.
 *
 *     vdtrace -s iosnoop --disk disk.img -c 'dd if=/dev/vda of=/dev/null bs=8k skip=3 count=2 iflag=direct'
 */
#pragma D option quiet

BEGIN
{
	printf("%9s %7s %-16s %-8s %1s %10s %8s %8s %s\n", "TIME(ms)", "PID", "COMMAND", "DEVICE", "D", "SECTOR", "BYTES",
		"LAT(us)", "FILE");
	began = timestamp;
}

io:::start
{
	started[arg0] = timestamp;
	starter[arg0] = pid;
	command[arg0] = execname;
}

io:::done
/started[arg0]/
{
	printf("%9d %7d %-16s %-8s %1s %10d %8d %8d %s\n", (started[arg0] - began) / 1000000, starter[arg0], command[arg0],
		args[1]->dev_statname, args[0]->b_flags & B_READ ? "R" : "W", args[0]->b_blkno, args[0]->b_bcount,
		(timestamp - started[arg0]) / 1000, args[2]->fi_pathname);
	started[arg0] = 0;
	starter[arg0] = 0;
	command[arg0] = 0;
}
