/*
 * Turning a plan into code. Most instructions become themselves, with other operands.
 *
 * Registers. Thirteen of the guest's live in the host's, and r9 to r11 in `struct cpu`. The host's rsp addresses the
 * frame, rsi turns guest addresses into host ones, and rax is scratch. The guest's rax is in rbx, so that it still has
 * a high byte.
 *
 * Flags. The guest's status flags are the host's until a look-up or a check needs those. Even flags that no instruction
 * reads must be exact at every exit, since a fault or an interrupt puts them on the guest's stack. So before they are
 * lost they are saved in the frame, unless they can be had again by repeating a comparison: that is left to the exits.
 * Between traces they are in the frame.
 */
#pragma once

#include "base/x86/assembler.h"
#include "vmm/emu/jit/plan.h"

#define STACK_POINTER_OFFSET ((int32_t)offsetof(struct cpu, jit_frame.budget))
#define IN_CPU(member) host_memory(RSP, (int32_t)offsetof(struct cpu, member) - STACK_POINTER_OFFSET)
#define IN_FRAME(member) IN_CPU(jit_frame.member)

/* Returns the memory operand `array`, moved on by `disp` bytes and indexed by a host register. */
static inline struct asm_operand element_of(struct asm_operand array, uint32_t index, uint32_t scale, size_t disp)
{
    return host_indexed(array.base, index, scale, array.disp + (int32_t)disp);
}

static inline struct asm_operand displaced(struct asm_operand place, size_t disp)
{
    return element_of(place, place.index, place.scale, disp);
}

/* Returns the host register that holds a guest register, or NO_REGISTER if that is spilled, that is, kept in memory. */
static inline uint32_t home_of(uint32_t operand)
{
    static const uint8_t homes[OPERAND_IMMEDIATE + 1] = {
        RBX, RCX, RDX, R9,  R11,         RBP, R10, RDI, R8,          NO_REGISTER, NO_REGISTER, NO_REGISTER,
        R12, R13, R14, R15, NO_REGISTER, BH,  CH,  DH,  NO_REGISTER, NO_REGISTER, NO_REGISTER};
    return homes[operand];
}

static inline bool is_resident(uint32_t operand)
{
    return home_of(operand) != NO_REGISTER;
}

static inline bool is_spilled(uint32_t operand)
{
    return operand < VM_GPR_COUNT && !is_resident(operand);
}

static inline bool is_high_byte(uint32_t operand)
{
    return operand >= OPERAND_AH && operand <= OPERAND_BH;
}

/* Where the guest's status flags are at some point in a trace. If they are nowhere, nothing needs them. */
struct flags_state {
    bool in_host;
    uint16_t undefined; /* flags that the host left undefined, and that the guest must see clear */
    bool in_frame;
    const struct insn *source; /* an instruction that can be repeated to get the flags again, or NULL */
};

/* A way out of the trace, whose code is written after that of the steps. */
struct trace_stub {
    uint8_t *jump; /* the jump that leads to the stub */
    struct flags_state flags;
    uint32_t exit;                   /* the number of an exit to C, or 0 for a branch of the guest */
    bool indirect;                   /* the branch goes to the address in rsi */
    uint64_t target;                 /* where a direct branch goes */
    const struct trace_step *branch; /* the step that branches */
    /* Of a miss in the TLB that ring 3's half may serve: the routine that tries it, and where a hit goes on. */
    const uint8_t *second_look_up, *after_look_up;
};

#define TRACE_MAX_STUBS (6 * TRACE_MAX_STEPS)

struct jit_translator {
    struct jit *jit;
    struct assembler as;
    struct trace_plan plan;
    struct trace *trace;
    bool user;

    uint32_t position; /* the index of the step that is being translated */
    struct flags_state flags;
    struct asm_operand memory; /* the step's reference, on the host */
    bool uses_upper_halves;    /* the guest's flag of that name is known to be set */
    uint32_t fallback;         /* the exit that has the interpreter run the step, or 0 */

    struct trace_stub stubs[TRACE_MAX_STUBS];
    uint32_t stub_count;
};

