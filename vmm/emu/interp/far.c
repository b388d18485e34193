/* Transfers between code segments: far branches, iret and system calls. */
#include "vmm/emu/emu.h"
#include "vmm/emu/interp/ops.h"
#include "vmm/emu/interp/system.h"

static void enter_code(struct cpu_regs *regs, struct cpu_segment code, uint64_t rip)
{
    regs->segment[SEG_CS] = code;
    regs->cpl = in_real_mode(regs) ? 0 : code.selector & SELECTOR_RPL;
    segment_update_sizes(regs);
    regs->rip = regs->code_size == 8 ? rip : (uint32_t)rip;
}

static bool is_64_bit(const struct cpu_regs *regs, const struct cpu_segment *code)
{
    return in_long_mode(regs) && code->attributes & SEGMENT_LONG;
}

static void check_target(struct cpu *cpu, const struct cpu_segment *code, uint64_t rip)
{
    require(cpu, is_64_bit(&cpu->regs, code) ? is_canonical(rip) : (uint32_t)rip <= code->limit);
}

/* ---- Jumps and calls ---- */

static struct cpu_segment branch_segment(struct cpu *cpu, uint16_t selector, uint64_t rip)
{
    const uint32_t cpl = cpu->regs.cpl;
    if (in_real_mode(&cpu->regs))
        return segment_for_real_mode(&cpu->regs, SEG_CS, selector);

    struct cpu_segment code = segment_for_code(cpu, selector);
    if (is_conforming(&code) ? segment_dpl(&code) > cpl : segment_dpl(&code) != cpl || (selector & SELECTOR_RPL) > cpl)
        segment_fault(cpu, X86_GP, selector);
    check_target(cpu, &code, rip);
    code.selector = (selector & ~SELECTOR_RPL) | cpl;
    return code;
}

static void branch_far(struct cpu *cpu, const struct insn *insn)
{
    const uint64_t rip = read_src(cpu, insn);
    const uint16_t selector =
        insn->src == OPERAND_MEMORY ? mem_load(cpu, insn_address(cpu, insn) + insn->size, 2) : (uint64_t)insn->disp;
    const struct cpu_segment code = branch_segment(cpu, selector, rip);

    if (insn->op == OP_CALL_FAR) {
        uint64_t pointer = cpu->regs.gpr[VM_RSP];
        stack_push(cpu, &pointer, insn->size, cpu->regs.segment[SEG_CS].selector);
        stack_push(cpu, &pointer, insn->size, cpu->regs.rip);
        stack_commit(cpu, pointer);
    }
    enter_code(&cpu->regs, code, rip);
}

SAME_AS(JMP_FAR, branch_far);
SAME_AS(CALL_FAR, branch_far);

/* ---- Returns ---- */

static struct cpu_segment return_segment(struct cpu *cpu, uint16_t selector, uint64_t rip)
{
    const uint32_t rpl = selector & SELECTOR_RPL;
    if (in_real_mode(&cpu->regs))
        return segment_for_real_mode(&cpu->regs, SEG_CS, selector);

    const struct cpu_segment code = segment_for_code(cpu, selector);
    if (rpl < cpu->regs.cpl || (is_conforming(&code) ? segment_dpl(&code) > rpl : segment_dpl(&code) != rpl))
        segment_fault(cpu, X86_GP, selector);
    check_target(cpu, &code, rip);
    return code;
}

static void drop_inner_segments(struct cpu_regs *regs)
{
    static const enum segment_register data_registers[] = {SEG_ES, SEG_DS, SEG_FS, SEG_GS};
    for (size_t i = 0; i < ARRAY_LEN(data_registers); i++) {
        struct cpu_segment *segment = &regs->segment[data_registers[i]];
        if (segment_dpl(segment) < regs->cpl && !is_conforming(segment))
            segment->selector = segment->attributes = 0;
    }
}

static void return_far(struct cpu *cpu, const struct insn *insn)
{
    struct cpu_regs *regs = &cpu->regs;
    const bool iret = insn->op == OP_IRET;
    const uint32_t size = insn->size;
    uint64_t pointer = regs->gpr[VM_RSP];

    require(cpu, !iret || in_real_mode(regs) || !(regs->flags & RFLAGS_NT));
    const uint64_t rip = stack_pop(cpu, &pointer, size);
    const uint16_t selector = stack_pop(cpu, &pointer, size);
    const uint64_t rflags = iret ? stack_pop(cpu, &pointer, size) : 0;
    const uint64_t rflags_mask = iret ? rflags_writable(regs, size) | (RFLAGS_RF & size_mask(size)) : 0;
    require(cpu, !(rflags & RFLAGS_VM) || in_long_mode(regs) || in_real_mode(regs) || regs->cpl);

    const struct cpu_segment code = return_segment(cpu, selector, rip);
    const uint32_t cpl = in_real_mode(regs) ? 0 : selector & SELECTOR_RPL;
    const bool outward = cpl != regs->cpl;
    pointer += insn->imm;
    if (outward || (iret && regs->code_size == 8)) {
        const uint64_t outer_pointer = stack_pop(cpu, &pointer, size);
        regs->segment[SEG_SS] = segment_for_stack(cpu, stack_pop(cpu, &pointer, size), cpl, is_64_bit(regs, &code));
        enter_code(regs, code, rip);
        stack_commit(cpu, outer_pointer + insn->imm);
    } else {
        stack_commit(cpu, pointer);
        enter_code(regs, code, rip);
    }

    if (outward)
        drop_inner_segments(regs);
    rflags_load(cpu, rflags, rflags_mask);
}

