#include "vmm/memory/ram.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "vmm/vm.h"

#define RAM_MIN_SIZE (2 * MIB)
#define RAM_MAX_SIZE (512 * GIB)

/* Aligned, so that the host can back the guest's large pages with its own. */
static uint8_t *reserve(uint64_t size)
{
    uint8_t *const start =
        mmap(NULL, size + HUGE_PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    const uint64_t lead = align_up((uintptr_t)start, HUGE_PAGE_SIZE) - (uintptr_t)start;
    if (lead)
        munmap(start, lead);
    munmap(start + lead + size, HUGE_PAGE_SIZE - lead);
    madvise(start + lead, size, MADV_HUGEPAGE);
    madvise(start + lead, size, MADV_DONTFORK);
    return start + lead;
}

bool ram_init(struct ram *ram, uint64_t size, struct error *err)
{
    if (size < RAM_MIN_SIZE || size > RAM_MAX_SIZE)
        return error_set(err, "the guest's memory must be between %" PRIu64 "M and %" PRIu64 "G", RAM_MIN_SIZE / MIB,
                         RAM_MAX_SIZE / GIB);
    size = align_up(size, VM_PAGE_SIZE);
    ram->low_size = MIN(size, RAM_HOLE_START);
    ram->high_size = size - ram->low_size;
    ram->base = reserve(ram_end(ram));
    if (ram->base && mprotect(ram->base, ram->low_size, PROT_READ | PROT_WRITE) == 0 &&
        (!ram->high_size || mprotect(ram->base + RAM_HOLE_END, ram->high_size, PROT_READ | PROT_WRITE) == 0))
        return true;
    error_format_errno(err, "cannot allocate %" PRIu64 "M of guest memory", size / MIB);
    ram_deinit(ram);
    return false;
}

void ram_deinit(struct ram *ram)
{
    if (ram->base)
        munmap(ram->base, ram_end(ram));
    *ram = (struct ram){0};
}
