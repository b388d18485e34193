#include "probes/code/epilogue.h"

#include "vmm/emu/decode.h"
#include "vmm/vm.h"

#define WORD sizeof(uint64_t)
#define MAX_STEPS 512
#define MAX_BRANCHES 16
#define MAX_JUMPS 64
#define LONGEST_CALL 8

/* One way through the code. Nothing is really stored, so a way that saves RBP remembers that. */
struct way {
    struct bare_frame frame;
    bool is_bp_lost;
    bool has_called; /* that call may not return, or may take its arguments off the stack */
    uint64_t saved_at, saved_bp;
};

struct epilogue_search {
    epilogue_read_fn *read;
    void *context;
    struct way branches[MAX_BRANCHES];
    uint64_t targets[MAX_JUMPS]; /* each is gone to only once */
    size_t branch_count, target_count;
};

static bool load(const struct epilogue_search *search, uint64_t address, uint64_t *value)
{
    return search->read(search->context, address, value, sizeof *value) == sizeof *value;
}

static void save_bp(struct way *way, uint64_t address)
{
    way->saved_at = way->is_bp_lost ? 0 : address;
    way->saved_bp = way->frame.bp;
}

static void restore_bp(const struct epilogue_search *search, struct way *way, uint64_t address)
{
    way->frame.bp = way->saved_bp;
    way->is_bp_lost = address != way->saved_at && !load(search, address, &way->frame.bp);
}

static bool value_of(const struct way *way, uint8_t operand, uint64_t *value)
{
    *value = operand == VM_RSP ? way->frame.sp : way->frame.bp;
    return operand == VM_RSP || (operand == VM_RBP && !way->is_bp_lost);
}

static bool address_of(const struct way *way, const struct insn *insn, uint64_t *address)
{
    const bool is_known = value_of(way, insn->base, address) && insn->index == OPERAND_NONE;
    *address += insn->disp;
    return is_known;
}

/* The new value of its destination, which is RSP or RBP. */
static bool result_of(const struct way *way, const struct insn *insn, uint64_t *value)
{
    if (insn->size != WORD)
        return false;
    if (insn->op == OP_MOV || insn->op == OP_LEA)
        return insn->op == OP_MOV ? value_of(way, insn->src, value) : address_of(way, insn, value);
    const bool is_known = value_of(way, insn->dst, value) && insn->src == OPERAND_IMMEDIATE;
    *value = insn->op == OP_AND ? *value & insn->imm : *value + (insn->op == OP_ADD ? insn->imm : -insn->imm);
    return is_known && (insn->op == OP_ADD || insn->op == OP_SUB || insn->op == OP_AND);
}

/* False if the stack pointer is lost. */
static bool follow_data(const struct epilogue_search *search, struct way *way, const struct insn *insn)
{
    struct bare_frame *const frame = &way->frame;
    uint64_t value;
    if (insn->op == OP_PUSH || insn->op == OP_PUSHF) {
        frame->sp -= WORD;
        if (insn->op == OP_PUSH && insn->src == VM_RBP)
            save_bp(way, frame->sp);
    } else if (insn->op == OP_POP || insn->op == OP_POPF || insn->op == OP_LEAVE) {
        if (insn->op == OP_LEAVE && !value_of(way, VM_RBP, &frame->sp))
            return false;
        if (insn->op == OP_LEAVE || (insn->op == OP_POP && insn->dst == VM_RBP))
            restore_bp(search, way, frame->sp);
        frame->sp += WORD;
        return insn->op != OP_POP || insn->dst != VM_RSP;
    } else if (insn->op == OP_MOV && insn->dst == OPERAND_MEMORY && insn->src == VM_RBP &&
               address_of(way, insn, &value)) {
        save_bp(way, value);
    } else if (insn->op == OP_MOV && insn->dst == VM_RBP && insn->src == OPERAND_MEMORY && insn->base == VM_RSP &&
               address_of(way, insn, &value)) {
        restore_bp(search, way, value);
    } else if ((insn->dst == VM_RSP || insn->dst == VM_RBP) && insn->op != OP_CMP && insn->op != OP_TEST &&
               insn->op != OP_FP && insn->op != OP_NOP) {
        const bool is_known = result_of(way, insn, &value);
        if (is_known)
            *(insn->dst == VM_RSP ? &frame->sp : &frame->bp) = value;
        way->is_bp_lost = insn->dst == VM_RBP ? !is_known : way->is_bp_lost;
        return is_known || insn->dst == VM_RBP;
    }
    return true;
}

static bool is_new_target(struct epilogue_search *search, uint64_t target)
{
    for (size_t i = 0; i < search->target_count; i++)
        if (search->targets[i] == target)
            return false;
    if (search->target_count == MAX_JUMPS)
        return false;
    search->targets[search->target_count++] = target;
    return true;
}

/* An interpreter may push an address that follows no call, which is believed only at the end of a sure way. */
static bool is_return_address(const struct epilogue_search *search, const struct way *way, uint64_t address)
{
    uint8_t bytes[LONGEST_CALL];
    struct insn insn;
    if (search->read(search->context, address - sizeof bytes, bytes, sizeof bytes) != sizeof bytes)
        return false;
    for (size_t length = 2; length <= sizeof bytes; length++)
        if (insn_decode(bytes + sizeof bytes - length, length, address - length, WORD, &insn) &&
            insn.length == length && (insn.op == OP_CALL || insn.op == OP_CALL_INDIRECT))
            return true;
    return !way->has_called;
}

/* False if the way ends here. */
static bool follow(struct epilogue_search *search, struct way *way, const struct insn *insn)
{
    way->frame.ip += insn->length;
    switch (insn->op) {
    case OP_JCC:
        if (search->branch_count < MAX_BRANCHES && is_new_target(search, insn->imm)) {
            search->branches[search->branch_count] = *way;
            search->branches[search->branch_count++].frame.ip = insn->imm;
        }
        return true;
    case OP_JMP: way->frame.ip = insn->imm; return is_new_target(search, insn->imm);
    case OP_CALL:
    case OP_CALL_INDIRECT: way->has_called = true; return true;
    case OP_SYSCALL: return true;
    default: return !insn_ends_block(insn) && follow_data(search, way, insn);
    }
}

bool epilogue_step(struct bare_frame *frame, epilogue_read_fn *read, void *context)
{
    struct epilogue_search search = {.read = read, .context = context};
    struct way way = {.frame = *frame};
    for (uint32_t step = 0; step < MAX_STEPS; step++) {
        uint8_t bytes[X86_MAX_INSTRUCTION_LENGTH];
        struct insn insn;
        uint64_t caller;
        const bool is_decoded =
            insn_decode(bytes, read(context, way.frame.ip, bytes, sizeof bytes), way.frame.ip, WORD, &insn);
        if (is_decoded && insn.op == OP_RET && way.frame.sp >= frame->sp && load(&search, way.frame.sp, &caller) &&
            is_return_address(&search, &way, caller)) {
            *frame =
                (struct bare_frame){caller, way.frame.sp + WORD + insn.imm, way.is_bp_lost ? frame->bp : way.frame.bp};
            return true;
        }
        if (is_decoded && follow(&search, &way, &insn))
            continue;
        if (!search.branch_count)
            return false;
        way = search.branches[--search.branch_count];
    }
    return false;
}
