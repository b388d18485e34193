/* The decoding of control flow. The assembler gives each instruction's bytes, and the host's CPU each condition. */
#include "probes/code/decode.h"

#include "tests/unit/unit.h"
#include "vmm/x86.h"

#define ADDRESS UINT64_C(0xffffffff81000000)

/* The bytes of some assembly, which never run. */
#define ASSEMBLED(source)                                                                                              \
    ({                                                                                                                 \
        const uint8_t *start_, *end_;                                                                                  \
        __asm__(".pushsection .rodata.assembled, \"a\"\n8: " source "\n9: .popsection\n"                               \
                "lea 8b(%%rip), %0\nlea 9b(%%rip), %1"                                                                 \
                : "=r"(start_), "=r"(end_));                                                                           \
        (struct span){start_, (size_t)(end_ - start_)};                                                                \
    })
#define DECODED(source) decode_whole(ASSEMBLED(source))

/* It also checks that the instruction takes all the bytes, and is refused without its last. */
static struct instruction decode_whole(struct span code)
{
    struct instruction insn;
    assert_false(decode_instruction((struct span){code.data, code.size - 1}, ADDRESS, &insn));
    assert_true(decode_instruction(code, ADDRESS, &insn));
    assert_int_equal(insn.size, code.size);
    return insn;
}

UNIT_TEST(flow_and_targets)
{
    assert_int_equal(DECODED("ret").flow, FLOW_RETURN);
    assert_int_equal(DECODED("ud2").flow, FLOW_TRAP);
    assert_int_equal(DECODED("int3").flow, FLOW_TRAP);
    assert_int_equal(DECODED("xor %%eax, %%eax").flow, FLOW_NEXT);
    assert_int_equal(DECODED("call *%%rax").flow, FLOW_CALL);
    assert_int_equal(DECODED("call *%%rax").target, 0);
    assert_int_equal(DECODED("call . + 0x1234").target, ADDRESS + 0x1234);
    assert_int_equal(DECODED("jmp . - 16").flow, FLOW_JUMP);
    assert_int_equal(DECODED("jmp . - 16").target, ADDRESS - 16);
    assert_int_equal(DECODED("jne . + 0x1000").flow, FLOW_BRANCH);
    assert_int_equal(DECODED("jne . + 0x1000").target, ADDRESS + 0x1000);
    assert_int_equal(DECODED("loop . + 8").flow, FLOW_BRANCH);
    assert_int_equal(DECODED("loop . + 8").condition, -1);
    assert_true(DECODED("nopw 0(%%rax, %%rax)").is_nop);
}

UNIT_TEST(effects_on_the_stack)
{
    assert_int_equal(DECODED("pop %%r12").freed, 8);
    assert_int_equal(DECODED("add $0x128, %%rsp").freed, 0x128);
    assert_int_equal(DECODED("add $0x128, %%rax").freed, 0);
    assert_int_equal(DECODED("leave").freed, NO_FRAME);
    assert_int_equal(DECODED("mov %%rbp, %%rsp").freed, NO_FRAME);
    assert_true(DECODED("push %%rbx").moves_stack);
    assert_true(DECODED("sub $8, %%rsp").moves_stack);
    assert_false(DECODED("sub $8, %%rdi").moves_stack);
}

UNIT_TEST(indirect_jumps)
{
    const uint64_t gpr[VM_GPR_COUNT] = {[1] = 3, [3] = 0x5000, [11] = 0x7777}; /* RCX, RBX and R11 */
    const struct instruction direct = DECODED("jmp *%%r11"), table = DECODED("jmp *-16(%%rbx, %%rcx, 8)");
    const struct instruction relative = DECODED("jmp *0x40(%%rip)");
    assert_int_equal(direct.flow, FLOW_INDIRECT);
    assert_false(direct.operand.in_memory);
    assert_int_equal(decode_operand_value(&direct.operand, gpr), 0x7777);
    assert_true(table.operand.in_memory);
    assert_int_equal(decode_operand_value(&table.operand, gpr), 0x5000 + 3 * 8 - 16);
    assert_int_equal(decode_operand_value(&relative.operand, gpr), ADDRESS + relative.size + 0x40);
}

