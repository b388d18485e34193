/*
 * The JIT against the interpreter, on random programs that loop, branch, call, make system calls, fault, rewrite their
 * own code, remap their own pages and are moved to other addresses.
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

/* An instruction with 64-bit operands: `reg`, and memory near `base`. */
static void put_near(struct program *program, uint8_t opcode, uint32_t reg, uint32_t base)
{
    PUT(program, 0x48 | reg / 8 * REX_R | base / 8, opcode, 0x44 | reg % 8 << 3, 0x20 | base % 8,
        random_next(&program->random));
}

/* Returns the register that is then near the old `base`. */
static uint32_t put_neighbour(struct program *program, uint32_t base)
{
    static const uint8_t opcodes[] = {0x89, 0x8b, 0x8b, 0x01, 0x03, 0x39, 0x13};
    uint64_t *random = &program->random;
    const uint32_t reg = (VM_RBP + random_below(random, VM_GPR_COUNT - 1)) % VM_GPR_COUNT;
    switch (random_below(random, 16)) {
    case 0 ... 3: PUT(program, 0x40 | reg / 8, (one_in(random, 2) ? 0x50 : 0x58) + reg % 8); break; /* push or pop */
    case 4: PUT(program, 0x48 | base / 8, 0x83, 0xc0 + base % 8, random_next(random)); break;       /* add */
    case 5: put_near(program, 0x8d, reg, base); return reg;                                         /* lea */
    case 6: put_near(program, 0xff, 6, base); break;                                                /* push */
    case 7: /* a branch over an access */
        PUT(program, 0x70 + random_below(random, 16), 5);
        put_near(program, 0x89, reg, base);
        break;
    case 8: /* push %rbp; mov %rsp, %rbp; an access there; leave */
        PUT(program, 0x55, 0x48, 0x89, 0xe5);
        put_near(program, 0x03, VM_RAX, VM_RBP);
        PUT(program, 0xc9);
        break;
    default: put_near(program, opcodes[random_below(random, ARRAY_LEN(opcodes))], reg, base); break;
    }
    return base;
}

/* Accesses near one register, which the JIT looks up together. They may be a loop of a few rounds. */
static void put_neighbours(struct program *program)
{
    uint64_t *random = &program->random;
    uint32_t base = one_in(random, 2) ? VM_RSP : random_below(random, VM_GPR_COUNT);

    if (base != VM_RSP)
        put_pointer(program, base);
    if (base != VM_RSP && one_in(random, 2)) /* xchg with itself, so that the value is not known */
        PUT(program, 0x48 | base / 8 * (REX_R | REX_B), 0x87, 0xc0 | base % 8 * 9);
    const uint64_t start = program->next;
    for (uint32_t count = 2 + random_below(random, 7); count--;)
        base = put_neighbour(program, base);
    if (one_in(random, 2))
        return;
    if (one_in(random, 2)) {
        PUT(program, 0x80, 0xc2, 37); /* add $37, %dl */
    } else {
        PUT(program, 0x80, 0x05); /* the same to memory */
        put_distance(program, SANDBOX_DATA + 64);
        PUT(program, 37);
    }
    PUT(program, 0x0f, 0x83); /* jnc */
    put_distance(program, start);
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
        else if (one_in(random, 8))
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
        PUT(program, 0x4c, 0x8d, 0x15); /* lea subroutine(%rip), %r10 */
        put_distance(program, SUBROUTINE);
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

/* It returns with any status flags. */
static void put_system_call_handler(struct program *program)
{
    program->next = SANDBOX_SYSTEM_CALL;
    PUT(program, 0x51, 0x41, 0x53); /* push %rcx; push %r11 */
    for (uint32_t count = random_below(&program->random, 3); count--;)
        put_random_insn(program);
    PUT(program, 0x41, 0x5b, 0x59, 0x49, 0x81, 0xe3); /* pop both; and $flags, %r11 */
    put_bytes(program, &(uint32_t){RFLAGS_STATUS | RFLAGS_DF | RFLAGS_IF}, 4);
    PUT(program, 0x49, 0x81, 0xf3); /* xor $flags, %r11 */
    put_bytes(program, &(uint32_t){random_next(&program->random) & RFLAGS_STATUS}, 4);
    PUT(program, 0x48, 0x0f, 0x07); /* sysretq */
}

static void write_program(struct program *program, uint8_t cpl)
{
    uint64_t *random = &program->random;
    memset(program->code, X86_INT3, sizeof program->code);

    program->next = LOOP;
    for (uint32_t parts = 1 + random_below(random, 4); parts--;) {
        put_pointer(program, VM_RSP);
        put_body(program, random_below(random, 30));
        if (one_in(random, 2))
            put_call(program);
        if (cpl == 3 && one_in(random, 4))
            PUT(program, 0x0f, 0x05); /* syscall */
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
    put_system_call_handler(program);
    memcpy(code_at(program, SANDBOX_SYSTEM_CALL + VM_PAGE_SIZE), code_at(program, SANDBOX_SYSTEM_CALL),
           program->next - SANDBOX_SYSTEM_CALL);
}

static void check_program(uint64_t seed, uint8_t cpl)
{
    struct program program = {.random = seed, .alias = seed % 2 ? SANDBOX_ALIAS : 0, .roams = cpl == 3 && seed % 3};
    write_program(&program, cpl);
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

/* The loop starts with a jump that ends in the next page, which has the same place in the TLB as the stack. */
UNIT_TEST(a_trace_whose_pages_evict_each_other_goes_on)
{
    static const uint8_t loop[] = {0x50, 0x58, 0xeb, 0xfc}; /* push %rax; pop %rax; jmp back */
    const uint64_t next_page = SANDBOX_CODE + VM_PAGE_SIZE, instructions = 3000;
    struct sandbox box;
    struct error err;
    uint32_t cpu;

    sandbox_init(&box, true, 3);
    sandbox_map_room(&box, SANDBOX_ROOM, true);
    memcpy(sandbox_at(&box, next_page - 3), loop, sizeof loop);
    *sandbox_at(&box, sandbox_entry_address(next_page)) |= PTE_ACCESSED;
    box.cpu->regs.rip = next_page - 1;
    box.cpu->regs.gpr[VM_RSP] = SANDBOX_ROOM + next_page + VM_PAGE_SIZE / 2;
    box.engine->ops->run(box.engine, instructions, &cpu, &err);
    assert_int_equal(cpu_instructions(box.cpu), instructions);
    assert_int_equal(box.cpu->regs.rip, next_page - 1);
    sandbox_deinit(&box);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernel_programs_agree),
        cmocka_unit_test(user_programs_agree),
        cmocka_unit_test(a_trace_whose_pages_evict_each_other_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
