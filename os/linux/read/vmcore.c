/* What crash and drgn need in a core file to find their way around the kernel. */
#include <elf.h>

#include "os/linux/linux.h"

#define MAX_NOTE_SIZE (64 * KIB)

/* A kernel with crash dump support keeps the note at the start of a page. Searching for it needs no data symbols. */
static struct span find_note(struct vm *vm)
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

/*
 * The readers match each vCPU's thread with a task by its pid, and take the culprit's CPU from one of two variables
 * that the kernel sets only later in a panic. All idle tasks have the pid 0, and gdb would take them for one thread.
 */
void linux_describe_core(struct guest_view *view, bool crashed_here, struct vm_core *core)
{
    struct guest *const guest = view->guest;
    const uint32_t blamed = crashed_here ? view->cpu->index : 0;
    core->note = find_note(guest->vm);
    core->has_thread_ids = linux_supports(guest, LINUX_IDENTITY);
    for (uint32_t i = 0; core->has_thread_ids && i < guest->cpu_count; i++) {
        struct guest_view own = view_of(guest, vm_cpu(guest->vm, i));
        const uint32_t pid = linux_get(&own, linux_current(&own), LINUX_TASK_PID);
        core->thread_ids[i] = pid || i == blamed ? pid : LINUX_MAX_PIDS + i;
    }
    const enum linux_fact variables[ARRAY_LEN(core->patched)] = {LINUX_PANIC_CPU, LINUX_CRASHING_CPU};
    core->patch = blamed;
    for (size_t i = 0; crashed_here && i < ARRAY_LEN(variables); i++)
        if (linux_has(guest, variables[i]))
            vcpu_translate(view->cpu, view_page_table(view), linux_fact(guest, variables[i])->value, &core->patched[i]);
}
