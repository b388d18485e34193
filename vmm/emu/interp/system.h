/*
 * Segments, privilege and the delivery of events.
 *
 * Descriptors are checked when they are loaded, but limits and rights are not on each access. There are no call
 * gates, task switches or virtual-8086 mode: asking for one raises #GP.
 */
#pragma once

#include "vmm/emu/cpu.h"

/* Family 6, model 0x1a, stepping 5: the first model with all of x86-64-v2. */
#define CPU_SIGNATURE 0x106a5

/* ---- Segments ---- */

#define SELECTOR_RPL 3
#define SELECTOR_LOCAL 4

enum segment_attribute {
    SEGMENT_ACCESSED = 1,
    SEGMENT_READ_WRITE = 2, /* code may be read, data written */
    SEGMENT_CONFORMING = 4,
    SEGMENT_EXECUTABLE = 8,
    SEGMENT_TYPE = 0xf,
    SEGMENT_CODE_OR_DATA = 0x10,
    SEGMENT_DPL_SHIFT = 5,
    SEGMENT_PRESENT = 0x80,
    SEGMENT_LONG = 0x2000,
    SEGMENT_BIG = 0x4000,
    SEGMENT_GRANULAR = 0x8000,

    SEGMENT_DATA = SEGMENT_PRESENT | SEGMENT_CODE_OR_DATA | SEGMENT_READ_WRITE | SEGMENT_ACCESSED,
    SEGMENT_CODE = SEGMENT_DATA | SEGMENT_EXECUTABLE,
};

/* The types of descriptor without SEGMENT_CODE_OR_DATA. */
enum system_type {
    TYPE_LDT = 2,
    TYPE_INTERRUPT_GATE16 = 6,
    TYPE_TRAP_GATE16 = 7,
    TYPE_TSS = 9,
    TYPE_BUSY_TSS = 11,
    TYPE_CALL_GATE = 12,
    TYPE_INTERRUPT_GATE = 14,
    TYPE_TRAP_GATE = 15,
};

static inline uint32_t segment_dpl(const struct cpu_segment *segment)
{
    return segment->attributes >> SEGMENT_DPL_SHIFT & 3;
}

static inline bool segment_has(const struct cpu_segment *segment, uint32_t attributes)
{
    return (segment->attributes & attributes) == attributes;
}

static inline bool is_conforming(const struct cpu_segment *segment)
{
    return segment_has(segment, SEGMENT_CODE_OR_DATA | SEGMENT_EXECUTABLE | SEGMENT_CONFORMING);
}

static inline bool is_null_selector(uint16_t selector)
{
    return selector <= SELECTOR_RPL;
}

static inline struct cpu_segment flat_data_segment(uint16_t selector, uint32_t dpl)
{
    return (struct cpu_segment){0, UINT32_MAX, selector,
                                SEGMENT_DATA | SEGMENT_GRANULAR | SEGMENT_BIG | dpl << SEGMENT_DPL_SHIFT};
}

static inline struct cpu_segment flat_code_segment(uint16_t selector, uint32_t dpl, bool is_64_bit)
{
    const uint32_t width = is_64_bit ? SEGMENT_LONG : SEGMENT_BIG;
    return (struct cpu_segment){0, UINT32_MAX, selector,
                                SEGMENT_CODE | SEGMENT_GRANULAR | width | dpl << SEGMENT_DPL_SHIFT};
}

/* Recomputes `code_size` and `stack_size`. It must be called after a change to CS, SS or EFER.LMA. */
void segment_update_sizes(struct cpu_regs *regs);

_Noreturn void segment_fault(struct cpu *cpu, enum x86_vector vector, uint16_t selector);

/* These three check a selector, and return what a segment register would hold once it was loaded. They load none. */
struct cpu_segment segment_for_real_mode(const struct cpu_regs *regs, enum segment_register which, uint16_t selector);
/* Accepts any code segment that is present. The caller checks its privilege. */
struct cpu_segment segment_for_code(struct cpu *cpu, uint16_t selector);
struct cpu_segment segment_for_stack(struct cpu *cpu, uint16_t selector, uint32_t cpl, bool null_allowed);

/* ---- Privilege ---- */

static inline bool in_real_mode(const struct cpu_regs *regs)
{
    return !(regs->cr0 & CR0_PE);
}

static inline bool in_long_mode(const struct cpu_regs *regs)
{
    return regs->efer & EFER_LMA;
}

static inline bool has_io_privilege(const struct cpu_regs *regs)
{
    return regs->cpl <= (regs->flags & RFLAGS_IOPL) >> RFLAGS_IOPL_SHIFT;
}

/* Raises #GP(0) unless the condition holds. */
static inline void require(struct cpu *cpu, bool condition)
{
    if (unlikely(!condition))
        cpu_fault(cpu, X86_GP, 0);
}

static inline void require_ring0(struct cpu *cpu)
{
    require(cpu, cpu->regs.cpl == 0);
}

/* For the instructions that UMIP keeps from programs. */
static inline void require_unguarded(struct cpu *cpu)
{
    require(cpu, cpu->regs.cpl == 0 || !(cpu->regs.cr4 & CR4_UMIP));
}

/* Reads from a descriptor table or the TSS. */
uint64_t segment_read_table(struct cpu *cpu, uint64_t address, uint32_t size);

/* The bits that popf or iret with operands of this size may change at the current privilege. */
uint64_t rflags_writable(const struct cpu_regs *regs, uint32_t size);
/* Sets the bits of RFLAGS that `mask` selects, and yields if the engine has to act on the new value. */
void rflags_load(struct cpu *cpu, uint64_t value, uint64_t mask);

/* ---- Events ---- */

struct cpu_event {
    enum {
        EVENT_FAULT, /* the instruction will run again */
        EVENT_TRAP,
        EVENT_SOFTWARE, /* int, int3 and into, which need the gate's permission */
        EVENT_EXTERNAL,
    } kind;
    uint8_t vector;
    uint32_t error_code;
};

/* Enters the handler, which will return to `regs.rip`. It may fault. */
void interrupt_deliver(struct cpu *cpu, struct cpu_event event);
/* Sets `handlers.depth`, and keeps the count of instructions that goes with it. */
void interrupt_set_depth(struct cpu *cpu, uint32_t depth);
