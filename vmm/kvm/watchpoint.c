/* Watchpoints in the processor's four debug registers. While any is set, the guest's own do nothing. */
#include "vmm/kvm/kvm.h"

#define DR6_STEP_OR_TASK (X86_BIT(13) | X86_BIT(14) | X86_BIT(15))
#define DR7_FIXED_BITS UINT64_C(0x600)
#define DR7_ON_EXECUTE 0
#define DR7_ON_WRITE 1
#define DR7_ON_ACCESS 3
#define X86_ICEBP 0xf1

bool kvm_set_debug(struct kvm_cpu *cpu, uint32_t flags)
{
    static const uint8_t length_bits[] = {[1] = 0, [2] = 1, [4] = 3, [8] = 2};
    struct kvm_guest_debug debug = {.control = GUEST_DEBUG_BASE | flags, .arch.debugreg[7] = DR7_FIXED_BITS};
    for (uint32_t i = 0; i < DEBUG_REGISTERS; i++) {
        const struct debug_register *const slot = &cpu->kvm->debug_registers[i];
        if (!slot->watchpoint)
            continue;
        const uint64_t kind = length_bits[slot->size] << 2 | (slot->watchpoint->request.executes ? DR7_ON_EXECUTE
                                                              : slot->on_reads                   ? DR7_ON_ACCESS
                                                                                                 : DR7_ON_WRITE);
        debug.control |= KVM_GUESTDBG_USE_HW_BP;
        debug.arch.debugreg[i] = slot->address;
        debug.arch.debugreg[7] |= X86_BIT(2 * i + 1) | kind << (16 + 4 * i);
    }
    cpu->debug_version = cpu->kvm->debug_version;
    return kvm_flush_regs(cpu) && KVM_CPU_CALL(cpu, KVM_SET_GUEST_DEBUG, &debug);
}

/* Each vCPU takes the new registers before it next enters the guest. */
static void announce_change(struct kvm *kvm)
{
    kvm->debug_version++;
    kvm_hold_others(kvm);
}

static uint64_t value_in(struct vcpu *cpu, const struct debug_register *slot)
{
    uint64_t value = 0;
    vcpu_read(cpu, slot->watchpoint->request.cr3, slot->address, &value, slot->size);
    return value;
}

static bool take_register(struct kvm *kvm, struct debug_register model)
{
    for (struct debug_register *slot = kvm->debug_registers; slot < kvm->debug_registers + DEBUG_REGISTERS; slot++) {
        if (!slot->watchpoint) {
            *slot = model;
            slot->since = kvm->debug_version + 1;
            slot->value = value_in(&kvm->current->vcpu, slot);
            return true;
        }
    }
    return false;
}

/* A register that sees reads sees writes too, so a second one tells them apart. */
struct vm_watchpoint *kvm_watchpoint_set(struct engine *engine, const struct vm_watch_request *request,
                                         struct error *err)
{
    struct kvm *const kvm = kvm_of(engine);
    struct vm_watchpoint *const watchpoint = must_malloc(sizeof *watchpoint);
    watchpoint->request = *request;
    for (uint64_t done = 0, size; done < request->size; done += size) {
        const uint64_t address = request->address + done;
        for (size = sizeof(uint64_t); address % size || size > request->size - done;)
            size /= 2;
        if (!take_register(kvm, (struct debug_register){watchpoint, address, size, .on_reads = false}) ||
            (request->reads &&
             !take_register(kvm, (struct debug_register){watchpoint, address, size, .on_reads = true}))) {
            kvm_watchpoint_clear(engine, watchpoint);
            error_format(err, "KVM has four debug registers, each for 1, 2, 4 or 8 aligned bytes, and reads take two; "
                              "--engine emu has no such limit");
            return NULL;
        }
    }
    announce_change(kvm);
    return watchpoint;
}

void kvm_watchpoint_clear(struct engine *engine, struct vm_watchpoint *watchpoint)
{
    struct kvm *const kvm = kvm_of(engine);
    for (uint32_t i = 0; i < DEBUG_REGISTERS; i++)
        if (kvm->debug_registers[i].watchpoint == watchpoint)
            kvm->debug_registers[i].watchpoint = NULL;
    free(watchpoint);
    announce_change(kvm);
}

