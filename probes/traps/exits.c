/* Where a function is left: by a return, by a tail call, by running on into the next, or by a fault's fixup. */
#include <inttypes.h>

#include "probes/code/function_code.h"
#include "probes/code/functions.h"
#include "vmm/x86.h"

#define MAX_DETOUR 16

enum exit_opcode {
    RETURN = 0xc3,
    NEAR_JUMP = 0xe9,
    SHORT_JUMP = 0xeb
};

struct function_exit {
    struct trap trap;
    uint64_t offset;
    int8_t condition;
    bool tail_call;
    uint64_t plain_jump;              /* its address, if it is a direct jump with no condition */
    uint32_t frame_size;              /* what lies on the stack below the return address */
    const struct code_extent *extent; /* of an indirect jump, which may stay inside */
    struct jump_operand operand;
};

static bool stays_inside(struct firing *firing, const struct function_exit *exit)
{
    uint64_t target = decode_operand_value(&exit->operand, firing->view.cpu->gpr);
    if (exit->operand.in_memory && !view_read_u64(&firing->view, target, &target))
        return true;
    return target != exit->extent->parts[0].start && code_extent_holds(exit->extent, target);
}

/* A boot rewrites jumps by the CPU's features, and runs them before the probes are planted anew. */
static bool still_leaves(struct probes *probes, uint64_t jump)
{
    static const uint8_t leaving[] = {NEAR_JUMP, SHORT_JUMP, RETURN, X86_INT3};
    uint8_t opcode;
    return code_read(probes, jump, &opcode, 1) != 1 || memchr(leaving, opcode, sizeof leaving);
}

TRAP(on_exit_site)
{
    const struct function_exit *const exit = context;
    struct vcpu *const cpu = firing->view.cpu;
    if (!jump_is_taken(cpu, exit->condition) || (exit->extent && stays_inside(firing, exit)) ||
        (exit->plain_jump && !still_leaves(firing->probes, exit->plain_jump)))
        return;
    if (exit->tail_call) {
        trap_return_of_exit(firing, cpu->gpr[VM_RSP] + exit->frame_size, exit->offset, exit->trap);
        return;
    }
    firing->place = FIRING_AT_EDGE;
    firing->arg_count = 2;
    firing->args[0] = exit->offset;
    firing->args[1] = cpu->gpr[VM_RAX];
    exit->trap.run(firing, exit->trap.context, exit->trap.datum);
}

/* The register of a retpoline such as __x86_indirect_thunk_rax. */
static int8_t thunk_register(const char *name)
{
    static const char *const registers[VM_GPR_COUNT] = {"_rax", "_rcx", "_rdx", "_rbx", "_rsp", "_rbp", "_rsi", "_rdi",
                                                        "_r8",  "_r9",  "_r10", "_r11", "_r12", "_r13", "_r14", "_r15"};
    if (!starts_with(name, "__x86_indirect_"))
        return NO_REGISTER;
    if (ends_with(name, "_array"))
        return VM_RAX;
    for (int i = 0; i < VM_GPR_COUNT; i++)
        if (ends_with(name, registers[i]))
            return (int8_t)i;
    return NO_REGISTER;
}

static const struct orc_table *orc_of(const struct function_code *code)
{
    return guest_module_orc(&code->probes->guest, code->module);
}

/* How far above RSP the return address is. Assembly code may have a frame when it jumps, or nowhere to return to. */
static int64_t frame_size(const struct function_code *code, uint64_t address)
{
    struct orc_rule rule;
    if (!orc_of(code))
        return 0;
    if (!orc_find(orc_of(code), address, &rule) || rule.frame != ORC_FRAME_CALL || rule.sp_base != ORC_BASE_SP ||
        rule.sp_offset < (int32_t)sizeof address)
        return NO_FRAME;
    return rule.sp_offset - (int32_t)sizeof address;
}

/* Such code expects a return address on top of the stack, however the jump's own function has arranged that. */
static bool starts_function(const struct function_code *code, uint64_t address)
{
    struct symbol symbol;
    return symtab_at(code->module->symbols, address, &symbol) && symbol.address == address &&
           frame_size(code, address) == 0;
}

/* Whether the code there is only a short way round. */
static bool leads_back(const struct function_code *code, uint64_t address)
{
    struct instruction insn;
    for (int i = 0; i < MAX_DETOUR && code_decode(code->probes, address, &insn); i++, address += insn.size) {
        if (code_extent_holds(&code->extent, insn.target))
            return true;
        if (insn.flow == FLOW_JUMP || insn.flow == FLOW_RETURN)
            break;
    }
    return false;
}

