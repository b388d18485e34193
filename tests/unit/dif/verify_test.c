/* DIF that no compiler would make, which the runtime must refuse before it runs. */
#include "tests/unit/dif/rehearse.h"
#include "tests/unit/unit.h"

#define RETURN                                                                                                         \
    {                                                                                                                  \
        DIF_OP_RET, .rd = 1                                                                                            \
    }

/* Loads the instructions as a predicate. `cause` is a part of the error, or NULL if they are valid. */
#define VERIFY(cause, ...)                                                                                             \
    verify(cause, (const struct dif_instruction[]){__VA_ARGS__},                                                       \
           ARRAY_LEN(((const struct dif_instruction[]){__VA_ARGS__})))

static void verify(const char *cause, const struct dif_instruction *code, size_t length)
{
    static const struct dif_variable global = {"g", DIF_VAR_USER, DIF_SCOPE_GLOBAL,
                                               .type = {DIF_VALUE_INTEGER, 8, true}};
    const struct dif_object object = {code, length, "ab", sizeof "ab"};
    const struct dif_clause clause = {.pattern = {"", "", "", "BEGIN", 0}, .predicate = &object};
    const struct dif_program program = {&clause, 1, (const struct dif_variable *const[]){&global}, 1,
                                        &rehearsal_dialect};
    struct options options = {0};
    struct error err = {0};
    if (rehearse(&program, &options, &err) ? cause != NULL : !cause || !strstr(err.message, cause))
        fail_msg("expected \"%s\", and got \"%s\"", cause ?: "", err.message);
}

UNIT_TEST(code_ends_and_branches_go_forward)
{
    VERIFY(NULL, {DIF_OP_BA, .imm = 1}, RETURN);
    VERIFY("expected 'ret'", RETURN, {.op = DIF_OP_NOP});
    VERIFY("backward branch", {DIF_OP_BA, .imm = 0}, RETURN);
    VERIFY("invalid branch target", {DIF_OP_BE, .imm = 2}, RETURN);
    VERIFY("invalid opcode", {.op = DIF_OP_COUNT}, RETURN);
}

UNIT_TEST(all_that_is_named_exists)
{
    const uint64_t subroutines = DIF_SUBR_COUNT + rehearsal_dialect.subroutine_count;
    VERIFY(NULL, {DIF_OP_MOV, .r1 = DIF_MAX_REGISTERS - 1}, RETURN);
    VERIFY("invalid register", {DIF_OP_MOV, .r1 = DIF_MAX_REGISTERS}, RETURN);
    VERIFY(NULL, {DIF_OP_SETS, .imm = 2}, RETURN);
    VERIFY("invalid string", {DIF_OP_SETS, .imm = 3}, RETURN);
    VERIFY(NULL, {DIF_OP_CALL, .imm = subroutines - 1}, RETURN);
    VERIFY("invalid subroutine", {DIF_OP_CALL, .imm = subroutines}, RETURN);
    VERIFY(NULL, {DIF_OP_LDGS, .imm = DIF_BUILTIN_COUNT}, RETURN);
    VERIFY("invalid variable", {DIF_OP_LDGS, .imm = DIF_BUILTIN_COUNT + 1}, RETURN);
    VERIFY("invalid variable", {DIF_OP_LDGS, .imm = DIF_VAR_UID}, RETURN);
    VERIFY("invalid variable", {DIF_OP_LDGS, .imm = DIF_VAR_USER + 1}, RETURN);
}

UNIT_TEST(variables_are_used_as_what_they_are)
{
    VERIFY(NULL, {DIF_OP_STGS, .imm = DIF_VAR_USER}, RETURN);
    VERIFY("cannot be used on g", {DIF_OP_STTS, .imm = DIF_VAR_USER}, RETURN);
    VERIFY("cannot be used on g", {DIF_OP_LDGAA, .imm = DIF_VAR_USER}, RETURN);
    VERIFY("cannot be used on g", {DIF_OP_REF, .imm = DIF_VAR_USER}, RETURN);
    VERIFY("cannot be used on cpu", {DIF_OP_STGS, .imm = DIF_VAR_CPU}, RETURN);
    VERIFY("cannot be used on pid", {DIF_OP_LDGA, .imm = DIF_VAR_PID}, RETURN);
    VERIFY("cannot be used on regs", {DIF_OP_LDGS, .imm = DIF_VAR_REGS}, RETURN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_ends_and_branches_go_forward),
        cmocka_unit_test(all_that_is_named_exists),
        cmocka_unit_test(variables_are_used_as_what_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
