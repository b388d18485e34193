/* What can be asked of a vCPU that stands still. */
#include "vmm/emu/fp/fp.h"
#include "vmm/kvm/kvm.h"

/* clang-format off */
#define GPRS(X)                                                                                                        \
    X(RAX, rax) X(RCX, rcx) X(RDX, rdx) X(RBX, rbx) X(RSP, rsp) X(RBP, rbp) X(RSI, rsi) X(RDI, rdi)                    \
    X(R8, r8) X(R9, r9) X(R10, r10) X(R11, r11) X(R12, r12) X(R13, r13) X(R14, r14) X(R15, r15)
/* clang-format on */

#define XSAVE_LEGACY_SIZE offsetof(struct vm_float_registers, ymm_upper)
#define XSAVE_COMPONENTS_OFFSET 512

union one_msr {
    struct kvm_msrs list;
    uint8_t room[sizeof(struct kvm_msrs) + sizeof(struct kvm_msr_entry)];
};

void kvm_load_regs(struct kvm_cpu *cpu)
{
    const struct kvm_regs *regs = &cpu->run->s.regs.regs;
    const struct kvm_sregs *sregs = kvm_sregs(cpu);
#define X(name, field) cpu->regs.gpr[VM_##name] = regs->field;
    GPRS(X)
#undef X
    cpu->regs.rip = regs->rip;
    cpu->regs.rflags = regs->rflags;
    cpu->regs.fs_base = sregs->fs.base;
    cpu->regs.gs_base = sregs->gs.base;
    cpu->regs.cpl = sregs->ss.dpl;
}

void kvm_store_regs(struct kvm_cpu *cpu)
{
    struct kvm_regs *regs = &cpu->run->s.regs.regs;
#define X(name, field) regs->field = cpu->regs.gpr[VM_##name];
    GPRS(X)
#undef X
    regs->rip = cpu->regs.rip;
    regs->rflags = cpu->regs.rflags;
    cpu->run->kvm_dirty_regs |= KVM_SYNC_X86_REGS;
}

bool kvm_flush_regs(struct kvm_cpu *cpu)
{
    const bool dirty = cpu->run->kvm_dirty_regs;
    cpu->run->kvm_dirty_regs = 0;
    return !dirty || KVM_CPU_CALL(cpu, KVM_SET_REGS, &cpu->run->s.regs.regs);
}

bool kvm_read_msr(const struct kvm_cpu *cpu, uint32_t index, uint64_t *value)
{
    union one_msr msr = {.list.nmsrs = 1};
    msr.list.entries[0] = (struct kvm_msr_entry){.index = index};
    const bool found = ioctl(cpu->fd, KVM_GET_MSRS, &msr) == 1;
    *value = found ? msr.list.entries[0].data : 0;
    return found;
}

bool kvm_write_msr(const struct kvm_cpu *cpu, uint32_t index, uint64_t value)
{
    union one_msr msr = {.list.nmsrs = 1};
    msr.list.entries[0] = (struct kvm_msr_entry){.index = index, .data = value};
    return ioctl(cpu->fd, KVM_SET_MSRS, &msr) == 1;
}

uint64_t kvm_cpu_register(struct vcpu *vcpu, enum vm_register which)
{
    const struct kvm_cpu *cpu = kvm_cpu_of(vcpu);
    const struct kvm_sregs *sregs = kvm_sregs(cpu);
    uint64_t value = 0;
    /* clang-format off */
    switch (which) {
    case VM_RIP: return cpu->regs.rip;
    case VM_RFLAGS: return cpu->regs.rflags;
    case VM_CS: return sregs->cs.selector;
    case VM_SS: return sregs->ss.selector;
    case VM_DS: return sregs->ds.selector;
    case VM_ES: return sregs->es.selector;
    case VM_FS: return sregs->fs.selector;
    case VM_GS: return sregs->gs.selector;
    case VM_CR0: return sregs->cr0;
    case VM_CR2: return sregs->cr2;
    case VM_CR3: return sregs->cr3;
    case VM_CR4: return sregs->cr4;
    case VM_EFER: return sregs->efer;
    case VM_FS_BASE: return cpu->regs.fs_base;
    case VM_GS_BASE: return cpu->regs.gs_base;
    case VM_CPL: return cpu->regs.cpl;
    case VM_KERNEL_GS_BASE: kvm_read_msr(cpu, MSR_KERNEL_GS_BASE, &value); break;
    }
    /* clang-format on */
    return value;
}

