/* The interpreter against the host's processor, an instruction at a time, with what the manuals leave open masked. */
#include <inttypes.h>
#include <math.h>

#include "tests/unit/jit/generate.h"
#include "tests/unit/jit/host.h"
#include "tests/unit/unit.h"
#include "vmm/emu/access.h"
#include "vmm/emu/fp/simd.h"
#include "vmm/emu/fp/x87.h"
#include "vmm/emu/interp/interp.h"

#define CASES 100000
#define MAX_REPORTS 10
#define MIDDLE (SANDBOX_DATA + VM_PAGE_SIZE)
#define HOST_DATA ((uint8_t *)SANDBOX_DATA)

static bool host_ready;

struct trial {
    struct sandbox box;
    struct sample sample;
    struct host_state before, ours, theirs;
    uint64_t address; /* of the memory operand */
    union vector operand[2];
};

/* ---- Making cases ---- */

static void generate_fp_state(uint64_t *random, struct fp_state *fp)
{
    const uint32_t masks = one_in(random, 6) ? random_next(random) & FLOAT_EXCEPTIONS : FLOAT_EXCEPTIONS;
    const uint32_t precision = (const uint32_t[]){0, 2, 3, 3}[random_below(random, 4)];

    fp_reset(fp);
    fp->uses_upper_halves = true;
    for (uint32_t i = 0; i < 32; i++)
        fp->ymm[i / 2][i % 2] = i > 1 && one_in(random, 8) ? fp->ymm[i / 2 - 1][i % 2] : generate_vector(random);
    for (uint32_t i = 0; i < 8; i++)
        fp->x87[i] = i && one_in(random, 8) ? fp->x87[i - 1] : generate_float80(random);
    fp->mxcsr = masks << MXCSR_MASK_SHIFT;
    if (one_in(random, 2))
        fp->mxcsr |= random_next(random) & (MXCSR_DAZ | MXCSR_FTZ | 3 << MXCSR_ROUNDING_SHIFT);
    fp->control = masks | 0x40 | precision << 8 | random_below(random, 4) << 10;
    fp->status = random_next(random) & (X87_TOP | X87_CONDITIONS);
    fp->valid = one_in(random, 8) ? random_next(random) : ~(1u << x87_physical(fp, 7));
}

static uint64_t generate_pointer(uint64_t *random)
{
    return MIDDLE - 512 + (random_below(random, 1024) & (one_in(random, 4) ? -1 : -16));
}

static void aim_registers(uint64_t *random, const struct insn *insn, uint64_t *gpr)
{
    if (insn->op >= OP_PUSH && insn->op <= OP_ENTER) {
        gpr[VM_RSP] = generate_pointer(random);
        gpr[VM_RBP] = generate_pointer(random);
    } else if ((insn->op >= OP_MOVS && insn->op <= OP_SCAS) || insn->op == OP_XLAT || insn->opcode == 0xf7) {
        gpr[insn->op == OP_XLAT ? VM_RBX : VM_RSI] = generate_pointer(random);
        gpr[VM_RDI] = generate_pointer(random);
        gpr[VM_RCX] = random_below(random, 40);
    }
    if (!has_memory_operand(insn) || insn->op == OP_LEA)
        return;
    if (insn->op >= OP_BT && insn->op <= OP_BTC && insn->src < VM_GPR_COUNT)
        gpr[insn->src] = random_below(random, 4000) - 2000;
    if (insn->index != OPERAND_NONE)
        gpr[insn->index] = random_below(random, 3) * 16;
    if (insn->base != OPERAND_NONE)
        gpr[insn->base] = generate_pointer(random) - insn->disp;
}

static bool is_gather(const struct insn *insn)
{
    return insn->vex && insn->map == MAP_0F38 && insn->opcode >= 0x90 && insn->opcode <= 0x93;
}

