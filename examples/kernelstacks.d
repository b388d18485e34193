#!/usr/bin/env -S vdtrace -s
/*
 * Where the kernel spends its time, as a flame graph.
 *
 *     vdtrace -s kernelstacks.d --format flamegraph -o kernel.svg -c 'sh -c "find /sys -type d | wc -l"'
 */
profile-4999
/arg0 && pid/
{
	@[execname, stack()] = count();
}
