#include "vmm/memory/virtual.h"

#include "vmm/vm/internal.h"
#include "vmm/x86.h"

struct paging vcpu_paging(struct vcpu *cpu, uint64_t cr3)
{
    return paging_of(&cpu->vm->ram, vcpu_register(cpu, VM_CR0), cr3, vcpu_register(cpu, VM_CR4),
                     vcpu_register(cpu, VM_EFER));
}

/* Returns how many of the `size` bytes at `address` lie on its page, or 0 if that page is not accessible RAM. */
static size_t next_piece(const struct paging *paging, uint64_t address, size_t size, bool write, uint64_t *physical)
{
    struct paging_walk walk;
    size = MIN(size, VM_PAGE_SIZE - address % VM_PAGE_SIZE);
    if (!size || paging_walk(paging, address, &walk) != PAGING_MAPPED || (write && !(walk.rights & PTE_WRITABLE)) ||
        !ram_at(paging->ram, walk.physical, size))
        return 0;
    *physical = walk.physical;
    return size;
}

const uint8_t *vm_physical(struct vm *vm, uint64_t address, uint64_t size)
{
    return ram_at(&vm->ram, address, size);
}

bool vm_next_used_page(struct vm *vm, uint64_t *page)
{
    static const uint8_t zeros[VM_PAGE_SIZE];
    const struct ram *const ram = &vm->ram;
    for (; *page < ram_end(ram); *page += VM_PAGE_SIZE) {
        if (*page >= ram->low_size && *page < RAM_HOLE_END)
            *page = RAM_HOLE_END;
        if (memcmp(ram->base + *page, zeros, sizeof zeros) != 0)
            return true;
    }
    return false;
}

bool vcpu_translate(struct vcpu *cpu, uint64_t cr3, uint64_t address, uint64_t *physical)
{
    const struct paging paging = vcpu_paging(cpu, cr3);
    struct paging_walk walk;
    if (paging_walk(&paging, address, &walk) != PAGING_MAPPED)
        return false;
    *physical = walk.physical;
    return true;
}

bool vcpu_may_execute(struct vcpu *cpu, uint64_t cr3, uint64_t address)
{
    const struct paging paging = vcpu_paging(cpu, cr3);
    struct paging_walk walk;
    bool may = paging_walk(&paging, address, &walk) == PAGING_MAPPED;
    for (uint32_t i = 0; may && i < walk.depth; i++)
        may = !(walk.steps[i].entry & PTE_NX);
    return may;
}

bool vcpu_page_entry_is_empty(struct vcpu *cpu, uint64_t cr3, uint64_t address)
{
    const struct paging paging = vcpu_paging(cpu, cr3);
    struct paging_walk walk;
    return paging_walk(&paging, address, &walk) == PAGING_EMPTY;
}

void vmm_read_page(struct vm *vm, uint64_t physical, void *out, size_t size)
{
    memcpy(out, vm->ram.base + physical, size);
    if (vm->engine->ops->hide_breakpoints)
        vm->engine->ops->hide_breakpoints(vm->engine, physical, out, size);
}

const uint8_t *vcpu_recent_page(struct vcpu *cpu, uint64_t cr3, uint64_t address)
{
    const struct engine_ops *const ops = cpu->vm->engine->ops;
    return ops->cpu_recent_page ? ops->cpu_recent_page(cpu, cr3, address) : NULL;
}

size_t vcpu_read(struct vcpu *cpu, uint64_t cr3, uint64_t address, void *out, size_t size)
{
    const struct paging paging = vcpu_paging(cpu, cr3);
    size_t done = 0;
    for (uint64_t physical, piece; (piece = next_piece(&paging, address + done, size - done, false, &physical));
         done += piece)
        vmm_read_page(cpu->vm, physical, (uint8_t *)out + done, piece);
    return done;
}

bool vcpu_can_write(struct vcpu *cpu, uint64_t cr3, uint64_t address, size_t size)
{
    const struct paging paging = vcpu_paging(cpu, cr3);
    size_t done = 0;
    for (uint64_t physical, piece; (piece = next_piece(&paging, address + done, size - done, true, &physical));)
        done += piece;
    return done == size;
}

size_t vmm_write_virtual(struct vcpu *cpu, uint64_t cr3, uint64_t address, const void *data, size_t size)
{
    const struct paging paging = vcpu_paging(cpu, cr3);
    size_t done = 0;
    for (uint64_t physical, piece; (piece = next_piece(&paging, address + done, size - done, true, &physical));
         done += piece) {
        vmm_before_dma(cpu->vm, physical, piece, true);
        memcpy(cpu->vm->ram.base + physical, (const uint8_t *)data + done, piece);
    }
    return done;
}

size_t vcpu_write(struct vcpu *cpu, uint64_t cr3, uint64_t address, const void *data, size_t size)
{
    const struct paging paging = vcpu_paging(cpu, cr3);
    struct error err;
    size_t done = 0;
    for (uint64_t physical, piece; (piece = next_piece(&paging, address + done, size - done, true, &physical));
         done += piece) {
        if (!vm_write_physical(cpu->vm, physical, (const uint8_t *)data + done, piece, &err)) {
            vmm_fail(cpu->vm, "%s", err.message);
            break;
        }
    }
    return done;
}
