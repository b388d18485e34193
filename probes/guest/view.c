/* The guest's memory and registers, as a stopped vCPU sees them. */
#include "probes/os.h"

uint64_t view_page_table(struct guest_view *view)
{
    if (!view->page_table)
        view->page_table = view->guest->os->page_table(view);
    return view->page_table;
}

uint64_t view_lasting_page_table(struct guest_view *view)
{
    return view->guest->os->lasting_page_table ? view->guest->os->lasting_page_table(view) : view_page_table(view);
}

uint64_t view_thread(struct guest_view *view)
{
    const struct os_threads *const threads = view->guest->os->threads;
    return threads ? threads->current(view) : 0;
}

size_t view_read_elsewhere(struct guest_view *view, uint64_t address, void *out, size_t size)
{
    view->page = align_down(address, VM_PAGE_SIZE);
    view->bytes = vcpu_recent_page(view->cpu, view_page_table(view), address);
    if (!view->bytes || !range_within(address - view->page, size, VM_PAGE_SIZE))
        return vcpu_read(view->cpu, view->page_table, address, out, size);
    memcpy(out, view->bytes + (address - view->page), size);
    return size;
}

bool view_read_string(struct guest_view *view, uint64_t address, char *out, size_t size)
{
    const size_t got = view_read(view, address, out, size - 1);
    out[got] = '\0';
    return got == size - 1 || strlen(out) < got;
}

bool view_call_argument(struct guest_view *view, uint64_t index, uint64_t *value)
{
    static const uint8_t in_registers[] = {VM_RDI, VM_RSI, VM_RDX, VM_RCX, VM_R8, VM_R9};
    const uint64_t *const gpr = view->cpu->gpr;
    if (index >= ARRAY_LEN(in_registers))
        return view_read_u64(view, gpr[VM_RSP] + (index - ARRAY_LEN(in_registers) + 1) * sizeof *value, value);
    *value = gpr[in_registers[index]];
    return true;
}

struct guest_regs guest_regs_of(struct vcpu *cpu)
{
    const uint64_t *const gpr = cpu->gpr;
    return (struct guest_regs){
        .r15 = gpr[VM_R15],
        .r14 = gpr[VM_R14],
        .r13 = gpr[VM_R13],
        .r12 = gpr[VM_R12],
        .bp = gpr[VM_RBP],
        .bx = gpr[VM_RBX],
        .r11 = gpr[VM_R11],
        .r10 = gpr[VM_R10],
        .r9 = gpr[VM_R9],
        .r8 = gpr[VM_R8],
        .ax = gpr[VM_RAX],
        .cx = gpr[VM_RCX],
        .dx = gpr[VM_RDX],
        .si = gpr[VM_RSI],
        .di = gpr[VM_RDI],
        .orig_ax = UINT64_MAX,
        .ip = vcpu_register(cpu, VM_RIP),
        .cs = vcpu_register(cpu, VM_CS),
        .flags = vcpu_register(cpu, VM_RFLAGS),
        .sp = gpr[VM_RSP],
        .ss = vcpu_register(cpu, VM_SS),
    };
}