static void aim_indexes(uint64_t *random, const struct insn *insn, union vector indexes[2])
{
    const uint32_t lane = insn->opcode % 2 ? 8 : 4, count = sizeof *indexes / lane;
    for (uint32_t i = 0; i < 2 * count; i++)
        lane_set(&indexes[i / count], lane, i % count, random_below(random, 100) - 50);
}

static void generate_case(uint64_t *random, enum insn_family family, struct trial *trial)
{
    struct host_state *state = &trial->before;
    generate_insn(random, family, SANDBOX_CODE, MIDDLE, &trial->sample);
    for (uint32_t i = 0; i < VM_GPR_COUNT; i++)
        state->gpr[i] = i && one_in(random, 8) ? state->gpr[0] : generate_integer(random);
    aim_registers(random, &trial->sample.insn, state->gpr);
    state->rflags = (random_next(random) & (RFLAGS_STATUS | RFLAGS_DF)) | RFLAGS_FIXED | RFLAGS_IF;
    generate_fp_state(random, &state->fp);

    if (is_gather(&trial->sample.insn))
        aim_indexes(random, &trial->sample.insn, state->fp.ymm[trial->sample.insn.src]);
    /* AMD checks the alignment of vectors too, and Intel does not. Which of two faults comes first is open. */
    const bool masks_all = !(~state->fp.control & FLOAT_EXCEPTIONS);
    if ((family == FAMILY_INTEGER || (family == FAMILY_X87 && masks_all)) && one_in(random, 8))
        state->rflags |= RFLAGS_AC;

    trial->operand[0] = generate_vector(random);
    trial->operand[1] = generate_vector(random);
    if (family == FAMILY_X87 && one_in(random, 3))
        memcpy(&trial->operand, &state->fp.x87[0], sizeof *trial->operand);
}

/* ---- Running them ---- */

/* False if it left the pages that the host has too. */
static bool run_ours(struct trial *trial)
{
    struct cpu *cpu = trial->box.cpu;
    struct cpu_regs *regs = &cpu->regs;
    struct insn *insn = &trial->sample.insn;
    bool completed;

    memcpy(regs->gpr, trial->before.gpr, sizeof trial->before.gpr);
    regs->status = trial->before.rflags & RFLAGS_STATUS;
    regs->flags = trial->before.rflags & ~RFLAGS_STATUS;
    regs->fp = trial->before.fp;
    mmu_check_alignment(cpu, cpu_checks_alignment(regs));
    trial->address = insn_address(cpu, insn);
    if (has_memory_operand(insn) && insn->op != OP_LEA && insn->op != OP_NOP) {
        if (!range_within(trial->address - SANDBOX_DATA, sizeof trial->operand, SANDBOX_DATA_SIZE))
            return false;
        memcpy(sandbox_at(&trial->box, trial->address), &trial->operand, sizeof trial->operand);
    }
    memcpy(HOST_DATA, sandbox_at(&trial->box, SANDBOX_DATA), SANDBOX_DATA_SIZE);

    interp_bind(insn, 8);
    do {
        regs->rip = SANDBOX_CODE;
        regs->flags &= ~RFLAGS_RF;
        completed = interp_try(cpu, insn);
    } while (completed && regs->rip == SANDBOX_CODE);

    trial->ours = (struct host_state){
        .rflags = cpu_rflags(regs), .fp = regs->fp, .vector = completed ? NO_VECTOR : cpu->exception.vector};
    memcpy(trial->ours.gpr, regs->gpr, sizeof trial->ours.gpr);
    return trial->ours.vector != X86_PF;
}

static void run_theirs(struct trial *trial)
{
    trial->theirs = trial->before;
    host_run(trial->sample.bytes, trial->sample.insn.length, &trial->theirs);
}

/* ---- What may differ ---- */

