/* What our small kernels stand on: a 64-bit start, the loader's information, a serial port and a way out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct boot_info {
    const char *protocol;
    const char *command_line;
    uint64_t usable_memory;
    const char *module;
    size_t module_size;
};

/* Each kernel defines it. The machine powers off when it returns. */
void kernel_main(const struct boot_info *info);

void print(const char *text);
void print_number(uint64_t number);
bool same_word(const char *text, const char *word);
__attribute__((noreturn)) void power_off(void);

static inline void out8(uint16_t port, uint8_t value)
{
    __asm__ volatile("outb %0, %1" : : "a"(value), "d"(port) : "memory");
}

static inline void out32(uint16_t port, uint32_t value)
{
    __asm__ volatile("outl %0, %1" : : "a"(value), "d"(port) : "memory");
}

static inline uint32_t in32(uint16_t port)
{
    uint32_t value;
    __asm__ volatile("inl %1, %0" : "=a"(value) : "d"(port) : "memory");
    return value;
}
