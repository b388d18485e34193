/* Integer instructions. Forms that are rare, or whose results differ between processors, are left to the interpreter.
 */
#include "vmm/emu/jit/translator.h"

#define ALL_FLAGS RFLAGS_STATUS

static const struct asm_operand rax = {.base = RAX, .index = NO_REGISTER}, rsi = {.base = RSI, .index = NO_REGISTER};

/* ---- Operands ---- */

/* A high byte cannot be in one instruction with an address that needs a REX prefix. */
static void suit_high_byte(struct jit_translator *t, const struct insn *insn)
{
    if ((is_high_byte(insn->dst) && insn->src == OPERAND_MEMORY) ||
        (is_high_byte(insn->src) && insn->dst == OPERAND_MEMORY)) {
        asm_modrm(&t->as, HOST_LEA, 8, RSI, t->memory);
        t->memory = host_memory(RSI, 0);
    }
}

struct pair {
    struct asm_operand dst, src;
};

/* At most one of the two is in memory. */
static struct pair load_pair(struct jit_translator *t, const struct insn *insn)
{
    suit_high_byte(t, insn);
    const struct asm_operand dst = jit_load_operand(t, insn->dst);
    return (struct pair){dst, dst.memory ? jit_load_operand(t, insn->src) : jit_place_of(t, insn->src)};
}

static uint32_t guest_opcode(const struct insn *insn)
{
    return IN_MAP(insn->map) | insn->opcode;
}

/* ---- Moves ---- */

static void emit_nothing(struct jit_translator *t, const struct trace_step *step)
{
    (void)t, (void)step;
}

static void emit_mov(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    suit_high_byte(t, insn);
    const struct asm_operand dst = jit_prepare_operand(t, insn->dst, insn->size);

    if (insn->src != OPERAND_IMMEDIATE)
        asm_move(&t->as, insn->size, dst, dst.memory ? jit_load_operand(t, insn->src) : jit_place_of(t, insn->src));
    else if (dst.memory || insn->size < 4)
        asm_store_immediate(&t->as, insn->size, dst, (int32_t)insn->imm);
    else
        asm_constant(&t->as, dst.base, insn->imm & size_mask(insn->size));
    jit_store_operand(t, insn->dst);
}

static void emit_extend(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    if (is_high_byte(insn->src)) {
        asm_modrm(&t->as, guest_opcode(insn), 4, RAX, jit_load_operand(t, insn->src));
        asm_move(&t->as, 8, jit_place_of(t, insn->dst), rax);
        return;
    }
    const struct asm_operand dst = jit_prepare_operand(t, insn->dst, insn->size);
    asm_modrm(&t->as, guest_opcode(insn) | (insn->source_size == 1 ? BYTE_RM : 0), insn->size, dst.base,
              jit_place_of(t, insn->src));
    jit_store_operand(t, insn->dst);
}

static void emit_lea(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const struct memory_reference reference = plan_operand_reference(insn, 0, false);
    jit_compute_offset(t, jit_prepare_operand(t, insn->dst, insn->size).base, MIN(insn->size, insn->address_size),
                       &reference);
    jit_store_operand(t, insn->dst);
}

/* Through rax, since the host's xchg would lock the bus. */
static void emit_xchg(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const struct asm_operand dst = jit_place_of(t, insn->dst), src = jit_place_of(t, insn->src);
    asm_move(&t->as, insn->size, rax, dst);
    asm_move(&t->as, insn->size, dst, src);
    asm_move(&t->as, insn->size, src, rax);
}

static void emit_setcc(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    asm_modrm(&t->as, HOST_SETCC + insn->opcode % 16, 4, EXTENSION(0), jit_load_operand(t, insn->dst));
    jit_store_operand(t, insn->dst);
}

static void emit_bswap(struct jit_translator *t, const struct trace_step *step)
{
    asm_short(&t->as, HOST_BSWAP, step->insn->size, jit_load_operand(t, step->insn->dst).base);
    jit_store_operand(t, step->insn->dst);
}

/* ---- Arithmetic ---- */

static void emit_alu(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    if (insn->src == OPERAND_IMMEDIATE) {
        asm_alu_immediate(&t->as, insn->op - OP_ADD, insn->size, jit_load_operand(t, insn->dst), (int32_t)insn->imm);
    } else {
        const struct pair pair = load_pair(t, insn);
        asm_alu(&t->as, insn->op - OP_ADD, insn->size, pair.dst, insn->src == insn->dst ? pair.dst : pair.src);
    }
    if (insn->op != OP_CMP)
        jit_store_operand(t, insn->dst);
}

