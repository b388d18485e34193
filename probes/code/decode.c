#include "probes/code/decode.h"

#include <capstone/capstone.h>

#include "base/alloc.h"
#include "vmm/x86.h"

#define FAR_JUMP 0xea
#define FAR_JUMP_SIZE 7

struct flow_decoder {
    csh handle;
    cs_insn *insn; /* NULL until the first use */
};

struct flow_decoder *decoder_create(void)
{
    return must_calloc(1, sizeof(struct flow_decoder));
}

void decoder_destroy(struct flow_decoder *decoder)
{
    if (decoder && decoder->insn) {
        cs_free(decoder->insn, 1);
        cs_close(&decoder->handle);
    }
    free(decoder);
}

static bool open_capstone(struct flow_decoder *decoder)
{
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) != CS_ERR_OK)
        return false;
    cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
    decoder->insn = cs_malloc(decoder->handle);
    return decoder->insn != NULL;
}

static int8_t gpr_of(x86_reg reg)
{
    static const x86_reg registers[VM_GPR_COUNT] = {
        X86_REG_RAX, X86_REG_RCX, X86_REG_RDX, X86_REG_RBX, X86_REG_RSP, X86_REG_RBP, X86_REG_RSI, X86_REG_RDI,
        X86_REG_R8,  X86_REG_R9,  X86_REG_R10, X86_REG_R11, X86_REG_R12, X86_REG_R13, X86_REG_R14, X86_REG_R15,
    };
    for (int i = 0; i < VM_GPR_COUNT; i++)
        if (registers[i] == reg)
            return (int8_t)i;
    return NO_REGISTER;
}

static struct jump_operand operand_of(const cs_x86_op *operand, uint64_t next)
{
    if (operand->type == X86_OP_REG)
        return (struct jump_operand){.base = gpr_of(operand->reg), .index = NO_REGISTER};
    return (struct jump_operand){
        .base = gpr_of(operand->mem.base),
        .index = gpr_of(operand->mem.index),
        .scale = (uint8_t)operand->mem.scale,
        .in_memory = true,
        .displacement = (int64_t)((uint64_t)operand->mem.disp + (operand->mem.base == X86_REG_RIP ? next : 0)),
    };
}

static void classify(const cs_insn *insn, struct instruction *out)
{
    const cs_x86 *const x86 = &insn->detail->x86;
    const cs_x86_op *const first = &x86->operands[0];
    const bool direct = x86->op_count == 1 && first->type == X86_OP_IMM;
    const uint8_t jcc = x86->opcode[0] == 0x0f ? x86->opcode[1] ^ 0x80 : x86->opcode[0] ^ 0x70;

    switch (insn->id) {
    case X86_INS_RET: out->flow = FLOW_RETURN; return;
    case X86_INS_INT3:
    case X86_INS_UD2: out->flow = FLOW_TRAP; return;
    case X86_INS_NOP: out->is_nop = true; return;
    case X86_INS_POP:
    case X86_INS_POPFQ: out->freed = sizeof(uint64_t); return;
    case X86_INS_LEAVE: out->freed = NO_FRAME; return;
    case X86_INS_ADD:
    case X86_INS_LEA:
    case X86_INS_MOV:
        if (first->type == X86_OP_REG && first->reg == X86_REG_RSP)
            out->freed = insn->id == X86_INS_ADD && first[1].type == X86_OP_IMM && first[1].imm >= 0
                             ? (int32_t)first[1].imm
                             : NO_FRAME;
        return;
    case X86_INS_PUSHFQ:
    case X86_INS_PUSH: out->moves_stack = true; return;
    case X86_INS_SUB: out->moves_stack = first->type == X86_OP_REG && first->reg == X86_REG_RSP; return;
    case X86_INS_CALL: out->flow = FLOW_CALL; break;
    case X86_INS_JMP:
        out->flow = direct ? FLOW_JUMP : FLOW_INDIRECT;
        if (!direct)
            out->operand = operand_of(first, insn->address + insn->size);
        break;
    case X86_INS_LOOP:
    case X86_INS_LOOPE:
    case X86_INS_LOOPNE:
    case X86_INS_JECXZ:
    case X86_INS_JRCXZ: out->flow = FLOW_BRANCH; break;
    default:
        if (!direct || jcc > 0xf)
            return;
        out->flow = FLOW_BRANCH;
        out->condition = (int8_t)jcc;
    }
    out->target = direct ? (uint64_t)first->imm : 0;
}

