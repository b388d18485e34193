/* writes COUNT SIZES: writes COUNT times to /dev/null, in that many different sizes, which it visits out of order. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_SIZES (1 << 22)
#define STRIDE 1000003 /* a prime */

static void mark(const char *name)
{
    printf("mark %s\n", name);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    static char data[MAX_SIZES];
    if (argc != 3)
        return 2;
    const uint64_t count = strtoull(argv[1], NULL, 10), sizes = strtoull(argv[2], NULL, 10);
    const int null = open("/dev/null", O_WRONLY);
    if (null < 0 || !sizes || sizes > MAX_SIZES)
        return 1;

    mark("start");
    for (uint64_t i = 0; i < count; i++)
        if (write(null, data, 1 + i * STRIDE % sizes) < 0)
            return 1;
    mark("writes");
    return 0;
}
