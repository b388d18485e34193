#include "vmm/emu/opcodes.h"

#define MODRM OPCODE_MODRM
#define LOCK OPCODE_LOCKABLE
#define NOT_64 OPCODE_NOT_64

/* clang-format off */
#define ROW3(op, size, dst, src, third, flags) {OP_##op, SIZE_##size, FORM_##dst, FORM_##src, FORM_##third, flags}
#define ROW(op, size, dst, src, flags) ROW3(op, size, dst, src, NONE, flags)
#define PLAIN(op, size, flags) ROW(op, size, NONE, NONE, flags)
/* The operation is in ModRM: see the functions below. */
#define GROUP(size, dst, src) ROW(INVALID, size, dst, src, MODRM)

#define ALU_ROWS(first, op, lock)                                                                                      \
    [first] = ROW(op, B, E, G, MODRM | (lock)), ROW(op, V, E, G, MODRM | (lock)),                                      \
    ROW(op, B, G, E, MODRM), ROW(op, V, G, E, MODRM), ROW(op, B, A, IB, 0), ROW(op, V, A, IZ, 0)

static const struct opcode_row one_byte_map[256] = {
    ALU_ROWS(0x00, ADD, LOCK), PLAIN(PUSH_SEGMENT, V, NOT_64), PLAIN(POP_SEGMENT, V, NOT_64),
    ALU_ROWS(0x08, OR, LOCK),  PLAIN(PUSH_SEGMENT, V, NOT_64),
    ALU_ROWS(0x10, ADC, LOCK), PLAIN(PUSH_SEGMENT, V, NOT_64), PLAIN(POP_SEGMENT, V, NOT_64),
    ALU_ROWS(0x18, SBB, LOCK), PLAIN(PUSH_SEGMENT, V, NOT_64), PLAIN(POP_SEGMENT, V, NOT_64),
    ALU_ROWS(0x20, AND, LOCK), [0x27] = PLAIN(DAA, B, NOT_64),
    ALU_ROWS(0x28, SUB, LOCK), [0x2f] = PLAIN(DAS, B, NOT_64),
    ALU_ROWS(0x30, XOR, LOCK), [0x37] = PLAIN(AAA, B, NOT_64),
    ALU_ROWS(0x38, CMP, 0),    [0x3f] = PLAIN(AAS, B, NOT_64),
    [0x40 ... 0x47] = ROW(INC, V, Z, NONE, NOT_64),
    [0x48 ... 0x4f] = ROW(DEC, V, Z, NONE, NOT_64),
    [0x50 ... 0x57] = ROW(PUSH, STACK, NONE, Z, 0),
    [0x58 ... 0x5f] = ROW(POP, STACK, Z, NONE, 0),
    [0x60] = PLAIN(PUSHA, V, NOT_64), PLAIN(POPA, V, NOT_64),
    [0x62] = ROW(BOUND, V, G, M, MODRM | NOT_64), ROW(ARPL, W, E, G, MODRM),
    [0x68] = ROW(PUSH, STACK, NONE, IZ, 0), ROW3(IMUL, V, G, E, IZ, MODRM),
    [0x6a] = ROW(PUSH, STACK, NONE, IB, 0), ROW3(IMUL, V, G, E, IB, MODRM),
    [0x6c] = PLAIN(INS, B, 0), PLAIN(INS, Z, 0), PLAIN(OUTS, B, 0), PLAIN(OUTS, Z, 0),
    [0x70 ... 0x7f] = ROW(JCC, BRANCH, NONE, JB, 0),
    [0x80] = GROUP(B, E, IB), GROUP(V, E, IZ), ROW(INVALID, B, E, IB, MODRM | NOT_64), GROUP(V, E, IB),
    [0x84] = ROW(TEST, B, E, G, MODRM), ROW(TEST, V, E, G, MODRM),
    [0x86] = ROW(XCHG, B, E, G, MODRM | LOCK), ROW(XCHG, V, E, G, MODRM | LOCK),
    [0x88] = ROW(MOV, B, E, G, MODRM), ROW(MOV, V, E, G, MODRM), ROW(MOV, B, G, E, MODRM), ROW(MOV, V, G, E, MODRM),
    [0x8c] = ROW(MOV_FROM_SEGMENT, V, E, NONE, MODRM), ROW(LEA, V, G, M, MODRM),
    [0x8e] = ROW(MOV_TO_SEGMENT, W, NONE, E, MODRM), ROW(POP, STACK, E, NONE, MODRM),
    [0x90 ... 0x97] = ROW(XCHG, V, Z, A, 0),
    [0x98] = PLAIN(CBW, V, 0), PLAIN(CWD, V, 0), ROW(CALL_FAR, V, NONE, FAR, NOT_64), PLAIN(FP, V, 0),
    [0x9c] = PLAIN(PUSHF, STACK, 0), PLAIN(POPF, STACK, 0), PLAIN(SAHF, B, 0), PLAIN(LAHF, B, 0),
    [0xa0] = ROW(MOV, B, A, O, 0), ROW(MOV, V, A, O, 0), ROW(MOV, B, O, A, 0), ROW(MOV, V, O, A, 0),
    [0xa4] = PLAIN(MOVS, B, 0), PLAIN(MOVS, V, 0), PLAIN(CMPS, B, 0), PLAIN(CMPS, V, 0),
    [0xa8] = ROW(TEST, B, A, IB, 0), ROW(TEST, V, A, IZ, 0), PLAIN(STOS, B, 0), PLAIN(STOS, V, 0),
    [0xac] = PLAIN(LODS, B, 0), PLAIN(LODS, V, 0), PLAIN(SCAS, B, 0), PLAIN(SCAS, V, 0),
    [0xb0 ... 0xb7] = ROW(MOV, B, Z, IB, 0),
    [0xb8 ... 0xbf] = ROW(MOV, V, Z, IV, 0),
    [0xc0] = GROUP(B, E, UB), GROUP(V, E, UB), ROW(RET, BRANCH, NONE, UW, 0), PLAIN(RET, BRANCH, 0),
    [0xc4 ... 0xc5] = ROW(LOAD_FAR_POINTER, V, G, M, MODRM | NOT_64),
    [0xc6] = ROW(MOV, B, E, IB, MODRM), ROW(MOV, V, E, IZ, MODRM),
    [0xc8] = ROW(ENTER, STACK, NONE, FRAME, 0), PLAIN(LEAVE, STACK, 0),
    [0xca] = ROW(RET_FAR, V, NONE, UW, 0), PLAIN(RET_FAR, V, 0),
    [0xcc] = PLAIN(INT3, V, 0), ROW(INT, V, NONE, UB, 0), PLAIN(INTO, V, NOT_64), PLAIN(IRET, V, 0),
    [0xd0] = GROUP(B, E, ONE), GROUP(V, E, ONE), GROUP(B, E, CL), GROUP(V, E, CL),
    [0xd4] = ROW(AAM, B, NONE, UB, NOT_64), ROW(AAD, B, NONE, UB, NOT_64), PLAIN(SALC, B, NOT_64), PLAIN(XLAT, B, 0),
    [0xd8 ... 0xdf] = PLAIN(FP, V, MODRM),
    [0xe0] = ROW(LOOPNE, BRANCH, NONE, JB, 0), ROW(LOOPE, BRANCH, NONE, JB, 0),
    [0xe2] = ROW(LOOP, BRANCH, NONE, JB, 0), ROW(JRCXZ, BRANCH, NONE, JB, 0),
    [0xe4] = ROW(IN, B, NONE, UB, 0), ROW(IN, Z, NONE, UB, 0), ROW(OUT, B, NONE, UB, 0), ROW(OUT, Z, NONE, UB, 0),
    [0xe8] = ROW(CALL, BRANCH, NONE, JZ, 0), ROW(JMP, BRANCH, NONE, JZ, 0),
    [0xea] = ROW(JMP_FAR, V, NONE, FAR, NOT_64), ROW(JMP, BRANCH, NONE, JB, 0),
    [0xec] = ROW(IN, B, NONE, DX, 0), ROW(IN, Z, NONE, DX, 0), ROW(OUT, B, NONE, DX, 0), ROW(OUT, Z, NONE, DX, 0),
    [0xf1] = PLAIN(INT1, V, 0),
    [0xf4] = PLAIN(HLT, V, 0), PLAIN(CMC, V, 0), GROUP(B, E, NONE), GROUP(V, E, NONE),
    [0xf8] = PLAIN(CLC, V, 0), PLAIN(STC, V, 0), PLAIN(CLI, V, 0), PLAIN(STI, V, 0),
    [0xfc] = PLAIN(CLD, V, 0), PLAIN(STD, V, 0), GROUP(B, E, NONE), GROUP(V, E, NONE),
};