/* The length of a ModRM byte and what it calls for. */
static size_t operand_size(const uint8_t *modrm)
{
    const uint8_t mod = modrm[0] >> 6;
    const bool has_sib = mod != 3 && (modrm[0] & 7) == 4, lacks_base = (modrm[has_sib] & 7) == 5;
    return 1 + has_sib + (mod == 1 ? 1 : mod == 2 || (mod == 0 && lacks_base) ? 4 : 0);
}

/*
 * Kernels use instructions that are newer than Capstone 4: rdpkru, serialize, tpause, rdssp, lkgs and their kin. They
 * are in a few rows of the opcode map, in the form that has no memory operand, but for those from wruss to enqcmd.
 * Returns its length, or 0.
 */
static size_t system_instruction_size(const uint8_t bytes[X86_MAX_INSTRUCTION_LENGTH])
{
    size_t at = bytes[0] == 0x66 || bytes[0] == 0xf2 || bytes[0] == 0xf3;
    at += (bytes[at] & 0xf0) == 0x40;
    const uint8_t row = bytes[at + 1], next = bytes[at + 2];
    if (bytes[at] != 0x0f)
        return 0;
    if (row == 0x38 && next >= 0xf5 && next <= 0xf9)
        return at + 3 + operand_size(&bytes[at + 3]);
    return next >= 0xc0 && (row <= 0x01 || row == 0x1e || row == 0xae || row == 0xb9) ? at + 3 : 0;
}

/* Capstone 4 also lacks much of AVX-512 and AMX. None of those branches, and their prefix tells their length. */
static size_t vector_instruction_size(const uint8_t bytes[X86_MAX_INSTRUCTION_LENGTH])
{
    const size_t prefix = bytes[0] == 0x62 ? 4 : bytes[0] == 0xc4 ? 3 : 0;
    const uint8_t map = bytes[1] & 7, opcode = bytes[prefix];
    if (!prefix || (map == 1 && opcode == 0x77))
        return 0;
    const bool has_immediate = map == 3 || (map == 1 && opcode && strchr("\x70\x71\x72\x73\xc2\xc4\xc5\xc6", opcode));
    return prefix + 1 + operand_size(&bytes[prefix + 1]) + has_immediate;
}

/* The far jump with which a kernel's 32-bit entry code leaves that mode. */
static size_t far_jump_size(const uint8_t bytes[X86_MAX_INSTRUCTION_LENGTH])
{
    return bytes[0] == FAR_JUMP ? FAR_JUMP_SIZE : 0;
}

bool decode_instruction(struct flow_decoder *decoder, struct span code, uint64_t address, struct instruction *out)
{
    *out = (struct instruction){.address = address, .condition = -1};
    uint8_t bytes[X86_MAX_INSTRUCTION_LENGTH] = {0};
    if (code.size == 0)
        return false;
    memcpy(bytes, code.data, MIN(code.size, sizeof bytes));
    out->size = (uint8_t)(system_instruction_size(bytes) ?: vector_instruction_size(bytes) ?: far_jump_size(bytes));
    if (out->size)
        return out->size <= code.size;
    if ((!decoder->insn && !open_capstone(decoder)) ||
        !cs_disasm_iter(decoder->handle, &code.data, &code.size, &address, decoder->insn))
        return false;
    out->size = (uint8_t)decoder->insn->size;
    classify(decoder->insn, out);
    return true;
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
