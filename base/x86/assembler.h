/* An assembler for x86-64 machine code. The caller makes sure that the buffer has room. */
#pragma once

#include "base/util.h"
#include "base/x86/encoding.h"

enum host_register {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    NO_REGISTER,
    AH = 20, /* an instruction with one of these four cannot have a REX prefix */
    CH,
    DH,
    BH,
};

/* Pass this as `reg` for an instruction whose ModRM byte holds part of its opcode (the manual's /0 to /7). */
#define EXTENSION(number) (32u + (number))

/* An operand that ModRM can encode: the register `base`, or memory at base + (index << scale) + disp. */
struct asm_operand {
    bool memory;
    uint8_t base, index, scale;
    int32_t disp;
};

static inline struct asm_operand host_register(uint32_t number)
{
    return (struct asm_operand){.base = number, .index = NO_REGISTER};
}

static inline struct asm_operand host_indexed(uint32_t base, uint32_t index, uint32_t scale, int32_t disp)
{
    return (struct asm_operand){true, base, index, scale, disp};
}

static inline struct asm_operand host_memory(uint32_t base, int32_t disp)
{
    return host_indexed(base, NO_REGISTER, 0, disp);
}

static inline bool fits_int32(uint64_t value)
{
    return (int64_t)value == (int32_t)value;
}

/* An opcode is written as its last byte, combined with any of these flags. */
#define IN_MAP(map) ((uint32_t)(map) << 8) /* enum opcode_map */
#define WITH_PREFIX(byte) ((uint32_t)(byte) << 16)
#define BYTE_RM (1u << 24) /* the r/m operand is a byte, whatever the instruction's size */
#define SIZED (1u << 25)   /* this is the byte form; wider operands use the opcode after it */
#define VEX_256 (1u << 26)

enum host_opcode {
    HOST_MOVSXD = 0x63,
    HOST_IMUL_IMMEDIATE = 0x69,
    HOST_TEST = SIZED | 0x84,
    HOST_XCHG = SIZED | 0x86,
    HOST_STORE = SIZED | 0x88,
    HOST_LOAD = SIZED | 0x8a,
    HOST_LEA = 0x8d,
    HOST_CBW = 0x98,
    HOST_CWD = 0x99,
    HOST_SAHF = 0x9e,
    HOST_LAHF = 0x9f,
    HOST_REP_MOVS = WITH_PREFIX(0xf3) | SIZED | 0xa4,
    HOST_REP_STOS = WITH_PREFIX(0xf3) | SIZED | 0xaa,
    HOST_SHIFT = SIZED | 0xc0,
    HOST_RET = 0xc3,
    HOST_STORE_IMMEDIATE = SIZED | 0xc6,
    HOST_SHIFT_BY_CL = SIZED | 0xd2,
    HOST_UNARY = SIZED | 0xf6, /* test, -, not, neg, mul, imul, div, idiv */
    HOST_INC_DEC = SIZED | 0xfe,
    HOST_INDIRECT = 0xff, /* /2 is call, and /4 jmp */
    HOST_MOVUPS_LOAD = IN_MAP(1) | 0x10,
    HOST_MOVUPS_STORE = IN_MAP(1) | 0x11,
    HOST_MOVAPS_LOAD = IN_MAP(1) | 0x28,
    HOST_MOVAPS_STORE = IN_MAP(1) | 0x29,
    HOST_CMOV = IN_MAP(1) | 0x40,
    HOST_SETCC = IN_MAP(1) | BYTE_RM | 0x90,
    HOST_BT = IN_MAP(1) | 0xa3,    /* bts, btr and btc follow, 8 apart */
    HOST_MXCSR = IN_MAP(1) | 0xae, /* /2 loads, /3 stores */
    HOST_IMUL = IN_MAP(1) | 0xaf,
    HOST_CMPXCHG = IN_MAP(1) | SIZED | 0xb0,
    HOST_MOVZX8 = IN_MAP(1) | BYTE_RM | 0xb6,
    HOST_MOVZX16 = IN_MAP(1) | 0xb7,
    HOST_POPCNT = WITH_PREFIX(0xf3) | IN_MAP(1) | 0xb8,
    HOST_BT_IMMEDIATE = IN_MAP(1) | 0xba,
    HOST_MOVSX8 = IN_MAP(1) | BYTE_RM | 0xbe,
    HOST_MOVSX16 = IN_MAP(1) | 0xbf,
    HOST_XADD = IN_MAP(1) | SIZED | 0xc0,
    HOST_CMPXCHG16B = IN_MAP(1) | 0xc7,
    HOST_MOVD_STORE = WITH_PREFIX(0x66) | IN_MAP(1) | 0x7e,
    HOST_PANDN = WITH_PREFIX(0x66) | IN_MAP(1) | 0xdf,
    HOST_PCMPEQD = WITH_PREFIX(0x66) | IN_MAP(1) | 0x76,
    HOST_PTEST = WITH_PREFIX(0x66) | IN_MAP(2) | 0x17,
    HOST_RORX = WITH_PREFIX(0xf2) | IN_MAP(3) | 0xf0,
    HOST_CRC32 = WITH_PREFIX(0xf2) | IN_MAP(2) | SIZED | 0xf0,
};

