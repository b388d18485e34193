#include "probes/code/decode.h"

#include "base/x86/length.h"
#include "vmm/emu/decode.h"
#include "vmm/x86.h"

static int8_t register_of(uint8_t operand)
{
    return (int8_t)(operand < VM_GPR_COUNT ? operand : NO_REGISTER);
}

static struct jump_operand operand_of(const struct insn *insn)
{
    if (insn->rm != OPERAND_MEMORY)
        return (struct jump_operand){.base = register_of(insn->rm), .index = NO_REGISTER};
    return (struct jump_operand){register_of(insn->base), register_of(insn->index), .scale = 1 << insn->scale,
                                 .in_memory = true, .displacement = insn->disp};
}

/* These are ud2, ud1, ud0 and udb, which are meant to fault. The emulator refuses many more that a processor may have.
 */
static bool is_undefined_on_purpose(const struct insn *insn)
{
    return insn->map == MAP_0F ? insn->opcode == 0x0b || insn->opcode == 0xb9 || insn->opcode == 0xff
                               : insn->map == MAP_ONE_BYTE && insn->opcode == 0xd6;
}

static void classify_flow(const struct insn *insn, struct instruction *out)
{
    switch (insn->op) {
    case OP_RET: out->flow = FLOW_RETURN; break;
    case OP_CALL:
        out->flow = FLOW_CALL;
        out->target = insn->imm;
        break;
    case OP_CALL_INDIRECT: out->flow = FLOW_CALL; break;
    case OP_JMP:
        out->flow = FLOW_JUMP;
        out->target = insn->imm;
        break;
    case OP_JMP_INDIRECT:
        out->flow = FLOW_INDIRECT;
        out->operand = operand_of(insn);
        break;
    case OP_JCC: out->condition = (int8_t)(insn->opcode & 0xf); /* fall through */
    case OP_LOOP:
    case OP_LOOPE:
    case OP_LOOPNE:
    case OP_JRCXZ:
        out->flow = FLOW_BRANCH;
        out->target = insn->imm;
        break;
    case OP_INT3:
    case OP_IRET:
    case OP_SYSRET:
    case OP_SYSEXIT:
    case OP_JMP_FAR:
    case OP_RET_FAR: out->flow = FLOW_TRAP; break;
    default: out->flow = is_undefined_on_purpose(insn) ? FLOW_TRAP : FLOW_NEXT; break;
    }
}

static void classify_stack_use(const struct insn *insn, struct instruction *out)
{
    const bool sets_rsp = insn->dst == VM_RSP && insn->size == sizeof(uint64_t);
    switch (insn->op) {
    case OP_POP:
    case OP_POPF: out->freed = insn->size; break;
    case OP_LEAVE: out->freed = NO_FRAME; break;
    case OP_ADD:
        if (sets_rsp)
            out->freed = insn->src == OPERAND_IMMEDIATE && (int64_t)insn->imm >= 0 ? (int32_t)insn->imm : NO_FRAME;
        break;
    case OP_LEA:
    case OP_MOV: out->freed = sets_rsp ? NO_FRAME : 0; break;
    case OP_PUSH:
    case OP_PUSHF: out->moves_stack = true; break;
    case OP_SUB: out->moves_stack = sets_rsp; break;
    default: break;
    }
}

bool decode_instruction(struct span code, uint64_t address, struct instruction *out)
{
    *out = (struct instruction){.address = address, .size = (uint8_t)x86_instruction_length(code), .condition = -1};
    struct insn insn;
    /* What the emulator's decoder does not know neither jumps nor moves the stack. */
    if (out->size && insn_decode(code.data, out->size, address, sizeof address, &insn)) {
        classify_flow(&insn, out);
        classify_stack_use(&insn, out);
        out->is_nop = insn.op == OP_NOP && (insn.map == MAP_ONE_BYTE || insn.opcode == 0x1f);
    }
    return out->size > 0;
}

void decode_follow_ending(struct ending *ending, const struct instruction *insn, uint64_t end)
{
    if (insn->flow != FLOW_CALL && insn->target < end)
        ending->farthest_target = MAX(ending->farthest_target, insn->target);
    /* Padding runs only if something runs into it or jumps there. */
    if (insn->is_nop && !ending->runs_on && insn->address > ending->farthest_target)
        return;
    ending->runs_on = insn->flow == FLOW_NEXT || insn->flow == FLOW_CALL || insn->flow == FLOW_BRANCH;
    ending->last = *insn;
}

bool decode_condition_holds(int8_t condition, uint64_t rflags)
{
    const bool carry = rflags & RFLAGS_CF, zero = rflags & RFLAGS_ZF, sign = rflags & RFLAGS_SF;
    const bool overflow = rflags & RFLAGS_OF, parity = rflags & RFLAGS_PF, less = sign != overflow;
    const bool tests[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return condition >= 0 && tests[condition >> 1 & 7] != (condition & 1);
}

uint64_t decode_operand_value(const struct jump_operand *operand, const uint64_t *gpr)
{
    return (operand->base == NO_REGISTER ? 0 : gpr[operand->base]) +
           (operand->index == NO_REGISTER ? 0 : gpr[operand->index] * operand->scale) + (uint64_t)operand->displacement;
}