static uint32_t shift_count(const struct trial *trial)
{
    const struct insn *insn = &trial->sample.insn;
    const uint32_t operand = insn->op >= OP_SHLD ? insn->third : insn->src;
    return (operand == OPERAND_IMMEDIATE ? insn->imm : trial->before.gpr[VM_RCX]) & (insn->size == 8 ? 63 : 31);
}

static uint64_t undefined_flags(const struct trial *trial)
{
    const struct insn *insn = &trial->sample.insn;
    const uint32_t count = shift_count(trial);
    const uint64_t overflow = count > 1 ? RFLAGS_OF : 0;

    switch (insn->op) {
    case OP_AND:
    case OP_OR:
    case OP_XOR:
    case OP_TEST: return RFLAGS_AF;
    case OP_ROL ... OP_RCR: return overflow;
    case OP_SHL ... OP_SHRD: return overflow | (count ? RFLAGS_AF : 0) | (count >= 8 * insn->size ? RFLAGS_CF : 0);
    case OP_MUL:
    case OP_IMUL1:
    case OP_IMUL: return RFLAGS_STATUS & ~(RFLAGS_CF | RFLAGS_OF);
    case OP_DIV:
    case OP_IDIV: return RFLAGS_STATUS;
    case OP_BT ... OP_BTC: return RFLAGS_STATUS & ~(RFLAGS_CF | RFLAGS_ZF);
    case OP_BSF:
    case OP_BSR: return RFLAGS_STATUS & ~RFLAGS_ZF;
    case OP_TZCNT:
    case OP_LZCNT: return RFLAGS_STATUS & ~(RFLAGS_CF | RFLAGS_ZF);
    case OP_BEXTR: return RFLAGS_AF | RFLAGS_SF | RFLAGS_PF;
    case OP_ANDN:
    case OP_BZHI:
    case OP_BLSR ... OP_BLSI: return RFLAGS_AF | RFLAGS_PF;
    /* Intel leaves a comparing string instruction's flags alone if it faults, and AMD does not. */
    default: return trial->ours.vector == NO_VECTOR ? 0 : RFLAGS_STATUS;
    }
}

static uint32_t x87_form(const struct insn *insn)
{
    return insn->opcode << 8 | (insn->rm == OPERAND_MEMORY ? insn->reg % 8 : insn->modrm);
}

static bool is_transcendental(const struct insn *insn)
{
    const uint32_t form = x87_form(insn);
    return (form >= 0xd9f0 && form <= 0xd9f3) || form == 0xd9f9 || form == 0xd9fb || form >= 0xd9fe ? form >> 8 == 0xd9
                                                                                                    : false;
}

/* Whether processors agree on the instruction at all, and have no newer meaning for its bytes. */
static bool is_comparable(const struct trial *trial)
{
    const struct insn *insn = &trial->sample.insn;
    if (insn->segment != SEG_FLAT)
        return false;
    switch (insn->op) {
    case OP_SHLD:
    case OP_SHRD: return shift_count(trial) < 8 * insn->size;
    case OP_ENTER: return insn->imm < VM_PAGE_SIZE / 2; /* beyond, the host has no page where we have code */
    case OP_MOVSX: return insn->size > 2 || !(trial->before.rflags & RFLAGS_AC); /* AMD may read four bytes */
    case OP_BSWAP: return insn->size > 2;
    case OP_POPF: return false; /* it could set the trap flag */
    case OP_FP: break;
    default: return true;
    }
    /* With overflow or underflow unmasked, fscale follows Intel. */
    if (insn->map == MAP_ONE_BYTE && x87_form(insn) == 0xd9fd)
        return __builtin_cpu_is("intel") || !(~trial->before.fp.control & (FLOAT_OVERFLOW | FLOAT_UNDERFLOW));
    /* The saved instruction and data pointers are always zero here. */
    if (insn->map == MAP_ONE_BYTE)
        return x87_form(insn) != 0xd906 && x87_form(insn) != 0xdd06;
    if (insn->map == MAP_0F && insn->opcode == 0xae)
        return insn->reg % 8 == 3;
    return insn->opcode == 0x77 || !(simd_find(insn)->traits & SIMD_VARIES);
}

