/* The x86 instruction decoder: x86-64-v3, in 16-, 32- and 64-bit code. */
#pragma once

#include "base/x86/encoding.h"
#include "vmm/x86.h"

/*
 * Each operation with its operands, where they are not the usual `dst` and `src`. The eight ALU operations and the
 * eight shifts are in the order of their encoding.
 */
/* clang-format off */
#define INSN_OPS(X)                                                                                                    \
    X(INVALID)  /* raises #UD */                                                                                       \
    X(TOO_LONG) /* raises #GP */                                                                                       \
    X(NOP)      /* hints, prefetches and endbr too; touches no memory */                                               \
    X(ADD) X(OR) X(ADC) X(SBB) X(AND) X(SUB) X(XOR) X(CMP)                                                             \
    X(ROL) X(ROR) X(RCL) X(RCR) X(SHL) X(SHR) X(SAL) X(SAR) /* src is an immediate or CL; SAL is decoded as SHL */     \
    X(SHLD) X(SHRD)                                         /* the count is `third` */                                 \
    X(TEST) X(INC) X(DEC) X(NOT) X(NEG)                                                                                \
    X(MUL) X(IMUL1) X(DIV) X(IDIV) /* rDX:rAX and src */                                                               \
    X(IMUL)                        /* dst = src * third, which is dst or an immediate */                               \
    X(BT) X(BTS) X(BTR) X(BTC) X(BSF) X(BSR) X(POPCNT) X(BSWAP)                                                        \
    X(MOV) X(LEA) X(XCHG) X(XADD) X(CMPXCHG)                                                                           \
    X(MOVZX) X(MOVSX) X(CRC32) /* src has `source_size` */                                                             \
    X(CMPXCHG8B)               /* size is 4, or 8 for cmpxchg16b */                                                    \
    X(CMOV) X(SETCC) X(CBW) X(CWD) X(XLAT)                                                                             \
    X(DAA) X(DAS) X(AAA) X(AAS) X(AAM) X(AAD) X(SALC) X(BOUND)                                                         \
    X(LAHF) X(SAHF) X(CLC) X(STC) X(CMC) X(CLD) X(STD) X(CLI) X(STI)                                                   \
    X(PUSH) X(POP) X(PUSHA) X(POPA) X(PUSHF) X(POPF) X(LEAVE)                                                          \
    X(ENTER) /* imm, and the level in `disp` */                                                                        \
    X(MOVS) X(STOS) X(LODS) X(CMPS) X(SCAS) X(INS) X(OUTS)                                                             \
    X(IN) X(OUT) /* the port is src: an immediate or DX */                                                             \
    X(TZCNT) X(LZCNT) X(MOVBE) X(XGETBV) X(CLAC) X(STAC) /* x86-64-v3 begins here */ \
    X(ANDN) X(BEXTR) X(BZHI) X(PDEP) X(PEXT) X(SARX) X(SHLX) X(SHRX) X(RORX) /* dst = src op third */ \
    X(BLSR) X(BLSMSK) X(BLSI) \
    X(MULX) /* dst:third = rDX * src */ \
    X(FENCE) X(CLFLUSH) X(PAUSE) X(CPUID) X(RDTSC) X(RDTSCP)                                                           \
    X(FP) /* x87, MMX, SSE, AVX, and what saves and loads their state: see `map`, `opcode` and `modrm` */          \
    X(MOV_FROM_SEGMENT) X(PUSH_SEGMENT) /* the segment register is `reg` */                                            \
    X(SWAPGS) X(MOV_FROM_CR) X(MOV_FROM_DR) X(RDMSR) X(RDPMC) X(INVLPG) X(WBINVD)                                      \
    X(SGDT) X(SIDT) X(LGDT) X(LIDT) X(SLDT) X(STR) X(LLDT) X(LTR) X(SMSW)                                              \
    X(LAR) X(LSL) X(VERR) X(VERW) X(ARPL)                                                                              \
    /* From here on each ends its block. A direct branch has its target's absolute address in `imm`. */                \
    X(JCC) X(JMP) X(CALL) X(JMP_INDIRECT) X(CALL_INDIRECT)                                                             \
    X(RET) /* releases `imm` more bytes */                                                                             \
    X(LOOPNE) X(LOOPE) X(LOOP) X(JRCXZ)                                                                                \
    X(JMP_FAR) X(CALL_FAR) /* src is memory, or an immediate with the selector in `disp` */                            \
    X(RET_FAR) X(IRET) X(INT) X(INT3) X(INT1) X(INTO) X(HLT)                                                           \
    X(SYSCALL) X(SYSRET) X(SYSENTER) X(SYSEXIT)                                                                        \
    X(MOV_TO_SEGMENT) X(POP_SEGMENT) X(LOAD_FAR_POINTER)                                                               \
    X(MOV_TO_CR) X(MOV_TO_DR) X(LMSW) X(CLTS) X(WRMSR) X(XSETBV)
