/* The emulator's machine-wide state, and what its parts ask of each other. The JIT and the FPU need none of it. */
#pragma once

#include "base/map.h"
#include "vmm/emu/apic/apic.h"
#include "vmm/emu/block.h"
#include "vmm/emu/chaos.h"
#include "vmm/emu/mmu.h"
#include "vmm/emu/schedule.h"
#include "vmm/emu/sharing.h"
#include "vmm/emu/watchpoint.h"
#include "vmm/engine.h"

enum activity {
    ACTIVITY_RUNNING,
    ACTIVITY_HALTED,
    ACTIVITY_AWAITING_STARTUP,
    ACTIVITY_HELD, /* by a hostile schedule; as if halted, but only up to `held_until` */
};

struct emu_vcpu {
    struct cpu cpu;
    struct vcpu vcpu;
    enum activity activity;
    bool waits;     /* its next instruction has begun, and has had to wait for other vCPUs */
    bool mid_block; /* its last turn has ended at no block's start, most likely */
    uint64_t held_until;
    uint64_t passed_at; /* the time at which a hostile schedule has last let an instruction start */
    struct tlb_state tlb;
};

#define NO_VECTOR UINT32_MAX

struct emu {
    struct cpu *cpu; /* of the vCPU whose turn it is */
    struct engine engine;
    struct vm *vm;
    const struct ram *ram;
    enum vm_isa isa;

    struct emu_vcpu *vcpus;
    uint32_t vcpu_count;
    struct schedule schedule;
    struct irqchip irqchip;
    jmp_buf on_exception;

    uint32_t delivering;  /* the exception that is on its way to its handler, or NO_VECTOR */
    uint64_t debug_traps; /* DR6 bits for a #DB that follows the current instruction */
    bool fetching;        /* an instruction is being fetched, so a fault comes before it starts */
    bool shut_down;       /* by a triple fault */
    uint64_t other_steps; /* the steps of vm_moment that are no completed instruction */
    bool in_focus;        /* the instruction that runs is the debugger's step */
    bool observes;        /* see chaos.h */

    struct map breakpoints;
    struct map unfinished; /* by thread, the address of an instruction that has fired but not finished */
    bool breakpoint_fired; /* the next instruction's breakpoint has already fired */
    uint64_t breakpoint_hits;
    bool is_running, stop_requested;
    _Atomic bool interrupted;

    struct watchpoints watchpoints;
    struct versions ram_versions, sharing_versions;

    struct mmu mmu;
    struct page_sharing *sharing; /* by physical page number; NULL if there is one vCPU */
    struct code_cache code;
};

static inline struct emu *emu_of(struct engine *engine)
{
    return CONTAINER_OF(engine, struct emu, engine);
}

static inline struct emu_vcpu *vcpu_of_cpu(struct cpu *cpu)
{
    return CONTAINER_OF(cpu, struct emu_vcpu, cpu);
}

static inline struct emu_vcpu *current_vcpu(const struct emu *emu)
{
    return vcpu_of_cpu(emu->cpu);
}

static inline struct lapic *current_lapic(struct emu *emu)
{
    return &emu->irqchip.lapics[emu->cpu->regs.index];
}

static inline struct mmu_page *mmu_page_at(const struct emu *emu, uint64_t physical)
{
    return &emu->mmu.pages[physical / VM_PAGE_SIZE];
}

/* Must come before each access to RAM by an instruction that has missed in the TLB. The bytes lie in one page. */
static inline void emu_before_access(struct emu *emu, uint64_t address, uint64_t physical, size_t size, bool write)
{
    if (unlikely(mmu_page_at(emu, physical)->watchers))
        watchpoints_note(emu, physical, size, write, BY_INSTRUCTION, address);
    if (unlikely(emu->observes))
        chaos_note_access(emu, address, physical, write);
    if (write)
        mmu_before_write(emu, physical, size);
}

/* The linear address of the next instruction. */
static inline uint64_t fetch_address(const struct cpu_regs *regs, uint64_t rip)
{
    return likely(regs->code_size == 8) ? rip : (uint32_t)(regs->segment[SEG_CS].base + rip);
}