bool kvm_watches_near(const struct kvm *kvm, uint64_t address)
{
    for (uint32_t i = 0; i < DEBUG_REGISTERS; i++)
        if (kvm->debug_registers[i].watchpoint &&
            kvm->debug_registers[i].address + sizeof address - address < 2 * sizeof address)
            return true;
    return false;
}

/* ---- Hits ---- */

/* A register matches an address in every address space. */
static bool is_in_own_space(struct kvm_cpu *cpu, const struct debug_register *slot)
{
    uint64_t here, there;
    return vcpu_translate(&cpu->vcpu, kvm_sregs(cpu)->cr3, slot->address, &here) &&
           vcpu_translate(&cpu->vcpu, slot->watchpoint->request.cr3, slot->address, &there) && here == there;
}

/* Takes the registers of one watchpoint out of `matches`, and makes one access of them. */
static struct vm_access gather_access(struct kvm_cpu *cpu, const struct vm_watchpoint *watchpoint, uint64_t *matches)
{
    struct vm_access access = {.cpu = &cpu->vcpu};
    for (uint32_t i = 0; i < DEBUG_REGISTERS; i++) {
        struct debug_register *const slot = &cpu->kvm->debug_registers[i];
        if (!(*matches & X86_BIT(i)) || slot->watchpoint != watchpoint)
            continue;
        *matches &= ~X86_BIT(i);
        if (!is_in_own_space(cpu, slot) || (slot->on_reads && access.write))
            continue;
        const uint64_t value = value_in(&cpu->vcpu, slot);
        access.address = access.size ? access.address : slot->address;
        access.write = !slot->on_reads;
        if (access.size < sizeof value) {
            access.before |= (access.write ? slot->value : value) << 8 * access.size;
            access.after |= value << 8 * access.size;
        }
        access.size += slot->size;
        slot->value = value;
    }
    return access;
}

/* The flag lets the instruction run once. */
static void report_execution(struct kvm_cpu *cpu, const struct vm_watchpoint *watchpoint)
{
    vmm_watch_hit(watchpoint, &(struct vm_access){&cpu->vcpu, watchpoint->request.address, .size = 1});
    cpu->regs.rflags |= RFLAGS_RF;
    kvm_store_regs(cpu);
}

void kvm_report_watches(struct kvm_cpu *cpu)
{
    struct kvm *const kvm = cpu->kvm;
    uint64_t matches = cpu->run->debug.arch.dr6;
    for (uint32_t i = 0; i < DEBUG_REGISTERS; i++) {
        const struct debug_register *const slot = &kvm->debug_registers[i];
        /* The register may have gone to another range while this vCPU waited for the lock. */
        if (!(matches & X86_BIT(i)) || !slot->watchpoint || slot->since > cpu->debug_version)
            continue;
        const struct vm_watchpoint *const watchpoint = slot->watchpoint;
        if (watchpoint->request.executes) {
            report_execution(cpu, watchpoint);
            continue;
        }
        const struct vm_access access = gather_access(cpu, watchpoint, &matches);
        if (access.size && (!access.write || watchpoint->request.writes))
            vmm_watch_hit(watchpoint, &access);
    }
}

void kvm_handle_debug_trap(struct kvm_cpu *cpu)
{
    const uint64_t status = cpu->run->debug.arch.dr6, matches = status & (X86_BIT(DEBUG_REGISTERS) - 1);
    const uint8_t *const code = kvm_byte_at(cpu, kvm_pc(cpu));
    const bool is_icebp = !matches && !(status & DR6_STEP_OR_TASK) && code && *code == X86_ICEBP;
    struct kvm_debugregs own;
    kvm_report_watches(cpu);
    if (!(status & DR6_STEP_OR_TASK || is_icebp) || !KVM_CPU_CALL(cpu, KVM_GET_DEBUGREGS, &own))
        return;
    cpu->regs.rip += is_icebp;
    kvm_store_regs(cpu);
    own.dr6 |= status & DR6_STEP_OR_TASK;
    if (KVM_CPU_CALL(cpu, KVM_SET_DEBUGREGS, &own))
        kvm_set_debug(cpu, KVM_GUESTDBG_INJECT_DB);
}