static void emit_test(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    if (insn->src == OPERAND_IMMEDIATE) {
        const struct asm_operand dst =
            insn->dst == OPERAND_BH ? jit_load_operand(t, insn->dst) : jit_place_of(t, insn->dst);
        asm_test_immediate(&t->as, insn->size, dst, (int32_t)insn->imm);
        return;
    }
    suit_high_byte(t, insn);
    asm_modrm(&t->as, HOST_TEST, insn->size, jit_load_operand(t, insn->src).base, jit_place_of(t, insn->dst));
}

static void emit_unary(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const uint32_t opcode = insn->op == OP_INC || insn->op == OP_DEC ? HOST_INC_DEC : HOST_UNARY;
    asm_modrm(&t->as, opcode, insn->size, EXTENSION(insn->op - OP_INC), jit_load_operand(t, insn->dst));
    jit_store_operand(t, insn->dst);
}

/* dst = dst op src, with dst in ModRM's reg. */
static void emit_into_register(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    uint32_t opcode = guest_opcode(insn), size = insn->size;
    if (insn->op == OP_POPCNT) {
        opcode = HOST_POPCNT;
    } else if (insn->op == OP_CRC32) {
        opcode = HOST_CRC32;
        size = insn->source_size;
    } else if (insn->third == OPERAND_IMMEDIATE) {
        opcode = HOST_IMUL_IMMEDIATE;
    }
    asm_modrm(&t->as, opcode, size, jit_load_operand(t, insn->dst).base, jit_place_of(t, insn->src));
    if (insn->third == OPERAND_IMMEDIATE)
        asm_immediate(&t->as, insn->imm, MIN(size, 4));
    jit_store_operand(t, insn->dst);
}

static void emit_with_accumulator(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const struct asm_operand accumulator = jit_place_of(t, VM_RAX);

    asm_move(&t->as, 8, rax, accumulator);
    if (insn->op == OP_CBW || insn->op == OP_CWD)
        asm_plain(&t->as, insn->opcode, insn->size);
    else
        asm_modrm(&t->as, HOST_UNARY, insn->size, EXTENSION(4 + insn->op - OP_MUL), jit_place_of(t, insn->src));
    if (insn->op != OP_CWD)
        asm_move(&t->as, 8, accumulator, rax);
}

/* The host divides only when it surely cannot fault. */
static void emit_divide(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const struct asm_operand divisor = jit_place_of(t, insn->src), high = jit_place_of(t, VM_RDX);

    flags_release(t);
    if (insn->op == OP_DIV) {
        asm_alu(&t->as, ALU_CMP, insn->size, high, divisor);
        jit_fall_back_if(t, IF_NOT_BELOW);
    } else {
        asm_move(&t->as, insn->size, rax, divisor);
        asm_alu_immediate(&t->as, ALU_ADD, insn->size, rax, 1);
        asm_alu_immediate(&t->as, ALU_CMP, insn->size, rax, 1);
        jit_fall_back_if(t, IF_NOT_ABOVE);
        asm_move(&t->as, insn->size, rax, jit_place_of(t, VM_RAX));
        asm_shift(&t->as, SHIFT_SIGNED, insn->size, rax, 8 * insn->size - 1);
        asm_alu(&t->as, ALU_CMP, insn->size, rax, high);
        jit_fall_back_if(t, IF_NOT_EQUAL);
    }
    emit_with_accumulator(t, step);
}

/* The host's instructions want the guest's rax in rax. That frees rbx for the source. */
static void emit_cmpxchg(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const struct asm_operand rbx = host_register(RBX);
    const uint32_t source = insn->op == OP_CMPXCHG ? insn->src : VM_RBX;
    const bool borrows = insn->op != OP_CMPXCHG || is_spilled(source);
    if (t->memory.index == RBX) {
        asm_modrm(&t->as, HOST_LEA, 8, RSI, t->memory);
        t->memory = host_memory(RSI, 0);
    }
    asm_move(&t->as, 8, rax, rbx);
    if (borrows)
        asm_move(&t->as, 8, rbx, jit_place_of(t, source));
    if (insn->op == OP_CMPXCHG)
        asm_modrm(&t->as, HOST_CMPXCHG, insn->size, borrows ? RBX : home_of(source), t->memory);
    else
        asm_modrm(&t->as, HOST_CMPXCHG16B, 8, EXTENSION(1), t->memory);
    asm_move(&t->as, 8, rbx, rax);
}