/* Of C0, C2 and C3 most instructions say nothing. */
static uint16_t undefined_conditions(const struct insn *insn)
{
    const uint32_t form = x87_form(insn);
    const bool compares = insn->opcode % 2 == 0 && insn->reg % 8 / 2 == 1 && (insn->opcode != 0xda || form < 0xdac0);

    if (insn->map != MAP_ONE_BYTE || compares || form == 0xd9e4 || form == 0xd9e5 || form == 0xdae9 ||
        (form >= 0xdde0 && form <= 0xddef))
        return 0;
    if (form == 0xd9f5 || form == 0xd9f8) /* fprem */
        return 0;
    if (form == 0xd905 || (form >= 0xddc0 && form <= 0xddc7) || (form >= 0xdfc0 && form <= 0xdfc7) || form == 0xd9d0)
        return X87_CONDITIONS;
    return X87_C0 | X87_C2 | X87_C3;
}

static long double to_long_double(struct float80 value)
{
    long double result = 0;
    memcpy(&result, &value, X87_REGISTER_BYTES);
    return result;
}

/* Processors round these in their own ways, and promise nothing outside a range of operands. */
static bool is_close(const struct trial *trial)
{
    const struct fp_state *before = &trial->before.fp, *ours = &trial->ours.fp, *theirs = &trial->theirs.fp;
    const long double top = fabsl(to_long_double(before->x87[x87_physical(before, 0)]));
    const uint32_t form = x87_form(&trial->sample.insn);

    if ((before->control & FLOAT_EXCEPTIONS) != FLOAT_EXCEPTIONS || (form == 0xd9f0 && top > 1) ||
        (form == 0xd9f9 && top > 0.29L) || (form != 0xd9f1 && form != 0xd9f3 && top > 100))
        return true;
    for (uint32_t i = 0; i < 8; i++) {
        const long double a = to_long_double(ours->x87[i]), b = to_long_double(theirs->x87[i]);
        if (ours->valid >> i & 1 && memcmp(&ours->x87[i], &theirs->x87[i], X87_REGISTER_BYTES) != 0 &&
            !(fabsl(a - b) <= ldexpl(fabsl(b), -60) + ldexpl(1, -16444)))
            return false;
    }
    return ours->valid == theirs->valid && !((ours->status ^ theirs->status) & (X87_TOP | FLOAT_INVALID));
}

static const char *x87_difference(const struct trial *trial)
{
    const struct fp_state *ours = &trial->ours.fp, *theirs = &trial->theirs.fp;
    if (trial->sample.insn.op == OP_FP && is_transcendental(&trial->sample.insn))
        return is_close(trial) ? NULL : "approximation";
    /* The manuals do not say whether a conversion to MMX that faults has already taken over the x87 registers. */
    if (trial->ours.vector == X86_XM)
        return NULL;
    if (ours->control != theirs->control || ours->valid != theirs->valid)
        return "x87 control or tags";
    for (uint32_t i = 0; i < 8; i++)
        if (ours->valid >> i & 1 && memcmp(&ours->x87[i], &theirs->x87[i], X87_REGISTER_BYTES) != 0)
            return "x87 register";
    return (ours->status ^ theirs->status) & ~undefined_conditions(&trial->sample.insn) ? "x87 status" : NULL;
}

