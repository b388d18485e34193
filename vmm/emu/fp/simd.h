/*
 * MMX, SSE and AVX. One table gives each instruction's operands and the function that computes its result. The
 * interpreter fetches and stores operands by it, and the JIT re-encodes instructions by it. An instruction of
 * 256 bits is computed a half at a time.
 */
#pragma once

#include "vmm/emu/cpu.h"
#include "vmm/emu/fp/real.h"

#define MXCSR_DAZ (1u << 6)
#define MXCSR_MASK_SHIFT 7
#define MXCSR_MASKS (0x3fu << MXCSR_MASK_SHIFT)
#define MXCSR_ROUNDING_SHIFT 13
#define MXCSR_FTZ (1u << 15)
#define MXCSR_WRITABLE 0xffffu

/* The operands and the result of one instruction while it runs. */
struct simd {
    union vector a,
        b; /* the first source, which without VEX is the destination, and the last; zero beyond their widths */
    union vector result; /* starts as `a` */
    uint32_t half;       /* which one those three are */
    union vector whole_a[2], whole_b[2], whole_result[2];
    uint32_t size;  /* of a whole register: 8 or 16 bytes */
    uint32_t lane;  /* bytes */
    uint32_t count; /* of lanes that are computed */
    uint8_t imm;
    uint32_t width; /* of the whole memory operand */
    struct float_env env;
    uint64_t status; /* RFLAGS, for SIMD_FLAGS */
    struct cpu *cpu;
    const struct insn *insn;
};

enum simd_register {
    SIMD_XMM,
    SIMD_MMX,
    SIMD_GPR,
};

enum simd_trait {
    SIMD_STORE = 1 << 0, /* ModRM's rm is the destination */
    SIMD_UNALIGNED = 1 << 1,
    SIMD_MEMORY_ONLY = 1 << 2,
    SIMD_REGISTER_ONLY = 1 << 3,
    SIMD_FLOAT = 1 << 4,     /* obeys and updates MXCSR */
    SIMD_SCALAR = 1 << 5,    /* computes one lane */
    SIMD_FLAGS = 1 << 6,     /* sets the status flags */
    SIMD_NO_RESULT = 1 << 7, /* does not write its destination */
    SIMD_GROUP = 1 << 8,     /* ModRM's reg is part of the opcode */
    SIMD_IMPLICIT = 1 << 9,  /* has operands that ModRM does not name */
    SIMD_VARIES = 1 << 10,   /* processors differ in its result */
    SIMD_MOVE = 1 << 11,     /* has no first source */

    /* With a VEX prefix. */
    SIMD_NO_VEX = 1 << 12,
    SIMD_VEX_ONLY = 1 << 13,
    SIMD_ONLY_128 = 1 << 14,
    SIMD_ONLY_256 = 1 << 15,
    SIMD_W0 = 1 << 16,
    SIMD_W1 = 1 << 17,
    SIMD_WIDENS = 1 << 18,       /* each half takes the next `width` bytes of the source */
    SIMD_NARROWS = 1 << 19,      /* each half gives eight bytes of the result */
    SIMD_ONE_SOURCE = 1 << 20,   /* both halves take the same `width` bytes */
    SIMD_MASKED = 1 << 21,       /* it makes its own accesses to memory */
    SIMD_FUSED = 1 << 22,        /* the destination is a third source */
    SIMD_IN_IMMEDIATE = 1 << 23, /* the immediate names a register */
};

struct simd_op {
    void (*compute)(struct simd *s);
    uint8_t lane;    /* 0 if REX.W chooses 4 or 8 */
    uint8_t width;   /* of a memory operand, with 128 bits; 0 if REX.W chooses 4 or 8 */
    uint8_t reg, rm; /* enum simd_register */
    uint32_t traits;
};

/* Returns the instruction's row in the table, or NULL if there is no such instruction. */
const struct simd_op *simd_find(const struct insn *insn);
void simd_execute(struct cpu *cpu, const struct insn *insn);

/* Raises #UD or #NM unless AVX may run. */
void simd_check_avx(struct cpu *cpu);

/* The size of the memory operand, and the alignment that it must have. */
uint32_t simd_width(const struct simd_op *op, const struct insn *insn);
uint32_t simd_alignment(const struct simd_op *op, const struct insn *insn);

static inline bool simd_is_256(const struct simd_op *op, const struct insn *insn)
{
    return insn->vex_256 && !(op->traits & SIMD_SCALAR);
}

