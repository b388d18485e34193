/*
 * The guest's CPUID: one package of single-threaded cores, with those of the host's features that are listed here. A
 * feature is listed if state.c saves all its state, and a probe cannot change what it does. That rules out nested
 * virtualization, counters, AMX and APX, which are not saved; CET, protection keys, LAM and FRED, which an instruction
 * that we run on the host would ignore; and transactions, which an int3 aborts unseen.
 */
#include <asm/kvm_para.h>
#include <cpuid.h>
#include <xxhash.h>

#include "vmm/kvm/kvm.h"

#define CORE_ID_BITS 6
_Static_assert(VM_MAX_CPUS <= 1 << CORE_ID_BITS, "every APIC ID is in one package");

#define LEAF_VENDOR 0u
#define LEAF_FEATURES 1u
#define LEAF_DESCRIPTORS 2u
#define LEAF_CACHES 4u
#define LEAF_POWER 6u
#define LEAF_MORE_FEATURES 7u
#define LEAF_TOPOLOGY 0xbu
#define LEAF_XSAVE 0xdu
#define LEAF_AMD_VENDOR 0x80000000u
#define LEAF_AMD_FEATURES 0x80000001u
#define LEAF_BRAND 0x80000002u
#define LEAF_AMD_OUTER_CACHES 0x80000006u
#define LEAF_AMD_POWER 0x80000007u
#define LEAF_AMD_SIZES 0x80000008u
#define LEAF_AMD_MORE_FEATURES 0x80000021u

enum topology_level {
    LEVEL_THREAD,
    LEVEL_CORE,
    LEVEL_END,
};

/* A feature, by Linux's name for it and its bit. */
#define F(name, bit) (1u << (bit))
#define ALL UINT32_MAX

#define BASIC_FEATURES                                                                                                 \
    (F(FPU, 0) | F(VME, 1) | F(DE, 2) | F(PSE, 3) | F(TSC, 4) | F(MSR, 5) | F(PAE, 6) | F(MCE, 7) | F(CX8, 8) |        \
     F(APIC, 9) | F(MTRR, 12) | F(PGE, 13) | F(MCA, 14) | F(CMOV, 15) | F(PAT, 16) | F(PSE36, 17) | F(MMX, 23) |       \
     F(FXSR, 24))
#define PARAVIRTUAL_FEATURES                                                                                           \
    (1u << KVM_FEATURE_CLOCKSOURCE2 | 1u << KVM_FEATURE_CLOCKSOURCE_STABLE_BIT | 1u << KVM_FEATURE_NOP_IO_DELAY |      \
     1u << KVM_FEATURE_PV_EOI | 1u << KVM_FEATURE_PV_UNHALT | 1u << KVM_FEATURE_PV_SEND_IPI)

/* The components of XSAVE for x87, SSE, AVX and AVX-512. The first two lie in its legacy area. */
#define SAVED_COMPONENTS 0xe7u
#define FIRST_EXTENDED_COMPONENT 2
#define XSAVE_LEAST_SIZE 576

