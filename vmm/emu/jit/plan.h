/* The plan of a trace, made before any code: its path, and what each instruction on it needs and does. */
#pragma once

#include "base/x86/assembler.h"
#include "vmm/emu/jit/cache.h"

/* An instruction's access to memory: `size` bytes at segment:[base + (index << scale) + disp], in guest registers. */
struct memory_reference {
    int64_t disp;
    uint16_t size; /* 0 if there is none */
    uint8_t base, index, scale, segment;
    uint8_t access;  /* enum access */
    bool aligned;    /* to its size, or the instruction faults */
    bool bit_string; /* frame.temporary adds to the address */
    bool relative;   /* `disp` is an address that moves with the code */
};

/*
 * A look-up in the TLB, for all the accesses that are known to lie in `range`. The first of them, its leader, makes it.
 * If it fails for several accesses, the guest goes on in a careful trace, and otherwise in the interpreter.
 */
struct look_up {
    struct memory_reference range; /* in the registers as they are at the leader */
    uint8_t leader, members;
    uint8_t slot;
    bool needs_slot; /* rsi does not hold the result until the last access */
    bool of_stack;   /* it checks the frame's window, and its accesses add that addend to their own registers */
    bool at_entry;   /* it is made before the first step, with the registers as they are there */
};

struct jit_translator;
struct trace_step;
typedef void emit_fn(struct jit_translator *t, const struct trace_step *step);

/* One instruction of a trace. All addresses are those at the time of its translation. */
struct trace_step {
    struct block *block;
    const struct insn *insn;
    uint8_t index; /* in the block */
    uint64_t rip;
    bool enters_page;     /* it starts a page that the trace has not been in yet, other than its first */
    bool continues;       /* the trace goes on after it */
    uint64_t destination; /* the address of the next step, or else of its likeliest successor */

    emit_fn *emit; /* NULL leaves it to the interpreter */
    struct memory_reference reference;
    bool reads_operand; /* its reference is to the stack, and its memory operand is read into frame.temporary before */
    bool may_exit;      /* it may leave the trace for another reason than `reference` */
    bool keeps_rsi;     /* it leaves rsi alone, so the result of a look-up stays there */
    uint16_t registers_written;
    uint16_t flags_read, flags_written; /* as in RFLAGS */
    uint16_t flags_cleared;             /* those written that the host leaves undefined */
    uint16_t flags_needed;              /* those that a later instruction or an exit reads */

    const struct look_up *look_up; /* that covers `reference` */
    int32_t offset;                /* of `reference` in that range */
    bool reloads;                  /* rsi has lost the result */
    struct stack_range checked;    /* what is known to lie in the stack's window after it */
};

struct trace_plan {
    struct trace_step steps[TRACE_MAX_STEPS];
    struct insn moved[TRACE_MAX_STEPS]; /* for the steps that are not where they were decoded */
    struct look_up look_ups[TRACE_MAX_STEPS];
    uint32_t count, look_up_count;
    /* A short loop is there twice. The second round starts at this step, and jumps back to it. Otherwise this is 0. */
    uint32_t loop;
    uint16_t anchor;       /* the number of the first page if that roams, or 0 */
    uint64_t anchor_place; /* its code_place, or 0 */
};

static inline uint64_t step_end(const struct trace_step *step)
{
    return step->rip + step->insn->length;
}

static inline bool look_up_is_shared(const struct look_up *look_up)
{
    return look_up->of_stack || look_up->members > 1;
}

/* Whether translated code can reckon the address, and all of its page and the next. */
static inline bool is_in_reach(const struct trace_plan *plan, uint64_t address)
{
    const uint64_t distance = address - plan->anchor_place;
    return !plan->anchor || (fits_int32(distance - 2 * VM_PAGE_SIZE) && fits_int32(distance + 2 * VM_PAGE_SIZE));
}

/* Whether the step makes a look-up, which may fail. */
static inline bool step_leads(const struct trace_plan *plan, const struct trace_step *step)
{
    return step->look_up && !step->look_up->at_entry && step->look_up->leader == step - plan->steps;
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

void plan_trace(struct jit *jit, struct block *head, enum trace_kind kind, struct trace_plan *plan);
/* sharing.c: gives each reference its look-up. */
void plan_look_ups(struct trace_plan *plan, enum trace_kind kind);

/* Each fills in a step for its kind of instruction, or leaves `emit` NULL. */
void jit_describe_integer(struct trace_step *step);
void jit_describe_control(struct trace_step *step);
void jit_describe_system(struct trace_step *step);
void jit_describe_system_call(struct trace_step *step);
void jit_describe_bit_fields(const struct jit *jit, struct trace_step *step);
void jit_describe_vector(struct jit *jit, struct trace_step *step);