#define SIMD PLAIN(FP, V, MODRM)
#define SIMD_IMMEDIATE ROW3(FP, V, NONE, NONE, UB, MODRM)

static const struct opcode_row two_byte_map[256] = {
    [0x00] = GROUP(V, NONE, NONE), GROUP(V, NONE, NONE),
    [0x02] = ROW(LAR, V, G, E, MODRM), ROW(LSL, V, G, E, MODRM),
    [0x05] = PLAIN(SYSCALL, V, 0), PLAIN(CLTS, V, 0), PLAIN(SYSRET, Y, 0), PLAIN(WBINVD, V, 0), PLAIN(WBINVD, V, 0),
    [0x0d] = PLAIN(NOP, V, MODRM),
    [0x10 ... 0x17] = SIMD,
    [0x18 ... 0x1f] = PLAIN(NOP, V, MODRM),
    [0x20] = ROW(MOV_FROM_CR, MODE, R, NONE, MODRM), ROW(MOV_FROM_DR, MODE, R, NONE, MODRM),
    [0x22] = ROW(MOV_TO_CR, MODE, NONE, R, MODRM), ROW(MOV_TO_DR, MODE, NONE, R, MODRM),
    [0x28 ... 0x2f] = SIMD,
    [0x30] = PLAIN(WRMSR, V, 0), PLAIN(RDTSC, V, 0), PLAIN(RDMSR, V, 0), PLAIN(RDPMC, V, 0),
    [0x34] = PLAIN(SYSENTER, V, 0), PLAIN(SYSEXIT, Y, 0),
    [0x40 ... 0x4f] = ROW(CMOV, V, G, E, MODRM),
    [0x50 ... 0x6f] = SIMD,
    [0x70 ... 0x73] = SIMD_IMMEDIATE,
    [0x74 ... 0x76] = SIMD,
    [0x77] = PLAIN(FP, V, 0),
    [0x7c ... 0x7f] = SIMD,
    [0x80 ... 0x8f] = ROW(JCC, BRANCH, NONE, JZ, 0),
    [0x90 ... 0x9f] = ROW(SETCC, B, E, NONE, MODRM),
    [0xa0] = PLAIN(PUSH_SEGMENT, STACK, 0), PLAIN(POP_SEGMENT, STACK, 0), PLAIN(CPUID, V, 0), ROW(BT, V, E, G, MODRM),
    [0xa4] = ROW3(SHLD, V, E, G, UB, MODRM), ROW3(SHLD, V, E, G, CL, MODRM),
    [0xa8] = PLAIN(PUSH_SEGMENT, STACK, 0), PLAIN(POP_SEGMENT, STACK, 0),
    [0xab] = ROW(BTS, V, E, G, MODRM | LOCK), ROW3(SHRD, V, E, G, UB, MODRM), ROW3(SHRD, V, E, G, CL, MODRM),
    [0xae] = GROUP(V, NONE, NONE), ROW3(IMUL, V, G, E, DST, MODRM),
    [0xb0] = ROW(CMPXCHG, B, E, G, MODRM | LOCK), ROW(CMPXCHG, V, E, G, MODRM | LOCK),
    [0xb2] = ROW(LOAD_FAR_POINTER, V, G, M, MODRM), ROW(BTR, V, E, G, MODRM | LOCK),
    [0xb4 ... 0xb5] = ROW(LOAD_FAR_POINTER, V, G, M, MODRM),
    [0xb6] = ROW(MOVZX, V, G, E, MODRM | OPCODE_BYTE_SOURCE), ROW(MOVZX, V, G, E, MODRM | OPCODE_WORD_SOURCE),
    [0xb8] = ROW(POPCNT, V, G, E, MODRM),
    [0xba] = GROUP(V, E, UB), ROW(BTC, V, E, G, MODRM | LOCK), ROW(BSF, V, G, E, MODRM), ROW(BSR, V, G, E, MODRM),
    [0xbe] = ROW(MOVSX, V, G, E, MODRM | OPCODE_BYTE_SOURCE), ROW(MOVSX, V, G, E, MODRM | OPCODE_WORD_SOURCE),
    [0xc0] = ROW(XADD, B, E, G, MODRM | LOCK), ROW(XADD, V, E, G, MODRM | LOCK),
    [0xc2] = SIMD_IMMEDIATE, ROW(MOV, Y, M, G, MODRM),
    [0xc4 ... 0xc6] = SIMD_IMMEDIATE,
    [0xc7] = ROW(CMPXCHG8B, Y, M, NONE, MODRM | LOCK),
    [0xc8 ... 0xcf] = ROW(BSWAP, V, Z, NONE, 0),
    [0xd0 ... 0xfe] = SIMD,
};

