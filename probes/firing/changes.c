#include "probes/firing/changes.h"

#include "probes/provider.h"
#include "vmm/debugging.h"

#define INDEX_OF(member) (offsetof(struct guest_regs, member) / sizeof(uint64_t))
#define FS_BASE_INDEX (sizeof(struct guest_regs) / sizeof(uint64_t))

static bool refuse(const struct firing *firing, const char *what, const char *why)
{
    const struct probe_info *const at = &firing->probe->info;
    probes_warn(firing->probes, "%s at %s:%s:%s:%s: %s", what, at->provider, at->module, at->function, at->name, why);
    return false;
}

/* ---- Registers ---- */

/* By an index of regs[]. NULL if that one cannot be written. */
static uint64_t *live_register(struct vm_registers *registers, uint64_t index)
{
    static const uint8_t general[] = {VM_R15, VM_R14, VM_R13, VM_R12, VM_RBP, VM_RBX, VM_R11, VM_R10,
                                      VM_R9,  VM_R8,  VM_RAX, VM_RCX, VM_RDX, VM_RSI, VM_RDI};
    switch (index) {
    case INDEX_OF(ip): return &registers->rip;
    case INDEX_OF(flags): return &registers->rflags;
    case INDEX_OF(sp): return &registers->gpr[VM_RSP];
    case FS_BASE_INDEX: return &registers->fs_base;
    default: return index < ARRAY_LEN(general) ? &registers->gpr[general[index]] : NULL;
    }
}

static bool set_live(struct firing *firing, uint64_t index, uint64_t value, struct error *err)
{
    struct vcpu *const cpu = firing->view.cpu;
    struct vm_registers registers;
    if (!vcpu_get_registers(cpu, &registers, err))
        return false;
    const bool jumps = index == INDEX_OF(ip) && value != registers.rip;
    *live_register(&registers, index) = value;
    if (!vcpu_set_registers(cpu, &registers, err))
        return false;
    if (jumps)
        firing->diversion = (struct diversion){.is_due = true};
    return true;
}

static bool set_register(struct firing *firing, const struct dif_change *change, struct error *err)
{
    const struct os_programs *const programs = firing->view.guest->os->programs;
    const uint64_t index = change->place;
    if (firing->probes->between_runs || firing->site || firing->place == FIRING_OF_DEVICE)
        return error_set(err, "that probe is at no instruction");
    if (!live_register(&(struct vm_registers){0}, index))
        return error_set(err, "only the general ones, R_RIP, R_RFL and R_FSBASE can");
    if (change->kind == DIF_CHANGE_REGISTER || vcpu_register(firing->view.cpu, VM_CPL) == 3 || index == FS_BASE_INDEX)
        return set_live(firing, index, change->value, err);
    if (!programs || !programs->set_saved_register(&firing->view, index, change->value))
        return error_set(err, "the thread is the kernel's own");
    return index != INDEX_OF(ax) || !firing->result_is_in_rax || set_live(firing, index, change->value, err);
}

/* ---- Calls ---- */

const char *firing_skip_call(struct firing *firing, uint64_t value,
                             void (*returning)(struct firing *firing, void *context), void *context)
{
    struct vcpu *const cpu = firing->view.cpu;
    uint64_t address;
    /* Under page table isolation, only a program's own tables let its code run. */
    const uint64_t tables =
        vcpu_register(cpu, VM_CPL) == 3 ? vcpu_register(cpu, VM_CR3) : view_page_table(&firing->view);
    if (!view_read_u64(&firing->view, cpu->gpr[VM_RSP], &address) || !vcpu_may_execute(cpu, tables, address - 1))
        return "that code has no return address on top of its stack";
    firing->diversion = (struct diversion){true, address, value, returning, context};
    return NULL;
}

/* The return probe finds the vCPU as at a `ret`, and may change the result again. */
void firing_divert(struct firing *firing)
{
    const struct diversion diversion = firing->diversion;
    struct vcpu *const cpu = firing->view.cpu;
    struct error err;
    if (!diversion.return_address)
        return;
    vcpu_set_gpr(cpu, VM_RAX, diversion.value);
    firing_reset(firing);
    firing->place = FIRING_AT_EDGE;
    if (diversion.returning)
        diversion.returning(firing, diversion.context);
    vcpu_set_gpr(cpu, VM_RSP, cpu->gpr[VM_RSP] + sizeof diversion.return_address);
    if (!set_live(firing, INDEX_OF(ip), diversion.return_address, &err))
        probes_warn(firing->probes, "a call cannot be overridden: %s", err.message);
}

static bool override(struct firing *firing, uint64_t value)
{
    const struct provider *const provider = firing->probe->provider;
    const char *const why = provider->override && streq(firing->probe->info.name, "entry")
                                ? provider->override(firing, value)
                                : "that needs the entry probe of fbt, pid or syscall";
    return !why || refuse(firing, "no call can be overridden", why);
}

/* ---- Any change ---- */

static bool poke(struct firing *firing, const struct dif_change *change, struct dif_fault *fault)
{
    const size_t done =
        vcpu_write(firing->view.cpu, view_page_table(&firing->view), change->place, &change->value, change->size);
    *fault = (struct dif_fault){DIF_FAULT_BADADDR, change->place + done};
    return done == change->size;
}

bool firing_change(void *context, const struct dif_change *change, struct dif_fault *fault)
{
    struct firing *const firing = context;
    struct error err;
    if (!firing->probes->config.destructive)
        return false;
    if (change->kind == DIF_CHANGE_CALL)
        return override(firing, change->value);
    if (change->kind == DIF_CHANGE_MEMORY)
        return poke(firing, change, fault);
    return set_register(firing, change, &err) || refuse(firing, "a register cannot be written", err.message);
}
