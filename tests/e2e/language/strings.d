/*
 * engines: emu
 * flags: -q
 */
BEGIN
{
	s = "usr/lib/x.so";
	printf("%d %s %s %s\n", strlen(s), basename(s), dirname(s), cleanpath("/a/./b/../c//d"));
	printf("%s %s %s\n", strchr(s, '/'), strrchr(s, '/'), strstr(s, "lib"));
	printf("%d %d %d\n", index(s, "/"), rindex(s, "/"), index(s, "none"));
	printf("%s %s %s\n", substr(s, 4, 3), substr(s, -2), strjoin(toupper("a"), tolower("B")));
	printf("%s ", strtok(s, "/."));
	printf("%s\n", strtok(NULL, "/."));
	printf("%s %s %d %d\n", lltostr(-12), lltostr(255, 16), strtoll("-34"), strtoll("ff", 16));
	printf("%s %s\n", json("{\"a\": [1, {\"b\": \"deep\"}]}", "a[1].b"), json("{\"n\": 4.5}", "n"));
	printf("%x %x %x\n", htons(0x1234), ntohl(0x12345678), htonll(1));
	printf("%d %d\n", getmajor(8 << 20 | 3), getminor(8 << 20 | 3));

	this->address = (uint32_t *)alloca(16);
	*this->address = htonl(0xc0a80001);
	printf("%s %s %s\n", inet_ntoa(this->address), inet_ntop(AF_INET, this->address), inet_ntoa6(this->address));
	bcopy("copy", this->address, 5);
	tracemem(this->address, 16, 6);

	printf("[%5d|%-5d|%05d|%+d|%#x|%#o|%u|%c|%%]\n", 42, 42, 42, 42, 42, 42, -1, 65);
	printf("[%6s|%-6s|%.2s|%.0s|%*d|%.*s|%S|%C]\n", "abc", "abc", "abc", "abc", 4, 1, 1, "xy", "a\tb", '\n');
	printf("[%a|%p]\n", &`vfs_read, (void *)255);
	exit(0);
}
