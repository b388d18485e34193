/* The control flow of x86-64 instructions. */
#pragma once

#include "vmm/vm.h"

enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_JUMP,
    FLOW_BRANCH,   /* conditional */
    FLOW_INDIRECT, /* a jump through a register or memory */
    FLOW_TRAP,     /* int3, ud2 and their kin, and the far jumps and returns that leave the kernel's code */
};

#define NO_REGISTER (-1)
#define NO_FRAME (-1)

/* base + index * scale + displacement, and what is stored there if `in_memory`. RIP is folded into the displacement. */
struct jump_operand {
    int8_t base, index; /* enum vm_gpr, or NO_REGISTER */
    uint8_t scale;
    bool in_memory;
    int64_t displacement;
};

struct instruction {
    uint64_t address;
    uint8_t size;
    enum flow flow;
    bool is_nop;
    int32_t freed;    /* what a pop or the like adds to RSP, or NO_FRAME if the instruction alone does not tell */
    bool moves_stack; /* a push, or a subtraction from RSP */
    uint64_t target;  /* of a direct call, jump or branch; else 0 */
    int8_t condition; /* of a branch: the low four bits of a Jcc's opcode, or -1 for loop and jrcxz */
    struct jump_operand operand; /* of an indirect jump */
};

/* Decodes the first instruction of `code`, which lies at `address`. False if it is cut short or has no known length. */
bool decode_instruction(struct span code, uint64_t address, struct instruction *out);

/* Whether code runs on past its end, learnt from each of its instructions in turn. `runs_on` starts out true. */
struct ending {
    bool runs_on;
    struct instruction last;  /* that can come to run */
    uint64_t farthest_target; /* of the jumps that stay inside */
};

void decode_follow_ending(struct ending *ending, const struct instruction *insn, uint64_t end);

/* With no unwind table: how far above RSP the return address is at such a last instruction, or NO_FRAME. */
static inline int32_t frame_before_end(const struct instruction *last)
{
    return last->moves_stack || last->flow == FLOW_CALL ? NO_FRAME : last->freed;
}

bool decode_condition_holds(int8_t condition, uint64_t rflags);

/* No condition stays none. */
static inline int8_t condition_inverse(int8_t condition)
{
    return (int8_t)(condition < 0 ? condition : condition ^ 1);
}

/* The operand's value, or with `in_memory` the address of it. */
uint64_t decode_operand_value(const struct jump_operand *operand, const uint64_t *gpr);
