/* What the processor says it is: CPUID, model-specific registers and the time-stamp counter. */
#include "vmm/emu/emu.h"
#include "vmm/emu/interp/ops.h"
#include "vmm/emu/interp/system.h"

/* ---- CPUID ---- */

#define BIT(n) (UINT32_C(1) << (n))

#define LEAF_EXTENDED 0x80000000u
#define LAST_BASIC_LEAF 0x16
#define LAST_EXTENDED_LEAF (LEAF_EXTENDED + 8)
#define CLOCK_MHZ 1000

/* clang-format off */
enum { /* leaf 1, EDX */
    HAS_FPU = BIT(0), HAS_DE = BIT(2), HAS_PSE = BIT(3), HAS_TSC = BIT(4), HAS_MSR = BIT(5), HAS_PAE = BIT(6),
    HAS_CX8 = BIT(8), HAS_APIC = BIT(9), HAS_SEP = BIT(11), HAS_MTRR = BIT(12), HAS_PGE = BIT(13), HAS_CMOV = BIT(15),
    HAS_PAT = BIT(16), HAS_CLFLUSH = BIT(19), HAS_MMX = BIT(23), HAS_FXSR = BIT(24), HAS_SSE = BIT(25),
    HAS_SSE2 = BIT(26), HAS_SELF_SNOOP = BIT(27),
};
enum { /* leaf 1, ECX */
    HAS_SSE3 = BIT(0), HAS_SSSE3 = BIT(9), HAS_CX16 = BIT(13), HAS_SSE4_1 = BIT(19), HAS_SSE4_2 = BIT(20),
    HAS_X2APIC = BIT(21), HAS_POPCNT = BIT(23), HAS_TSC_DEADLINE = BIT(24),
    HAS_PCLMUL = BIT(1), HAS_FMA = BIT(12), HAS_MOVBE = BIT(22), HAS_AES = BIT(25), HAS_XSAVE = BIT(26),
    HAS_OSXSAVE = BIT(27), HAS_AVX = BIT(28), HAS_F16C = BIT(29),
};
enum { HAS_ALWAYS_RUNNING_TIMER = BIT(2) };                                           /* leaf 6, EAX */
enum { HAS_TSC_ADJUST = BIT(1), HAS_SMEP = BIT(7), HAS_FAST_REP = BIT(9) };           /* leaf 7, EBX */
enum { HAS_BMI1 = BIT(3), HAS_AVX2 = BIT(5), HAS_BMI2 = BIT(8), HAS_SMAP = BIT(20) };
enum { HAS_UMIP = BIT(2) };                                                           /* leaf 7, ECX */
enum { HAS_FAST_SHORT_REP = BIT(4), HAS_SPEC_CTRL = BIT(26), HAS_ARCH_CAPABILITIES = BIT(29) }; /* leaf 7, EDX */
enum { HAS_BHI_CTRL = BIT(4) };                                                       /* leaf 7.2, EDX */
enum { HAS_LAHF = BIT(0), HAS_LZCNT = BIT(5) };                                       /* extended 1, ECX */
enum { HAS_SYSCALL = BIT(11), HAS_NX = BIT(20), HAS_1G_PAGES = BIT(26), HAS_RDTSCP = BIT(27), HAS_LONG_MODE = BIT(29) };
enum { HAS_INVARIANT_TSC = BIT(8) };                                                  /* extended 7, EDX */
/* clang-format on */

struct leaf {
    uint32_t eax, ebx, ecx, edx;
};

static uint32_t in_v3(const struct emu *emu, uint32_t bits)
{
    return emu->isa == VM_ISA_V3 ? bits : 0;
}