/* clang-format off */
static const struct allowed_leaf {
    uint32_t leaf, subleaf;
    uint32_t eax, ebx, ecx, edx;
} allowed_leaves[] = {
    {LEAF_VENDOR, 0, .eax = ALL, .ebx = ALL, .ecx = ALL, .edx = ALL},
    {LEAF_FEATURES, 0,
     .eax = ALL,
     .ebx = 0xffff,
     .ecx = F(XMM3, 0) | F(PCLMULQDQ, 1) | F(SSSE3, 9) | F(FMA, 12) | F(CX16, 13) | F(PCID, 17) |
            F(XMM4_1, 19) | F(XMM4_2, 20) | F(X2APIC, 21) | F(MOVBE, 22) | F(POPCNT, 23) | F(AES, 25) |
            F(XSAVE, 26) | F(AVX, 28) | F(F16C, 29) | F(RDRAND, 30),
     .edx = BASIC_FEATURES | F(SEP, 11) | F(CLFLUSH, 19) | F(XMM, 25) | F(XMM2, 26) | F(SELFSNOOP, 27)},
    {LEAF_POWER, 0,
     .eax = F(ARAT, 2)},
    {LEAF_MORE_FEATURES, 0,
     .eax = ALL,
     .ebx = F(FSGSBASE, 0) | F(TSC_ADJUST, 1) | F(BMI1, 3) | F(AVX2, 5) | F(FDP_EXCPTN_ONLY, 6) | F(SMEP, 7) |
            F(BMI2, 8) | F(ERMS, 9) | F(INVPCID, 10) | F(ZERO_FCS_FDS, 13) | F(AVX512F, 16) | F(AVX512DQ, 17) |
            F(RDSEED, 18) | F(ADX, 19) | F(SMAP, 20) | F(AVX512IFMA, 21) | F(CLFLUSHOPT, 23) | F(CLWB, 24) |
            F(AVX512CD, 28) | F(SHA_NI, 29) | F(AVX512BW, 30) | F(AVX512VL, 31),
     .ecx = F(AVX512VBMI, 1) | F(UMIP, 2) | F(AVX512_VBMI2, 6) | F(GFNI, 8) | F(VAES, 9) | F(VPCLMULQDQ, 10) |
            F(AVX512_VNNI, 11) | F(AVX512_BITALG, 12) | F(AVX512_VPOPCNTDQ, 14) | F(LA57, 16) | F(RDPID, 22),
     .edx = F(FSRM, 4) | F(AVX512_VP2INTERSECT, 8) | F(MD_CLEAR, 10) | F(SERIALIZE, 14) | F(AVX512_FP16, 23) |
            F(SPEC_CTRL, 26) | F(INTEL_STIBP, 27) | F(FLUSH_L1D, 28) | F(ARCH_CAPABILITIES, 29) |
            F(SPEC_CTRL_SSBD, 31)},
    {LEAF_MORE_FEATURES, 1,
     .eax = F(AVX_VNNI, 4) | F(AVX512_BF16, 5) | F(FZRM, 10) | F(FSRS, 11) | F(FSRC, 12) | F(AVX_IFMA, 23)},
    {LEAF_MORE_FEATURES, 2,
     .edx = F(INTEL_PSFD, 0) | F(IPRED_CTRL, 1) | F(RRSBA_CTRL, 2) | F(DDPD_U, 3) | F(BHI_CTRL, 4) |
            F(MCDT_NO, 5)},
    {LEAF_XSAVE, 0, .eax = SAVED_COMPONENTS},
    {LEAF_XSAVE, 1,
     .eax = F(XSAVEOPT, 0) | F(XSAVEC, 1) | F(XGETBV1, 2) | F(XSAVES, 3)},
    {KVM_CPUID_SIGNATURE, 0, .eax = ALL, .ebx = ALL, .ecx = ALL, .edx = ALL},
    {KVM_CPUID_FEATURES, 0, .eax = PARAVIRTUAL_FEATURES},
    {LEAF_AMD_VENDOR, 0, .eax = ALL, .ebx = ALL, .ecx = ALL, .edx = ALL},
    {LEAF_AMD_FEATURES, 0,
     .eax = ALL,
     .ebx = ALL,
     .ecx = F(LAHF_LM, 0) | F(CR8_LEGACY, 4) | F(ABM, 5) | F(SSE4A, 6) | F(MISALIGNSSE, 7) | F(3DNOWPREFETCH, 8),
     .edx = BASIC_FEATURES | F(SYSCALL, 11) | F(NX, 20) | F(MMXEXT, 22) | F(GBPAGES, 26) | F(RDTSCP, 27) |
            F(LM, 29)},
    {LEAF_AMD_POWER, 0,
     .edx = F(CONSTANT_TSC, 8)},
    {LEAF_AMD_SIZES, 0,
     .eax = ALL,
     .ebx = F(CLZERO, 0) | F(XSAVEERPTR, 2) | F(WBNOINVD, 9) | F(AMD_IBPB, 12) | F(AMD_IBRS, 14) |
            F(AMD_STIBP, 15) | F(AMD_STIBP_ALWAYS_ON, 17) | F(AMD_SSBD, 24) | F(VIRT_SSBD, 25) |
            F(AMD_SSB_NO, 26) | F(AMD_PSFD, 28) | F(BTC_NO, 29) | F(AMD_IBPB_RET, 30)},
    {LEAF_AMD_MORE_FEATURES, 0,
     .eax = F(NO_NESTED_DATA_BP, 0) | F(LFENCE_RDTSC, 2) | F(VERW_CLEAR, 5) | F(NULL_SEL_CLR_BASE, 6) |
            F(AUTOIBRS, 8) | F(SBPB, 27) | F(IBPB_BRTYPE, 28) | F(SRSO_NO, 29) | F(SRSO_USER_KERNEL_NO, 30),
     .ecx = F(TSA_SQ_NO, 1) | F(TSA_L1_NO, 2)},
};
/* clang-format on */

/* These give the processor's name and caches. On a hybrid processor they depend on the core that asks. */
static bool only_describes(uint32_t leaf)
{
    return leaf == LEAF_DESCRIPTORS || leaf == LEAF_CACHES || (leaf >= LEAF_BRAND && leaf <= LEAF_AMD_OUTER_CACHES);
}

