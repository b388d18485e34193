#include "tests/unit/jit/generate.h"

#include "vmm/emu/fp/simd.h"

/* ---- Instructions ---- */

bool has_memory_operand(const struct insn *insn)
{
    return insn->dst == OPERAND_MEMORY || insn->src == OPERAND_MEMORY || insn->rm == OPERAND_MEMORY;
}

/* Most instructions want no register in the prefix, or no REX.W. */
static size_t put_vex(uint64_t *random, uint8_t *bytes)
{
    const uint8_t no_register = 0x78, wide = 0x80;
    const bool is_long = !one_in(random, 4);
    uint8_t *const last = &bytes[1 + is_long];
    bytes[0] = is_long ? VEX_LONG : VEX_SHORT;
    if (is_long)
        bytes[1] = (bytes[1] & 0xe0) | (MAP_0F + random_below(random, 3));
    if (is_long && one_in(random, 2))
        *last &= ~wide;
    if (one_in(random, 3))
        *last |= no_register;
    return 3 + is_long;
}

static size_t put_opcode(uint64_t *random, enum insn_family family, uint8_t *bytes)
{
    static const uint8_t simd_prefixes[] = {0x66, 0x66, 0xf2, 0xf3};
    static const uint8_t rare_prefixes[] = {0xf0, 0xf2, 0xf3, 0x67, 0x2e, 0x65};
    size_t length = 0;

    if (one_in(random, 8))
        bytes[length++] = rare_prefixes[random_below(random, ARRAY_LEN(rare_prefixes))];
    if (family == FAMILY_VEX)
        return length + put_vex(random, bytes + length);
    if (family == FAMILY_SIMD ? !one_in(random, 4) : one_in(random, 6))
        bytes[length++] = family == FAMILY_SIMD ? simd_prefixes[random_below(random, 4)] : 0x66;
    if (!one_in(random, 3))
        bytes[length++] = 0x40 + random_below(random, 16);

    if (family == FAMILY_X87) {
        bytes[length] = 0xd8 + bytes[length] % 8;
    } else if (family == FAMILY_SIMD || one_in(random, 3)) {
        bytes[length++] = 0x0f;
        if (one_in(random, family == FAMILY_SIMD ? 2 : 4))
            bytes[length++] = one_in(random, 2) ? 0x38 : 0x3a;
    }
    return length + 1;
}

static bool belongs_to(const struct insn *insn, enum insn_family family)
{
    if (insn->vex != (family == FAMILY_VEX))
        return false;
    if (family == FAMILY_X87)
        return insn->op == OP_FP;
    if (family != FAMILY_INTEGER && insn->op == OP_FP)
        return simd_find(insn) || (insn->map == MAP_0F && (insn->opcode == 0xae || insn->opcode == 0x77));
    if (family != FAMILY_INTEGER)
        return insn->op >= OP_ANDN && insn->op <= OP_MULX;
    if (insn->op == OP_NOP)
        return insn->map == MAP_ONE_BYTE || insn->opcode == 0x1f;
    return (insn->op >= OP_ADD && insn->op <= OP_SCAS) || (insn->op >= OP_TZCNT && insn->op <= OP_MOVBE);
}

/* Rewrites the displacement, which it finds by trying each place. */
static void set_displacement(struct sample *sample, uint64_t rip, int64_t wanted)
{
    const struct insn old = sample->insn;
    const bool whole = old.rm != OPERAND_MEMORY && old.address_size == 8;
    const int64_t field = old.rip_relative ? wanted - (int64_t)(rip + old.length) : wanted;
    const size_t size = whole ? 8 : 4;

    for (size_t at = 1; at + size <= old.length; at++) {
        struct sample tried = *sample;
        memcpy(tried.bytes + at, &field, size);
        if (insn_decode(tried.bytes, sizeof tried.bytes, rip, 8, &tried.insn) && tried.insn.disp == wanted &&
            tried.insn.length == old.length && tried.insn.op == old.op && tried.insn.modrm == old.modrm) {
            *sample = tried;
            return;
        }
    }
}