static inline uint32_t simd_register_count(const struct cpu *cpu)
{
    return cpu->regs.code_size == 8 ? 16 : 8;
}

/* The register that the top of the immediate names. */
static inline uint32_t simd_fourth_register(const struct cpu *cpu, const struct insn *insn)
{
    return (insn->imm >> 4) % simd_register_count(cpu);
}

static inline uint64_t lane_get(const union vector *v, uint32_t lane, uint32_t i)
{
    return lane == 1 ? v->u8[i] : lane == 2 ? v->u16[i] : lane == 4 ? v->u32[i] : v->u64[i];
}

/* A lane of a pair of halves. */
static inline uint64_t whole_lane(const union vector halves[2], uint32_t lane, uint32_t i)
{
    return lane_get(&halves[i * lane / sizeof *halves], lane, i % (sizeof *halves / lane));
}

static inline int64_t lane_signed(const union vector *v, uint32_t lane, uint32_t i)
{
    return lane == 1   ? (int8_t)v->u8[i]
           : lane == 2 ? (int16_t)v->u16[i]
           : lane == 4 ? (int32_t)v->u32[i]
                       : (int64_t)v->u64[i];
}

static inline void lane_set(union vector *v, uint32_t lane, uint32_t i, uint64_t value)
{
    if (lane == 1)
        v->u8[i] = value;
    else if (lane == 2)
        v->u16[i] = value;
    else if (lane == 4)
        v->u32[i] = value;
    else
        v->u64[i] = value;
}

/* clang-format off */
#define SIMD_FUNCTIONS(X)                                                                                              \
    /* simd_integer.c */                                                                                               \
    X(add) X(subtract) X(add_signed) X(subtract_signed) X(add_unsigned) X(subtract_unsigned) X(average)                \
    X(and) X(and_not) X(or) X(xor) X(equal) X(greater) X(min_signed) X(max_signed) X(min_unsigned) X(max_unsigned)     \
    X(absolute) X(apply_sign) X(multiply_low) X(multiply_high) X(multiply_high_unsigned) X(multiply_round)             \
    X(multiply_even) X(multiply_even_unsigned) X(multiply_add_words) X(multiply_add_bytes)                             \
    X(shift_left) X(shift_right) X(shift_signed) X(shift_immediate)                                                    \
    X(pair_add) X(pair_subtract) X(pair_add_signed) X(pair_subtract_signed)                                            \
    X(sum_differences) X(sliding_differences) X(find_minimum) X(test) X(compare_strings) \
    X(shift_each_left) X(shift_each_right) X(shift_each_signed) X(test_signs)                              \
    /* simd_move.c */                                                                                                  \
    X(move) X(move_low) X(move_scalar) X(move_to_low) X(move_to_high) X(move_from_high) X(move_masked)                 \
    X(duplicate_even) X(duplicate_odd) X(interleave_low) X(interleave_high) X(pack_signed) X(pack_unsigned)            \
    X(shuffle_low) X(shuffle_high) X(shuffle_both) X(shuffle_bytes) X(align) X(blend) X(blend_variable)                \
    X(extend_signed) X(extend_zero) X(extract) X(insert) X(insert_single) X(sign_mask) \
    /* simd_across.c */ \
    X(broadcast) X(permute_in_half) X(permute_by_immediate) X(permute_words) X(permute_quads) X(permute_halves) \
    X(insert_half) X(extract_half) X(load_masked) X(store_masked) X(gather) \
    /* simd_cipher.c */ \
    X(aes_round) X(aes_unmix) X(aes_key) X(multiply_carryless)                                \
    /* simd_float.c */                                                                                                 \
    X(float_add) X(float_subtract) X(float_multiply) X(float_divide) X(float_sqrt) X(float_min) X(float_max)           \
    X(float_reciprocal) X(float_reciprocal_sqrt) X(float_round) X(float_compare) X(float_order) X(float_order_quiet)   \
    X(float_add_subtract) X(float_pair_add) X(float_pair_subtract) X(float_dot_product)                                \
    X(float_widen) X(float_narrow) X(float_from_integer) X(float_to_integer) X(float_truncate) \
    X(float_from_half) X(float_to_half) X(float_fused)
/* clang-format on */

#define X(name) void simd_##name(struct simd *s);
SIMD_FUNCTIONS(X)
#undef X

/* Regroups the lanes for a horizontal operation: the first of each pair goes to `a`, the second to `b`. */
void simd_split_pairs(struct simd *s);