/* KVM_GET_FPU would give stale bytes for registers that are in their initial state. */
bool kvm_cpu_float_registers(struct vcpu *vcpu, struct vm_float_registers *out)
{
    struct kvm_xsave state;
    if (ioctl(kvm_cpu_of(vcpu)->fd, KVM_GET_XSAVE, &state) != 0)
        return false;
    memcpy(out, state.region, XSAVE_LEGACY_SIZE);
    memcpy(out->ymm_upper, (const uint8_t *)state.region + XSAVE_AVX_OFFSET, sizeof out->ymm_upper);
    return true;
}

static void set_float_registers(struct kvm_cpu *cpu, const struct vm_float_registers *registers)
{
    struct kvm_xsave state;
    uint8_t *const area = (uint8_t *)state.region;
    if (!KVM_CPU_CALL(cpu, KVM_GET_XSAVE, &state))
        return;
    const bool changes_upper = memcmp(area + XSAVE_AVX_OFFSET, registers->ymm_upper, sizeof registers->ymm_upper) != 0;
    memcpy(area, registers, XSAVE_LEGACY_SIZE);
    memcpy(area + XSAVE_AVX_OFFSET, registers->ymm_upper, sizeof registers->ymm_upper);
    area[XSAVE_COMPONENTS_OFFSET] |= XCR0_X87 | XCR0_SSE | (changes_upper ? XCR0_AVX : 0);
    KVM_CPU_CALL(cpu, KVM_SET_XSAVE, &state);
}

void kvm_cpu_set_registers(struct vcpu *vcpu, const struct vm_registers *registers)
{
    struct kvm_cpu *cpu = kvm_cpu_of(vcpu);
    struct kvm_sregs *sregs = kvm_sregs(cpu);
    memcpy(cpu->regs.gpr, registers->gpr, sizeof registers->gpr);
    cpu->regs.rip = registers->rip;
    cpu->regs.rflags = registers->rflags;
    kvm_store_regs(cpu);
    set_float_registers(cpu, &registers->floats);
    if (cpu->regs.fs_base == registers->fs_base && cpu->regs.gs_base == registers->gs_base)
        return;
    sregs->fs.base = cpu->regs.fs_base = registers->fs_base;
    sregs->gs.base = cpu->regs.gs_base = registers->gs_base;
    KVM_CPU_CALL(cpu, KVM_SET_SREGS, sregs);
}

static uint32_t mp_state(const struct kvm_cpu *cpu)
{
    struct kvm_mp_state state = {KVM_MP_STATE_RUNNABLE};
    ioctl(cpu->fd, KVM_GET_MP_STATE, &state);
    return state.mp_state;
}

static bool is_started(uint32_t state)
{
    return state != KVM_MP_STATE_UNINITIALIZED && state != KVM_MP_STATE_INIT_RECEIVED;
}

/* An ioctl on a vCPU that is in the guest would wait for its next exit. */
bool kvm_cpu_online(struct vcpu *vcpu)
{
    struct kvm_cpu *cpu = kvm_cpu_of(vcpu);
    if (!cpu->online && !cpu->in_guest)
        cpu->online = is_started(mp_state(cpu));
    return cpu->online;
}

bool kvm_cpu_dead(struct kvm_cpu *cpu)
{
    if (cpu->regs.rflags & RFLAGS_IF)
        return false;
    const uint32_t state = mp_state(cpu);
    if (!is_started(state))
        return true;
    struct kvm_vcpu_events events;
    return state == KVM_MP_STATE_HALTED && ioctl(cpu->fd, KVM_GET_VCPU_EVENTS, &events) == 0 &&
           (!events.nmi.pending || events.nmi.masked);
}
