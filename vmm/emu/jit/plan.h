/* The plan of a trace, made before any code: its path, and what each instruction on it needs and does. */
#pragma once

#include "vmm/emu/jit/cache.h"

/* An instruction's access to memory: `size` bytes at segment:[base + (index << scale) + disp], in guest registers. */
struct memory_reference {
    int64_t disp;
    uint16_t size; /* 0 if there is none */
    uint8_t base, index, scale, segment;
    bool write;
    bool aligned;    /* to its size, or the instruction faults */
    bool bit_string; /* frame.temporary adds to the address */
};

struct jit_translator;
struct trace_step;
typedef void emit_fn(struct jit_translator *t, const struct trace_step *step);

/* One instruction of a trace. */
struct trace_step {
    struct block *block;
    const struct insn *insn;
    uint64_t rip;
    bool enters_page;     /* it starts a page that the trace has not been in yet */
    bool continues;       /* the trace goes on after it */
    uint64_t destination; /* the address of the next step, or else of its likeliest successor */

    emit_fn *emit; /* NULL leaves it to the interpreter */
    struct memory_reference reference;
    bool may_exit;  /* it may leave the trace for another reason than `reference` */
    bool keeps_rsi; /* it leaves rsi alone, so a shared look-up stays valid */
    uint16_t registers_written;
    uint16_t flags_read, flags_written; /* as in RFLAGS */
    uint16_t flags_cleared;             /* those written that the host leaves undefined */
    uint16_t flags_needed;              /* those that a later instruction or an exit reads */

    /*
     * Accesses near one register share a TLB look-up. The first step makes it for all of `range`. If that fails, the
     * interpreter runs the next `covers` instructions.
     */
    struct memory_reference range;
    uint8_t covers;
};

struct trace_plan {
    struct trace_step steps[TRACE_MAX_STEPS];
    uint32_t count;
};

static inline uint64_t step_end(const struct trace_step *step)
{
    return step->rip + step->insn->length;
}

static inline bool step_starts_block(const struct trace_step *step)
{
    return step->insn == step->block->insns;
}

static inline uint16_t register_bit(uint32_t operand)
{
    if (operand >= OPERAND_AH && operand <= OPERAND_BH)
        operand -= OPERAND_AH;
    return operand < VM_GPR_COUNT ? 1 << operand : 0;
}

/* Returns a reference to the instruction's memory operand. Its size is 0 if the instruction has none. */
struct memory_reference plan_operand_reference(const struct insn *insn, uint32_t size, bool write);
struct memory_reference plan_stack_reference(int32_t offset, bool write);

void plan_trace(struct jit *jit, struct block *head, struct trace_plan *plan);

/* Each fills in a step for its kind of instruction, or leaves `emit` NULL. */
void jit_describe_integer(struct trace_step *step);
void jit_describe_control(struct trace_step *step);
void jit_describe_system(struct trace_step *step);
void jit_describe_bit_fields(const struct jit *jit, struct trace_step *step);
void jit_describe_vector(struct jit *jit, struct trace_step *step);