static const struct opcode_row group_ff[8] = {
    ROW(INC, V, E, NONE, LOCK), ROW(DEC, V, E, NONE, LOCK),
    ROW(CALL_INDIRECT, BRANCH, NONE, E, 0), ROW(CALL_FAR, V, NONE, M, 0),
    ROW(JMP_INDIRECT, BRANCH, NONE, E, 0), ROW(JMP_FAR, V, NONE, M, 0),
    ROW(PUSH, STACK, NONE, E, 0),
};

static const struct opcode_row group_f6[8] = {
    ROW(TEST, V, E, IZ, 0), ROW(TEST, V, E, IZ, 0), ROW(NOT, V, E, NONE, LOCK), ROW(NEG, V, E, NONE, LOCK),
    ROW(MUL, V, NONE, E, 0), ROW(IMUL1, V, NONE, E, 0), ROW(DIV, V, NONE, E, 0), ROW(IDIV, V, NONE, E, 0),
};

static const struct opcode_row group_0f00[8] = {
    ROW(SLDT, V, E, NONE, 0), ROW(STR, V, E, NONE, 0), ROW(LLDT, W, NONE, E, 0), ROW(LTR, W, NONE, E, 0),
    ROW(VERR, W, NONE, E, 0), ROW(VERW, W, NONE, E, 0),
};

