#include "symbols/dwarf/evaluator.h"

#include <dwarf.h>

bool evaluator_push(struct evaluator *evaluator, uint64_t value)
{
    if (evaluator->depth == EVALUATOR_DEPTH)
        return false;
    evaluator->stack[evaluator->depth++] = value;
    return true;
}

bool evaluator_pop(struct evaluator *evaluator, uint64_t *value)
{
    if (!evaluator->depth)
        return false;
    *value = evaluator->stack[--evaluator->depth];
    return true;
}

static bool pick(struct evaluator *evaluator, uint64_t index)
{
    return index < evaluator->depth && evaluator_push(evaluator, evaluator->stack[evaluator->depth - 1 - index]);
}

static bool run_binary(struct evaluator *evaluator, uint8_t opcode, uint64_t right)
{
    uint64_t left, third;
    if (!evaluator_pop(evaluator, &left))
        return false;
    const int64_t signed_left = (int64_t)left, signed_right = (int64_t)right;
    switch (opcode) {
    case DW_OP_plus: return evaluator_push(evaluator, left + right);
    case DW_OP_minus: return evaluator_push(evaluator, left - right);
    case DW_OP_mul: return evaluator_push(evaluator, left * right);
    case DW_OP_div:
        return right && evaluator_push(evaluator, signed_right == -1 ? -left : (uint64_t)(signed_left / signed_right));
    case DW_OP_mod: return right && evaluator_push(evaluator, left % right);
    case DW_OP_and: return evaluator_push(evaluator, left & right);
    case DW_OP_or: return evaluator_push(evaluator, left | right);
    case DW_OP_xor: return evaluator_push(evaluator, left ^ right);
    case DW_OP_shl: return evaluator_push(evaluator, right < 64 ? left << right : 0);
    case DW_OP_shr: return evaluator_push(evaluator, right < 64 ? left >> right : 0);
    case DW_OP_shra: return evaluator_push(evaluator, signed_left >> MIN(right, 63));
    case DW_OP_eq: return evaluator_push(evaluator, left == right);
    case DW_OP_ne: return evaluator_push(evaluator, left != right);
    case DW_OP_lt: return evaluator_push(evaluator, signed_left < signed_right);
    case DW_OP_le: return evaluator_push(evaluator, signed_left <= signed_right);
    case DW_OP_gt: return evaluator_push(evaluator, signed_left > signed_right);
    case DW_OP_ge: return evaluator_push(evaluator, signed_left >= signed_right);
    case DW_OP_swap: return evaluator_push(evaluator, right) && evaluator_push(evaluator, left);
    case DW_OP_rot:
        return evaluator_pop(evaluator, &third) && evaluator_push(evaluator, right) &&
               evaluator_push(evaluator, third) && evaluator_push(evaluator, left);
    default: return false;
    }
}

/* The bytes are read as a word that cannot run on into another page. */
static bool load_narrow(struct evaluator *evaluator, uint64_t address, uint64_t size)
{
    const uint64_t skipped = address % sizeof address + size <= sizeof address ? address % sizeof address : 0;
    uint64_t word;
    return size - 1 < sizeof word && evaluator->load(evaluator->context, address - skipped, &word) &&
           evaluator_push(evaluator, word >> 8 * skipped & UINT64_MAX >> (64 - 8 * size));
}

bool evaluator_run(struct evaluator *evaluator, uint8_t opcode, uint64_t operand)
{
    switch (opcode) {
    case DW_OP_nop: return true;
    case DW_OP_lit0 ... DW_OP_lit31: return evaluator_push(evaluator, opcode - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts: return evaluator_push(evaluator, operand);
    case DW_OP_breg0 ... DW_OP_breg0 + CFI_RIP:
        return evaluator_push(evaluator, evaluator->registers[opcode - DW_OP_breg0] + operand);
    case DW_OP_dup: return pick(evaluator, 0);
    case DW_OP_over: return pick(evaluator, 1);
    case DW_OP_pick: return pick(evaluator, operand);
    default: break;
    }

    uint64_t top;
    if (!evaluator_pop(evaluator, &top))
        return false;
    switch (opcode) {
    case DW_OP_drop: return true;
    case DW_OP_plus_uconst: return evaluator_push(evaluator, top + operand);
    case DW_OP_neg: return evaluator_push(evaluator, -top);
    case DW_OP_not: return evaluator_push(evaluator, ~top);
    case DW_OP_abs: return evaluator_push(evaluator, (int64_t)top < 0 ? -top : top);
    case DW_OP_deref: return load_narrow(evaluator, top, sizeof top);
    case DW_OP_deref_size: return load_narrow(evaluator, top, operand);
    default: return run_binary(evaluator, opcode, top);
    }
}