SAME_AS(RET_FAR, return_far);

OPERATION(IRET)
{
    if (cpu->regs.nmi_blocked)
        cpu_yield(cpu);
    const uint64_t next = cpu->regs.rip;
    cpu->regs.nmi_blocked = false;
    return_far(cpu, insn);
    /* Kernels use an iret to the next instruction as a fence. */
    if (cpu->handlers.depth && cpu->regs.rip != next)
        interrupt_set_depth(cpu, cpu->handlers.depth - 1);
}

/* ---- System calls ---- */

static void enter_flat(struct cpu_regs *regs, uint16_t code, uint16_t stack, uint32_t cpl, bool wide, uint64_t rip)
{
    regs->segment[SEG_SS] = flat_data_segment((stack & ~SELECTOR_RPL) | cpl, cpl);
    enter_code(regs, flat_code_segment((code & ~SELECTOR_RPL) | cpl, cpl, wide), rip);
}

/* As on Intel's processors, there is no syscall or sysret outside 64-bit code. */
static void require_syscall(struct cpu *cpu)
{
    if (cpu->regs.code_size != 8 || !(cpu->regs.efer & EFER_SCE))
        cpu_fault(cpu, X86_UD, 0);
}

/* These two trap by the flag that they leave, not by the one that they found. */
static void trap_by_new_flag(struct cpu *cpu)
{
    cpu->emu->debug_traps &= ~DR6_SINGLE_STEP;
    cpu->emu->debug_traps |= flag_if(cpu->regs.flags & RFLAGS_TF, DR6_SINGLE_STEP);
}

OPERATION(SYSCALL)
{
    struct cpu_regs *regs = &cpu->regs;
    const uint16_t selector = regs->star >> 32;

    require_syscall(cpu);
    if (unlikely(cpu->emu->engine.delays))
        chaos_note_system_call(cpu->emu);
    regs->gpr[VM_RCX] = regs->rip;
    regs->gpr[VM_R11] = cpu_rflags(regs);
    regs->status &= ~regs->syscall_mask;
    regs->flags &= ~regs->syscall_mask | RFLAGS_FIXED;
    enter_flat(regs, selector, selector + 8, 0, true, regs->lstar);
    trap_by_new_flag(cpu);
}

OPERATION(SYSRET)
{
    struct cpu_regs *regs = &cpu->regs;
    const uint16_t selector = regs->star >> 48;
    const bool wide = insn->size == 8;

    require_syscall(cpu);
    require_ring0(cpu);
    require(cpu, !wide || is_canonical(regs->gpr[VM_RCX]));
    rflags_load(cpu, regs->gpr[VM_R11], rflags_writable(regs, 8));
    enter_flat(regs, selector + (wide ? 16 : 0), selector + 8, 3, wide, regs->gpr[VM_RCX]);
    trap_by_new_flag(cpu);
}

OPERATION(SYSENTER)
{
    struct cpu_regs *regs = &cpu->regs;
    const uint16_t selector = regs->sysenter_cs;

    require(cpu, !in_real_mode(regs) && !is_null_selector(selector));
    regs->flags &= ~RFLAGS_IF;
    enter_flat(regs, selector, selector + 8, 0, in_long_mode(regs), regs->sysenter_eip);
    stack_commit(cpu, regs->sysenter_esp);
}

OPERATION(SYSEXIT)
{
    struct cpu_regs *regs = &cpu->regs;
    const bool wide = insn->size == 8;
    const uint16_t selector = regs->sysenter_cs + (wide ? 32 : 16);

    require_ring0(cpu);
    require(cpu, !in_real_mode(regs) && !is_null_selector(regs->sysenter_cs));
    require(cpu, !wide || (is_canonical(regs->gpr[VM_RDX]) && is_canonical(regs->gpr[VM_RCX])));
    cpu_yield(cpu); /* RFLAGS.AC may have a meaning now */
    enter_flat(regs, selector, selector + 8, 3, wide, regs->gpr[VM_RDX]);
    stack_commit(cpu, regs->gpr[VM_RCX]);
}