/* Fills in how the instruction leaves the function. False if it never does. */
static bool classify_exit(const struct function_code *code, const struct instruction *insn, struct function_exit *exit)
{
    if (insn->flow == FLOW_RETURN)
        return true;
    bool indirect = insn->flow == FLOW_INDIRECT;
    exit->operand = insn->operand;
    if (!indirect) {
        const uint64_t start = code->extent.parts[0].start;
        const bool calls_itself = insn->target >= start && insn->target < code->body;
        if ((code_extent_holds(&code->extent, insn->target) && !calls_itself) ||
            (insn->flow == FLOW_BRANCH && insn->condition < 0))
            return false;
        struct symbol target;
        if (symtab_at(code->probes->guest.symbols, insn->target, &target)) {
            if (ends_with(target.name, "_return_thunk"))
                return true;
            if (function_symbol_role(code->probes, target.name) == SYMBOL_DETOUR)
                return false;
            exit->operand = (struct jump_operand){.base = thunk_register(target.name), .index = NO_REGISTER};
            indirect = exit->operand.base != NO_REGISTER;
        }
    }
    const int64_t frame = !indirect && starts_function(code, insn->target) ? 0 : frame_size(code, insn->address);
    if (frame == NO_FRAME || (frame > 0 && (indirect || leads_back(code, insn->target))))
        return false;
    exit->frame_size = frame;
    exit->plain_jump =
        !indirect && insn->flow == FLOW_JUMP && still_leaves(code->probes, insn->address) ? insn->address : 0;
    exit->tail_call = true;
    if (indirect)
        exit->extent = arena_memdup(&code->probes->arena, &code->extent, sizeof code->extent);
    return true;
}

static void trap_exit(struct probes *probes, uint64_t address, const struct function_exit *exit)
{
    void *const kept = arena_memdup(&probes->arena, exit, sizeof *exit);
    trap_instruction(probes, address, TRAP_LEAVING, (struct trap){on_exit_site, kept, .watch = exit->trap.watch});
}

/* Running on into the next function is a tail call. A last call whose frame ends with it never returns. */
static void trap_end(const struct function_code *code, struct trap trap)
{
    const struct instruction *const last = &code->last;
    if (!last->size || (last->flow == FLOW_BRANCH && last->condition < 0))
        return;
    const int64_t frame = orc_of(code) ? frame_size(code, last->address) : frame_before_end(last);
    if (frame == NO_FRAME || (last->flow == FLOW_CALL && frame != frame_size(code, last->address + last->size)))
        return;
    trap_exit(code->probes, last->address,
              &(struct function_exit){trap, last->address - code->extent.parts[0].start,
                                      condition_inverse(last->condition), .tail_call = true, .frame_size = frame});
}

/* The datum is the address of an instruction whose fault leads out of the function. */
TRAP(on_fixup)
{
    const struct function_exit *const exit = context;
    if (firing->args[0] == datum)
        trap_return_of_exit(firing, firing->args[1] + exit->frame_size, exit->offset, exit->trap);
}

static void trap_fixups(const struct function_code *code, struct trap trap)
{
    struct probes *const probes = code->probes;
    const struct fixups fixups = code_fixups(probes);
    VEC_FOREACH (fixup, &fixups) {
        if (!code_extent_holds(&code->extent, fixup->instruction))
            continue;
        const int64_t frame = frame_size(code, fixup->instruction);
        if (frame == NO_FRAME || leads_back(code, fixup->target))
            continue;
        const struct function_exit exit = {trap, fixup->instruction - code->extent.parts[0].start, .frame_size = frame};
        void *const kept = arena_memdup(&probes->arena, &exit, sizeof exit);
        probes->guest.os->code->trap_fixups(probes, &(struct trap){on_fixup, kept, fixup->instruction, trap.watch});
    }
}

static void trap_ways_out(struct probes *probes, uint64_t address, bool with_returns, struct trap trap)
{
    struct function_code code;
    const uint64_t failure = code_decode_function(probes, address, &code);
    struct symbol symbol;
    if (failure && symtab_at(code.module->symbols, failure, &symbol))
        probes_warn(probes,
                    "returns past %s`%s+%#" PRIx64
                    " are not traced: its instructions cannot be told apart from there on",
                    code.module->name, symbol.name, failure - symbol.address);

    VEC_FOREACH (insn, &code.jumps) {
        struct function_exit exit = {.trap = trap, .offset = insn->address - address, .condition = insn->condition};
        if (classify_exit(&code, insn, &exit) && (with_returns || exit.tail_call))
            trap_exit(probes, insn->address, &exit);
    }
    trap_end(&code, trap);
    trap_fixups(&code, trap);
    VEC_FREE(&code.jumps);
}

void trap_exits(struct probes *probes, uint64_t address, struct trap trap)
{
    trap_ways_out(probes, address, true, trap);
}

void trap_tail_calls(struct probes *probes, uint64_t address, struct trap trap)
{
    trap_ways_out(probes, address, false, trap);
}
