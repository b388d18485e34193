/*
 * A displaced instruction that we cannot emulate, run by the processor: with its first byte put back, the other
 * vCPUs held, and interrupts blocked.
 *
 * The trap flag alone is a poor way to get control back. It leaks into pushf, syscall and exception frames, stops at
 * each round of a string instruction, and is cleared on the way into a handler. So a passing int3, a landing, goes
 * wherever the instruction can lead: after it, and at each exception handler. The flag is only for a target or a
 * length that we do not know.
 */
#include "vmm/kvm/kvm.h"

#define EXCEPTION_VECTORS 32
#define MAX_LANDINGS (EXCEPTION_VECTORS + 2)
#define GATE_SIZE 16
#define GATE_PRESENT 0x80
/* A step can report before the instruction has run, and an instruction can jump to itself. */
#define MAX_IDLE_STEPS 3

struct landing {
    uint64_t address;
    uint8_t *byte;
    uint8_t original;
    bool handler;
};

struct single_step {
    struct kvm_cpu *cpu;
    const struct trap_site *site;
    uint64_t rip;
    bool trap_flag; /* ours */
    bool guest_trap_flag;
    bool has_debug_trap; /* the last exit was for #DB, so a watchpoint may have been hit */
    struct landing landings[MAX_LANDINGS];
    uint32_t landing_count;
};

/* What a 64-bit processor pushes for an exception. */
struct exception_frame {
    uint64_t rip, cs, rflags, rsp, ss;
};

static void add_landing(struct single_step *step, uint64_t address, bool handler)
{
    uint8_t *byte = kvm_byte_at(step->cpu, address);
    if (!byte || byte == step->site->byte)
        return;
    step->landings[step->landing_count++] = (struct landing){address, byte, *byte, handler};
    *byte = X86_INT3;
}

/* Newest first, as two may share a byte. */
static void remove_landings(const struct single_step *step)
{
    for (uint32_t i = step->landing_count; i-- > 0;)
        *step->landings[i].byte = step->landings[i].original;
}

static void add_handler(struct single_step *step, uint32_t vector)
{
    const struct kvm_sregs *sregs = kvm_sregs(step->cpu);
    uint8_t gate[GATE_SIZE];
    if (!(sregs->efer & EFER_LMA) || (vector + 1) * GATE_SIZE - 1 > sregs->idt.limit ||
        vcpu_read(&step->cpu->vcpu, sregs->cr3, sregs->idt.base + vector * GATE_SIZE, gate, GATE_SIZE) != GATE_SIZE)
        return;
    if (gate[5] & GATE_PRESENT)
        add_landing(step, load_u16(gate) | (uint64_t)load_u16(gate + 6) << 16 | (uint64_t)load_u32(gate + 8) << 32,
                    true);
}

static void add_entry_point(struct single_step *step, uint32_t msr)
{
    uint64_t address;
    if (kvm_read_msr(step->cpu, msr, &address))
        add_landing(step, address, false);
}

/* Returns whether the landings cover every way in which the instruction can end. */
static bool add_targets(struct single_step *step)
{
    struct kvm_cpu *cpu = step->cpu;
    const bool long_code = kvm_in_64bit_code(cpu);
    uint8_t code[X86_MAX_INSTRUCTION_LENGTH];
    struct insn insn;
    const size_t size = kvm_read_code(cpu, step->site, code);
    if (!insn_decode(code, size, step->rip, long_code ? 8 : kvm_sregs(cpu)->cs.db ? 4 : 2, &insn))
        return false;

    switch (insn.op) {
    case OP_SYSCALL: add_entry_point(step, long_code ? MSR_LSTAR : MSR_CSTAR); return true;
    case OP_SYSENTER: add_entry_point(step, MSR_SYSENTER_EIP); return true;
    case OP_SYSRET:
        add_landing(step, insn.rex & REX_W ? cpu->regs.gpr[VM_RCX] : (uint32_t)cpu->regs.gpr[VM_RCX], false);
        return true;
    case OP_INT: add_handler(step, (uint8_t)insn.imm); return kvm_sregs(cpu)->efer & EFER_LMA;
    case OP_FP: /* the decoder takes its holes for instructions, and newer processors fill them */ return false;
    default:
        if (insn_ends_block(&insn))
            return false;
        add_landing(step, step->site->address + insn.length, false);
        return true;
    }
}

