/* Runs a program's main() as a kernel, with SSE on and nothing printed. */
#include "guest-images/bare/bare.h"

#define CR4_OSFXSR 0x200

int main(void);
int printf(const char *format, ...);

int printf(__attribute__((unused)) const char *format, ...)
{
    return 0;
}

__attribute__((force_align_arg_pointer)) void kernel_main(__attribute__((unused)) const struct boot_info *info)
{
    uint64_t cr4;
    __asm__ volatile("mov %%cr4, %0; or %1, %0; mov %0, %%cr4; fninit" : "=&r"(cr4) : "i"(CR4_OSFXSR) : "memory");
    main();
}