/* ---- translate.c ---- */

/* If the condition holds, has the interpreter run the current step, which must not have changed anything yet. */
void jit_fall_back_if(struct jit_translator *t, enum host_condition condition);
/* If the condition holds, these leave the trace after the current step, for `target` or for the address in rsi. */
void jit_branch_if(struct jit_translator *t, enum host_condition condition, uint64_t target);
void jit_branch_indirect_if(struct jit_translator *t, enum host_condition condition);

/* ---- flags.c: all of these may use rax ---- */

#define PACKED_OF 1u

static inline uint16_t flags_pack(uint64_t status)
{
    return (uint8_t)status << 8 | !!(status & RFLAGS_OF);
}

static inline uint64_t flags_unpack(uint16_t packed)
{
    return (packed >> 8 & RFLAGS_STATUS) | (packed & PACKED_OF ? RFLAGS_OF : 0);
}

/* The flags that the low four bits of a jcc, cmov or setcc test. */
uint16_t flags_of_condition(uint32_t condition);
void flags_prepare_frame(struct jit_frame *frame);
void flags_emit_pack(struct assembler *as);
void flags_emit_unpack(struct assembler *as);

void flags_to_frame(struct jit_translator *t);
/* Moves the guest's flags into the host's. Those in `wanted` must be exact there. */
void flags_to_host(struct jit_translator *t, uint16_t wanted);
/* Saves the guest's flags if need be, because the host's are about to be used for something else. */
void flags_release(struct jit_translator *t);
/* These are called for each step, in order: before its TLB look-up, before its code, and after its code. */
void flags_before_look_up(struct jit_translator *t, const struct trace_step *step);
void flags_before_step(struct jit_translator *t, const struct trace_step *step);
void flags_after_step(struct jit_translator *t, const struct trace_step *step);

/* ---- vector.c ---- */

void vector_prepare_frame(struct jit_frame *frame);

/* The opcode with its map and its prefix, as the assembler takes it. */
static inline uint32_t host_opcode_of(const struct insn *insn)
{
    static const uint8_t prefixes[] = {[PREFIX_66] = 0x66, [PREFIX_F3] = 0xf3, [PREFIX_F2] = 0xf2};
    return WITH_PREFIX(prefixes[insn->prefix]) | IN_MAP(insn->map) | insn->opcode | (insn->vex_256 ? VEX_256 : 0);
}

/* ---- operands.c ---- */

struct asm_operand jit_tlb_entry_for(const struct jit_translator *t, uint64_t address);
/* Emits a TLB look-up, which leaves the addend in rsi or else falls back to the interpreter. */
void jit_look_up(struct jit_translator *t, const struct memory_reference *range);
/* Emits a look-up for the rcx elements that a register points to. There must be from 1 to VM_PAGE_SIZE of them. */
void jit_look_up_string(struct jit_translator *t, enum vm_gpr pointer, uint32_t element_size, bool write);
/* Returns the host operand for a reference that the last look-up covered. It may change rsi if that is not shared. */
struct asm_operand jit_locate(struct jit_translator *t, const struct memory_reference *reference);
/*
 * Computes a reference's offset in its segment without touching the flags. It may use rax, and rsi too if both of the
 * reference's registers are spilled.
 */
void jit_compute_offset(struct jit_translator *t, uint32_t to, uint32_t size, const struct memory_reference *reference);

/* Returns where an operand other than an immediate lives. A spilled register must not be written there as 32 bits. */
struct asm_operand jit_place_of(const struct jit_translator *t, uint32_t operand);
/* Like jit_place_of, but first loads a spilled register into rax. For bh it loads all of rbx, and returns ah. */
struct asm_operand jit_load_operand(struct jit_translator *t, uint32_t operand);
/* Like jit_load_operand, but leaves out the load if all of the register is about to be written. */
struct asm_operand jit_prepare_operand(struct jit_translator *t, uint32_t operand, uint32_t size);
/* Stores rax back into an operand that one of the two functions above has put there. */
void jit_store_operand(struct jit_translator *t, uint32_t operand);