/* These take the register from the low bits of the opcode. */
enum host_short_opcode {
    HOST_PUSH = 0x50,
    HOST_POP = 0x58,
    HOST_LOAD_IMMEDIATE = 0xb8,
    HOST_BSWAP = IN_MAP(1) | 0xc8,
};

enum host_alu {
    ALU_ADD,
    ALU_OR,
    ALU_ADC,
    ALU_SBB,
    ALU_AND,
    ALU_SUB,
    ALU_XOR,
    ALU_CMP,
};

enum host_shift {
    SHIFT_LEFT = 4,
    SHIFT_RIGHT = 5,
    SHIFT_SIGNED = 7,
};

/* Condition codes as jcc encodes them. Flipping the lowest bit gives the opposite condition. */
enum host_condition {
    IF_OVERFLOW = 0,
    IF_BELOW = 2,
    IF_NOT_BELOW = 3,
    IF_EQUAL = 4,
    IF_NOT_EQUAL = 5,
    IF_NOT_ABOVE = 6,
    IF_ABOVE = 7,
    IF_LESS = 12,
    IF_NOT_LESS = 13,
    IF_NOT_GREATER = 14,
    IF_GREATER = 15,
    ALWAYS = 16,
};

struct assembler {
    uint8_t *next;
};

/* `size` is the width of the operands in bytes. For a vector instruction it is 4, or 8 to set REX.W. */
void asm_modrm(struct assembler *as, uint32_t opcode, uint32_t size, uint32_t reg, struct asm_operand rm);
/* The same with a VEX prefix, which names the register `second`, or 0 if the instruction takes none. */
void asm_vex(struct assembler *as, uint32_t opcode, uint32_t size, uint32_t reg, uint32_t second,
             struct asm_operand rm);
void asm_short(struct assembler *as, enum host_short_opcode opcode, uint32_t size, uint32_t reg);
void asm_plain(struct assembler *as, uint32_t opcode, uint32_t size);
/* vzeroupper, or vzeroall. */
void asm_vzero(struct assembler *as, bool all);
void asm_immediate(struct assembler *as, uint64_t value, uint32_t bytes);

/* At least one of `to` and `from` must be a register. */
void asm_move(struct assembler *as, uint32_t size, struct asm_operand to, struct asm_operand from);
void asm_alu(struct assembler *as, enum host_alu op, uint32_t size, struct asm_operand to, struct asm_operand from);
void asm_alu_immediate(struct assembler *as, enum host_alu op, uint32_t size, struct asm_operand to, int32_t value);
void asm_shift(struct assembler *as, uint32_t which, uint32_t size, struct asm_operand to, uint8_t count);
void asm_test_immediate(struct assembler *as, uint32_t size, struct asm_operand place, int32_t value);
/* Loads a constant into a register without changing the flags. */
void asm_constant(struct assembler *as, uint32_t reg, uint64_t value);
void asm_store_immediate(struct assembler *as, uint32_t size, struct asm_operand to, int32_t value);

/*
 * Emits a jump and returns the address just past it, which asm_aim takes to set its target later. With a NULL target
 * the jump goes to the next instruction.
 */
uint8_t *asm_jump(struct assembler *as, enum host_condition condition, const uint8_t *target);
/* The same for a call. */
uint8_t *asm_call(struct assembler *as, const uint8_t *target);
void asm_aim(uint8_t *jump, const uint8_t *target);
/* The same in two bytes, for a target that soon follows. asm_land_short sets that to the next instruction. */
uint8_t *asm_short_jump(struct assembler *as, enum host_condition condition);
void asm_land_short(const struct assembler *as, uint8_t *jump);
