/*
 * The JIT against the interpreter, on random programs that loop, branch, call, fault, rewrite their own code and remap
 * their own pages.
 */
#include <inttypes.h>

#include "tests/unit/jit/agree.h"
#include "tests/unit/jit/generate.h"
#include "tests/unit/unit.h"

#define PROGRAMS 400
#define INSTRUCTIONS_PER_RUN 30000
#define MIDDLE (SANDBOX_DATA + VM_PAGE_SIZE)

/* The main loop lies across the first two pages. The third, which it calls, is swapped with the fourth now and then. */
#define LOOP PROGRAM_START
#define SUBROUTINE (SANDBOX_CODE + 2 * VM_PAGE_SIZE)
#define OTHER_SUBROUTINE (SANDBOX_CODE + 3 * VM_PAGE_SIZE)

static uint8_t *code_at(struct program *program, uint64_t address)
{
    return program->code + (address - SANDBOX_CODE);
}

static void put_bytes(struct program *program, const void *bytes, size_t size)
{
    memcpy(code_at(program, program->next), bytes, size);
    program->next += size;
}

#define PUT(program, ...) put_bytes(program, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static void put_distance(struct program *program, uint64_t target)
{
    put_bytes(program, &(uint32_t){target - program->next - 4}, 4);
}

static void put_constant(struct program *program, uint32_t reg, uint64_t value)
{
    PUT(program, 0x48 | reg / 8, 0xb8 + reg % 8);
    put_bytes(program, &value, sizeof value);
}

static void put_pointer(struct program *program, uint32_t reg)
{
    const uint64_t offset = random_below(&program->random, 2048) & (one_in(&program->random, 4) ? -1 : -16);
    put_constant(program, reg, program->alias + MIDDLE - 1024 + offset);
}

static void put_random_insn(struct program *program)
{
    uint64_t *random = &program->random;
    const enum insn_family family = one_in(random, 5)    ? FAMILY_SIMD
                                    : one_in(random, 4)  ? FAMILY_VEX
                                    : one_in(random, 50) ? FAMILY_X87
                                                         : FAMILY_INTEGER;
    struct sample sample;
    const struct insn *insn = &sample.insn;

    /* Popping random flags would soon have it single-step. */
    do
        generate_insn(random, family, program->next, MIDDLE, &sample);
    while (insn->op == OP_POPF || (insn->dst == VM_RSP && !one_in(random, 20)));

    if (has_memory_operand(insn) && !insn->rip_relative && !one_in(random, 12)) {
        if (insn->index != OPERAND_NONE)
            put_constant(program, insn->index, random_below(random, 4) * 16);
        if (insn->base != OPERAND_NONE && insn->base != VM_RSP)
            put_pointer(program, insn->base);
    }
    put_bytes(program, sample.bytes, insn->length);
}

/* Accesses near one register, which the JIT looks up together. */
static void put_neighbours(struct program *program)
{
    static const uint8_t opcodes[] = {0x89, 0x8b, 0x8b, 0x01, 0x03, 0x39, 0x13};
    uint64_t *random = &program->random;
    const uint32_t base = one_in(random, 2) ? VM_RSP : random_below(random, VM_GPR_COUNT);

    if (base != VM_RSP)
        put_pointer(program, base);
    for (uint32_t count = 2 + random_below(random, 5); count--;) {
        const uint32_t reg = (VM_RBP + random_below(random, VM_GPR_COUNT - 1)) % VM_GPR_COUNT;
        if (one_in(random, 3))
            PUT(program, 0x40 | reg / 8, (one_in(random, 2) ? 0x50 : 0x58) + reg % 8); /* push or pop */
        else if (one_in(random, 8))
            PUT(program, 0x48 | base / 8, 0x83, 0xc0 + base % 8, random_next(random)); /* add */
        else
            PUT(program, 0x48 | reg / 8 * REX_R | base / 8, opcodes[random_below(random, ARRAY_LEN(opcodes))],
                0x44 | reg % 8 << 3, 0x20 | base % 8, random_next(random));
    }
}

