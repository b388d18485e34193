/*
 * The emulated processor.
 *
 * Each vCPU has a `struct cpu`, so the interpreter and translated code reach its registers and TLB at fixed offsets
 * from one pointer.
 *
 * Time. Each vCPU has its own clock. An instruction that starts takes one nanosecond, whether it completes or faults,
 * and so does a failed fetch. costs.h lists what takes longer. Delivering an interrupt takes no time. The engine hands
 * out time as a `budget` that ends at the next event, and whatever needs the engine sooner (an interrupt that may now
 * be taken, a write to decoded code, a trap flag) calls cpu_yield, which ends the budget after the current instruction.
 *
 * Undefined results. Every status flag that the manuals leave undefined is cleared. bsf and bsr of zero leave all of
 * their destination as it is. A 16-bit shld or shrd by more than 16 shifts through dst:src:dst. A 16-bit bswap gives 0.
 *
 * Faults leave by longjmp, and so does an instruction that must wait for other vCPUs. So an instruction changes no
 * register before its last access that can fault.
 */
#pragma once

#include <setjmp.h>

#include "vmm/emu/decode.h"
#include "vmm/emu/fp/fp.h"
#include "vmm/emu/jit/frame.h"
#include "vmm/vm.h"
#include "vmm/x86.h"

#define PHYSICAL_ADDRESS_BITS 40

struct cpu_segment {
    uint64_t base;
    uint32_t limit; /* in bytes; only descriptor tables and the TSS are checked against theirs */
    uint16_t selector;
    uint16_t attributes; /* bits 40 to 55 of the descriptor, less the limit */
};

/* The whole state of one vCPU. It has no pointers and no padding, so it is saved and hashed as bytes. */
struct cpu_regs {
    uint64_t gpr[VM_GPR_COUNT + 1]; /* gpr[OPERAND_NONE] stays zero */
    uint64_t rip;                   /* while an instruction runs, of the next one */
    uint64_t status;                /* RFLAGS & RFLAGS_STATUS */
    uint64_t flags;                 /* the rest of RFLAGS */
    struct cpu_segment segment[SEG_COUNT];
    struct cpu_segment gdt, idt, ldt, tss;
    uint64_t cr0, cr2, cr3, cr4, efer;
    uint64_t xcr0, unused;
    uint64_t dr[8];
    uint64_t delayed_traps; /* just after a load of SS under armed debug registers, the DR6 of its traps; else 0 */
    uint64_t kernel_gs_base, star, lstar, cstar, syscall_mask;
    uint64_t sysenter_cs, sysenter_esp, sysenter_eip;
    uint64_t tsc_offset, tsc_aux, pat, misc_enable, spec_ctrl, default_memory_type;
    uint8_t cpl;
    uint8_t code_size;  /* 2, 4 or 8, by CS and EFER */
    uint8_t stack_size; /* 2, 4 or 8, by SS and code_size */
    bool nmi_blocked;
    uint32_t index;
    struct fp_state fp;
};

/*
 * The TLB is a pure cache: every access behaves as if it walked the page tables, because pages that hold page tables
 * or decoded code are never writable through it, and the slow path of a write drops what the write makes stale. So
 * the guest cannot tell what is in it, or how often it is asked. Translated code may skip, repeat or merge look-ups.
 *
 * An access hits if, in tlb[tlb_index(address)][cpl == 3], all of its bytes lie in the page that starts at the tag for
 * its kind. Only RAM is ever entered. Under SMAP the kernel's side has no data of ring 3: while RFLAGS.AC is set, a
 * miss there may be looked up on the other side.
 */
#define TLB_ENTRIES 16384

enum access {
    ACCESS_READ,
    ACCESS_WRITE, /* implies that reading is allowed too */
    ACCESS_FETCH,
};

struct tlb_entry {
    uint64_t tag[3]; /* by enum access. All that allow anything are the same. */
    uint8_t *host;   /* the start of the page */
};

static inline bool is_canonical(uint64_t address)
{
    return (uint64_t)sign_extend(address, 48) == address;
}

static inline size_t tlb_index(uint64_t address)
{
    return (address / VM_PAGE_SIZE) % TLB_ENTRIES;
}

static inline uint64_t tlb_tag(uint64_t address)
{
    return align_down(address, VM_PAGE_SIZE);
}

/* A tag allows nothing if its page belongs at another index. So zeroed memory is an empty TLB, but for index 0. */
static inline struct tlb_entry tlb_empty_entry(size_t index)
{
    const uint64_t none = index ? 0 : VM_PAGE_SIZE;
    return (struct tlb_entry){.tag = {none, none, none}};
}

#define CODE_PAGE_COUNT 32768
#define CODE_MAP_SLOTS 16384

