/*
 * engines: emu
 * flags: -q
 */
tick-1ms
/n < 20/
{
	n++;
	@count[n % 3] = count();
	@sum[n % 3] = sum(n);
	@min = min(n);
	@max = max(n);
	@avg = avg(n);
	@deviation = stddev(n);
	@power = quantize(n - 3);
	@linear = lquantize(n, 5, 15, 5);
	@log = llquantize(n * 10, 10, 1, 2, 10);
	@pair[n % 2 ? "odd" : "even"] = lquantize(n, 0, 20, 4, n);
}

tick-1ms
/n == 20/
{
	printa("%d: %@d %@d\n", @count, @sum);
	printa("%@d %@d %@d %@d\n", @min, @max, @avg, @deviation);
	printa(@power);
	printa(@linear);
	printa(@log);

	setopt("aggsortkey");
	setopt("aggsortrev");
	normalize(@sum, 10);
	printa("normalized %d: %@d\n", @sum);
	denormalize(@sum);
	trunc(@sum, 1);
	printa("greatest %d: %@d\n", @sum);
	clear(@count);
	printa("cleared %d: %@d\n", @count);

	setopt("aggpack");
	printa(@pair);
	setopt("aggpack", "no");
	setopt("aggzoom");
	printa(@linear);
	setopt("agghist");
	printa(@sum);
	exit(0);
}