static const struct opcode_row group_0f01[8] = {
    ROW(SGDT, V, M, NONE, 0), ROW(SIDT, V, M, NONE, 0), ROW(LGDT, V, NONE, M, 0), ROW(LIDT, V, NONE, M, 0),
    ROW(SMSW, V, E, NONE, 0), [6] = ROW(LMSW, W, NONE, E, 0), ROW(INVLPG, B, NONE, M, 0),
};
/* clang-format on */

#define INVALID_ROW ((struct opcode_row){0})

bool opcode_has_modrm(const struct insn *insn)
{
    if (insn->map > MAP_0F || insn->vex)
        return insn->map > MAP_0F || insn->opcode != 0x77;
    return (insn->map == MAP_0F ? two_byte_map : one_byte_map)[insn->opcode].flags & MODRM;
}

static struct opcode_row lookup_one_byte(const struct insn *insn, uint32_t code_size)
{
    struct opcode_row row = one_byte_map[insn->opcode];
    const uint32_t extension = insn->modrm >> 3 & 7;

    switch (insn->opcode) {
    case 0x63: return code_size == 8 ? (struct opcode_row)ROW(MOVSX, V, G, E, 0) : row;
    case 0x80 ... 0x83:
        row.op = OP_ADD + extension;
        row.flags |= row.op == OP_CMP ? 0 : LOCK;
        return row;
    case 0x8c: return extension > SEG_GS ? INVALID_ROW : row;
    case 0x8e: return extension > SEG_GS || extension == SEG_CS ? INVALID_ROW : row;
    case 0x8f:
    case 0xc6:
    case 0xc7: return extension ? INVALID_ROW : row;
    case 0x90:
        /* As on Intel, the vendor that CPUID names. On AMD, REX.B makes an exchange of this too. */
        if (insn->prefix == PREFIX_F3)
            return (struct opcode_row){.op = OP_PAUSE};
        return insn->rex & REX_B ? row : (struct opcode_row){.op = OP_NOP};
    case 0xc0 ... 0xc1:
    case 0xd0 ... 0xd3: row.op = OP_ROL + extension == OP_SAL ? OP_SHL : OP_ROL + extension; return row;
    case 0xf6:
        row = group_f6[extension];
        row.size = SIZE_B;
        row.src = row.op == OP_TEST ? FORM_IB : row.src;
        return row;
    case 0xf7: return group_f6[extension];
    case 0xfe:
        row = extension < 2 ? group_ff[extension] : INVALID_ROW;
        row.size = SIZE_B;
        return row;
    case 0xff: return group_ff[extension];
    default: return row;
    }
}