/* Processors differ in which of a fused multiplication's NaNs wins. */
static bool only_nans_differ(const struct trial *trial)
{
    const struct insn *insn = &trial->sample.insn;
    const struct simd_op *op = insn->op == OP_FP ? simd_find(insn) : NULL;
    const uint32_t lane = insn->rex & REX_W ? 8 : 4;
    const uint64_t quiet_nan = lane == 8 ? UINT64_C(0x7ff8) << 48 : 0x7fc00000;
    if (!op || !(op->traits & SIMD_FUSED))
        return false;
    for (uint32_t i = 0; i < sizeof trial->ours.fp.ymm / lane; i++) {
        const uint64_t ours = whole_lane(trial->ours.fp.ymm[i * lane / 32], lane, i % (32 / lane));
        const uint64_t theirs = whole_lane(trial->theirs.fp.ymm[i * lane / 32], lane, i % (32 / lane));
        if (ours != theirs && (ours & theirs & quiet_nan) != quiet_nan)
            return false;
    }
    return true;
}

static const char *difference(const struct trial *trial)
{
    const struct host_state *ours = &trial->ours, *theirs = &trial->theirs;
    if (ours->vector != theirs->vector)
        return "exception";
    if (memcmp(ours->gpr, theirs->gpr, sizeof ours->gpr) != 0)
        return "general register";
    if ((ours->rflags ^ theirs->rflags) & (RFLAGS_STATUS | RFLAGS_DF) & ~undefined_flags(trial))
        return "flags";
    if (memcmp(HOST_DATA, sandbox_at(&trial->box, SANDBOX_DATA), SANDBOX_DATA_SIZE) != 0)
        return "memory";
    if (memcmp(ours->fp.ymm, theirs->fp.ymm, sizeof ours->fp.ymm) != 0 && !only_nans_differ(trial))
        return "vector register";
    return ours->fp.mxcsr != theirs->fp.mxcsr ? "MXCSR" : x87_difference(trial);
}

/* ---- Reports ---- */

static void print_state(const char *name, const struct trial *trial, const struct host_state *state)
{
    const struct insn *insn = &trial->sample.insn;
    const struct fp_state *fp = &state->fp;

    print_error("  %-6s vector %2u rflags %03" PRIx64, name, state->vector, state->rflags & 0xfff);
    for (uint32_t i = 0; i < VM_GPR_COUNT; i++)
        if (trial->ours.gpr[i] != trial->theirs.gpr[i] || i == insn->dst || i == insn->src)
            print_error(" r%u %" PRIx64, i, state->gpr[i]);
    if (insn->op == OP_FP && insn->map != MAP_ONE_BYTE) {
        print_error(" mxcsr %04x", fp->mxcsr);
        for (uint32_t i = 0; i < 16; i++)
            if (i == insn->reg || i == insn->rm || (insn->vex && i == insn->vex_register))
                print_error(" ymm%u %016" PRIx64 ":%016" PRIx64 ":%016" PRIx64 ":%016" PRIx64, i, fp->ymm[i][1].u64[1],
                            fp->ymm[i][1].u64[0], fp->ymm[i][0].u64[1], fp->ymm[i][0].u64[0]);
    } else if (insn->op == OP_FP) {
        print_error(" control %04x status %04x valid %02x", fp->control, fp->status, fp->valid);
        for (uint32_t i = 0; i < 8; i++) {
            const struct float80 *value = &fp->x87[x87_physical(&trial->before.fp, i)];
            if (i < 2 || i == 7 ||
                (insn->rm != OPERAND_MEMORY && i == insn->rm % 8 && x87_form(insn) >> 5 != 0xd9e0 >> 5))
                print_error(" st%u %04x:%016" PRIx64, i, value->sign_exponent, value->significand);
        }
    }
    print_error("\n");
}

static void report(const struct trial *trial, const char *what)
{
#define X(name) #name,
    static const char *const op_names[] = {INSN_OPS(X)};
#undef X
    const struct insn *insn = &trial->sample.insn;
    print_error("%s differs for %s [%u %02x %02x]:", what, op_names[insn->op], insn->map, insn->opcode,
                x87_form(insn) % 256);
    for (uint32_t i = 0; i < insn->length; i++)
        print_error(" %02x", trial->sample.bytes[i]);
    if (has_memory_operand(insn))
        print_error(", at %" PRIx64 " %016" PRIx64 ":%016" PRIx64, trial->address, trial->operand->u64[1],
                    trial->operand->u64[0]);
    print_error("\n");
    print_state("before", trial, &trial->before);
    print_state("ours", trial, &trial->ours);
    print_state("host", trial, &trial->theirs);
}

