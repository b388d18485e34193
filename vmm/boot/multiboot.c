/* Multiboot 0.6.96 and Multiboot2. The ELF's program headers say where the kernel goes, and there is no video. */
#include "vmm/boot/acpi.h"
#include "vmm/boot/loader.h"

#define V1_HEADER_MAGIC 0x1badb002
#define V1_LOADER_MAGIC 0x2badb002
#define V1_SEARCH_SIZE 8192
#define V1_HAS_MEMORY 0x01
#define V1_HAS_COMMAND_LINE 0x04
#define V1_HAS_MODULES 0x08
#define V1_HAS_MEMORY_MAP 0x40

#define V2_HEADER_MAGIC 0xe85250d6
#define V2_LOADER_MAGIC 0x36d76289
#define V2_SEARCH_SIZE 32768
#define V2_ALIGNMENT 8

enum v2_tag {
    V2_END = 0,
    V2_COMMAND_LINE = 1,
    V2_MODULE = 3,
    V2_MEMORY = 4,
    V2_MEMORY_MAP = 6,
    V2_RSDP = 15,
};

struct v1_info {
    uint32_t flags, lower_kib, upper_kib, boot_device, command_line, module_count, modules, symbols[4];
    uint32_t memory_map_size, memory_map;
};

struct __attribute__((packed)) v1_region {
    uint32_t rest_size;
    uint64_t start, size;
    uint32_t type;
};

struct v1_lists {
    uint32_t module[4]; /* start, end, string, reserved */
    struct v1_region map[MEMORY_MAP_MAX];
};

struct v2_map {
    uint32_t entry_size, version;
    struct v2_region {
        uint64_t start, size;
        uint32_t type, reserved;
    } regions[MEMORY_MAP_MAX];
};

/* A header is an aligned magic number and the words after it, which add up to zero. */
static bool has_header(struct span image, uint32_t magic, size_t search_size, size_t alignment, size_t words)
{
    for (size_t offset = 0; range_within(offset, words * 4, MIN(image.size, search_size)); offset += alignment) {
        uint32_t sum = 0;
        for (size_t i = 0; i < words; i++)
            sum += load_u32(image.data + offset + i * 4);
        if (load_u32(image.data + offset) == magic && sum == 0)
            return true;
    }
    return false;
}

int multiboot_version(struct span elf)
{
    if (has_header(elf, V2_HEADER_MAGIC, V2_SEARCH_SIZE, V2_ALIGNMENT, 4))
        return 2;
    return has_header(elf, V1_HEADER_MAGIC, V1_SEARCH_SIZE, 4, 3);
}

static uint32_t upper_kib(const struct loader *loader)
{
    return (loader->ram->low_size - HIGH_MEMORY_START) / KIB;
}

static void write_v1_info(const struct loader *loader)
{
    struct v1_lists lists = {.module = {loader->initrd_start, loader->initrd_start + loader->initrd_size}};
    for (uint32_t i = 0; i < loader->map_count; i++)
        lists.map[i] = (struct v1_region){sizeof(struct v1_region) - sizeof(uint32_t), loader->map[i].start,
                                          loader->map[i].size, loader->map[i].type};
    const struct v1_info info = {
        .flags = V1_HAS_MEMORY | V1_HAS_COMMAND_LINE | V1_HAS_MODULES | V1_HAS_MEMORY_MAP,
        .lower_kib = BASE_MEMORY_END / KIB,
        .upper_kib = upper_kib(loader),
        .command_line = COMMAND_LINE_ADDRESS,
        .module_count = loader->initrd_size != 0,
        .modules = BOOT_EXTRA_ADDRESS + offsetof(struct v1_lists, module),
        .memory_map_size = loader->map_count * sizeof(struct v1_region),
        .memory_map = BOOT_EXTRA_ADDRESS + offsetof(struct v1_lists, map),
    };
    memcpy(loader->ram->base + BOOT_INFO_ADDRESS, &info, sizeof info);
    memcpy(loader->ram->base + BOOT_EXTRA_ADDRESS, &lists, sizeof lists);
}

static void add_tag(struct text *info, enum v2_tag type, const void *data, size_t size)
{
    const uint32_t header[2] = {type, sizeof header + size};
    text_append(info, header, sizeof header);
    text_append(info, data, size);
    text_repeat(info, '\0', align_up(info->length, V2_ALIGNMENT) - info->length);
}

static void write_v2_info(const struct loader *loader)
{
    const char *const command_line = (const char *)loader->ram->base + COMMAND_LINE_ADDRESS;
    const uint32_t memory[] = {BASE_MEMORY_END / KIB, upper_kib(loader)};
    const uint32_t module[] = {loader->initrd_start, loader->initrd_start + loader->initrd_size, 0};
    struct v2_map map = {.entry_size = sizeof(struct v2_region)};
    for (uint32_t i = 0; i < loader->map_count; i++)
        map.regions[i] = (struct v2_region){loader->map[i].start, loader->map[i].size, loader->map[i].type, 0};

    AUTO_TEXT struct text info = {0};
    text_repeat(&info, '\0', V2_ALIGNMENT);
    add_tag(&info, V2_COMMAND_LINE, command_line, strlen(command_line) + 1);
    add_tag(&info, V2_MEMORY, memory, sizeof memory);
    add_tag(&info, V2_MEMORY_MAP, &map, offsetof(struct v2_map, regions) + loader->map_count * map.entry_size);
    add_tag(&info, V2_RSDP, loader->ram->base + ACPI_ADDRESS, sizeof(struct acpi_rsdp));
    if (loader->initrd_size)
        add_tag(&info, V2_MODULE, module, sizeof module);
    add_tag(&info, V2_END, "", 0);
    const uint32_t total = info.length;
    memcpy(info.data, &total, sizeof total);
    memcpy(loader->ram->base + BOOT_INFO_ADDRESS, info.data, info.length);
}

void multiboot_prepare(const struct loader *loader, int version)
{
    if (version == 1)
        write_v1_info(loader);
    else
        write_v2_info(loader);
    entry_in_protected_mode(loader, loader->entry);
    loader->state->gpr[VM_RAX] = version == 1 ? V1_LOADER_MAGIC : V2_LOADER_MAGIC;
    loader->state->gpr[VM_RBX] = BOOT_INFO_ADDRESS;
}