static struct opcode_row lookup_0fae(const struct insn *insn)
{
    const uint32_t extension = insn->modrm >> 3 & 7;
    if (insn->prefix != PREFIX_NONE)
        return INVALID_ROW;
    if (insn->modrm >= 0xc0)
        return extension >= 5 ? (struct opcode_row){.op = OP_FENCE} : INVALID_ROW;
    if (extension == 7)
        return (struct opcode_row)ROW(CLFLUSH, B, NONE, M, 0);
    return extension < 6 ? (struct opcode_row)SIMD : INVALID_ROW;
}

static struct opcode_row lookup_0f01(const struct insn *insn, uint32_t code_size)
{
    const bool bare = insn->prefix == PREFIX_NONE;
    switch (insn->modrm) {
    case 0xca: return (struct opcode_row){.op = bare ? OP_CLAC : OP_INVALID};
    case 0xcb: return (struct opcode_row){.op = bare ? OP_STAC : OP_INVALID};
    case 0xd0: return (struct opcode_row){.op = bare ? OP_XGETBV : OP_INVALID};
    case 0xd1: return (struct opcode_row){.op = bare ? OP_XSETBV : OP_INVALID};
    case 0xf8: return (struct opcode_row){.op = code_size == 8 ? OP_SWAPGS : OP_INVALID};
    case 0xf9: return (struct opcode_row){.op = OP_RDTSCP};
    default: return group_0f01[insn->modrm >> 3 & 7];
    }
}

static struct opcode_row lookup_two_byte(const struct insn *insn, uint32_t code_size)
{
    struct opcode_row row = two_byte_map[insn->opcode];
    const uint32_t extension = insn->modrm >> 3 & 7;