void generate_vex_bytes(uint64_t *random, uint64_t rip, struct sample *sample)
{
    const uint64_t noise[2] = {random_next(random), random_next(random)};
    memcpy(sample->bytes, noise, sizeof sample->bytes);
    put_vex(random, sample->bytes);
    insn_decode(sample->bytes, sizeof sample->bytes, rip, 8, &sample->insn);
}

void generate_insn(uint64_t *random, enum insn_family family, uint64_t rip, uint64_t data, struct sample *sample)
{
    struct insn *insn = &sample->insn;
    do {
        const uint64_t noise[2] = {random_next(random), random_next(random)};
        memcpy(sample->bytes, noise, sizeof sample->bytes);
        const size_t modrm = put_opcode(random, family, sample->bytes);
        if (one_in(random, 2))
            sample->bytes[modrm] |= 0xc0;
        if (one_in(random, 4))
            memcpy(sample->bytes + modrm + 1, &(uint64_t){generate_integer(random)}, sizeof(uint64_t));
    } while (!insn_decode(sample->bytes, sizeof sample->bytes, rip, 8, insn) || !belongs_to(insn, family));

    if (has_memory_operand(insn) && insn->disp != (int8_t)insn->disp) {
        const int64_t offset = ((int64_t)random_below(random, 512) - 256) & (one_in(random, 4) ? -1 : -16);
        set_displacement(sample, rip, insn->base == OPERAND_NONE ? (int64_t)data + offset : offset);
    }
}

/* ---- Values ---- */

uint64_t generate_integer(uint64_t *random)
{
    const uint64_t noise = random_next(random), nearby = random_below(random, 3) - 1;
    switch (random_below(random, 8)) {
    case 0: return nearby;
    case 1: return noise % 70;
    case 2: return (UINT64_C(1) << ((8u << noise % 4) - 1)) + nearby;
    case 3: return (UINT64_C(1) << noise % 64) + nearby;
    case 4: return noise >> random_below(random, 64);
    case 5: return ~(noise >> random_below(random, 64));
    default: return noise;
    }
}

static uint64_t generate_exponent(uint64_t *random, uint32_t bits)
{
    const uint64_t most = (UINT64_C(1) << bits) - 1;
    switch (random_below(random, 12)) {
    case 0: return 0;
    case 1: return most;
    case 2: return random_below(random, 4);
    case 3: return most - random_below(random, 4);
    case 4: return random_next(random) & most;
    case 5:
    case 6: return most / 2 - 66 + random_below(random, 132);
    default: return most / 2 - 3 + random_below(random, 8);
    }
}

static uint64_t generate_fraction(uint64_t *random)
{
    return one_in(random, 3) ? random_next(random) << random_below(random, 64) : generate_integer(random);
}

static uint64_t generate_float(uint64_t *random, uint32_t exponent_bits, uint32_t fraction_bits)
{
    const uint64_t top = random_below(random, 2) << exponent_bits | generate_exponent(random, exponent_bits);
    return top << fraction_bits | (generate_fraction(random) & ((UINT64_C(1) << fraction_bits) - 1));
}

union vector generate_vector(uint64_t *random)
{
    union vector vector = {0};
    const uint32_t kind = random_below(random, 8), lane = kind < 4 ? 1 << kind : kind < 6 ? 4 : 8;
    for (uint32_t i = 0; i < sizeof vector / lane; i++)
        lane_set(&vector, lane, i,
                 kind < 4    ? generate_integer(random)
                 : lane == 4 ? generate_float(random, 8, 23)
                             : generate_float(random, 11, 52));
    return vector;
}

struct float80 generate_float80(uint64_t *random)
{
    const uint64_t exponent = generate_exponent(random, 15), one = UINT64_C(1) << 63;
    const bool has_one = (exponent != 0) != one_in(random, 50);
    return (struct float80){.significand = (generate_fraction(random) & ~one) | (has_one ? one : 0),
                            .sign_exponent = random_below(random, 2) << 15 | exponent};
}
