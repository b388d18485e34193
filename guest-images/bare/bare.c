/* The loaders' structures are read by the offsets in their specifications, not through vdtrace's headers. */
#include "guest-images/bare/bare.h"

#define SERIAL_PORT 0x3f8
#define KEYBOARD_PORT 0x64
#define KEYBOARD_RESET 0xfe
#define MULTIBOOT_MAGIC 0x2badb002
#define MULTIBOOT2_MAGIC 0x36d76289
#define USABLE 1

void bare_start(uint32_t magic, uintptr_t info);

static void put(char character)
{
    out8(SERIAL_PORT, character);
}

void print(const char *text)
{
    while (*text)
        put(*text++);
}

void print_number(uint64_t number)
{
    if (number >= 10)
        print_number(number / 10);
    put((char)('0' + number % 10));
}

bool same_word(const char *text, const char *word)
{
    while (*word && *text == *word)
        text++, word++;
    return !*word && (!*text || *text == ' ');
}

void power_off(void)
{
    for (;;)
        out8(KEYBOARD_PORT, KEYBOARD_RESET);
}

static uint32_t word_at(uintptr_t address)
{
    return *(const uint32_t *)address;
}

static const char *text_at(uintptr_t address)
{
    return (const char *)(uintptr_t)word_at(address);
}

/* In all three protocols a region is a 64-bit start, a 64-bit size and a type. */
static uint64_t usable_memory(uintptr_t region, uintptr_t end, size_t stride)
{
    uint64_t total = 0;
    for (; region < end; region += stride)
        if (word_at(region + 16) == USABLE)
            total += word_at(region + 8) | (uint64_t)word_at(region + 12) << 32;
    return total;
}

static struct boot_info read_pvh(uintptr_t start)
{
    const uintptr_t map = word_at(start + 40), modules = word_at(start + 16);
    struct boot_info info = {.protocol = "PVH", .command_line = text_at(start + 24)};
    info.usable_memory = usable_memory(map, map + word_at(start + 48) * 24, 24);
    if (word_at(start + 12)) {
        info.module = text_at(modules);
        info.module_size = word_at(modules + 8);
    }
    return info;
}

static struct boot_info read_multiboot(uintptr_t start)
{
    const uintptr_t map = word_at(start + 48), modules = word_at(start + 24);
    struct boot_info info = {.protocol = "Multiboot", .command_line = text_at(start + 16)};
    info.usable_memory = usable_memory(map + 4, map + word_at(start + 44), word_at(map) + 4);
    if (word_at(start + 20)) {
        info.module = text_at(modules);
        info.module_size = word_at(modules + 4) - word_at(modules);
    }
    return info;
}

static struct boot_info read_multiboot2(uintptr_t start)
{
    enum {
        END,
        COMMAND_LINE,
        MODULE = 3,
        MEMORY_MAP = 6
    };
    struct boot_info info = {.protocol = "Multiboot2", .command_line = ""};
    for (uintptr_t tag = start + 8; word_at(tag) != END; tag += (word_at(tag + 4) + 7) & ~7u) {
        if (word_at(tag) == COMMAND_LINE) {
            info.command_line = (const char *)tag + 8;
        } else if (word_at(tag) == MEMORY_MAP) {
            info.usable_memory = usable_memory(tag + 16, tag + word_at(tag + 4), word_at(tag + 8));
        } else if (word_at(tag) == MODULE) {
            info.module = text_at(tag + 8);
            info.module_size = word_at(tag + 12) - word_at(tag + 8);
        }
    }
    return info;
}

void bare_start(uint32_t magic, uintptr_t info)
{
    const struct boot_info boot = magic == MULTIBOOT_MAGIC    ? read_multiboot(info)
                                  : magic == MULTIBOOT2_MAGIC ? read_multiboot2(info)
                                                              : read_pvh(info);
    kernel_main(&boot);
    power_off();
}