/* It owns up to no hypervisor: under one, Linux trades its fair spin locks for ones that can starve a waiter. */
static struct leaf features(struct emu *emu)
{
    const uint32_t cache_line_words = 8;
    return (struct leaf){
        .eax = CPU_SIGNATURE,
        .ebx = emu->cpu->regs.index << 24 | 1 << 16 | cache_line_words << 8,
        .ecx = HAS_SSE3 | HAS_SSSE3 | HAS_CX16 | HAS_SSE4_1 | HAS_SSE4_2 | HAS_X2APIC | HAS_POPCNT | HAS_TSC_DEADLINE |
               in_v3(emu, HAS_PCLMUL | HAS_FMA | HAS_MOVBE | HAS_AES | HAS_XSAVE | HAS_AVX | HAS_F16C) |
               (emu->cpu->regs.cr4 & CR4_OSXSAVE ? HAS_OSXSAVE : 0),
        .edx = HAS_FPU | HAS_DE | HAS_PSE | HAS_TSC | HAS_MSR | HAS_PAE | HAS_CX8 | HAS_SEP | HAS_MTRR | HAS_PGE |
               HAS_CMOV | HAS_PAT | HAS_CLFLUSH | HAS_MMX | HAS_FXSR | HAS_SSE | HAS_SSE2 | HAS_SELF_SNOOP |
               (lapic_present(current_lapic(emu)) ? HAS_APIC : 0),
    };
}

/* There are no caches, but C libraries size their copy loops by them. */
static struct leaf cache(uint32_t index, uint32_t cpus)
{
    enum {
        DATA = 1,
        INSTRUCTIONS,
        UNIFIED,
        LINE = 64,
        WAYS = 8,
        SELF_INITIALIZING = BIT(8)
    };
    /* With a smaller last level, glibc would do large copies by instructions that cost less than their bytes. */
    static const struct {
        uint32_t type, level, size;
    } caches[] = {{DATA, 1, 32 * KIB}, {INSTRUCTIONS, 1, 32 * KIB}, {UNIFIED, 2, 256 * KIB}, {UNIFIED, 3, 256 * MIB}};

    if (index >= ARRAY_LEN(caches))
        return (struct leaf){0};
    const uint32_t sharers = caches[index].level == 3 ? cpus : 1;
    return (struct leaf){
        .eax =
            (cpus - 1) << 26 | (sharers - 1) << 14 | SELF_INITIALIZING | caches[index].level << 5 | caches[index].type,
        .ebx = (WAYS - 1) << 22 | (LINE - 1),
        .ecx = caches[index].size / WAYS / LINE - 1,
    };
}

/* One package, with one thread to a core. */
static struct leaf topology(const struct emu *emu, uint32_t level)
{
    const uint32_t id_bits = emu->vcpu_count == 1 ? 0 : 32 - __builtin_clz(emu->vcpu_count - 1);
    switch (level) {
    case 0: return (struct leaf){0, 1, 1 << 8 | level, emu->cpu->regs.index};
    case 1: return (struct leaf){id_bits, emu->vcpu_count, 2 << 8 | level, emu->cpu->regs.index};
    default: return (struct leaf){0, 0, (uint8_t)level, emu->cpu->regs.index};
    }
}

static struct leaf saved_state(const struct emu *emu, uint32_t index)
{
    const uint32_t avx = 2, size = XSAVE_AVX_OFFSET + XSAVE_AVX_SIZE;
    if (emu->isa == VM_ISA_V3 && index == 0)
        return (struct leaf){XSAVE_COMPONENTS, emu->cpu->regs.xcr0 & XCR0_AVX ? size : XSAVE_AVX_OFFSET, size, 0};
    return emu->isa == VM_ISA_V3 && index == avx ? (struct leaf){XSAVE_AVX_SIZE, XSAVE_AVX_OFFSET, 0, 0}
                                                 : (struct leaf){0};
}

static struct leaf brand(const struct emu *emu, uint32_t part)
{
    static const char names[][3 * sizeof(struct leaf)] = {
        [VM_ISA_V2] = "vdtrace x86-64-v2 @ 1.00GHz", [VM_ISA_V3] = "vdtrace x86-64-v3 @ 1.00GHz"};
    struct leaf leaf;
    memcpy(&leaf, names[emu->isa] + part * sizeof leaf, sizeof leaf);
    return leaf;
}