/* It leaves OF alone, which is all that the low byte of the packed flags holds. */
static void emit_sahf(struct jit_translator *t, const struct trace_step *step)
{
    (void)step;
    flags_to_frame(t);
    asm_move(&t->as, 4, rax, jit_place_of(t, VM_RAX));
    asm_alu_immediate(&t->as, ALU_AND, 4, rax, flags_pack(ALL_FLAGS));
    asm_move(&t->as, 1, displaced(IN_FRAME(flags), 1), host_register(AH));
    t->flags = (struct flags_state){.in_frame = true};
}

static void emit_carry(struct jit_translator *t, const struct trace_step *step)
{
    asm_plain(&t->as, step->insn->opcode, 4);
}

static void emit_xadd(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    asm_modrm(&t->as, HOST_XADD, insn->size, jit_load_operand(t, insn->src).base, t->memory);
    jit_store_operand(t, insn->src);
}

/* ---- Shifts and bits ---- */

static uint32_t count_mask(const struct insn *insn)
{
    return insn->size == 8 ? 63 : 31;
}

static bool is_rotation(const struct insn *insn)
{
    return insn->op == OP_ROL || insn->op == OP_ROR;
}

static bool is_double_shift(const struct insn *insn)
{
    return insn->op == OP_SHLD || insn->op == OP_SHRD;
}

static bool shifts_by_cl(const struct insn *insn)
{
    return (is_double_shift(insn) ? insn->third : insn->src) != OPERAND_IMMEDIATE;
}

static void emit_shift(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const struct asm_operand dst = jit_load_operand(t, insn->dst);

    if (is_double_shift(insn))
        asm_modrm(&t->as, guest_opcode(insn), insn->size, home_of(insn->src), dst);
    else
        asm_modrm(&t->as, shifts_by_cl(insn) ? HOST_SHIFT_BY_CL : HOST_SHIFT, insn->size, EXTENSION(insn->op - OP_ROL),
                  dst);
    if (!shifts_by_cl(insn))
        asm_immediate(&t->as, insn->imm & count_mask(insn), 1);
    jit_store_operand(t, insn->dst);
}

/* Which flags it sets depends on the count, so they go straight to the frame. */
static void emit_shift_by_cl(struct jit_translator *t, const struct trace_step *step)
{
    struct assembler *as = &t->as;
    const bool rotation = is_rotation(step->insn);
    if (!step->flags_needed) {
        emit_shift(t, step);
        return;
    }
    flags_to_frame(t);
    if (rotation)
        flags_to_host(t, ALL_FLAGS);
    asm_move(as, 4, rsi, jit_place_of(t, VM_RCX));
    emit_shift(t, step);
    flags_emit_pack(as);
    asm_alu_immediate(as, ALU_AND, 4, rsi, (int32_t)count_mask(step->insn));
    asm_modrm(as, HOST_CMOV + IF_EQUAL, 2, RAX, IN_FRAME(flags));
    asm_alu(as, ALU_AND, 2, rax,
            element_of(rotation ? IN_FRAME(defined_flags[1]) : IN_FRAME(defined_flags[0]), RSI, 1, 0));
    asm_move(as, 4, IN_FRAME(flags), rax);
    t->flags = (struct flags_state){.in_frame = true};
}

/* A bit string is reduced to one word by the look-up, so the host must see that word in a register. */
static void emit_bit_test(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const uint32_t which = insn->op - OP_BT;
    const bool word_in_rax = step->reference.bit_string;
    const struct asm_operand dst = word_in_rax ? rax : jit_load_operand(t, insn->dst);

    if (word_in_rax)
        asm_move(&t->as, insn->size, rax, t->memory);
    if (insn->src == OPERAND_IMMEDIATE) {
        asm_modrm(&t->as, HOST_BT_IMMEDIATE, insn->size, EXTENSION(4 + which), dst);
        asm_immediate(&t->as, insn->imm & count_mask(insn), 1);
    } else {
        asm_modrm(&t->as, HOST_BT + 8 * which, insn->size, jit_load_operand(t, insn->src).base, dst);
    }
    if (insn->op != OP_BT && word_in_rax)
        asm_move(&t->as, insn->size, t->memory, rax);
    else if (insn->op != OP_BT)
        jit_store_operand(t, insn->dst);
}

