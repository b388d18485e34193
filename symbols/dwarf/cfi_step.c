/* Applies a row of call frame information. Its expressions are those of PLTs, signal frames and realigned stacks. */
#include <libdwarf/dwarf.h>

#include "symbols/cursor.h"
#include "symbols/dwarf/eh_frame.h"

#define MAX_STACK_DEPTH 16

struct evaluator {
    const uint64_t *registers;
    cfi_load_fn *load;
    void *context;
    struct cursor code;
    uint64_t stack[MAX_STACK_DEPTH];
    uint32_t depth;
};

static bool push(struct evaluator *evaluator, uint64_t value)
{
    if (evaluator->depth == MAX_STACK_DEPTH)
        return false;
    evaluator->stack[evaluator->depth++] = value;
    return true;
}

static uint64_t pop(struct evaluator *evaluator)
{
    evaluator->code.failed |= !evaluator->depth;
    return evaluator->depth ? evaluator->stack[--evaluator->depth] : 0;
}

static bool run_binary(struct evaluator *evaluator, uint8_t opcode)
{
    const uint64_t right = pop(evaluator), left = pop(evaluator);
    switch (opcode) {
    case DW_OP_plus: return push(evaluator, left + right);
    case DW_OP_minus: return push(evaluator, left - right);
    case DW_OP_mul: return push(evaluator, left * right);
    case DW_OP_and: return push(evaluator, left & right);
    case DW_OP_or: return push(evaluator, left | right);
    case DW_OP_shl: return push(evaluator, right < 64 ? left << right : 0);
    case DW_OP_shr: return push(evaluator, right < 64 ? left >> right : 0);
    case DW_OP_ge: return push(evaluator, (int64_t)left >= (int64_t)right);
    default: return false;
    }
}

static bool run_operation(struct evaluator *evaluator, uint8_t opcode)
{
    struct cursor *code = &evaluator->code;
    if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31)
        return push(evaluator, opcode - DW_OP_lit0);
    if (opcode >= DW_OP_breg0 && opcode < DW_OP_breg0 + CFI_REGISTER_COUNT)
        return push(evaluator, evaluator->registers[opcode - DW_OP_breg0] + cursor_sleb(code));
    if (opcode >= DW_OP_const1u && opcode <= DW_OP_const8s) {
        const size_t size = 1UL << (opcode - DW_OP_const1u) / 2;
        return push(evaluator, (opcode - DW_OP_const1u) % 2 ? cursor_signed(code, size) : cursor_unsigned(code, size));
    }

    uint64_t value;
    switch (opcode) {
    case DW_OP_constu: return push(evaluator, cursor_uleb(code));
    case DW_OP_consts: return push(evaluator, cursor_sleb(code));
    case DW_OP_plus_uconst: return push(evaluator, pop(evaluator) + cursor_uleb(code));
    case DW_OP_deref: return evaluator->load(evaluator->context, pop(evaluator), &value) && push(evaluator, value);
    case DW_OP_drop: pop(evaluator); return true;
    default: return run_binary(evaluator, opcode);
    }
}

static bool evaluate(struct evaluator *evaluator, struct span expression, uint64_t frame, uint64_t *value)
{
    evaluator->code = (struct cursor){.rest = expression};
    evaluator->depth = 0;
    push(evaluator, frame);
    while (evaluator->code.rest.size)
        if (!run_operation(evaluator, cursor_unsigned(&evaluator->code, 1)))
            return false;
    *value = pop(evaluator);
    return !evaluator->code.failed;
}

static bool apply(struct evaluator *evaluator, const struct cfi_rule *rule, uint64_t frame, uint64_t *value)
{
    if (rule->kind == CFI_FRAME_OFFSET)
        *value = frame + rule->offset;
    else if (rule->kind == CFI_REGISTER_OFFSET && rule->base < CFI_REGISTER_COUNT)
        *value = evaluator->registers[rule->base] + rule->offset;
    else if (rule->kind != CFI_EXPRESSION || !evaluate(evaluator, rule->expression, frame, value))
        return false;
    return !rule->in_memory || evaluator->load(evaluator->context, *value, value);
}

bool cfi_step(const struct cfi_row *row, uint64_t registers[CFI_REGISTER_COUNT], cfi_load_fn *load, void *context)
{
    struct evaluator evaluator = {.registers = registers, .load = load, .context = context};
    uint64_t frame, caller[CFI_REGISTER_COUNT];
    if (!apply(&evaluator, &row->frame, 0, &frame) ||
        !apply(&evaluator, &row->registers[CFI_RIP], frame, &caller[CFI_RIP]))
        return false;
    for (int i = 0; i < CFI_RIP; i++)
        if (!apply(&evaluator, &row->registers[i], frame, &caller[i]))
            caller[i] = i == CFI_RSP ? frame : registers[i];
    memcpy(registers, caller, sizeof caller);
    return true;
}
