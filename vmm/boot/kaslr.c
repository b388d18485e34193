/*
 * Moves Linux's virtual addresses, as its decompressor would. The table after the ELF is 32-bit addresses in lists
 * that each begin with a zero: the places of 64-bit values, then (in kernels that still have them) of 32-bit values
 * that move the other way, then of 32-bit values.
 */
#include "base/random.h"
#include "vmm/boot/loader.h"

#define KERNEL_MAP_SIZE GIB
#define SLIDE_ALIGNMENT (2 * MIB)

bool vm_kaslr_slide(const struct vm_kernel *kernel, uint64_t seed, uint64_t *slide, struct error *err)
{
    if (!kernel->release || !kernel->relocations.size)
        return error_set(err, "--kaslr needs the bzImage of a Linux with CONFIG_RANDOMIZE_BASE, which %s is not",
                         kernel->path);
    const uint64_t end = image_end(kernel->elf);
    if (end >= KERNEL_MAP_SIZE - 2 * SLIDE_ALIGNMENT)
        return error_set(err, "%s is too large for --kaslr to move", kernel->path);
    const uint64_t places = (KERNEL_MAP_SIZE - align_up(end, SLIDE_ALIGNMENT)) / SLIDE_ALIGNMENT;
    uint64_t random = random_start(seed, RANDOM_KASLR);
    *slide = (1 + random_next(&random) % (places - 1)) * SLIDE_ALIGNMENT;
    return true;
}

static bool adjust(const struct loader *loader, uint32_t place, size_t size, uint64_t delta)
{
    const uint64_t physical = (uint64_t)sign_extend(place, 32) - LINUX_IMAGE_BASE;
    if (!range_within(physical, size, loader->kernel_end))
        return false;
    uint64_t value = 0;
    memcpy(&value, loader->ram->base + physical, size);
    value += delta;
    memcpy(loader->ram->base + physical, &value, size);
    return true;
}

bool kaslr_relocate(const struct loader *loader, struct error *err)
{
    const struct span table = loader->config->kernel.relocations;
    const uint64_t slide = loader->config->kernel_slide;
    const size_t start = table.size % sizeof(uint32_t);
    size_t list_count = 0, list = 0;
    for (size_t offset = start; offset < table.size; offset += sizeof(uint32_t))
        list_count += load_u32(table.data + offset) == 0;

    bool valid = list_count == 2 || list_count == 3;
    for (size_t offset = start; valid && offset < table.size; offset += sizeof(uint32_t)) {
        const uint32_t place = load_u32(table.data + offset);
        if (!place)
            list++;
        else if (list == 1)
            valid = adjust(loader, place, sizeof(uint64_t), slide);
        else
            valid = list && adjust(loader, place, sizeof(uint32_t), list == list_count ? slide : -slide);
    }
    return valid || error_set(err, "its relocation table is damaged");
}
