/*
 * Turning a plan into code. Most instructions become themselves, with other operands.
 *
 * Registers. Thirteen of the guest's live in the host's, and r9 to r11 in `struct cpu`. The host's rsp addresses the
 * frame, rsi points to the guest's memory, and rax is scratch. The guest's rax is in rbx, so that it still has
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

#define IN_STACK_WINDOW(user, member) ((user) ? IN_FRAME(stack[1].member) : IN_FRAME(stack[0].member))

_Static_assert(offsetof(struct cpu, tlb[1]) - STACK_POINTER_OFFSET == 128 &&
                   STACK_POINTER_OFFSET - offsetof(struct cpu, jit_frame.slots) == 128,
               "all between is within a byte's reach");

/* Returns the memory operand `array`, moved on by `disp` bytes and indexed by a host register. */
static inline struct asm_operand element_of(struct asm_operand array, uint32_t index, uint32_t scale, size_t disp)
{
    return host_indexed(array.base, index, scale, array.disp + (int32_t)disp);
}

static inline struct asm_operand displaced(struct asm_operand place, size_t disp)
{
    return element_of(place, place.index, place.scale, disp);
}

static inline struct asm_operand jit_place_of_page(uint16_t number)
{
    return displaced(IN_CPU(code.places), number * sizeof(uint64_t));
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
    bool zero_tells_all;       /* if ZF is set, they are those of comparing equals */
};

/* A look-up that has failed, and that a gate may be able to make good. */
struct tlb_miss {
    const uint8_t *gate;
    const uint8_t *found; /* where the trace goes on then */
    struct memory_reference range;
    enum miss_form {
        MISS_OF_ANY, /* rax has the entry's offset, and rsi the address less its tag */
        MISS_OF_PAGE,
        MISS_OF_STACK,
    } form;
};

enum stub_kind {
    /* These follow the step. */
    STUB_BRANCH,   /* to `target` */
    STUB_INDIRECT, /* to the address in `operand` */
    /* These come before it has changed anything. */
    STUB_CAREFUL,
    STUB_LEAVE,
    STUB_INTERPRET,
    STUB_CONFIRM, /* its page */
};

/* A way out of the trace, whose code is written after that of the steps. */
struct trace_stub {
    enum stub_kind kind;
    uint8_t position;
    bool is_likely;
    uint8_t *jump; /* the jump that leads to the stub */
    struct flags_state flags;
    struct tlb_miss miss; /* tried first, if it has a gate */
    uint32_t exit;        /* for jit_serve */
    const uint8_t *resume;
    union {
        uint64_t target;
        struct asm_operand operand;
    };
};

#define TRACE_MAX_STUBS (12 * TRACE_MAX_STEPS)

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
    bool has_fired;            /* the step's breakpoint */
    const uint8_t *loop;       /* the code of `plan.loop` */
    struct flags_state flags_at_loop;

    struct trace_stub stubs[TRACE_MAX_STUBS];
    uint32_t stub_count;
};

static inline const struct trace_step *current_step(const struct jit_translator *t)
{
    return &t->plan.steps[t->position];
}

/* ---- exits.c ---- */

struct trace_stub *jit_add_stub(struct jit_translator *t, enum host_condition condition, enum stub_kind kind);
void jit_emit_stubs(struct jit_translator *t);

/* If the condition holds, these have the interpreter or the engine run the current step, which has not begun. */
void jit_fall_back_if(struct jit_translator *t, enum host_condition condition);
void jit_leave_if(struct jit_translator *t, enum host_condition condition);
/* These come before the first step of a block. */
void jit_check_page(struct jit_translator *t);
void jit_call_breakpoint(struct jit_translator *t);

/* These follow the current step. The second goes to the address in `target`, which may be that of the next step. */
void jit_branch_if(struct jit_translator *t, enum host_condition condition, uint64_t target, bool is_likely);
void jit_branch_indirect(struct jit_translator *t, struct asm_operand target);
void jit_jump_to_rsi(struct jit_translator *t, bool user);
void jit_repeat_loop(struct jit_translator *t);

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

/* Leaves all of RFLAGS in rax. */
void flags_load_all(struct jit_translator *t);
/* ZF is known to be set. */
void flags_assume_zero(struct flags_state *flags);
void flags_to_frame(struct jit_translator *t);
/* Moves the guest's flags into the host's. Those in `wanted` must be exact there. */
void flags_to_host(struct jit_translator *t, uint16_t wanted);
/* Saves the guest's flags if need be, because the host's are about to be used for something else. */
void flags_release(struct jit_translator *t);
/* These are called for each step, in order: before its TLB look-up, before its code, and after its code. */
void flags_before_look_up(struct jit_translator *t, const struct trace_step *step);
void flags_before_step(struct jit_translator *t, const struct trace_step *step);
void flags_after_step(struct jit_translator *t, const struct trace_step *step);

/* ---- system_call.c ---- */

/* For the present value of STAR. */
void system_call_prepare_frame(struct cpu *cpu);

/* ---- vector.c ---- */

void vector_prepare_frame(struct jit_frame *frame);
/* Brings the guest's vector registers to the host's. Only ring 3 has them there all the time. */
void vector_load_registers(struct jit_translator *t);

/* The opcode with its map and its prefix, as the assembler takes it. */
static inline uint32_t host_opcode_of(const struct insn *insn)
{
    static const uint8_t prefixes[] = {[PREFIX_66] = 0x66, [PREFIX_F3] = 0xf3, [PREFIX_F2] = 0xf2};
    return WITH_PREFIX(prefixes[insn->prefix]) | IN_MAP(insn->map) | insn->opcode | (insn->vex_256 ? VEX_256 : 0);
}

/* ---- look_up.c ---- */

/* `index` is the register that has the offset of the entry, or NO_REGISTER for the first. */
struct asm_operand jit_tlb_tag(bool user, enum access access, uint32_t index);
struct asm_operand jit_tlb_host(bool user, uint32_t index);
/* Puts that offset in rax, for the address in a register. */
void jit_index_tlb(struct assembler *as, uint32_t address, bool has_rorx);

/* Leaves the host's address of the range in rsi. */
void jit_look_up(struct jit_translator *t, const struct memory_reference *range, enum stub_kind on_miss);
void jit_make_look_up(struct jit_translator *t, const struct look_up *look_up);
void jit_try_again(struct jit_translator *t, const struct tlb_miss *miss);
/* Sets `t->memory`. */
void jit_reach_memory(struct jit_translator *t, const struct trace_step *step);

/* ---- operands.c ---- */

/* Loads an address that moves with the code, without touching the flags. */
void jit_load_address(struct jit_translator *t, uint32_t to, uint32_t size, uint64_t address);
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