static void need_host(void)
{
    if (!host_ready) {
        print_message("the host is not an x86-64-v3 processor, or the sandbox's addresses are taken\n");
        skip();
    }
    host_catch_faults();
}

static void check_family(enum insn_family family)
{
    struct trial trial = {0};
    uint64_t random = family, failures = 0;

    need_host();
    sandbox_init(&trial.box, false, 3);
    for (uint64_t compared = 0; compared < CASES * test_rounds();) {
        generate_case(&random, family, &trial);
        if (!is_comparable(&trial) || !run_ours(&trial))
            continue;
        run_theirs(&trial);
        compared++;
        const char *what = difference(&trial);
        if (what && failures++ < MAX_REPORTS * test_rounds() * test_rounds())
            report(&trial, what);
    }
    sandbox_deinit(&trial.box);
    assert_int_equal(failures, 0);
}

UNIT_TEST(integer_instructions_match)
{
    check_family(FAMILY_INTEGER);
}

UNIT_TEST(mmx_and_sse_instructions_match)
{
    check_family(FAMILY_SIMD);
}

UNIT_TEST(x87_instructions_match)
{
    check_family(FAMILY_X87);
}

UNIT_TEST(avx_and_bmi_instructions_match)
{
    check_family(FAMILY_VEX);
}

/* Whether a later extension than x86-64-v3 has the opcode: masks, AMX, VAES, GFNI, VNNI, FMA4 and their kin. */
static bool may_be_newer(const struct insn *insn)
{
    const uint8_t opcode = insn->opcode;
    if (insn->map == MAP_0F)
        return (opcode >= 0x41 && opcode <= 0x4b) || (opcode >= 0x90 && opcode <= 0x99) || opcode == 0xae;
    if (insn->map == MAP_0F38)
        return (opcode >= 0x48 && opcode <= 0x53) || (opcode >= 0x5c && opcode <= 0x72) ||
               (opcode >= 0xb0 && opcode <= 0xb5) || (opcode >= 0xcb && opcode <= 0xef);
    return (opcode >= 0x30 && opcode <= 0x33) || opcode == 0x44 || opcode == 0x48 || opcode == 0x49 ||
           (opcode >= 0x5c && opcode <= 0x5f) || (opcode >= 0x68 && opcode <= 0xde);
}

UNIT_TEST(the_same_vex_encodings_are_undefined)
{
    struct trial trial = {0};
    uint64_t random = 0, failures = 0, undefined = 0;
    need_host();
    sandbox_init(&trial.box, false, 3);
    for (uint64_t round = 0; round < CASES * test_rounds(); round++) {
        generate_case(&random, FAMILY_VEX, &trial);
        generate_vex_bytes(&random, SANDBOX_CODE, &trial.sample);
        trial.sample.insn.length = X86_MAX_INSTRUCTION_LENGTH;
        if (may_be_newer(&trial.sample.insn) || !run_ours(&trial) || trial.ours.vector != X86_UD)
            continue;
        undefined++;
        run_theirs(&trial);
        if (trial.theirs.vector != X86_UD && failures++ < MAX_REPORTS)
            report(&trial, "validity");
    }
    sandbox_deinit(&trial.box);
    assert_int_equal(failures, 0);
    assert_true(undefined > CASES / 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integer_instructions_match), cmocka_unit_test(mmx_and_sse_instructions_match),
        cmocka_unit_test(x87_instructions_match), cmocka_unit_test(avx_and_bmi_instructions_match),
        cmocka_unit_test(the_same_vex_encodings_are_undefined)};
    host_ready = host_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
