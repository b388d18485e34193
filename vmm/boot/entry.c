/* The processor modes in which kernels are entered. */
#include "vmm/boot/loader.h"
#include "vmm/x86.h"

/* Linux asks for these selectors, and the other protocols take any. */
#define CODE_SELECTOR 0x10
#define DATA_SELECTOR 0x18

#define FLAT_CODE_32 UINT64_C(0x00cf9b000000ffff)
#define FLAT_CODE_64 UINT64_C(0x00af9b000000ffff)
#define FLAT_DATA UINT64_C(0x00cf93000000ffff)

#define MAPPED_GIB 4
#define TABLE_ENTRIES 512
#define LARGE_PAGE_SIZE (2 * MIB)

static void enter(const struct loader *loader, uint64_t entry, uint64_t code_descriptor)
{
    const uint64_t gdt[] = {[CODE_SELECTOR / 8] = code_descriptor, [DATA_SELECTOR / 8] = FLAT_DATA};
    memcpy(loader->ram->base + GDT_ADDRESS, gdt, sizeof gdt);
    *loader->state = (struct boot_state){
        .gpr[VM_RSP] = BOOT_STACK_TOP,
        .rip = entry,
        .cr0 = CR0_PE | CR0_ET | CR0_NE,
        .gdt_base = GDT_ADDRESS,
        .gdt_limit = sizeof gdt - 1,
        .code_selector = CODE_SELECTOR,
        .data_selector = DATA_SELECTOR,
    };
}

void entry_in_protected_mode(const struct loader *loader, uint64_t entry)
{
    enter(loader, entry, FLAT_CODE_32);
}

static void set_entry(const struct ram *ram, uint64_t table, uint64_t index, uint64_t target)
{
    const uint64_t entry = target | PTE_PRESENT | PTE_WRITABLE;
    memcpy(ram->base + table + index * sizeof entry, &entry, sizeof entry);
}

/* Linux has no use for this mapping. Through it a breakpoint can be planted before the first instruction. */
static void map_kernel_image(const struct loader *loader, uint64_t top, uint64_t pointers)
{
    const uint64_t directory = pointers + VM_PAGE_SIZE, first = loader->config->kernel_slide / LARGE_PAGE_SIZE;
    set_entry(loader->ram, top, LINUX_IMAGE_BASE / (TABLE_ENTRIES * GIB) % TABLE_ENTRIES, pointers);
    set_entry(loader->ram, pointers, LINUX_IMAGE_BASE / GIB % TABLE_ENTRIES, directory);
    for (uint64_t i = first; i < TABLE_ENTRIES; i++)
        set_entry(loader->ram, directory, i, (i - first) * LARGE_PAGE_SIZE | PTE_LARGE);
}

void entry_in_long_mode(const struct loader *loader, uint64_t entry)
{
    const uint64_t top = PAGE_TABLES_ADDRESS, pointers = top + VM_PAGE_SIZE, directories = pointers + VM_PAGE_SIZE;
    set_entry(loader->ram, top, 0, pointers);
    for (uint64_t i = 0; i < MAPPED_GIB; i++)
        set_entry(loader->ram, pointers, i, directories + i * VM_PAGE_SIZE);
    for (uint64_t i = 0; i < MAPPED_GIB * GIB / LARGE_PAGE_SIZE; i++)
        set_entry(loader->ram, directories, i, i * LARGE_PAGE_SIZE | PTE_LARGE);
    map_kernel_image(loader, top, directories + MAPPED_GIB * VM_PAGE_SIZE);

    enter(loader, entry, FLAT_CODE_64);
    loader->state->cr0 |= CR0_PG;
    loader->state->cr3 = top;
    loader->state->cr4 = CR4_PAE;
    loader->state->efer = EFER_LME | EFER_LMA;
}
