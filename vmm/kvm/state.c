/* The state that a machine starts in: that of a boot, or one that was saved. */
#include <asm/kvm_para.h>
#include <stdlib.h>

#include "base/clock.h"
#include "vmm/kvm/kvm.h"

#define MSR_UMWAIT_CONTROL 0xe1u
#define MSR_TSX_CTRL 0x122u
#define MSR_MISC_FEATURES 0x140u
#define MSR_XSS 0xda0u
#define MSR_VIRT_SPEC_CTRL 0xc001011fu

#define MISC_ENABLE_FAST_STRINGS 1u
#define MTRR_ENABLED_WRITE_BACK 0x806u

/* How far a host's measurements of its own TSC differ between its boots, at most: KVM's default tolerance. */
#define TSC_TOLERANCE_PPM 250

/* A host may lack some. The deadline comes last, as it is relative to the TSC. */
static const uint32_t saved_msrs[] = {
    MSR_TSC,           MSR_TSC_ADJUST,
    MSR_TSC_AUX,       MSR_SYSENTER_CS,
    MSR_SYSENTER_ESP,  MSR_SYSENTER_EIP,
    MSR_STAR,          MSR_LSTAR,
    MSR_CSTAR,         MSR_FMASK,
    MSR_PAT,           MSR_KERNEL_GS_BASE,
    MSR_MISC_ENABLE,   MSR_MTRR_DEF_TYPE,
    MSR_SPEC_CTRL,     MSR_VIRT_SPEC_CTRL,
    MSR_TSX_CTRL,      MSR_MISC_FEATURES,
    MSR_XSS,           MSR_UMWAIT_CONTROL,
    MSR_KVM_PV_EOI_EN, MSR_KVM_SYSTEM_TIME_NEW,
    MSR_TSC_DEADLINE,
};

/* The parts of a vCPU, in an order in which KVM accepts them. */
#define CPU_PARTS(X)                                                                                                   \
    X(SREGS, kvm_sregs)                                                                                                \
    X(REGS, kvm_regs)                                                                                                  \
    X(XCRS, kvm_xcrs)                                                                                                  \
    X(XSAVE, kvm_xsave)                                                                                                \
    X(DEBUGREGS, kvm_debugregs)                                                                                        \
    X(MP_STATE, kvm_mp_state)                                                                                          \
    X(LAPIC, kvm_lapic_state)                                                                                          \
    X(VCPU_EVENTS, kvm_vcpu_events)

/* Fills the kvm_run page as an exit would. */
static bool fetch_registers(struct kvm_cpu *cpu, struct error *err)
{
    if (!KVM_CALL(cpu->fd, KVM_GET_REGS, &cpu->run->s.regs.regs, err) ||
        !KVM_CALL(cpu->fd, KVM_GET_SREGS, kvm_sregs(cpu), err))
        return false;
    kvm_load_regs(cpu);
    return true;
}

static bool set_clock(struct kvm *kvm, uint64_t now, struct error *err)
{
    const struct kvm_clock_data clock = {.clock = now};
    kvm->power_on = host_time_ns() - now;
    return KVM_CALL(kvm->vm_fd, KVM_SET_CLOCK, &clock, err);
}

static bool set_boot_registers(struct kvm_cpu *cpu, const struct boot_state *state, struct error *err)
{
    struct kvm_sregs *sregs = kvm_sregs(cpu);
    sregs->cr0 = state->cr0 | CR0_ET;
    sregs->cr3 = state->cr3;
    sregs->cr4 = state->cr4;
    sregs->efer = state->efer;
    sregs->gdt = (struct kvm_dtable){.base = state->gdt_base, .limit = state->gdt_limit};
    kvm_set_flat_segments(sregs, state->code_selector, state->data_selector);

    memcpy(cpu->regs.gpr, state->gpr, sizeof state->gpr);
    cpu->regs.rip = state->rip;
    cpu->regs.rflags = RFLAGS_FIXED;
    kvm_store_regs(cpu);
    return KVM_CALL(cpu->fd, KVM_SET_SREGS, sregs, err) && KVM_CALL(cpu->fd, KVM_SET_REGS, &cpu->run->s.regs.regs, err);
}