/* The vendor is Intel because only then does Linux take the clock rates from leaf 0x15. */
static struct leaf cpuid(struct emu *emu, uint32_t leaf, uint32_t index)
{
    switch (leaf) {
    case 0: return (struct leaf){LAST_BASIC_LEAF, load_u32("Genu"), load_u32("ntel"), load_u32("ineI")};
    case 1: return features(emu);
    case 2: return (struct leaf){.eax = 0xff01}; /* "see leaf 4" */
    case 4: return cache(index, emu->vcpu_count);
    case 6: return (struct leaf){.eax = HAS_ALWAYS_RUNNING_TIMER};
    case 7:
        if (index)
            return (struct leaf){.edx = index == 2 ? HAS_BHI_CTRL : 0};
        return (struct leaf){.eax = 2,
                             .ebx = HAS_TSC_ADJUST | HAS_SMEP | HAS_FAST_REP |
                                    in_v3(emu, HAS_BMI1 | HAS_AVX2 | HAS_BMI2 | HAS_SMAP),
                             .ecx = in_v3(emu, HAS_UMIP),
                             .edx = HAS_FAST_SHORT_REP | HAS_SPEC_CTRL | HAS_ARCH_CAPABILITIES};
    case 0xb: return topology(emu, index);
    case 0xd: return saved_state(emu, index);
    case 0x15: return (struct leaf){1, 1, CLOCK_MHZ * 1000000, 0};
    case 0x16: return (struct leaf){CLOCK_MHZ, CLOCK_MHZ, CLOCK_MHZ, 0};
    case LEAF_EXTENDED: return (struct leaf){.eax = LAST_EXTENDED_LEAF};
    case LEAF_EXTENDED + 1:
        return (struct leaf){.ecx = HAS_LAHF | in_v3(emu, HAS_LZCNT),
                             .edx = HAS_SYSCALL | HAS_NX | HAS_1G_PAGES | HAS_RDTSCP | HAS_LONG_MODE};
    case LEAF_EXTENDED + 2 ... LEAF_EXTENDED + 4: return brand(emu, leaf - LEAF_EXTENDED - 2);
    case LEAF_EXTENDED + 7: return (struct leaf){.edx = HAS_INVARIANT_TSC};
    case LEAF_EXTENDED + 8: return (struct leaf){.eax = 48 << 8 | PHYSICAL_ADDRESS_BITS};
    default: return (struct leaf){0};
    }
}

OPERATION(CPUID)
{
    uint64_t *gpr = cpu->regs.gpr;
    const struct leaf leaf = cpuid(cpu->emu, gpr[VM_RAX], gpr[VM_RCX]);
    gpr[VM_RAX] = leaf.eax;
    gpr[VM_RBX] = leaf.ebx;
    gpr[VM_RCX] = leaf.ecx;
    gpr[VM_RDX] = leaf.edx;
}

/* ---- Counters ---- */

static void write_edx_eax(struct cpu *cpu, uint64_t value)
{
    cpu->regs.gpr[VM_RAX] = (uint32_t)value;
    cpu->regs.gpr[VM_RDX] = value >> 32;
}

OPERATION(RDTSC)
{
    require(cpu, cpu->regs.cpl == 0 || !(cpu->regs.cr4 & CR4_TSD));
    write_edx_eax(cpu, cpu_time(cpu) + cpu->regs.tsc_offset);
}

OPERATION(RDTSCP)
{
    op_RDTSC(cpu, insn);
    cpu->regs.gpr[VM_RCX] = (uint32_t)cpu->regs.tsc_aux;
}

OPERATION(RDPMC)
{
    cpu_fault(cpu, X86_GP, 0);
}

/* ---- Model-specific registers ---- */

#define MSR_PLATFORM_ID 0x17u
#define MSR_X2APIC_COMMAND 0x830u
#define MSR_SMI_COUNT 0x34u
#define MSR_MISC_FEATURES_ENABLES 0x140u

/* The processor does not speculate, so it has each of the bits that say "not affected", and enhanced IBRS. */
#define ARCH_CAPABILITIES UINT64_C(0x400000000d10e17b)

/* With an older revision, Linux would try to update it, or taint itself. */
#define NEWEST_MICROCODE ((uint64_t)INT32_MAX << 32)

static uint64_t *plain_msr(struct cpu_regs *regs, uint32_t msr)
{
    switch (msr) {
    case MSR_SYSENTER_CS: return &regs->sysenter_cs;
    case MSR_STAR: return &regs->star;
    case MSR_FMASK: return &regs->syscall_mask;
    case MSR_TSC_AUX: return &regs->tsc_aux;
    case MSR_PAT: return &regs->pat;
    case MSR_MISC_ENABLE: return &regs->misc_enable;
    case MSR_SPEC_CTRL: return &regs->spec_ctrl;
    case MSR_MTRR_DEF_TYPE: return &regs->default_memory_type;
    default: return NULL;
    }
}

