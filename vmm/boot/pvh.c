/* The PVH boot protocol: Xen's docs/misc/pvh.pandoc and public/arch-x86/hvm/start_info.h. */
#include "vmm/boot/loader.h"

#define NOTE_PHYS32_ENTRY 18
#define START_MAGIC 0x336ec578

struct start_info {
    uint32_t magic, version, flags, module_count;
    uint64_t modules, command_line, rsdp, memory_map;
    uint32_t memory_map_count, reserved;
};

struct start_lists {
    struct {
        uint64_t start, size, command_line, reserved;
    } module;
    struct {
        uint64_t start, size;
        uint32_t type, reserved;
    } map[MEMORY_MAP_MAX];
};

bool pvh_find_entry(struct span elf, uint32_t *entry)
{
    struct span note;
    if (!image_find_note(elf, "Xen", NOTE_PHYS32_ENTRY, &note) || note.size < sizeof *entry)
        return false;
    *entry = load_u32(note.data);
    return true;
}

void pvh_prepare(const struct loader *loader, uint32_t entry)
{
    struct start_lists lists = {.module = {.start = loader->initrd_start, .size = loader->initrd_size}};
    for (uint32_t i = 0; i < loader->map_count; i++) {
        lists.map[i].start = loader->map[i].start;
        lists.map[i].size = loader->map[i].size;
        lists.map[i].type = loader->map[i].type;
    }
    const struct start_info info = {
        .magic = START_MAGIC,
        .version = 1,
        .module_count = loader->initrd_size != 0,
        .modules = BOOT_EXTRA_ADDRESS + offsetof(struct start_lists, module),
        .command_line = COMMAND_LINE_ADDRESS,
        .rsdp = ACPI_ADDRESS,
        .memory_map = BOOT_EXTRA_ADDRESS + offsetof(struct start_lists, map),
        .memory_map_count = loader->map_count,
    };
    memcpy(loader->ram->base + BOOT_INFO_ADDRESS, &info, sizeof info);
    memcpy(loader->ram->base + BOOT_EXTRA_ADDRESS, &lists, sizeof lists);

    entry_in_protected_mode(loader, entry);
    loader->state->gpr[VM_RBX] = BOOT_INFO_ADDRESS;
}
