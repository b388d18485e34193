/* Instructions that move lanes about. */
#include "vmm/emu/access.h"
#include "vmm/emu/fp/simd.h"

static void copy_lane(struct simd *s, uint32_t to, const union vector *source, uint32_t from)
{
    lane_set(&s->result, s->lane, to, lane_get(source, s->lane, from));
}

void simd_move(struct simd *s)
{
    s->result = s->b;
}

void simd_move_low(struct simd *s)
{
    s->result = (union vector){.u64 = {s->b.u64[0]}};
}

void simd_move_scalar(struct simd *s)
{
    if (s->insn->rm == OPERAND_MEMORY)
        s->result = s->b;
    else
        copy_lane(s, 0, &s->b, 0);
}

/* movlps, and between registers movhlps. */
void simd_move_to_low(struct simd *s)
{
    s->result.u64[0] = s->b.u64[s->insn->rm != OPERAND_MEMORY];
}

void simd_move_to_high(struct simd *s)
{
    s->result.u64[1] = s->b.u64[0];
}

void simd_move_from_high(struct simd *s)
{
    s->result.u64[0] = s->b.u64[1];
}

void simd_move_masked(struct simd *s)
{
    const uint64_t offset = s->cpu->regs.gpr[VM_RDI] & size_mask(s->insn->address_size);
    const uint64_t address = linear_address(s->cpu, s->insn->segment, offset);
    mem_probe(s->cpu, address, s->size, ACCESS_WRITE);
    for (uint32_t i = 0; i < s->size; i++)
        if (s->b.u8[i] & 0x80)
            mem_store(s->cpu, address + i, 1, s->a.u8[i]);
}

void simd_duplicate_even(struct simd *s)
{
    for (uint32_t i = 0; i < s->count; i++)
        copy_lane(s, i, &s->b, i & ~1u);
}

void simd_duplicate_odd(struct simd *s)
{
    for (uint32_t i = 0; i < s->count; i++)
        copy_lane(s, i, &s->b, i | 1);
}

void simd_interleave_low(struct simd *s)
{
    for (uint32_t i = 0; i < s->count; i++)
        copy_lane(s, i, i % 2 ? &s->b : &s->a, i / 2);
}

void simd_interleave_high(struct simd *s)
{
    for (uint32_t i = 0; i < s->count; i++)
        copy_lane(s, i, i % 2 ? &s->b : &s->a, (s->count + i) / 2);
}

static void pack(struct simd *s, int64_t low, int64_t high)
{
    const uint32_t half = s->count / 2;
    for (uint32_t i = 0; i < s->count; i++) {
        const int64_t value = lane_signed(i < half ? &s->a : &s->b, 2 * s->lane, i & (half - 1));
        lane_set(&s->result, s->lane, i, MIN(MAX(value, low), high));
    }
}

void simd_pack_signed(struct simd *s)
{
    const int64_t high = size_mask(s->lane) >> 1;
    pack(s, -high - 1, high);
}

void simd_pack_unsigned(struct simd *s)
{
    pack(s, 0, size_mask(s->lane));
}

void simd_shuffle_low(struct simd *s)
{
    s->result = s->b;
    for (uint32_t i = 0; i < 4; i++)
        copy_lane(s, i, &s->b, s->imm >> 2 * i & 3);
}

void simd_shuffle_high(struct simd *s)
{
    s->result = s->b;
    for (uint32_t i = 0; i < 4; i++)
        s->result.u16[4 + i] = s->b.u16[4 + (s->imm >> 2 * i & 3)];
}

void simd_shuffle_both(struct simd *s)
{
    const uint32_t half = s->count / 2, choices = s->lane == 8 ? s->imm >> 2 * s->half : s->imm;
    for (uint32_t i = 0; i < s->count; i++)
        copy_lane(s, i, i < half ? &s->a : &s->b, choices >> half * i & (s->count - 1));
}

void simd_shuffle_bytes(struct simd *s)
{
    for (uint32_t i = 0; i < s->size; i++)
        s->result.u8[i] = s->b.u8[i] & 0x80 ? 0 : s->a.u8[s->b.u8[i] & (s->size - 1)];
}

void simd_align(struct simd *s)
{
    for (uint32_t i = 0, from = s->imm; i < s->size; i++, from++)
        s->result.u8[i] = from < s->size ? s->b.u8[from] : from < 2 * s->size ? s->a.u8[from - s->size] : 0;
}

void simd_blend(struct simd *s)
{
    for (uint32_t i = 0; i < s->count; i++)
        if (s->imm >> (s->half * s->count + i) % 8 & 1)
            copy_lane(s, i, &s->b, i);
}

void simd_blend_variable(struct simd *s)
{
    const uint32_t mask = s->insn->vex ? simd_fourth_register(s->cpu, s->insn) : 0;
    for (uint32_t i = 0; i < s->count; i++)
        if (lane_signed(&s->cpu->regs.fp.ymm[mask][s->half], s->lane, i) < 0)
            copy_lane(s, i, &s->b, i);
}

/* pmovsx and pmovzx: by the low bits of the opcode. */
static uint32_t narrow_lane(const struct simd *s)
{
    return (const uint8_t[]){1, 1, 1, 2, 2, 4}[s->insn->opcode % 8];
}

void simd_extend_signed(struct simd *s)
{
    for (uint32_t i = 0; i < s->count; i++)
        lane_set(&s->result, s->lane, i, lane_signed(&s->b, narrow_lane(s), i));
}

void simd_extend_zero(struct simd *s)
{
    for (uint32_t i = 0; i < s->count; i++)
        lane_set(&s->result, s->lane, i, lane_get(&s->b, narrow_lane(s), i));
}

void simd_extract(struct simd *s)
{
    s->result.u64[0] = lane_get(&s->b, s->lane, s->imm & (s->count - 1));
}

void simd_insert(struct simd *s)
{
    copy_lane(s, s->imm & (s->count - 1), &s->b, 0);
}

void simd_insert_single(struct simd *s)
{
    copy_lane(s, s->imm >> 4 & 3, &s->b, s->insn->rm == OPERAND_MEMORY ? 0 : s->imm >> 6);
    for (uint32_t i = 0; i < 4; i++)
        if (s->imm >> i & 1)
            s->result.u32[i] = 0;
}

void simd_sign_mask(struct simd *s)
{
    uint64_t mask = 0;
    for (uint32_t i = 0; i < s->count; i++)
        mask |= (uint64_t)(s->b.u8[(i + 1) * s->lane - 1] >> 7) << i;
    s->result.u64[0] = mask;
    if (s->half)
        s->whole_result->u64[0] |= mask << s->count;
}
