/* Applies a row of call frame information. Its expressions are those of PLTs, signal frames and realigned stacks. */
#include <dwarf.h>

#include "symbols/cursor.h"
#include "symbols/dwarf/evaluator.h"

/* Reads the operand of one operation, if it has any. */
static uint64_t take_operand(struct cursor *code, uint8_t opcode)
{
    if (opcode >= DW_OP_const1u && opcode <= DW_OP_const8s) {
        const size_t size = 1UL << (opcode - DW_OP_const1u) / 2;
        return (opcode - DW_OP_const1u) % 2 ? (uint64_t)cursor_signed(code, size) : cursor_unsigned(code, size);
    }
    if (opcode == DW_OP_consts || (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31))
        return cursor_sleb(code);
    if (opcode == DW_OP_deref_size || opcode == DW_OP_pick)
        return cursor_unsigned(code, 1);
    return opcode == DW_OP_constu || opcode == DW_OP_plus_uconst ? cursor_uleb(code) : 0;
}

static bool evaluate(struct evaluator *evaluator, struct span expression, uint64_t frame, uint64_t *value)
{
    struct cursor code = {.rest = expression};
    evaluator->depth = 0;
    evaluator_push(evaluator, frame);
    while (code.rest.size) {
        const uint8_t opcode = cursor_unsigned(&code, 1);
        if (!evaluator_run(evaluator, opcode, take_operand(&code, opcode)))
            return false;
    }
    return !code.failed && evaluator_pop(evaluator, value);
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