UNIT_TEST(instructions_that_the_emulator_lacks)
{
    assert_int_equal(DECODED("rdpkru").flow, FLOW_NEXT);
    assert_int_equal(DECODED("endbr64").flow, FLOW_NEXT);
    assert_int_equal(DECODED("rdsspq %%r9").flow, FLOW_NEXT);
    assert_int_equal(DECODED("tpause %%ecx").flow, FLOW_NEXT);
    assert_int_equal(DECODED("movdir64b 0x1234(%%rsi, %%r8, 2), %%rdi").flow, FLOW_NEXT);
    assert_int_equal(DECODED("vpternlogq $0x96, 64(%%rsp), %%zmm17, %%zmm2").flow, FLOW_NEXT);
    assert_int_equal(DECODED("vpshufd $1, 0x11(%%rip), %%zmm20").flow, FLOW_NEXT);
    assert_int_equal(DECODED("vaesenc %%ymm9, %%ymm1, %%ymm2").flow, FLOW_NEXT);
    assert_int_equal(DECODED("vzeroupper").flow, FLOW_NEXT);
    assert_int_equal(DECODED("vpcmov %%xmm1, (%%rax), %%xmm2, %%xmm3").flow, FLOW_NEXT);
    assert_int_equal(DECODED("extrq $1, $2, %%xmm0").flow, FLOW_NEXT);
    assert_int_equal(DECODED("vmread %%rax, 8(%%rdx)").flow, FLOW_NEXT);
    assert_int_equal(DECODED("xbegin . + 64").flow, FLOW_NEXT);
    assert_int_equal(DECODED("ud1 (%%edx), %%rdi").flow, FLOW_TRAP);
    /* These are lkgs and udb, which older assemblers lack. */
    assert_int_equal(DECODED(".byte 0xf2, 0x0f, 0x00, 0x77, 0x08").flow, FLOW_NEXT);
    assert_int_equal(DECODED(".byte 0xd6").flow, FLOW_TRAP);
}

UNIT_TEST(unassigned_opcodes_have_no_length)
{
    struct instruction insn;
    assert_false(decode_instruction(ASSEMBLED(".byte 0x0f, 0x04; .fill 13"), ADDRESS, &insn));
    assert_false(decode_instruction(ASSEMBLED(".byte 0xea; .fill 14"), ADDRESS, &insn));
    assert_false(decode_instruction(ASSEMBLED(".fill 15, 1, 0x66; nop"), ADDRESS, &insn));
}

/* Compares two numbers on the host, and checks the short and the long jump against setCC. */
#define CHECK_CONDITION(cc, a, b)                                                                                      \
    do {                                                                                                               \
        uint64_t rflags;                                                                                               \
        bool holds;                                                                                                    \
        __asm__("lea -128(%%rsp), %%rsp\ncmp %3, %2\nset" cc " %1\npushfq\npop %0\nlea 128(%%rsp), %%rsp"              \
                : "=&r"(rflags), "=&r"(holds)                                                                          \
                : "r"(a), "r"(b)                                                                                       \
                : "cc");                                                                                               \
        check_condition(DECODED("j" cc " . + 4"), rflags, holds);                                                      \
        check_condition(DECODED("j" cc " . + 400"), rflags, holds);                                                    \
    } while (0)

static void check_condition(struct instruction branch, uint64_t rflags, bool holds)
{
    assert_int_equal(decode_condition_holds(branch.condition, rflags), holds);
    assert_int_equal(decode_condition_holds(condition_inverse(branch.condition), rflags), !holds);
}

UNIT_TEST(conditions)
{
    static const int64_t numbers[] = {0, 1, 3, -1, INT64_MIN, INT64_MAX};
    for (size_t i = 0; i < ARRAY_LEN(numbers) * ARRAY_LEN(numbers); i++) {
        const int64_t a = numbers[i / ARRAY_LEN(numbers)], b = numbers[i % ARRAY_LEN(numbers)];
        CHECK_CONDITION("o", a, b);
        CHECK_CONDITION("ae", a, b);
        CHECK_CONDITION("e", a, b);
        CHECK_CONDITION("a", a, b);
        CHECK_CONDITION("s", a, b);
        CHECK_CONDITION("np", a, b);
        CHECK_CONDITION("l", a, b);
        CHECK_CONDITION("g", a, b);
    }
}

static bool runs_past_its_end(struct span code)
{
    struct ending ending = {.runs_on = true};
    struct instruction insn;
    for (size_t at = 0; at < code.size; at += insn.size) {
        assert_true(decode_instruction((struct span){code.data + at, code.size - at}, ADDRESS + at, &insn));
        decode_follow_ending(&ending, &insn, ADDRESS + code.size);
    }
    return ending.runs_on;
}

UNIT_TEST(endings)
{
    assert_false(runs_past_its_end(ASSEMBLED("inc %%eax; ret")));
    assert_false(runs_past_its_end(ASSEMBLED("ret; nop; nop")));
    assert_true(runs_past_its_end(ASSEMBLED("inc %%eax; nop")));
    assert_true(runs_past_its_end(ASSEMBLED("1: dec %%eax; jne 1b")));
    assert_true(runs_past_its_end(ASSEMBLED("je 1f; ret; 1: nop")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flow_and_targets),
        cmocka_unit_test(effects_on_the_stack),
        cmocka_unit_test(indirect_jumps),
        cmocka_unit_test(instructions_that_the_emulator_lacks),
        cmocka_unit_test(unassigned_opcodes_have_no_length),
        cmocka_unit_test(conditions),
        cmocka_unit_test(endings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
