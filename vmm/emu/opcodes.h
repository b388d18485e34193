/* The opcode maps, for the decoder. Operands are named as in appendix A of Intel's manual. */
#pragma once

#include "vmm/emu/decode.h"

enum operand_form {
    FORM_NONE,
    FORM_E, /* ModRM's r/m */
    FORM_M, /* the same, which must be memory */
    FORM_R, /* the same, a register whatever mod says */
    FORM_G, /* ModRM's reg */
    FORM_Z, /* the register in the opcode's low bits */
    FORM_B, /* the register in a VEX prefix */
    FORM_A, /* the accumulator */
    FORM_CL,
    FORM_DX,
    FORM_O,   /* memory at an immediate offset */
    FORM_DST, /* the destination again */
    FORM_ONE,
    FORM_IB, /* a signed byte */
    FORM_UB, /* an unsigned one */
    FORM_UW,
    FORM_IZ, /* 16 or 32 bits, signed */
    FORM_IV, /* as wide as the operation */
    FORM_JB, /* branch displacements */
    FORM_JZ,
    FORM_FAR,   /* offset and selector */
    FORM_FRAME, /* enter's size and level */
};

enum size_form {
    SIZE_V, /* 2, 4 or 8, by prefixes */
    SIZE_B,
    SIZE_W,
    SIZE_Z,      /* 2 or 4 */
    SIZE_Y,      /* 4 or 8, by REX.W */
    SIZE_STACK,  /* in 64-bit code 8, or 2 by prefix */
    SIZE_BRANCH, /* in 64-bit code always 8 */
    SIZE_MODE,   /* in 64-bit code 8, else 4 */
};

enum opcode_flag {
    OPCODE_MODRM = 1,
    OPCODE_LOCKABLE = 2,
    OPCODE_NOT_64 = 4,
    OPCODE_BYTE_SOURCE = 8,
    OPCODE_WORD_SOURCE = 16,
};

struct opcode_row {
    uint8_t op;              /* enum insn_op */
    uint8_t size;            /* enum size_form */
    uint8_t dst, src, third; /* enum operand_form */
    uint8_t flags;           /* enum opcode_flag */
};

bool opcode_has_modrm(const struct insn *insn);
/* The row for an instruction whose prefixes, opcode and ModRM byte are known. */
struct opcode_row opcode_lookup(const struct insn *insn, uint32_t code_size);