static bool is_saved_component(const struct kvm_cpuid_entry2 *entry)
{
    return entry->function == LEAF_XSAVE && entry->index >= FIRST_EXTENDED_COMPONENT && entry->index < 32 &&
           (SAVED_COMPONENTS >> entry->index & 1);
}

/* Clears the bits that are not allowed. False if the whole leaf is not. */
static bool keep_allowed(struct kvm_cpuid_entry2 *entry)
{
    for (size_t i = 0; i < ARRAY_LEN(allowed_leaves); i++) {
        const struct allowed_leaf *const allowed = &allowed_leaves[i];
        if (allowed->leaf != entry->function || allowed->subleaf != entry->index)
            continue;
        entry->eax &= allowed->eax;
        entry->ebx &= allowed->ebx;
        entry->ecx &= allowed->ecx;
        entry->edx &= allowed->edx;
        return true;
    }
    return only_describes(entry->function) || is_saved_component(entry);
}

/* A component's leaf has its size in EAX and its offset in EBX. */
static uint32_t xsave_size(const struct kvm_cpuid2 *supported)
{
    uint32_t size = XSAVE_LEAST_SIZE;
    for (uint32_t i = 0; i < supported->nent; i++)
        if (is_saved_component(&supported->entries[i]))
            size = MAX(size, supported->entries[i].eax + supported->entries[i].ebx);
    return size;
}

static void adjust_caches(struct kvm_cpuid_entry2 *entry, uint32_t cpus)
{
    const uint32_t type = entry->eax & 0x1f, level = entry->eax >> 5 & 7;
    if (type)
        entry->eax = (entry->eax & 0x3fff) | (cpus - 1) << 26 | (level >= 3 ? cpus - 1 : 0) << 14;
}

static void adjust(struct kvm_cpuid_entry2 *entry, const struct kvm_cpuid2 *supported, uint32_t id, uint32_t cpus)
{
    switch (entry->function) {
    case LEAF_VENDOR: entry->eax = MIN(entry->eax, LEAF_XSAVE); break;
    case LEAF_FEATURES:
        entry->ebx |= cpus << 16 | id << 24;
        entry->ecx |= F(TSC_DEADLINE_TIMER, 24) | F(HYPERVISOR, 31);
        entry->edx |= F(HT, 28);
        break;
    case LEAF_CACHES: adjust_caches(entry, cpus); break;
    case LEAF_XSAVE:
        /* KVM keeps EBX up to date as the guest enables components. */
        if (entry->index == 0)
            entry->ebx = entry->ecx = xsave_size(supported);
        break;
    case LEAF_AMD_VENDOR: entry->eax = MIN(entry->eax, LEAF_AMD_MORE_FEATURES); break;
    case LEAF_BRAND ... LEAF_AMD_OUTER_CACHES:
        /* KVM may leave these empty, and Linux divides by the ways of an AMD processor's first cache. */
        __get_cpuid(entry->function, &entry->eax, &entry->ebx, &entry->ecx, &entry->edx);
        break;
    case LEAF_AMD_SIZES: entry->ecx = CORE_ID_BITS << 12 | (cpus - 1); break;
    default: break;
    }
}

static struct kvm_cpuid_entry2 topology(enum topology_level level, uint32_t id, uint32_t cpus)
{
    struct kvm_cpuid_entry2 entry = {
        .function = LEAF_TOPOLOGY, .index = level, .flags = KVM_CPUID_FLAG_SIGNIFCANT_INDEX, .ecx = level, .edx = id};
    if (level != LEVEL_END) {
        entry.eax = level == LEVEL_CORE ? CORE_ID_BITS : 0;
        entry.ebx = level == LEVEL_CORE ? cpus : 1;
        entry.ecx |= (level + 1) << 8;
    }
    return entry;
}

void kvm_describe_cpu(const struct kvm_cpuid2 *supported, uint32_t id, uint32_t cpus, struct kvm_cpuid2 *out)
{
    out->nent = 0;
    for (uint32_t i = 0; i < supported->nent; i++) {
        struct kvm_cpuid_entry2 entry = supported->entries[i];
        if (!keep_allowed(&entry))
            continue;
        adjust(&entry, supported, id, cpus);
        out->entries[out->nent++] = entry;
    }
    for (enum topology_level level = LEVEL_THREAD; level <= LEVEL_END; level++)
        out->entries[out->nent++] = topology(level, id, cpus);
}

uint64_t kvm_cpuid_digest(const struct kvm_cpuid2 *cpuid)
{
    uint64_t digest = 0;
    for (uint32_t i = 0; i < cpuid->nent; i++)
        if (!only_describes(cpuid->entries[i].function))
            digest = XXH3_64bits_withSeed(&cpuid->entries[i], sizeof cpuid->entries[i], digest);
    return digest;
}
