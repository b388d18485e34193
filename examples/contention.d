#!/usr/bin/env -S vdtrace -s
/*
 * The ten code paths that wait longest for a kernel lock, in nanoseconds.
 *
 *     vdtrace -s contention.d --cpus 4 -c 'sh -c "for i in 1 2 3 4; do find /sys | wc -l & done; wait"'
 */
#pragma D option quiet

lockstat:::adaptive-block, lockstat:::adaptive-spin, lockstat:::spin-spin, lockstat:::rw-block
{
	@ns[probename, stack(4)] = sum(arg1);
}

END
{
	trunc(@ns, 10);
}