/* Where a vCPU has which page of code: see code_page.h. Arrays of two are for the halves of the address space. */
struct code_map {
    uint64_t places[CODE_PAGE_COUNT];    /* by the page's number: code_place of its address, or 0 */
    uint16_t numbers[2][CODE_MAP_SLOTS]; /* by code_slot; a page that has a place is in that place's slot */
    uint16_t filled[2][CODE_MAP_SLOTS];  /* the slots that are not 0 */
    uint32_t filled_count[2];
};

/* It is the middle of the page, so that none is 0. */
static inline uint64_t code_place(uint64_t address)
{
    return align_down(address, VM_PAGE_SIZE) + VM_PAGE_SIZE / 2;
}

static inline uint32_t code_slot(uint64_t address)
{
    return address / VM_PAGE_SIZE % CODE_MAP_SLOTS;
}

struct cpu {
    struct jit_frame jit_frame;
    struct tlb_entry tlb[TLB_ENTRIES][2];

    int64_t budget;          /* an instruction may start while this is above 0 */
    uint64_t deadline;       /* the time at which the budget is spent */
    uint64_t uncounted;      /* the clock, less the instructions that have completed */
    const struct insn *insn; /* the instruction that runs, or NULL while an event is delivered */
    uint64_t insn_rip;       /* of the instruction that runs: where a fault returns to */
    /* The time at which no interrupt may be taken, just after sti or a load of SS. Setting it needs no cpu_yield. */
    uint64_t shadow_time;
    bool interrupt_waiting;    /* an interrupt waits for RFLAGS.IF, so setting that flag needs a cpu_yield */
    bool watches_system_calls; /* the interpreter must run them */
    struct cpu_regs regs;

    struct jit *jit;                 /* NULL if it is off */
    struct emu *emu;                 /* NULL under step_execute */
    const struct step_memory *guest; /* the memory that step_execute was given */
    struct exception {
        uint8_t vector;
        uint32_t error_code;
        uint64_t address; /* of a page fault */
    } exception;
    jmp_buf *on_exception;

    /* How much of `cpu_instructions` lies in handlers of interrupts. The guest cannot see any of this. */
    struct {
        uint32_t depth;   /* the events that have been delivered, from the first interrupt on, and have not returned */
        uint64_t entered; /* the count at that interrupt */
        uint64_t instructions;
    } handlers;

    struct code_map code;
};

/* For a zeroed one. */
static inline void cpu_prepare(struct cpu *cpu)
{
    for (size_t user = 0; user < 2; user++) {
        cpu->tlb[0][user] = tlb_empty_entry(0);
        cpu->jit_frame.stack[user].closed = UINT64_MAX;
    }
}

static inline uint64_t cpu_time(const struct cpu *cpu)
{
    return cpu->deadline - (uint64_t)cpu->budget;
}

static inline uint64_t cpu_instructions(const struct cpu *cpu)
{
    return cpu_time(cpu) - cpu->uncounted;
}

/* Lets time pass in which no instruction completes. */
static inline void cpu_spend(struct cpu *cpu, uint64_t duration)
{
    cpu->budget -= (int64_t)duration;
    cpu->uncounted += duration;
}

static inline bool cpu_checks_alignment(const struct cpu_regs *regs)
{
    return unlikely(regs->flags & RFLAGS_AC) && regs->cpl == 3 && regs->cr0 & CR0_AM;
}

static inline bool cpu_has_avx_on(const struct cpu_regs *regs)
{
    return regs->cr4 & CR4_OSXSAVE && regs->xcr0 & XCR0_AVX;
}

/* Has the engine take over once the current instruction is done. */
static inline void cpu_yield(struct cpu *cpu)
{
    cpu->deadline = cpu_time(cpu);
    cpu->budget = 0;
}

static inline uint64_t cpu_rflags(const struct cpu_regs *regs)
{
    return regs->flags | regs->status;
}

/*
 * Abandons the instruction at `insn_rip` and raises an exception. Apart from `rip`, the registers must be as they were
 * before the instruction, and the budget must already have been charged for it.
 */
_Noreturn void cpu_fault(struct cpu *cpu, enum x86_vector vector, uint32_t error_code);

/*
 * Interprets the instruction at `regs.rip`. Afterwards the rest of its block may run only if the budget is above 0:
 * an instruction that neither ends its block nor falls through (an unfinished rep) yields.
 */
static inline void cpu_execute(struct cpu *cpu, const struct insn *insn)
{
    cpu->budget--;
    cpu->insn = insn;
    cpu->insn_rip = cpu->regs.rip;
    cpu->regs.rip += insn->length;
    insn->run(cpu, insn);
}
