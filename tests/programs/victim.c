/* Prints what some calls give, for a script to change that. */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

struct counts {
    uint8_t small;
    uint8_t neighbour;
    int32_t calls;
} counts = {1, 2, 0};

long triple(long value, struct counts *into);

__attribute__((noinline)) long triple(long value, struct counts *into)
{
    into->calls++;
    return 3 * value;
}

int main(void)
{
    long (*volatile const call)(long, struct counts *) = triple;
    const long tripled = call(5, &counts), parent = syscall(SYS_getppid), duplicate = dup(1);
    const int error = duplicate < 0 ? errno : 0;
    printf("%ld %ld %ld %d %d %d %d\n", tripled, parent, duplicate, error, counts.small, counts.neighbour,
           counts.calls);
    return 0;
}
