/* Native code against the interpreter, on seeded random DIF. rehearse() runs both, and aborts if they differ. */
#include "dif/isa.h"
#include "tests/unit/dif/rehearse.h"
#include "tests/unit/jit/generate.h"
#include "tests/unit/unit.h"

#define PROGRAMS 1500
#define LENGTH 24
#define REGISTERS 5
#define TRACED 4

static const struct dif_variable variables[] = {
    {"word", DIF_VAR_USER, DIF_SCOPE_GLOBAL, false, {DIF_VALUE_INTEGER, 8, true}},
    {"array", DIF_VAR_USER + 1, DIF_SCOPE_GLOBAL, true, {DIF_VALUE_INTEGER, 8, true}},
    {"own", DIF_VAR_USER + 2, DIF_SCOPE_THREAD, false, {DIF_VALUE_INTEGER, 8, true}},
};

/* Few of them fault, so that most expressions run to their end. */
static enum dif_opcode choose_opcode(uint64_t *random)
{
    static const enum dif_opcode others[] = {
        DIF_OP_SETX, DIF_OP_SETX,  DIF_OP_SETX,  DIF_OP_SETS,   DIF_OP_LDGS,   DIF_OP_STGS,  DIF_OP_LDTS,
        DIF_OP_STTS, DIF_OP_LDGAA, DIF_OP_STGAA, DIF_OP_PUSHTV, DIF_OP_PUSHTV, DIF_OP_POPTS, DIF_OP_FLUSHTS,
    };
    if (one_in(random, 3))
        return others[random_below(random, ARRAY_LEN(others))];
    const enum dif_opcode op = random_below(random, DIF_OP_SETX);
    const bool may_fault = (op >= DIF_OP_SDIV && op <= DIF_OP_UREM) || op == DIF_OP_SCMP || op >= DIF_OP_LDSB;
    return may_fault && !one_in(random, 8) ? choose_opcode(random) : op;
}

static uint64_t choose_immediate(uint64_t *random, enum dif_opcode op, size_t index)
{
    switch (op) {
    case DIF_OP_BA ... DIF_OP_BLEU: return index + 1 + random_below(random, MIN(LENGTH - 1 - index, 4));
    case DIF_OP_SETX: return one_in(random, 4) ? 0x1000 : generate_integer(random);
    case DIF_OP_LDGS: return one_in(random, 2) ? DIF_VAR_USER : DIF_VAR_ARG0;
    case DIF_OP_STGS: return DIF_VAR_USER;
    case DIF_OP_LDGAA ... DIF_OP_STGAA: return DIF_VAR_USER + 1;
    case DIF_OP_LDTS ... DIF_OP_STTS: return DIF_VAR_USER + 2;
    default: return random_below(random, 3);
    }
}

static void write_code(uint64_t *random, struct dif_instruction code[LENGTH])
{
    for (size_t i = 0; i < LENGTH; i++) {
        const enum dif_opcode op = i + 1 < LENGTH ? choose_opcode(random) : DIF_OP_RET;
        code[i] = (struct dif_instruction){op, random_below(random, REGISTERS), random_below(random, REGISTERS),
                                           random_below(random, REGISTERS), choose_immediate(random, op, i)};
    }
}

static void check_program(uint64_t random)
{
    struct dif_instruction code[TRACED][LENGTH];
    struct dif_expression values[TRACED];
    struct dif_action actions[TRACED];
    struct dif_clause clauses[TRACED];
    for (size_t i = 0; i < TRACED; i++) {
        write_code(&random, code[i]);
        values[i] = (struct dif_expression){.type = variables->type, .object = {code[i], LENGTH, "ab", sizeof "ab"}};
        actions[i] = (struct dif_action){.kind = DIF_ACT_TRACE, .arguments = &values[i], .argument_count = 1};
        clauses[i] = (struct dif_clause){.pattern = {"", "", "", "hit", 0}, .actions = &actions[i], .action_count = 1};
    }
    const struct dif_variable *const listed[] = {&variables[0], &variables[1], &variables[2]};
    struct options options = {0};
    struct error err;
    if (!rehearse(&(struct dif_program){clauses, TRACED, listed, ARRAY_LEN(listed), &rehearsal_dialect}, &options,
                  &err))
        fail_msg("%s", err.message);
}

UNIT_TEST(random_expressions_agree)
{
    for (uint64_t seed = 0; seed < PROGRAMS * test_rounds(); seed++)
        check_program(seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_expressions_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
