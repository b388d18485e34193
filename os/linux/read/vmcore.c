/* What crash and drgn need in a core file to find their way around the kernel. */
#include <elf.h>

#include "os/linux/linux.h"

#define MAX_NOTE_SIZE (64 * KIB)

/* A kernel with crash dump support keeps the note at the start of a page. Searching for it needs no data symbols. */
struct span linux_core_note(struct vm *vm)
{
    static const char start[] = "VMCOREINFO\0\0OSRELEASE=";
    for (uint64_t page = 0; vm_next_used_page(vm, &page); page += VM_PAGE_SIZE) {
        const uint8_t *const bytes = vm_physical(vm, page, VM_PAGE_SIZE);
        Elf64_Nhdr header;
        memcpy(&header, bytes, sizeof header);
        if (header.n_namesz != strlen(start) + 1 || header.n_descsz > MAX_NOTE_SIZE ||
            memcmp(bytes + sizeof header, start, sizeof start - 1) != 0)
            continue;
        const size_t size = sizeof header + align_up(header.n_namesz, 4) + align_up(header.n_descsz, 4);
        if (vm_physical(vm, page, size))
            return (struct span){bytes, size};
    }
    return (struct span){0};
}
