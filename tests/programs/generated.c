/*
 * Unpacks a function that has no frame pointer into anonymous memory, and calls it three times. It names that code only
 * as it exits, and fails if a byte of it has changed.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PLACE ((void *)0x10000000)

/* sub $24, %rsp; call *%rsi; add $24, %rsp; ret */
static const uint8_t code[] = {0x48, 0x83, 0xec, 0x18, 0xff, 0xd6, 0x48, 0x83, 0xc4, 0x18, 0xc3};

static __attribute__((noinline)) int called_back(int number)
{
    return getppid() + number;
}

int main(void)
{
    uint8_t *const page =
        mmap(PLACE, sizeof code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (page != PLACE || mprotect(memcpy(page, code, sizeof code), sizeof code, PROT_READ | PROT_EXEC) != 0)
        return 1;
    for (int number = 1; number <= 3; number++)
        ((int (*)(int, int (*)(int)))page)(number, called_back);

    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *const map = fopen(path, "w");
    return !map || fprintf(map, "%p %zx unpacked <code>\n", PLACE, sizeof code) < 0 || fclose(map) != 0 ||
           memcmp(page, code, sizeof code) != 0;
}
