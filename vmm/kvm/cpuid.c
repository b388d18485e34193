/* The guest's CPUID: what the host's KVM supports, as one package of single-threaded cores. */
#include <asm/kvm_para.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "vmm/kvm/kvm.h"

#define MAX_ENTRIES 256
#define CORE_ID_BITS 6
_Static_assert(VM_MAX_CPUS <= 1 << CORE_ID_BITS, "every APIC ID is in one package");

#define LEAF_FEATURES 1u
#define LEAF_CACHES 4u
#define LEAF_MORE_FEATURES 7u
#define LEAF_PERFORMANCE 0xau
#define LEAF_TOPOLOGY 0xbu
#define LEAF_TOPOLOGY_V2 0x1fu
#define LEAF_AMD_FEATURES 0x80000001u
#define LEAF_AMD_SIZES 0x80000008u
#define LEAF_AMD_TOPOLOGY 0x8000001eu
#define LEAF_AMD_PERFORMANCE 0x80000022u

#define FEATURES_ECX_VMX (1u << 5)
#define FEATURES_ECX_PDCM (1u << 15)
#define FEATURES_ECX_TSC_DEADLINE (1u << 24)
#define FEATURES_ECX_HYPERVISOR (1u << 31)
#define FEATURES_EDX_HTT (1u << 28)
#define MORE_ECX_SHADOW_STACK (1u << 7)
#define MORE_EDX_IBT (1u << 20)
#define AMD_ECX_SVM (1u << 2)
#define AMD_ECX_TOPOLOGY (1u << 22)
#define AMD_ECX_PERFORMANCE (1u << 23)

enum topology_level {
    LEVEL_THREAD,
    LEVEL_CORE,
    LEVEL_END,
};

/* Those whose state state.c saves. */
#define PARAVIRTUAL_FEATURES                                                                                           \
    (1u << KVM_FEATURE_CLOCKSOURCE2 | 1u << KVM_FEATURE_CLOCKSOURCE_STABLE_BIT | 1u << KVM_FEATURE_NOP_IO_DELAY |      \
     1u << KVM_FEATURE_PV_EOI | 1u << KVM_FEATURE_PV_UNHALT | 1u << KVM_FEATURE_PV_SEND_IPI)

static void adjust_caches(struct kvm_cpuid_entry2 *entry, uint32_t cpus)
{
    const uint32_t type = entry->eax & 0x1f, level = entry->eax >> 5 & 7;
    if (type)
        entry->eax = (entry->eax & 0x3fff) | (cpus - 1) << 26 | (level >= 3 ? cpus - 1 : 0) << 14;
}

/* Hides nested virtualization and counters, which are not saved, and CET, which an emulated call would break. */
static void adjust(struct kvm_cpuid_entry2 *entry, uint32_t id, uint32_t cpus)
{
    switch (entry->function) {
    case LEAF_FEATURES:
        entry->ebx = (entry->ebx & 0xffff) | cpus << 16 | id << 24;
        entry->ecx &= ~(FEATURES_ECX_VMX | FEATURES_ECX_PDCM);
        entry->ecx |= FEATURES_ECX_TSC_DEADLINE | FEATURES_ECX_HYPERVISOR;
        entry->edx |= FEATURES_EDX_HTT;
        break;
    case LEAF_CACHES: adjust_caches(entry, cpus); break;
    case LEAF_MORE_FEATURES:
        if (entry->index == 0) {
            entry->ecx &= ~MORE_ECX_SHADOW_STACK;
            entry->edx &= ~MORE_EDX_IBT;
        }
        break;
    case KVM_CPUID_FEATURES: entry->eax &= PARAVIRTUAL_FEATURES; break;
    case LEAF_AMD_FEATURES: entry->ecx &= ~(AMD_ECX_SVM | AMD_ECX_TOPOLOGY | AMD_ECX_PERFORMANCE); break;
    case LEAF_AMD_SIZES: entry->ecx = CORE_ID_BITS << 12 | (cpus - 1); break;
    default: break;
    }
}

static bool is_left_out(uint32_t leaf)
{
    return leaf == LEAF_PERFORMANCE || leaf == LEAF_TOPOLOGY || leaf == LEAF_TOPOLOGY_V2 || leaf == LEAF_AMD_TOPOLOGY ||
           leaf == LEAF_AMD_PERFORMANCE;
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

static void describe_cpu(const struct kvm_cpuid2 *supported, uint32_t id, uint32_t cpus, struct kvm_cpuid2 *out)
{
    out->nent = 0;
    for (uint32_t i = 0; i < supported->nent; i++) {
        if (is_left_out(supported->entries[i].function))
            continue;
        out->entries[out->nent] = supported->entries[i];
        adjust(&out->entries[out->nent++], id, cpus);
    }
    for (enum topology_level level = LEVEL_THREAD; level <= LEVEL_END; level++)
        out->entries[out->nent++] = topology(level, id, cpus);
}

bool kvm_set_cpuid(struct kvm *kvm, struct error *err)
{
    const size_t size = sizeof(struct kvm_cpuid2) + (MAX_ENTRIES + LEVEL_END + 1) * sizeof(struct kvm_cpuid_entry2);
    AUTO_FREE struct kvm_cpuid2 *supported = must_calloc(1, size);
    AUTO_FREE struct kvm_cpuid2 *cpuid = must_calloc(1, size);
    supported->nent = MAX_ENTRIES;
    if (!KVM_CALL(kvm->system_fd, KVM_GET_SUPPORTED_CPUID, supported, err))
        return false;
    for (uint32_t i = 0; i < kvm->cpu_count; i++) {
        describe_cpu(supported, i, kvm->cpu_count, cpuid);
        if (!KVM_CALL(kvm->cpus[i].fd, KVM_SET_CPUID2, cpuid, err))
            return false;
    }
    kvm->cpuid_digest = XXH3_64bits(cpuid, size);
    return true;
}
