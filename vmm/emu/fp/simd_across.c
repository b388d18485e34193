/* AVX's instructions that move lanes across the halves of a register, or between memory and the lanes that a mask
 * picks. */
#include "vmm/emu/access.h"
#include "vmm/emu/fp/simd.h"

void simd_broadcast(struct simd *s)
{
    for (uint32_t i = 0; i < s->count; i++)
        lane_set(&s->result, s->lane, i, lane_get(&s->b, s->lane, 0));
}

/* vpermilpd chooses by the second bit. */
void simd_permute_in_half(struct simd *s)
{
    for (uint32_t i = 0; i < s->count; i++)
        lane_set(&s->result, s->lane, i, lane_get(&s->a, s->lane, (lane_get(&s->b, s->lane, i) & 3) * s->count / 4));
}

void simd_permute_by_immediate(struct simd *s)
{
    for (uint32_t i = 0; i < 2; i++)
        s->result.u64[i] = s->b.u64[s->imm >> (2 * s->half + i) & 1];
}

void simd_permute_words(struct simd *s)
{
    for (uint32_t i = 0; i < 4; i++)
        s->result.u32[i] = whole_lane(s->whole_b, 4, s->a.u32[i] % 8);
}

void simd_permute_quads(struct simd *s)
{
    for (uint32_t i = 0; i < 2; i++)
        s->result.u64[i] = whole_lane(s->whole_b, 8, s->imm >> 2 * (2 * s->half + i) & 3);
}

void simd_permute_halves(struct simd *s)
{
    const uint32_t choice = s->imm >> 4 * s->half;
    s->result = choice & 8 ? (union vector){0} : (choice & 2 ? s->whole_b : s->whole_a)[choice & 1];
}

void simd_insert_half(struct simd *s)
{
    if (s->half == (s->imm & 1))
        s->result = s->b;
}

void simd_extract_half(struct simd *s)
{
    s->result = s->half ? (union vector){0} : s->whole_b[s->imm & 1];
}

/* ---- Masks: a lane that is not picked makes no access, and so cannot fault ---- */

static bool is_picked(const struct simd *s, const union vector mask[2], uint32_t i)
{
    return whole_lane(mask, s->lane, i) >> (8 * s->lane - 1);
}

static uint64_t lane_address(const struct simd *s, uint64_t offset)
{
    return linear_address(s->cpu, s->insn->segment,
                          (insn_offset(s->cpu, s->insn) + offset) & size_mask(s->insn->address_size));
}

void simd_load_masked(struct simd *s)
{
    for (uint32_t i = 0, at = s->half * s->count; i < s->count; i++, at++)
        lane_set(&s->result, s->lane, i,
                 is_picked(s, s->whole_a, at) ? mem_load(s->cpu, lane_address(s, at * s->lane), s->lane) : 0);
}

/* Nothing is stored unless all can be. */
void simd_store_masked(struct simd *s)
{
    const uint32_t count = s->half ? 0 : s->width / s->lane;
    for (uint32_t i = 0; i < count; i++)
        if (is_picked(s, s->whole_a, i))
            mem_probe(s->cpu, lane_address(s, i * s->lane), s->lane, ACCESS_WRITE);
    for (uint32_t i = 0; i < count; i++)
        if (is_picked(s, s->whole_a, i))
            mem_store(s->cpu, lane_address(s, i * s->lane), s->lane, whole_lane(s->whole_b, s->lane, i));
}

/* Each lane that is done leaves the mask, so after a fault the instruction goes on from there. */
void simd_gather(struct simd *s)
{
    const struct insn *const insn = s->insn;
    struct fp_state *const fp = &s->cpu->regs.fp;
    union vector *const to = fp->ymm[insn->reg], *const mask = fp->ymm[insn->vex_register];
    const uint32_t index_size = insn->opcode & 1 ? 8 : 4, count = s->width / MAX(index_size, s->lane);
    if (s->half)
        return;

    fp->uses_upper_halves |= insn->vex_256;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t index = sign_extend(whole_lane(fp->ymm[insn->src], index_size, i), 8 * index_size);
        if (is_picked(s, mask, i))
            lane_set(&to[i / s->count], s->lane, i % s->count,
                     mem_load(s->cpu, lane_address(s, index << insn->scale), s->lane));
        lane_set(&mask[i / s->count], s->lane, i % s->count, 0);
    }
    memset((uint8_t *)to + count * s->lane, 0, sizeof fp->ymm[0] - count * s->lane);
    memset(mask, 0, sizeof fp->ymm[0]);
}
