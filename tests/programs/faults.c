/* Has the kernel's get_user() and put_user() succeed, fault, and refuse an address out of range, five times each. */
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    int ends[2], failures = pipe(ends);
    uint64_t word = 0;
    const uintptr_t addresses[] = {(uintptr_t)&word, 8, UINT64_C(1) << 63};
    for (int round = 0; round < 5; round++) {
        for (int i = 0; i < 3; i++) {
            failures += ioctl(ends[0], FIONBIO, addresses[i]) < 0;
            failures += ioctl(ends[0], FIONREAD, addresses[i]) < 0;
            failures += syscall(SYS_time, addresses[i]) < 0;
        }
    }
    return failures != 30;
}
