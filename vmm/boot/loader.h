/* What the boot protocols share. */
#pragma once

#include "vmm/boot/boot.h"

/* The layout of the first megabyte. A kernel is loaded above it, and an initrd at the top of the RAM under 2G. */
#define GDT_ADDRESS 0x500
#define BOOT_INFO_ADDRESS 0x7000  /* a page, in the protocol's own format */
#define BOOT_EXTRA_ADDRESS 0x8000 /* a page for the data that the boot information points to */
#define PAGE_TABLES_ADDRESS 0x9000
#define COMMAND_LINE_ADDRESS 0x20000
#define COMMAND_LINE_SIZE 2048
#define BOOT_STACK_TOP 0x30000
#define BASE_MEMORY_END 0x9fc00
#define ACPI_ADDRESS 0xe0000 /* the RSDP, and the other tables after it */
#define HIGH_MEMORY_START 0x100000

/* Where Linux sees physical address 0 among its own image, before any slide. */
#define LINUX_IMAGE_BASE UINT64_C(0xffffffff80000000)

#define MEMORY_MAP_MAX 4

/* The kinds of region in the BIOS's E820 map. All three boot protocols use these numbers. */
enum memory_type {
    MEMORY_USABLE = 1,
    MEMORY_RESERVED = 2,
};

struct memory_region {
    uint64_t start, size;
    enum memory_type type;
};

struct loader {
    const struct vm_config *config;
    const struct ram *ram;
    struct boot_state *state;

    struct memory_region map[MEMORY_MAP_MAX];
    uint32_t map_count;
    uint64_t kernel_end;
    uint64_t entry; /* the ELF's, as a physical address */
    uint64_t initrd_start, initrd_size;
};

/* Copies the kernel's segments to RAM. It takes a 32-bit ELF too, since Multiboot kernels are often wrapped in one. */
bool image_load(struct loader *loader, struct error *err);
/* Returns the end of the physical memory that the image takes, or 0 if it is not an ELF file. */
uint64_t image_end(struct span elf);
/* Finds a note in the PT_NOTE segments, and gives its descriptor. */
bool image_find_note(struct span elf, const char *owner, uint32_t type, struct span *descriptor);

/* Each of these two writes a flat GDT, and sets all of the boot state except the general registers. */
void entry_in_protected_mode(const struct loader *loader, uint64_t entry);
/* This one also builds page tables, which map the first 4G one to one and Linux's image at its own addresses. */
void entry_in_long_mode(const struct loader *loader, uint64_t entry);

bool linux_boot_prepare(const struct loader *loader, struct error *err);
bool kaslr_relocate(const struct loader *loader, struct error *err);

bool pvh_find_entry(struct span elf, uint32_t *entry);
void pvh_prepare(const struct loader *loader, uint32_t entry);

/* Returns the version of the image's Multiboot header, 1 or 2, or 0 if it has none. */
int multiboot_version(struct span elf);
void multiboot_prepare(const struct loader *loader, int version);

void acpi_write_tables(const struct vm_config *config, const struct ram *ram);

/* Builds a cpio archive of the bundled init and BusyBox. */
void initramfs_build(const struct boot_files *files, const char *program, struct text *archive);
