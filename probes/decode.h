/* The control flow of x86-64 instructions, by Capstone. */
#pragma once

#include "vmm/vm.h"

enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_JUMP,
    FLOW_BRANCH,   /* conditional */
    FLOW_INDIRECT, /* a jump through a register or memory */
    FLOW_TRAP,     /* int3 and ud2 */
};

#define NO_REGISTER (-1)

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
    bool moves_stack;            /* a push, or a subtraction from RSP */
    uint64_t target;             /* of a direct call, jump or branch; else 0 */
    int8_t condition;            /* of a branch: the low four bits of a Jcc's opcode, or -1 for loop and jrcxz */
    struct jump_operand operand; /* of an indirect jump */
};

struct decoder *decoder_create(void);
void decoder_destroy(struct decoder *decoder);

/* Decodes the first instruction of `code`, which lies at `address`. */
bool decode_instruction(struct decoder *decoder, struct span code, uint64_t address, struct instruction *out);

bool condition_holds(int8_t condition, uint64_t rflags);
/* The operand's value, or with `in_memory` the address of it. */
uint64_t jump_operand_value(const struct jump_operand *operand, const uint64_t *gpr);
