#include "dif/program.h"

static bool object_has(const struct dif_object *object, enum dif_opcode op, uint32_t operand)
{
    for (size_t i = 0; i < object->length; i++)
        if (object->code[i].op == op && object->code[i].imm == operand)
            return true;
    return false;
}

static bool clause_has(const struct dif_clause *clause, enum dif_opcode op, uint32_t operand)
{
    for (size_t i = 0; i < clause->action_count; i++)
        for (size_t j = 0; j < clause->actions[i].argument_count; j++)
            if (object_has(&clause->actions[i].arguments[j].object, op, operand))
                return true;
    return clause->predicate && object_has(clause->predicate, op, operand);
}

bool dif_clause_calls(const struct dif_clause *clause, uint32_t subroutine)
{
    return clause_has(clause, DIF_OP_CALL, subroutine);
}

bool dif_clause_reads(const struct dif_clause *clause, uint32_t variable)
{
    return clause_has(clause, DIF_OP_LDGS, variable);
}

bool dif_clause_has_action(const struct dif_clause *clause, enum dif_action_kind kind)
{
    for (size_t i = 0; i < clause->action_count; i++)
        if (clause->actions[i].kind == kind)
            return true;
    return false;
}

bool dif_clause_is_destructive(const struct dif_clause *clause)
{
    static const enum dif_action_kind destructive[] = {
        DIF_ACT_SYSTEM, DIF_ACT_FREOPEN, DIF_ACT_STOP, DIF_ACT_RAISE, DIF_ACT_CHILL, DIF_ACT_PANIC, DIF_ACT_BREAKPOINT,
    };
    for (size_t i = 0; i < ARRAY_LEN(destructive); i++)
        if (dif_clause_has_action(clause, destructive[i]))
            return true;
    static const enum dif_subroutine writing[] = {
        DIF_SUBR_COPYOUT, DIF_SUBR_COPYOUTSTR, DIF_SUBR_OVERRIDE, DIF_SUBR_POKE, DIF_SUBR_SET_REGS, DIF_SUBR_SET_UREGS,
    };
    for (size_t i = 0; i < ARRAY_LEN(writing); i++)
        if (dif_clause_calls(clause, writing[i]))
            return true;
    return false;
}