    switch (insn->opcode) {
    case 0x00: return group_0f00[extension];
    case 0x01: return lookup_0f01(insn, code_size);
    case 0xae: return lookup_0fae(insn);
    case 0xb8: return insn->prefix == PREFIX_F3 ? row : INVALID_ROW;
    case 0xba:
        row.op = extension < 4 ? OP_INVALID : OP_BT + extension - 4;
        row.flags |= row.op == OP_BT ? 0 : LOCK;
        return row;
    case 0xbc:
    case 0xbd: row.op = insn->prefix != PREFIX_F3 ? row.op : row.op == OP_BSF ? OP_TZCNT : OP_LZCNT; return row;
    case 0xc3: return insn->prefix == PREFIX_NONE ? row : INVALID_ROW;
    case 0xc7: return extension == 1 ? row : INVALID_ROW;
    default: return row;
    }
}

static struct opcode_row lookup_0f38(const struct insn *insn)
{
    if (insn->opcode < 0xf0)
        return (struct opcode_row)SIMD;
    if (insn->opcode > 0xf1 || insn->prefix == PREFIX_F3)
        return INVALID_ROW;
    if (insn->prefix == PREFIX_F2)
        return (struct opcode_row)ROW(CRC32, V, G, E, insn->opcode == 0xf0 ? OPCODE_BYTE_SOURCE : 0);
    return insn->opcode == 0xf0 ? (struct opcode_row)ROW(MOVBE, V, G, M, 0) : (struct opcode_row)ROW(MOVBE, V, M, G, 0);
}

/* BMI1 and BMI2, from 0f 38 f0 on. */
static struct opcode_row lookup_bit_manipulation(const struct insn *insn)
{
    static const uint8_t ops[16][4] = {
        [2] = {OP_ANDN},
        [5] = {[PREFIX_NONE] = OP_BZHI, [PREFIX_F3] = OP_PEXT, [PREFIX_F2] = OP_PDEP},
        [6] = {[PREFIX_F2] = OP_MULX},
        [7] = {[PREFIX_NONE] = OP_BEXTR, [PREFIX_66] = OP_SHLX, [PREFIX_F3] = OP_SARX, [PREFIX_F2] = OP_SHRX},
    };
    const uint32_t extension = insn->modrm >> 3 & 7;
    if (insn->opcode == 0xf3 && insn->prefix == PREFIX_NONE && extension >= 1 && extension <= 3)
        return (struct opcode_row){OP_BLSR + extension - 1, SIZE_Y, FORM_B, FORM_E, FORM_NONE, 0};
    return (struct opcode_row){ops[insn->opcode % 16][insn->prefix], SIZE_Y, FORM_G, FORM_E, FORM_B, 0};
}

static struct opcode_row lookup_vex(const struct insn *insn)
{
    if (insn->map == MAP_0F && insn->opcode == 0xae)
        return (insn->modrm >> 3 & 6) == 2 && !insn->vex_256 && !insn->vex_register ? (struct opcode_row)SIMD
                                                                                    : INVALID_ROW;
    if (insn->map == MAP_0F)
        return two_byte_map[insn->opcode].op == OP_FP ? two_byte_map[insn->opcode] : INVALID_ROW;
    if (insn->opcode < 0xf0)
        return insn->map == MAP_0F38 ? (struct opcode_row)SIMD : (struct opcode_row)SIMD_IMMEDIATE;
    if (insn->vex_256)
        return INVALID_ROW;
    if (insn->map == MAP_0F38)
        return lookup_bit_manipulation(insn);
    return insn->opcode == 0xf0 && insn->prefix == PREFIX_F2 && !insn->vex_register
               ? (struct opcode_row)ROW3(RORX, Y, G, E, UB, 0)
               : INVALID_ROW;
}

struct opcode_row opcode_lookup(const struct insn *insn, uint32_t code_size)
{
    if (insn->vex)
        return lookup_vex(insn);
    switch (insn->map) {
    case MAP_ONE_BYTE: return lookup_one_byte(insn, code_size);
    case MAP_0F: return lookup_two_byte(insn, code_size);
    case MAP_0F38: return lookup_0f38(insn);
    default: return (struct opcode_row)SIMD_IMMEDIATE;
    }
}