/* Tells apart the threads that stand at one instruction. The low bits of CR3 change while a process sleeps. */
static inline uint64_t thread_at_instruction(const struct cpu_regs *regs)
{
    return regs->gpr[VM_RSP] ^ (regs->cpl ? regs->cr3 / VM_PAGE_SIZE << 32 : 0);
}

/* ---- run.c ---- */

enum engine_stop emu_run(struct emu *emu, uint64_t until);
struct vm_moment emu_moment(struct engine *engine);
/* Leaves the current instruction unfinished, to go on after any interrupt. */
void cpu_repeat(struct cpu *cpu);
/* Abandons the current instruction as a fault does. It starts again, at no cost, when its vCPU next has a turn. */
_Noreturn void cpu_wait(struct cpu *cpu);

/* ---- reset.c ---- */

void cpu_power_on(struct cpu_regs *regs, uint32_t index);
void cpu_init(struct cpu_regs *regs);
void cpu_start_up(struct cpu_regs *regs, uint8_t vector);
void cpu_boot(struct cpu_regs *regs, const struct boot_state *state);

/* ---- block.c ---- */

/* Returns the block at `regs.rip`, or NULL if that instruction cannot be in a block (see block_peek). It may fault. */
struct block *block_fetch(struct cpu *cpu);
/* Returns a block that there already is, whose instruction `index` is at `regs.rip`; or NULL. */
struct block *block_around(struct cpu *cpu, uint32_t *index);
/* Decodes the instruction at `regs.rip` wherever it lies. It may fault. */
void block_fetch_insn(struct cpu *cpu, struct insn *insn);
typedef bool block_test(const struct emu *emu, const struct block *block);
/*
 * These drop the blocks that hold the written bytes, which lie in one page; the blocks that hold the instruction at
 * `rip`; those that are `unwanted`; or a page with all of its blocks. Each calls cpu_yield if it drops one.
 */
void block_drop_written(struct emu *emu, uint64_t physical, size_t size);
void block_drop_at(struct emu *emu, uint64_t rip);
void block_drop_if(struct emu *emu, block_test *unwanted);
void block_drop_page(struct emu *emu, struct code_page *page);

/* ---- breakpoint.c ---- */

struct engine_breakpoint *emu_breakpoint_set(struct engine *engine, uint64_t cr3, uint64_t address, struct error *err);
void emu_breakpoint_clear(struct engine *engine, struct engine_breakpoint *breakpoint);
void breakpoint_free_all(struct emu *emu);
/*
 * A fault, or a pause in a repeated instruction, leaves an instruction unfinished. Its thread later goes on with
 * RFLAGS.RF set, either at that instruction, which is then not a new hit, or wherever a handler has sent it. The first
 * function notes such an instruction. The second forgets the note, and says whether the thread is back there.
 */
void breakpoint_note_unfinished(struct emu *emu);
bool breakpoint_take_unfinished(struct emu *emu);

static inline struct engine_breakpoint *breakpoint_at(const struct emu *emu, uint64_t rip)
{
    return emu->breakpoints.count ? map_get(&emu->breakpoints, rip) : NULL;
}

/* ---- debug_registers.c: the guest's own breakpoints ---- */

#define DR6_FIXED UINT64_C(0xffff0ff0)
#define DR6_MATCHES UINT64_C(0xf)
#define DR6_DETECTED X86_BIT(13)
#define DR6_SINGLE_STEP X86_BIT(14)
#define DR7_FIXED UINT64_C(0x400)
#define DR7_GENERAL_DETECT X86_BIT(13)
#define DR7_ENABLES UINT64_C(0xff)

static inline bool debug_registers_armed(const struct cpu_regs *regs)
{
    return regs->dr[7] & DR7_ENABLES;
}

/* These give the DR6 bits of the enabled registers that match. */
uint64_t debug_match_fetch(const struct cpu_regs *regs, uint64_t address);
uint64_t debug_match_data(const struct cpu_regs *regs, uint64_t address, size_t size, bool write);
bool debug_watches_fetches(const struct cpu_regs *regs);

/* ---- step.c ---- */

/* The memory accesses of an instruction that step_execute runs. */
void step_read(struct cpu *cpu, uint64_t address, void *out, size_t size);
void step_write(struct cpu *cpu, uint64_t address, const void *data, size_t size);
