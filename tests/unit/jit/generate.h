/* Seeded random instructions and operands. */
#pragma once

#include <stdlib.h>

#include "base/random.h"
#include "vmm/emu/cpu.h"

enum insn_family {
    FAMILY_INTEGER, /* unprivileged, and no branch */
    FAMILY_SIMD,
    FAMILY_X87,
    FAMILY_VEX, /* AVX, FMA, F16C and BMI */
};

struct sample {
    uint8_t bytes[X86_MAX_INSTRUCTION_LENGTH];
    struct insn insn;
};

static inline uint64_t random_below(uint64_t *random, uint64_t bound)
{
    return random_next(random) % bound;
}

static inline bool one_in(uint64_t *random, uint64_t chances)
{
    return random_below(random, chances) == 0;
}

/* How many times its usual work a test does: VDTRACE_TEST_ROUNDS, for a longer search by hand. */
static inline uint64_t test_rounds(void)
{
    const char *rounds = getenv("VDTRACE_TEST_ROUNDS");
    return rounds ? strtoull(rounds, NULL, 10) : 1;
}

/* A valid instruction for `rip`. Its displacement is small, and one from RIP or from nothing lies near `data`. */
void generate_insn(uint64_t *random, enum insn_family family, uint64_t rip, uint64_t data, struct sample *sample);
/* A VEX prefix and anything after it, valid or not. */
void generate_vex_bytes(uint64_t *random, uint64_t rip, struct sample *sample);
bool has_memory_operand(const struct insn *insn);

/* These favour the values at which results change their nature. */
uint64_t generate_integer(uint64_t *random);
union vector generate_vector(uint64_t *random);
struct float80 generate_float80(uint64_t *random);
