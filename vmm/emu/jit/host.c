/* What translated code takes for granted in the host. */
#include "vmm/emu/fp/simd.h"
#include "vmm/emu/jit/translator.h"

#ifdef __x86_64__

#include <cpuid.h>

/* The manuals leave it undefined, but it is so on all processors known. */
static bool logic_clears_af(void)
{
    uint16_t packed = flags_pack(RFLAGS_AF);
    __asm__ volatile("sahf; test %%al, %%al; lahf" : "+a"(packed) : : "cc");
    return !(flags_unpack(packed) & RFLAGS_AF);
}

/* Emulators get SSE's corners wrong: which of two NaNs wins, and the flag for a denormal operand. */
static bool floats_are_exact(void)
{
    const uint32_t clean = MXCSR_MASKS;
    const uint64_t smaller_nan = UINT64_C(0x7ff8000000000001), denormal = 1;
    uint64_t winner = smaller_nan, sum = denormal;
    uint32_t saved, raised;

    __asm__ volatile("stmxcsr %[saved]; ldmxcsr %[clean]; addsd %[larger_nan], %[winner]; addsd %[sum], %[sum];"
                     "stmxcsr %[raised]; ldmxcsr %[saved]"
                     : [winner] "+&x"(winner), [sum] "+&x"(sum), [saved] "=m"(saved), [raised] "=m"(raised)
                     : [larger_nan] "x"(smaller_nan + 1), [clean] "m"(clean));
    return winner == smaller_nan && raised & FLOAT_DENORMAL;
}

/* IEEE 754 leaves open whether zero times infinity plus a quiet NaN is invalid. */
static bool fuses_quietly(void)
{
    const uint32_t clean = MXCSR_MASKS;
    uint64_t sum = UINT64_C(0x7ff8) << 48;
    uint32_t saved, raised;
    __asm__ volatile("stmxcsr %[saved]; ldmxcsr %[clean]; vfmadd231sd %[zero], %[infinity], %[sum];"
                     "stmxcsr %[raised]; ldmxcsr %[saved]"
                     : [sum] "+&x"(sum), [saved] "=m"(saved), [raised] "=m"(raised)
                     : [zero] "x"(UINT64_C(0)), [infinity] "x"(UINT64_C(0x7ff) << 52), [clean] "m"(clean));
    return !(raised & FLOAT_INVALID);
}

static bool has_all_of_v3(void)
{
    const uint32_t basic = bit_PCLMUL | bit_FMA | bit_MOVBE | bit_AES | bit_F16C;
    uint32_t eax, ebx, ecx = 0, edx, extended = 0;
    __get_cpuid(1, &eax, &ebx, &ecx, &edx);
    __get_cpuid(0x80000001, &eax, &ebx, &extended, &edx);
    return (ecx & basic) == basic && extended & bit_LZCNT && __builtin_cpu_supports("avx2") &&
           __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}

bool jit_host_is_suitable(struct jit *jit)
{
    if (!__builtin_cpu_supports("sse4.2") || !__builtin_cpu_supports("popcnt"))
        return false;
    jit->native_floats = floats_are_exact();
    jit->native_v3 = jit->native_floats && has_all_of_v3() && fuses_quietly();
    return logic_clears_af();
}

#else

bool jit_host_is_suitable(struct jit *jit)
{
    (void)jit;
    return false;
}

#endif
