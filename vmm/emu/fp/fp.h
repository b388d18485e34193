/*
 * x87, MMX, SSE and AVX. No result comes from the host's floating-point unit, so all hosts give the same bits.
 */
#pragma once

#include "vmm/x86.h"

struct cpu;
struct insn;

union vector {
    uint8_t u8[16];
    uint16_t u16[8];
    uint32_t u32[4];
    uint64_t u64[2];
} __attribute__((aligned(16)));

/* An x87 register. An MMX register is the significand of one. */
struct float80 {
    uint64_t significand;
    uint16_t sign_exponent;
    uint16_t unused[3]; /* zero */
};

/* Plain data with no padding: it can be hashed and saved as it is. */
struct fp_state {
    union vector ymm[16][2]; /* the lower half of each is an xmm register */
    struct float80 x87[8];   /* by physical number, not by stack position */
    uint32_t mxcsr;
    uint16_t control;
    uint16_t status;
    uint8_t valid;          /* a bit for each x87 register that is not empty */
    bool uses_upper_halves; /* if not, they are all zero */
    uint8_t unused[6];
};

/* The standard form of xsave's area. */
#define XSAVE_COMPONENTS (XCR0_X87 | XCR0_SSE | XCR0_AVX)
#define XSAVE_AVX_OFFSET 576
#define XSAVE_AVX_SIZE 256

void fp_reset(struct fp_state *fp);

/*
 * Executes one of: d8 to df, 9b; 0f 10-17, 28-2f, 50-7f, c2, c4-c6, d0-ff; 0f ae /0 to /5 with memory; all of 0f 38
 * and 0f 3a. It raises #UD, #NM, #MF and #XM itself.
 */
void fp_execute(struct cpu *cpu, const struct insn *insn);
