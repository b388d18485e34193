/*
 * The x87. Its saved instruction pointer, data pointer and opcode always read as zero, and a condition code that an
 * instruction leaves undefined stays as it was.
 */
#pragma once

#include "vmm/emu/cpu.h"
#include "vmm/emu/fp/real.h"

/* The status word, above enum float_exception. */
#define X87_STACK_FAULT (1u << 6)
#define X87_PENDING (1u << 7 | 1u << 15) /* ES and its copy, B */
#define X87_C0 (1u << 8)
#define X87_C1 (1u << 9)
#define X87_C2 (1u << 10)
#define X87_TOP_SHIFT 11
#define X87_TOP (7u << X87_TOP_SHIFT)
#define X87_C3 (1u << 14)
#define X87_CONDITIONS (X87_C0 | X87_C1 | X87_C2 | X87_C3)

#define X87_REGISTER_BYTES 10

/* The physical number of ST(i). */
static inline uint32_t x87_physical(const struct fp_state *fp, uint32_t i)
{
    return ((fp->status >> X87_TOP_SHIFT) + i) % 8;
}

/* Raises #MF if an earlier instruction left an unmasked exception. */
static inline void x87_check_pending(struct cpu *cpu)
{
    if (cpu->regs.fp.status & X87_PENDING)
        cpu_fault(cpu, X86_MF, 0);
}

static inline void x87_update_pending(struct fp_state *fp)
{
    fp->status &= ~X87_PENDING;
    if (fp->status & ~fp->control & FLOAT_EXCEPTIONS)
        fp->status |= X87_PENDING;
}

/*
 * Executes an instruction with an opcode from d8 to df. fp.c itself executes those that control, save or restore the
 * x87.
 */
void x87_execute(struct cpu *cpu, const struct insn *insn);

/* As fninit does. */
void x87_initialize(struct fp_state *fp);
void x87_set_control(struct fp_state *fp, uint16_t control);