static void put_branch_over_insn(struct program *program)
{
    PUT(program, 0x70 + random_below(&program->random, 16), 0);
    const uint64_t start = program->next;
    put_random_insn(program);
    *code_at(program, start - 1) = program->next - start;
}

static void put_body(struct program *program, uint32_t length)
{
    uint64_t *random = &program->random;
    while (length--) {
        if (one_in(random, 25))
            VEC_PUSH(&program->breakpoints, program->alias + program->next);
        if (one_in(random, 10))
            put_constant(program, (VM_RBP + random_below(random, 15)) % VM_GPR_COUNT, generate_integer(random));
        else if (one_in(random, 12))
            put_neighbours(program);
        else if (one_in(random, 8))
            put_branch_over_insn(program);
        else
            put_random_insn(program);
    }
}

static void put_call(struct program *program)
{
    put_pointer(program, VM_RSP);
    switch (random_below(&program->random, 3)) {
    case 0:
        PUT(program, 0xe8);
        put_distance(program, SUBROUTINE);
        break;
    case 1:
        put_constant(program, VM_R10, program->alias + SUBROUTINE);
        PUT(program, 0x41, 0xff, 0xd2); /* call *%r10 */
        break;
    default:
        put_constant(program, VM_RAX, program->alias + SUBROUTINE);
        PUT(program, 0x50, 0xff, 0x14, 0x24); /* push %rax; call *(%rsp) */
        break;
    }
}

/* What follows, of `length` bytes, runs in one of every sixteen rounds. */
static void put_rarely(struct program *program, uint8_t length)
{
    PUT(program, 0x80, 0x05); /* addb $16, counter(%rip) */
    put_distance(program, SANDBOX_DATA - 1 + random_below(&program->random, 64));
    PUT(program, 16, 0x73, length); /* jnc */
}

static void put_self_modification(struct program *program)
{
    put_rarely(program, 6);
    PUT(program, 0xfe, 0x05, 1, 0, 0, 0); /* incb 1(%rip), the immediate of */
    PUT(program, 0xb1, 0);                /* mov $0, %cl */
}

static void put_remapping(struct program *program)
{
    put_rarely(program, 10);
    PUT(program, 0x81, 0x35); /* xorl $difference, entry(%rip) */
    put_distance(program, sandbox_entry_address(SUBROUTINE) - 4);
    put_bytes(program, &(uint32_t){SUBROUTINE ^ OTHER_SUBROUTINE}, 4);
}

static void write_program(struct program *program)
{
    uint64_t *random = &program->random;
    memset(program->code, X86_INT3, sizeof program->code);

    program->next = LOOP;
    for (uint32_t parts = 1 + random_below(random, 4); parts--;) {
        put_pointer(program, VM_RSP);
        put_body(program, random_below(random, 30));
        if (one_in(random, 2))
            put_call(program);
        if (one_in(random, 6))
            put_self_modification(program);
        if (one_in(random, 6))
            put_remapping(program);
    }
    PUT(program, 0xe9);
    put_distance(program, LOOP);

    for (uint64_t start = SUBROUTINE; start <= OTHER_SUBROUTINE; start += VM_PAGE_SIZE) {
        program->next = start;
        put_body(program, random_below(random, 6));
        PUT(program, 0xc3);
    }
}

static void check_program(uint64_t seed, uint8_t cpl)
{
    struct program program = {.random = seed, .alias = seed % 2 ? SANDBOX_ALIAS : 0};
    write_program(&program);
    if (!agree_on(&program, cpl, INSTRUCTIONS_PER_RUN))
        fail_msg("program %" PRIu64, seed);
    VEC_FREE(&program.breakpoints);
}

static void check_programs(uint8_t cpl)
{
    for (uint64_t seed = 0; seed < PROGRAMS * test_rounds(); seed++)
        check_program(seed * 4 + cpl / 3 * 2 + seed % 2, cpl);
}

UNIT_TEST(kernel_programs_agree)
{
    check_programs(0);
}

UNIT_TEST(user_programs_agree)
{
    check_programs(3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(kernel_programs_agree), cmocka_unit_test(user_programs_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
