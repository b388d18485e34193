/* Seeded pseudo-random numbers (SplitMix64). The state is a plain integer, so it can be saved with a machine. */
#pragma once

#include <stdint.h>

static inline uint64_t random_next(uint64_t *state)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ (mixed >> 31);
}

/* Each user of the run's seed draws from a stream of its own, so that one's draws never move another's. */
enum random_stream {
    RANDOM_GUEST_ENTROPY = 1,
    RANDOM_GUEST_TIMING,
    RANDOM_SCHEDULER,
    RANDOM_KASLR,
    RANDOM_SCRIPT,
    RANDOM_DISK,
    RANDOM_CHAOS,
};

static inline uint64_t random_start(uint64_t seed, enum random_stream stream)
{
    uint64_t state = random_next(&seed) ^ (uint64_t)stream;
    return random_next(&state);
}