static void emit_bit_scan(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    asm_modrm(&t->as, guest_opcode(insn), insn->size, RAX, jit_place_of(t, insn->src));
    if (is_resident(insn->dst)) {
        asm_modrm(&t->as, HOST_CMOV + IF_NOT_EQUAL, 8, home_of(insn->dst), rax);
        return;
    }
    asm_modrm(&t->as, HOST_CMOV + IF_EQUAL, 8, RAX, jit_place_of(t, insn->dst));
    jit_store_operand(t, insn->dst);
}

/* ---- What each does ---- */

static void use(struct trace_step *step, emit_fn *emit, uint16_t flags_written, uint16_t flags_cleared)
{
    step->emit = emit;
    step->flags_written = flags_written;
    step->flags_cleared = flags_cleared;
}

static void describe_shift(struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const uint32_t count = insn->imm & count_mask(insn);
    const uint16_t overflow = count == 1 ? 0 : RFLAGS_OF;

    if (is_double_shift(insn) && (insn->size < 4 || !is_resident(insn->src)))
        return;
    if (shifts_by_cl(insn)) {
        step->keeps_rsi = false;
        if (insn->size >= 4 && insn->dst != OPERAND_MEMORY)
            step->emit = emit_shift_by_cl;
    } else if (count && count < 8 * insn->size) {
        if (is_rotation(insn))
            use(step, emit_shift, RFLAGS_CF | RFLAGS_OF, overflow);
        else
            use(step, emit_shift, ALL_FLAGS, overflow | RFLAGS_AF);
    }
}

static void describe_bit_test(struct trace_step *step)
{
    const struct insn *insn = step->insn;
    step->reference.bit_string = insn->dst == OPERAND_MEMORY && insn->src != OPERAND_IMMEDIATE;
    if (insn->size >= 4 && (is_resident(insn->dst) || !is_spilled(insn->src)))
        use(step, emit_bit_test, ALL_FLAGS & ~RFLAGS_ZF, ALL_FLAGS & ~(RFLAGS_ZF | RFLAGS_CF));
}

/* Those that change more than `dst`. */
static void describe_wide(struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const uint16_t accumulator = register_bit(VM_RAX), pair = accumulator | register_bit(VM_RDX);

    switch (insn->op) {
    case OP_CBW:
    case OP_CWD:
        step->registers_written = insn->op == OP_CBW ? accumulator : register_bit(VM_RDX);
        step->emit = emit_with_accumulator;
        break;
    case OP_MUL:
    case OP_IMUL1:
        step->registers_written = pair;
        use(step, emit_with_accumulator, ALL_FLAGS, ALL_FLAGS & ~(RFLAGS_CF | RFLAGS_OF));
        break;
    case OP_DIV:
    case OP_IDIV:
        step->registers_written = pair;
        step->may_exit = true;
        use(step, insn->size >= 4 ? emit_divide : NULL, ALL_FLAGS, ALL_FLAGS);
        break;
    case OP_CMPXCHG:
        step->registers_written = accumulator;
        step->keeps_rsi = false;
        use(step, insn->dst == OPERAND_MEMORY ? emit_cmpxchg : NULL, ALL_FLAGS, 0);
        break;
    case OP_CMPXCHG8B:
        step->registers_written = pair;
        step->reference.size = 16;
        step->reference.aligned = true;
        step->keeps_rsi = false;
        use(step, insn->size == 8 ? emit_cmpxchg : NULL, RFLAGS_ZF, 0);
        break;
    case OP_XADD:
        step->registers_written = register_bit(insn->src);
        use(step, insn->dst == OPERAND_MEMORY ? emit_xadd : NULL, ALL_FLAGS, 0);
        break;
    case OP_XCHG:
        step->registers_written |= register_bit(insn->src);
        step->emit = is_resident(insn->src) && !is_spilled(insn->dst) ? emit_xchg : NULL;
        break;
    default: break;
    }
}

static bool goes_with_high_byte(uint32_t operand)
{
    return operand <= VM_RDX || (operand >= OPERAND_NONE && operand != OPERAND_BH);
}

