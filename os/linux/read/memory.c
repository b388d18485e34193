/* Members of the kernel's structs, the page tables through which they are read, and per-CPU areas. */
#include "os/linux/linux.h"
#include "vmm/x86.h"

/* With page-table isolation, the user's tables are the page after the kernel's. */
#define KPTI_USER_TABLES X86_BIT(12)

struct guest_view linux_view_as(struct guest_view *view, uint64_t task)
{
    struct guest_view other = *view;
    other.thread = task;
    other.borrowed = true;

    const uint64_t tables = linux_get(view, linux_get(view, task, LINUX_TASK_MM), LINUX_MM_PGD);
    uint64_t physical;
    if (tables && vcpu_translate(view->cpu, view_page_table(view), tables, &physical))
        view_use_page_table(&other, physical);
    return other;
}

static bool hides_kernel(struct guest_view *view, uint64_t cr3)
{
    uint64_t area, physical;
    const uint64_t data = linux_own_area(view, &area) ? area + linux_find(view->guest, LINUX_CURRENT_TASK)->value
                                                      : linux_find(view->guest, LINUX_INIT_TASK)->value;
    return data && !vcpu_translate(view->cpu, cr3, data, &physical);
}

uint64_t linux_page_table(struct guest_view *view)
{
    const uint64_t cr3 = vcpu_register(view->cpu, VM_CR3) & PTE_ADDRESS;
    return (cr3 & KPTI_USER_TABLES) && hides_kernel(view, cr3) ? cr3 & ~KPTI_USER_TABLES : cr3;
}

uint64_t linux_lasting_page_table(struct guest_view *view)
{
    const uint64_t tables = linux_find(view->guest, LINUX_KERNEL_TABLES)->value;
    uint64_t physical;
    return tables && vcpu_translate(view->cpu, view_page_table(view), tables, &physical) ? physical : 0;
}

bool linux_load(struct guest_view *view, uint64_t base, enum linux_fact member, uint64_t *value)
{
    *value = 0;
    if (!base)
        return false;
    const struct linux_finding *const field = linux_fact(view->guest, member);
    return field->found && field->size <= sizeof *value &&
           view_read(view, base + field->value, value, field->size) == field->size;
}

uint64_t linux_get(struct guest_view *view, uint64_t base, enum linux_fact member)
{
    uint64_t value;
    return linux_load(view, base, member, &value) ? value : 0;
}

uint64_t linux_next_entry(struct guest_view *view, uint64_t head, uint64_t *link, enum linux_fact member)
{
    return view_read_u64(view, *link, link) && *link && *link != head ? *link - linux_offset(view->guest, member) : 0;
}

/* ---- Per-CPU areas ---- */

bool linux_is_per_cpu(struct guest *guest, uint64_t address)
{
    return address >= linux_find(guest, LINUX_PER_CPU_START)->value &&
           address < linux_find(guest, LINUX_PER_CPU_END)->value;
}

bool linux_own_area(struct guest_view *view, uint64_t *area)
{
    *area = vcpu_register(view->cpu, VM_GS_BASE);
    if (likely(*area && *area == linux_of(view->guest)->cpus[view->cpu->index].area))
        return true;
    if (!is_kernel_address(*area) || vcpu_register(view->cpu, VM_CPL) != 0)
        *area = vcpu_register(view->cpu, VM_KERNEL_GS_BASE);
    return is_kernel_address(*area);
}

bool linux_cpu_area(struct guest_view *view, uint32_t cpu, uint64_t *area)
{
    if (cpu == view->cpu->index)
        return linux_own_area(view, area);
    return cpu < view->guest->cpu_count && linux_has(view->guest, LINUX_CPU_AREAS) &&
           view_read_u64(view, linux_fact(view->guest, LINUX_CPU_AREAS)->value + cpu * sizeof *area, area);
}
