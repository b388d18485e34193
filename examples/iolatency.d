#!/usr/bin/env -S vdtrace -s
/*
 * Block I/O latency in microseconds, by device and direction.
 *
 *     vdtrace -s iolatency.d --disk disk.img -c 'dd if=/dev/vda of=/dev/null bs=4k count=100 iflag=direct'
 */
#pragma D option quiet

io:::start
{
	started[arg0] = timestamp;
}

io:::done
/started[arg0]/
{
	@us[args[1]->dev_statname, args[0]->b_flags & B_READ ? "read" : "write"] =
		quantize((timestamp - started[arg0]) / 1000);
	started[arg0] = 0;
}