/* False if the run stopped first. */
static bool run_to_landing(struct single_step *step)
{
    struct kvm_cpu *cpu = step->cpu;
    for (uint32_t idle_steps = 0;;) {
        const enum kvm_exit exit = kvm_cpu_run_alone(cpu);
        if (exit == EXIT_KICKED && cpu->kvm->stopping)
            return cpu->regs.rip != step->rip;
        if (exit != EXIT_DEBUG)
            continue;
        cpu->kvm->hit_exits++;
        step->has_debug_trap = cpu->run->debug.arch.exception == X86_DB;
        if (step->has_debug_trap && cpu->regs.rip == step->rip)
            kvm_report_watches(cpu);
        step->has_debug_trap &= cpu->regs.rip != step->rip;
        if (cpu->regs.rip != step->rip || ++idle_steps == MAX_IDLE_STEPS)
            return true;
    }
}

static bool is_at_handler(const struct single_step *step)
{
    for (uint32_t i = 0; i < step->landing_count; i++)
        if (step->landings[i].handler && step->landings[i].address == step->cpu->regs.rip)
            return true;
    return false;
}

/* The frame ends on a 16-byte boundary, which tells whether an error code lies under it. */
static void review_exception(const struct single_step *step)
{
    struct kvm_cpu *cpu = step->cpu;
    const uint64_t address = cpu->regs.gpr[VM_RSP] | sizeof(uint64_t);
    struct exception_frame frame;
    if (vcpu_read(&cpu->vcpu, kvm_sregs(cpu)->cr3, address, &frame, sizeof frame) != sizeof frame)
        return;
    if (frame.rip == step->rip)
        kvm_expect_restart(cpu, frame.rip, frame.rsp);
    if (step->trap_flag && !step->guest_trap_flag) {
        frame.rflags &= ~RFLAGS_TF;
        vcpu_write(&cpu->vcpu, kvm_sregs(cpu)->cr3, address, &frame, sizeof frame);
    }
}

bool kvm_single_step(struct kvm_cpu *cpu, const struct trap_site *site)
{
    struct single_step step = {
        .cpu = cpu, .site = site, .rip = cpu->regs.rip, .guest_trap_flag = cpu->regs.rflags & RFLAGS_TF};
    kvm_hold_others(cpu->kvm);
    step.trap_flag = !add_targets(&step);
    for (uint32_t vector = 0; vector < EXCEPTION_VECTORS; vector++)
        add_handler(&step, vector);

    cpu->kvm->stepping = site->breakpoint;
    if (site->breakpoint)
        *site->byte = site->breakpoint->original;
    const bool done = kvm_set_debug(cpu, KVM_GUESTDBG_BLOCKIRQ | (step.trap_flag ? KVM_GUESTDBG_SINGLESTEP : 0)) &&
                      run_to_landing(&step);
    kvm_set_debug(cpu, 0);
    remove_landings(&step);
    if (cpu->kvm->stepping) /* else a device's hook has cleared it */
        *site->byte = X86_INT3;
    cpu->kvm->stepping = NULL;

    if (is_at_handler(&step)) {
        review_exception(&step);
    } else if (step.trap_flag && step.guest_trap_flag) { /* KVM takes the guest's flag away with ours */
        cpu->regs.rflags |= RFLAGS_TF;
        kvm_store_regs(cpu);
    }
    if (step.has_debug_trap)
        kvm_report_watches(cpu);
    return done;
}
