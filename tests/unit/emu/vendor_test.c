/* Where processors differ, the emulator is the Intel that CPUID names. The values are an Ice Lake Xeon's. */
#include "tests/unit/unit.h"
#include "vmm/emu/decode.h"
#include "vmm/emu/fp/elementary.h"

UNIT_TEST(pause_ignores_rex_b)
{
    const uint8_t bytes[] = {0xf3, 0x41, 0x90};
    struct insn insn;

    assert_true(insn_decode(bytes, sizeof bytes, 0, 8, &insn));
    assert_int_equal(insn.op, OP_PAUSE);
    assert_true(insn_decode(bytes + 1, sizeof bytes - 1, 0, 8, &insn));
    assert_int_equal(insn.op, OP_XCHG);
}

UNIT_TEST(massive_overflow_is_infinite_whatever_the_rounding)
{
    for (enum rounding rounding = ROUND_NEAREST; rounding <= ROUND_TO_ZERO; rounding++) {
        struct float_env env = {.rounding = rounding, .x87 = true};
        const struct real scaled = real_scale(&env, real_from_integer(1), real_from_integer(100000));
        const struct float80 result = real_pack80(&env, scaled, 64);

        assert_int_equal(result.sign_exponent, 0x7fff);
        assert_int_equal(result.significand, UINT64_C(1) << 63);
        assert_int_equal(env.raised, FLOAT_OVERFLOW | FLOAT_INEXACT);
    }
}

UNIT_TEST(a_denormal_scaled_by_zero_does_not_underflow)
{
    struct float_env env = {.masked = FLOAT_DENORMAL, .x87 = true};
    const struct real denormal = real_unpack80((struct float80){.significand = 0x123, .sign_exponent = 0x8000});
    const struct float80 result = real_pack80(&env, real_scale(&env, denormal, real_zero(true)), 64);

    assert_int_equal(result.sign_exponent, 0x8000);
    assert_int_equal(result.significand, 0x123);
    assert_int_equal(env.raised, FLOAT_DENORMAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(pause_ignores_rex_b),
                                       cmocka_unit_test(massive_overflow_is_infinite_whatever_the_rounding),
                                       cmocka_unit_test(a_denormal_scaled_by_zero_does_not_underflow)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