/* clang-format on */

enum insn_op {
#define X(name) OP_##name,
    INSN_OPS(X)
#undef X
    OP_COUNT,
};

/* 0 to 15 are the general registers, as enum vm_gpr has them. */
enum insn_operand {
    OPERAND_NONE = 16, /* as a base or an index it reads as zero */
    OPERAND_AH,
    OPERAND_CH,
    OPERAND_DH,
    OPERAND_BH,
    OPERAND_MEMORY,
    OPERAND_IMMEDIATE,
};

enum segment_register {
    SEG_ES,
    SEG_CS,
    SEG_SS,
    SEG_DS,
    SEG_FS,
    SEG_GS,
    SEG_FLAT, /* base 0: what 64-bit code uses for all but FS and GS */
    SEG_COUNT,
};

/* The last F2 or F3 if there is one, else 66. It selects an SSE instruction, and repeats a string instruction. */
enum insn_prefix {
    PREFIX_NONE,
    PREFIX_66,
    PREFIX_F3,
    PREFIX_F2,
};

struct cpu;
struct insn;
typedef void insn_fn(struct cpu *cpu, const struct insn *insn);

struct insn {
    insn_fn *run; /* set by interp_bind, and not by the decoder */
    uint64_t imm; /* extended as the instruction does it; zero-extended for OP_FP */
    int64_t disp; /* of a RIP-relative operand, the absolute address */

    uint8_t op; /* enum insn_op */
    uint8_t length;
    uint8_t size;            /* of the operands in bytes; for OP_FP 2 (by 66), 4 or 8 (by REX.W) */
    uint8_t source_size;     /* `size`, but for OP_MOVZX, OP_MOVSX and OP_CRC32 */
    uint8_t dst, src, third; /* enum insn_operand */

    /* The memory operand: segment:[base + (index << scale) + disp], cut to `address_size` bytes. */
    uint8_t base, index, scale, segment, address_size;

    /* The encoding. The condition of OP_JCC, OP_CMOV and OP_SETCC is the low four bits of `opcode`. */
    uint8_t map, opcode, prefix, rex, modrm;
    uint8_t reg, rm; /* ModRM's fields, extended by REX; `rm` is OPERAND_MEMORY unless mod is 3 */
    bool lock;       /* a misplaced one makes OP_INVALID */
    bool rip_relative;

    /* A VEX prefix also sets `map`, `prefix` and the bits of `rex`. A gather's vector of indexes is `src`. */
    bool vex, vex_256;
    uint8_t vex_register; /* 0 if it names none */
};

/*
 * Decodes the instruction at `rip` in code whose default width is `code_size` bytes (2, 4 or 8). Returns false if it
 * needs more than the `available` bytes. OP_FP is given to whole rows of the opcode map, in which vmm/emu/fp/ has yet
 * to refuse the holes.
 */
bool insn_decode(const uint8_t *bytes, size_t available, uint64_t rip, uint32_t code_size, struct insn *insn);

/* Gives the instruction the meaning that its bytes have on a processor with no more than x86-64-v2. */
void insn_restrict_to_v2(struct insn *insn);

static inline bool insn_ends_block(const struct insn *insn)
{
    return insn->op >= OP_JCC || insn->op == OP_INVALID || insn->op == OP_TOO_LONG;
}

static inline bool insn_is_direct_branch(const struct insn *insn)
{
    return (insn->op >= OP_JCC && insn->op <= OP_CALL) || (insn->op >= OP_LOOPNE && insn->op <= OP_JRCXZ);
}

/* Whether what the decoder has made of it depends on its address. */
static inline bool insn_is_relative(const struct insn *insn)
{
    return insn->rip_relative || insn_is_direct_branch(insn);
}

/* An instruction of 64-bit code, as it would have been decoded `distance` bytes further on. */
static inline struct insn insn_moved_by(const struct insn *insn, uint64_t distance)
{
    struct insn moved = *insn;
    moved.disp = (int64_t)((uint64_t)insn->disp + (insn->rip_relative ? distance : 0));
    moved.imm += insn_is_direct_branch(insn) ? distance : 0;
    return moved;
}

/* Returns a mask of the low `size` bytes. */
static inline uint64_t size_mask(uint32_t size)
{
    return UINT64_MAX >> (64 - 8 * size);
}