static bool has_usable_high_bytes(const struct insn *insn)
{
    if (insn->op == OP_MOVZX || insn->op == OP_MOVSX)
        return insn->size == 4;
    if (insn->dst == OPERAND_BH && insn->src == OPERAND_IMMEDIATE)
        return true;
    if (insn->op == OP_XCHG || insn->op == OP_XADD || insn->op == OP_CMPXCHG || insn->op == OP_CRC32)
        return false;
    return goes_with_high_byte(insn->dst) && goes_with_high_byte(insn->src);
}

uint16_t flags_of_condition(uint32_t condition)
{
    static const uint16_t flags[8] = {RFLAGS_OF,
                                      RFLAGS_CF,
                                      RFLAGS_ZF,
                                      RFLAGS_CF | RFLAGS_ZF,
                                      RFLAGS_SF,
                                      RFLAGS_PF,
                                      RFLAGS_SF | RFLAGS_OF,
                                      RFLAGS_ZF | RFLAGS_SF | RFLAGS_OF};
    return flags[condition % 16 / 2];
}

static void describe_operation(struct trace_step *step)
{
    const struct insn *insn = step->insn;
    switch (insn->op) {
    case OP_ADD ... OP_CMP:
        step->flags_read = insn->op == OP_ADC || insn->op == OP_SBB ? RFLAGS_CF : 0;
        use(step, emit_alu, ALL_FLAGS, 0);
        break;
    case OP_TEST: use(step, emit_test, ALL_FLAGS, 0); break;
    case OP_INC:
    case OP_DEC: use(step, emit_unary, ALL_FLAGS & ~RFLAGS_CF, 0); break;
    case OP_NOT: step->emit = emit_unary; break;
    case OP_NEG: use(step, emit_unary, ALL_FLAGS, 0); break;
    case OP_IMUL: use(step, emit_into_register, ALL_FLAGS, ALL_FLAGS & ~(RFLAGS_CF | RFLAGS_OF)); break;
    case OP_POPCNT: use(step, emit_into_register, ALL_FLAGS, 0); break;
    case OP_CRC32: step->emit = emit_into_register; break;
    case OP_ROL ... OP_ROR:
    case OP_SHL ... OP_SHRD: describe_shift(step); break;
    case OP_BT ... OP_BTC: describe_bit_test(step); break;
    case OP_BSF:
    case OP_BSR: use(step, insn->size >= 4 ? emit_bit_scan : NULL, ALL_FLAGS, ALL_FLAGS & ~RFLAGS_ZF); break;
    case OP_BSWAP: step->emit = insn->size >= 4 ? emit_bswap : NULL; break;
    case OP_MOV: step->emit = emit_mov; break;
    case OP_MOVZX:
    case OP_MOVSX: step->emit = insn->size > insn->source_size ? emit_extend : NULL; break;
    case OP_CMOV:
    case OP_SETCC:
        step->flags_read = flags_of_condition(insn->opcode);
        step->emit = insn->op == OP_CMOV ? emit_into_register : emit_setcc;
        break;
    case OP_LEA:
        step->reference.size = 0;
        step->keeps_rsi = !is_spilled(insn->base) || !is_spilled(insn->index);
        step->emit = insn->size >= 4 ? emit_lea : NULL;
        break;
    case OP_CLC:
    case OP_STC:
    case OP_CMC:
        step->flags_read = insn->op == OP_CMC ? RFLAGS_CF : 0;
        use(step, emit_carry, RFLAGS_CF, 0);
        break;
    case OP_SAHF:
        step->may_exit = true; /* so that the flags before it are kept */
        step->emit = emit_sahf;
        break;
    case OP_NOP:
    case OP_FENCE: step->emit = emit_nothing; break;
    default: describe_wide(step); break;
    }
}

void jit_describe_integer(struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const bool writes = insn->op != OP_CMP && insn->op != OP_TEST && insn->op != OP_BT;
    const bool has_high_byte = is_high_byte(insn->dst) || is_high_byte(insn->src);

    if (has_high_byte && !has_usable_high_bytes(insn))
        return;
    if (insn->dst == OPERAND_MEMORY)
        step->reference = plan_operand_reference(insn, insn->size, writes);
    else if (insn->src == OPERAND_MEMORY)
        step->reference = plan_operand_reference(insn, insn->source_size, false);
    step->registers_written = writes ? register_bit(insn->dst) : 0;
    step->keeps_rsi = !has_high_byte || !step->reference.size;
    describe_operation(step);
}