static uint64_t *address_msr(struct cpu_regs *regs, uint32_t msr)
{
    switch (msr) {
    case MSR_FS_BASE: return &regs->segment[SEG_FS].base;
    case MSR_GS_BASE: return &regs->segment[SEG_GS].base;
    case MSR_KERNEL_GS_BASE: return &regs->kernel_gs_base;
    case MSR_LSTAR: return &regs->lstar;
    case MSR_CSTAR: return &regs->cstar;
    case MSR_SYSENTER_ESP: return &regs->sysenter_esp;
    case MSR_SYSENTER_EIP: return &regs->sysenter_eip;
    default: return NULL;
    }
}

/* These read as zero and ignore writes. */
static bool is_empty_msr(uint32_t msr)
{
    switch (msr) {
    case MSR_PLATFORM_ID:
    case MSR_SMI_COUNT:
    case MSR_BIOS_SIGN_ID:
    case MSR_PLATFORM_INFO:
    case MSR_MTRR_CAP:
    case MSR_MISC_FEATURES_ENABLES:
    case MSR_DEBUGCTL: return true;
    default: return false;
    }
}

static uint64_t read_msr(struct cpu *cpu, uint32_t msr)
{
    struct cpu_regs *regs = &cpu->regs;
    const uint64_t *field = address_msr(regs, msr) ?: plain_msr(regs, msr);
    uint64_t value = 0;

    switch (msr) {
    case MSR_EFER: return regs->efer;
    case MSR_TSC: return cpu_time(cpu) + regs->tsc_offset;
    case MSR_TSC_ADJUST: return regs->tsc_offset;
    case MSR_BIOS_SIGN_ID: return NEWEST_MICROCODE;
    case MSR_ARCH_CAPABILITIES: return ARCH_CAPABILITIES;
    default:
        if (field)
            return *field;
        if (lapic_owns_msr(msr)) {
            cpu_yield(cpu);
            require(cpu, lapic_read_msr(&cpu->emu->irqchip, regs->index, msr, cpu_time(cpu), &value));
        } else {
            require(cpu, is_empty_msr(msr));
        }
        return value;
    }
}

static void write_efer(struct cpu *cpu, uint64_t value)
{
    struct cpu_regs *regs = &cpu->regs;
    require(cpu, !(value & ~(EFER_SCE | EFER_LME | EFER_LMA | EFER_NXE)));
    require(cpu, !(regs->cr0 & CR0_PG) || !((value ^ regs->efer) & EFER_LME));
    regs->efer = (value & ~EFER_LMA) | (regs->efer & EFER_LMA);
    mmu_sync(cpu);
}

static void write_msr(struct cpu *cpu, uint32_t msr, uint64_t value)
{
    struct cpu_regs *regs = &cpu->regs;
    uint64_t *address = address_msr(regs, msr), *plain = plain_msr(regs, msr);

    if (address) {
        require(cpu, is_canonical(value));
        *address = value;
    } else if (plain) {
        *plain = value;
    } else if (msr == MSR_EFER) {
        write_efer(cpu, value);
    } else if (msr == MSR_TSC || msr == MSR_TSC_ADJUST) {
        regs->tsc_offset = current_lapic(cpu->emu)->tsc_offset = value - (msr == MSR_TSC ? cpu_time(cpu) : 0);
    } else if (lapic_owns_msr(msr)) {
        if (msr == MSR_X2APIC_COMMAND)
            schedule_order(cpu);
        schedule_note_news(cpu->emu);
        require(cpu, lapic_write_msr(&cpu->emu->irqchip, regs->index, msr, value, cpu_time(cpu)));
    } else if (msr == MSR_PRED_CMD) {
        require(cpu, value <= 1);
    } else {
        require(cpu, is_empty_msr(msr));
    }
}

OPERATION(RDMSR)
{
    require_ring0(cpu);
    write_edx_eax(cpu, read_msr(cpu, cpu->regs.gpr[VM_RCX]));
}

OPERATION(WRMSR)
{
    require_ring0(cpu);
    write_msr(cpu, cpu->regs.gpr[VM_RCX], read_edx_eax(cpu));
}
