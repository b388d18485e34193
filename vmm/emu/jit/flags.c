/* Keeps track of the guest's status flags while a trace is translated. */
#include "vmm/emu/jit/translator.h"

void flags_prepare_frame(struct jit_frame *frame)
{
    for (uint32_t count = 0; count < ARRAY_LEN(frame->defined_flags[0]); count++) {
        const uint64_t defined = count > 1 ? RFLAGS_STATUS & ~RFLAGS_OF : RFLAGS_STATUS;
        frame->defined_flags[0][count] = flags_pack(count ? defined & ~RFLAGS_AF : defined);
        frame->defined_flags[1][count] = flags_pack(defined);
    }
}

void flags_emit_pack(struct assembler *as)
{
    asm_plain(as, HOST_LAHF, 4);
    asm_modrm(as, HOST_SETCC + IF_OVERFLOW, 4, EXTENSION(0), host_register(RAX));
}

void flags_emit_unpack(struct assembler *as)
{
    asm_alu_immediate(as, ALU_ADD, 1, host_register(RAX), INT8_MAX);
    asm_plain(as, HOST_SAHF, 4);
}

/* ---- Having them again ---- */

/* The source of flags that are known to be ZF and PF. */
static const struct insn equality = {.op = OP_CMP, .dst = OPERAND_NONE, .src = OPERAND_NONE};

void flags_assume_zero(struct flags_state *flags)
{
    if (flags->zero_tells_all)
        flags->source = &equality;
}

static bool is_logic(const struct insn *insn)
{
    return insn->op == OP_AND || insn->op == OP_OR || insn->op == OP_XOR;
}

static bool can_repeat(const struct insn *insn)
{
    if (insn->dst >= VM_GPR_COUNT)
        return false;
    if (is_logic(insn))
        return true;
    if (insn->src != OPERAND_IMMEDIATE && !is_resident(insn->src) && !(is_spilled(insn->src) && is_resident(insn->dst)))
        return false;
    if (insn->op == OP_ADD || insn->op == OP_SUB)
        return register_bit(insn->dst) != register_bit(insn->src);
    return insn->op == OP_CMP || insn->op == OP_TEST;
}

static uint16_t registers_to_repeat(const struct insn *insn)
{
    return register_bit(insn->dst) | (is_logic(insn) ? 0 : register_bit(insn->src));
}

static void apply(struct jit_translator *t, enum host_alu op, const struct insn *insn)
{
    if (insn->src == OPERAND_IMMEDIATE)
        asm_alu_immediate(&t->as, op, insn->size, jit_place_of(t, insn->dst), (int32_t)insn->imm);
    else
        asm_alu(&t->as, op, insn->size, jit_place_of(t, insn->dst), jit_place_of(t, insn->src));
}

static void repeat(struct jit_translator *t, const struct insn *insn)
{
    const struct asm_operand dst = jit_place_of(t, insn->dst);
    if (insn == &equality) {
        asm_alu(&t->as, ALU_CMP, 4, host_register(RAX), host_register(RAX));
    } else if (is_logic(insn)) {
        asm_alu_immediate(&t->as, ALU_CMP, insn->size, dst, 0);
    } else if (insn->op == OP_TEST && insn->src == OPERAND_IMMEDIATE) {
        asm_test_immediate(&t->as, insn->size, dst, (int32_t)insn->imm);
    } else if (insn->op == OP_TEST && is_spilled(insn->src)) {
        asm_modrm(&t->as, HOST_TEST, insn->size, dst.base, jit_place_of(t, insn->src));
    } else if (insn->op == OP_TEST) {
        asm_modrm(&t->as, HOST_TEST, insn->size, home_of(insn->src), dst);
    } else {
        if (insn->op != OP_CMP)
            apply(t, insn->op == OP_ADD ? ALU_SUB : ALU_ADD, insn);
        apply(t, insn->op - OP_ADD, insn);
    }
}

/* ---- Moving them ---- */

void flags_to_frame(struct jit_translator *t)
{
    struct flags_state *flags = &t->flags;
    if (flags->in_frame)
        return;
    if (!flags->in_host && flags->source != &equality)
        flags_to_host(t, 0);

    flags->in_frame = true;
    if (flags->source == &equality || flags->undefined == RFLAGS_STATUS) {
        asm_store_immediate(&t->as, 4, IN_FRAME(flags), flags->source ? flags_pack(RFLAGS_ZF | RFLAGS_PF) : 0);
        return;
    }
    flags_emit_pack(&t->as);
    if (flags->undefined) {
        asm_alu_immediate(&t->as, ALU_AND, 4, host_register(RAX), flags_pack(RFLAGS_STATUS & ~flags->undefined));
        flags->in_host = false;
    }
    asm_move(&t->as, 4, IN_FRAME(flags), host_register(RAX));
}

void flags_to_host(struct jit_translator *t, uint16_t wanted)
{
    struct flags_state *flags = &t->flags;
    if (flags->in_host && !(flags->undefined & wanted))
        return;
    if (flags->source) {
        repeat(t, flags->source);
    } else {
        if (flags->in_host)
            flags_to_frame(t);
        asm_move(&t->as, 4, host_register(RAX), IN_FRAME(flags));
        flags_emit_unpack(&t->as);
    }
    flags->in_host = true;
    flags->undefined = 0;
}

void flags_release(struct jit_translator *t)
{
    if (t->flags.in_host && !t->flags.source)
        flags_to_frame(t);
    t->flags.in_host = false;
}

void flags_load_all(struct jit_translator *t)
{
    const struct asm_operand rax = host_register(RAX);
    flags_to_frame(t);
    flags_release(t);
    /* Swapping the packed bytes leaves OF in bit 8. */
    asm_modrm(&t->as, HOST_MOVZX16, 4, RAX, IN_FRAME(flags));
    asm_shift(&t->as, SHIFT_LEFT, 1, rax, 3);
    asm_modrm(&t->as, HOST_XCHG, 1, AH, rax);
    asm_alu(&t->as, ALU_OR, 8, rax, IN_CPU(regs.flags));
}

/* ---- Steps ---- */

static uint16_t flags_passed_on(const struct trace_step *step)
{
    return step->flags_needed & ~step->flags_written;
}

static bool spoils_source(const struct jit_translator *t, const struct trace_step *step)
{
    return t->flags.source && step->registers_written & registers_to_repeat(t->flags.source);
}

void flags_before_look_up(struct jit_translator *t, const struct trace_step *step)
{
    if (!spoils_source(t, step) || !flags_passed_on(step))
        return;
    if (!t->flags.in_frame)
        flags_to_host(t, 0);
    t->flags.source = NULL;
}

void flags_before_step(struct jit_translator *t, const struct trace_step *step)
{
    if (step->flags_read || (step->flags_written && flags_passed_on(step)))
        flags_to_host(t, step->flags_read);
}

void flags_after_step(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *const insn = step->insn;
    if (step->flags_written) {
        t->flags = (struct flags_state){
            .in_host = true,
            .undefined = (t->flags.undefined & flags_passed_on(step)) | step->flags_cleared,
            .source = can_repeat(insn) ? insn : NULL,
            .zero_tells_all = is_logic(insn) || insn->op == OP_SUB || insn->op == OP_CMP || insn->op == OP_TEST,
        };
        if ((insn->op == OP_XOR || insn->op == OP_SUB) && insn->dst == insn->src)
            flags_assume_zero(&t->flags);
    }
    if (!step->flags_needed)
        t->flags = (struct flags_state){0};
}