bool kvm_boot(struct engine *engine, const struct boot_state *state, struct error *err)
{
    struct kvm *kvm = kvm_of(engine);
    for (uint32_t i = 0; i < kvm->cpu_count; i++) {
        struct kvm_cpu *cpu = &kvm->cpus[i];
        uint64_t misc_enable;
        kvm_read_msr(cpu, MSR_MISC_ENABLE, &misc_enable);
        if (!kvm_write_msr(cpu, MSR_MISC_ENABLE, misc_enable | MISC_ENABLE_FAST_STRINGS) ||
            !kvm_write_msr(cpu, MSR_MTRR_DEF_TYPE, MTRR_ENABLED_WRITE_BACK))
            return error_set(err, "KVM refuses the model-specific registers that firmware would set");
        if (!fetch_registers(cpu, err))
            return false;
    }
    return set_boot_registers(&kvm->cpus[0], state, err) && set_clock(kvm, 0, err);
}

/* ---- Snapshots ---- */

static void transfer_part(struct snapshot *snapshot, int fd, unsigned long get, unsigned long set, void *part,
                          size_t size)
{
    if (!snapshot->restoring && ioctl(fd, get, part) < 0)
        snapshot->failed = true;
    snapshot_bytes(snapshot, part, size);
    if (snapshot->restoring && !snapshot->failed && ioctl(fd, set, part) < 0)
        snapshot->failed = true;
}

static void transfer_msr(struct snapshot *snapshot, const struct kvm_cpu *cpu, uint32_t index)
{
    uint64_t present;
    kvm_read_msr(cpu, index, &present);
    uint64_t value = present;
    SNAPSHOT_FIELD(snapshot, value);
    if (!snapshot->failed && value != present && !kvm_write_msr(cpu, index, value))
        snapshot->failed = true;
}

static void transfer_cpu(struct snapshot *snapshot, struct kvm_cpu *cpu)
{
#define X(name, type)                                                                                                  \
    transfer_part(snapshot, cpu->fd, KVM_GET_##name, KVM_SET_##name, &(struct type){0}, sizeof(struct type));
    CPU_PARTS(X)
#undef X
    for (size_t i = 0; i < ARRAY_LEN(saved_msrs); i++)
        transfer_msr(snapshot, cpu, saved_msrs[i]);

    struct error ignored;
    if (snapshot->restoring && !fetch_registers(cpu, &ignored))
        snapshot->failed = true;
}

/* A guest has fitted itself to its processor's features and rate, so it goes on only where they are the same. */
static void transfer_host(struct snapshot *snapshot, const struct kvm *kvm)
{
    const int64_t host_khz = ioctl(kvm->cpus[0].fd, KVM_GET_TSC_KHZ, 0);
    int64_t khz = host_khz;
    uint64_t cpuid_digest = kvm->cpuid_digest;
    SNAPSHOT_FIELD(snapshot, khz);
    SNAPSHOT_FIELD(snapshot, cpuid_digest);
    if (cpuid_digest != kvm->cpuid_digest || llabs(khz - host_khz) > host_khz * TSC_TOLERANCE_PPM / 1000000)
        snapshot->failed = true;
}

static void transfer_clock(struct snapshot *snapshot, struct kvm *kvm)
{
    struct error ignored;
    struct kvm_clock_data clock = {0};
    if (!KVM_CALL(kvm->vm_fd, KVM_GET_CLOCK, &clock, &ignored))
        snapshot->failed = true;
    SNAPSHOT_FIELD(snapshot, clock.clock);
    if (snapshot->restoring && !snapshot->failed && !set_clock(kvm, clock.clock, &ignored))
        snapshot->failed = true;
}

void kvm_transfer(struct engine *engine, struct snapshot *snapshot)
{
    struct kvm *kvm = kvm_of(engine);
    transfer_host(snapshot, kvm);
    if (snapshot->failed)
        return;
    /*
     * KVM takes a TSC within a second of the last one written as a wish to keep that one. This joins the vCPUs'
     * counters, but before Linux 6.7 it would also turn that of a young guest back to zero. So move far away first.
     */
    if (snapshot->restoring)
        kvm_write_msr(&kvm->cpus[0], MSR_TSC, UINT64_C(1) << 60);
    for (uint32_t i = 0; i < kvm->cpu_count; i++)
        transfer_cpu(snapshot, &kvm->cpus[i]);

    struct kvm_irqchip ioapic = {.chip_id = KVM_IRQCHIP_IOAPIC};
    transfer_part(snapshot, kvm->vm_fd, KVM_GET_IRQCHIP, KVM_SET_IRQCHIP, &ioapic, sizeof ioapic);
    transfer_clock(snapshot, kvm);
}
