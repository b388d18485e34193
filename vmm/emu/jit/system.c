/* String instructions, and the few system instructions that a kernel runs all the time. */
#include "vmm/emu/costs.h"
#include "vmm/emu/jit/translator.h"

static const struct asm_operand rax = {.base = RAX, .index = NO_REGISTER}, rsi = {.base = RSI, .index = NO_REGISTER};

static void fall_back_if_set(struct jit_translator *t, struct asm_operand place, int32_t bits)
{
    flags_release(t);
    asm_test_immediate(&t->as, 4, place, bits);
    jit_fall_back_if(t, IF_NOT_EQUAL);
}

/* ---- Strings: the host runs those that go upwards and take one step ---- */

static void load_cost(struct jit_translator *t, uint32_t element_size)
{
    asm_move(&t->as, 4, rax, jit_place_of(t, VM_RCX));
    const int shift = COST_COPY_SHIFT - __builtin_ctz(element_size);
    asm_shift(&t->as, shift < 0 ? SHIFT_LEFT : SHIFT_RIGHT, 4, rax, shift < 0 ? -shift : shift);
}

static void charge_string(struct jit_translator *t, uint32_t element_size)
{
    load_cost(t, element_size);
    asm_alu(&t->as, ALU_SUB, 8, IN_FRAME(budget), rax);
    asm_alu(&t->as, ALU_ADD, 8, IN_CPU(uncounted), rax);
}

static void check_string(struct jit_translator *t, uint32_t element_size)
{
    fall_back_if_set(t, IN_CPU(regs.flags), RFLAGS_DF);
    fall_back_if_set(t, IN_CPU(regs.dr[7]), UINT8_MAX);
    asm_modrm(&t->as, HOST_LEA, 8, RAX, host_memory(home_of(VM_RCX), -1));
    asm_alu_immediate(&t->as, ALU_CMP, 8, rax, VM_PAGE_SIZE - 1);
    jit_fall_back_if(t, IF_ABOVE);
    load_cost(t, element_size);
    asm_alu(&t->as, ALU_CMP, 8, IN_FRAME(budget), rax);
    jit_fall_back_if(t, IF_NOT_GREATER);
}

/* For the rcx elements that a register points to. */
static void look_up_string(struct jit_translator *t, enum vm_gpr pointer, uint32_t element_size, enum access access)
{
    const struct memory_reference first = {
        .size = 1, .base = pointer, .index = OPERAND_NONE, .segment = SEG_FLAT, .access = access};
    asm_move(&t->as, 4, rax, jit_place_of(t, pointer));
    asm_alu_immediate(&t->as, ALU_AND, 4, rax, VM_PAGE_SIZE - 1);
    asm_modrm(&t->as, HOST_LEA, 4, RAX, host_indexed(RAX, home_of(VM_RCX), __builtin_ctz(element_size), 0));
    asm_alu_immediate(&t->as, ALU_CMP, 4, rax, VM_PAGE_SIZE);
    jit_fall_back_if(t, IF_ABOVE);
    jit_look_up(t, &first, STUB_INTERPRET);
}

static void emit_rep_stos(struct jit_translator *t, const struct trace_step *step)
{
    const struct asm_operand rdi = jit_place_of(t, VM_RDI);
    check_string(t, step->insn->size);
    look_up_string(t, VM_RDI, step->insn->size, ACCESS_WRITE);
    asm_alu(&t->as, ALU_SUB, 8, rsi, rdi);
    charge_string(t, step->insn->size);
    asm_move(&t->as, 8, rax, jit_place_of(t, VM_RAX));
    asm_alu(&t->as, ALU_ADD, 8, rdi, rsi);
    asm_plain(&t->as, HOST_REP_STOS, step->insn->size);
    asm_alu(&t->as, ALU_SUB, 8, rdi, rsi);
}

static void emit_rep_movs(struct jit_translator *t, const struct trace_step *step)
{
    struct assembler *as = &t->as;
    const struct asm_operand rdi = jit_place_of(t, VM_RDI), source = jit_place_of(t, VM_RSI);
    const uint32_t size = step->insn->size;

    check_string(t, size);
    look_up_string(t, VM_RDI, size, ACCESS_WRITE);
    asm_alu(as, ALU_SUB, 8, rsi, rdi);
    asm_move(as, 8, IN_FRAME(temporary), rsi);
    look_up_string(t, VM_RSI, size, ACCESS_READ);
    charge_string(t, size);
    asm_modrm(as, HOST_LEA, 8, source.base, host_indexed(source.base, home_of(VM_RCX), __builtin_ctz(size), 0));
    asm_alu(as, ALU_ADD, 8, rdi, IN_FRAME(temporary));
    asm_plain(as, HOST_REP_MOVS, size);
    asm_alu(as, ALU_SUB, 8, rdi, IN_FRAME(temporary));
}

/* ---- The system ---- */

/* Into rax, as cpu_time gives it while the step runs. */
static void load_time(struct jit_translator *t, const struct trace_step *step)
{
    asm_move(&t->as, 8, rax, IN_CPU(deadline));
    asm_alu(&t->as, ALU_SUB, 8, rax, IN_FRAME(budget));
    asm_alu_immediate(&t->as, ALU_ADD, 8, rax, (int32_t)(step - t->plan.steps) + 1 - (int32_t)t->plan.count);
}

static void emit_rdtsc(struct jit_translator *t, const struct trace_step *step)
{
    fall_back_if_set(t, IN_CPU(regs.cr4), CR4_TSD);
    load_time(t, step);
    asm_alu(&t->as, ALU_ADD, 8, rax, IN_CPU(regs.tsc_offset));
    asm_move(&t->as, 4, jit_place_of(t, VM_RAX), rax);
    asm_shift(&t->as, SHIFT_RIGHT, 8, rax, 32);
    asm_move(&t->as, 4, jit_place_of(t, VM_RDX), rax);
    if (step->insn->op == OP_RDTSCP)
        asm_move(&t->as, 4, jit_place_of(t, VM_RCX), IN_CPU(regs.tsc_aux));
}

static void emit_read_selector(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    asm_modrm(&t->as, HOST_MOVZX16, 4, home_of(insn->dst),
              displaced(IN_CPU(regs.segment[0].selector), insn->reg * sizeof(struct cpu_segment)));
}

static void emit_clear_flag(struct jit_translator *t, const struct trace_step *step)
{
    const int32_t flag = step->insn->op == OP_CLI ? RFLAGS_IF : step->insn->op == OP_CLAC ? RFLAGS_AC : RFLAGS_DF;
    flags_release(t);
    asm_alu_immediate(&t->as, ALU_AND, 8, IN_CPU(regs.flags), ~flag);
}

static void emit_stac(struct jit_translator *t, const struct trace_step *step)
{
    (void)step;
    flags_release(t);
    asm_alu_immediate(&t->as, ALU_OR, 8, IN_CPU(regs.flags), RFLAGS_AC);
}

static void emit_sti(struct jit_translator *t, const struct trace_step *step)
{
    struct assembler *as = &t->as;
    flags_release(t);
    asm_move(as, 4, rax, IN_CPU(regs.flags));
    asm_alu_immediate(as, ALU_AND, 4, rax, RFLAGS_IF);
    asm_alu(as, ALU_OR, 1, rax, IN_CPU(interrupt_waiting));
    asm_modrm(as, HOST_TEST, 4, RAX, rax);
    jit_fall_back_if(t, IF_NOT_EQUAL);
    asm_alu_immediate(as, ALU_OR, 8, IN_CPU(regs.flags), RFLAGS_IF);

    load_time(t, step);
    asm_move(as, 8, IN_CPU(shadow_time), rax);
}

static void emit_swapgs(struct jit_translator *t, const struct trace_step *step)
{
    const struct asm_operand active = IN_CPU(regs.segment[SEG_GS].base), other = IN_CPU(regs.kernel_gs_base);
    (void)step;
    asm_move(&t->as, 8, rax, active);
    asm_move(&t->as, 8, rsi, other);
    asm_move(&t->as, 8, active, rsi);
    asm_move(&t->as, 8, other, rax);
}

/* ---- What each does ---- */

static void use(struct trace_step *step, bool suitable, emit_fn *emit, uint16_t registers_written)
{
    step->emit = suitable ? emit : NULL;
    step->registers_written = registers_written;
}

void jit_describe_system(struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const bool privileged = !is_user(step->block);
    const bool plain_string = insn->prefix == PREFIX_F3 && insn->address_size == 8 && insn->segment == SEG_FLAT;
    const uint16_t string_registers = register_bit(VM_RCX) | register_bit(VM_RSI) | register_bit(VM_RDI);
    const uint16_t counter_registers = register_bit(VM_RAX) | register_bit(VM_RCX) | register_bit(VM_RDX);

    step->may_exit = true;
    switch (insn->op) {
    case OP_STOS: use(step, plain_string, emit_rep_stos, string_registers); break;
    case OP_MOVS: use(step, plain_string, emit_rep_movs, string_registers); break;
    case OP_RDTSC:
    case OP_RDTSCP: use(step, true, emit_rdtsc, counter_registers); break;
    case OP_MOV_FROM_SEGMENT:
        use(step, is_resident(insn->dst) && insn->size >= 4, emit_read_selector, register_bit(insn->dst));
        break;
    case OP_CLD: use(step, true, emit_clear_flag, 0); break;
    case OP_STAC: use(step, privileged, emit_stac, 0); break;
    case OP_CLAC:
    case OP_CLI: use(step, privileged, emit_clear_flag, 0); break;
    case OP_STI: use(step, privileged, emit_sti, 0); break;
    case OP_SWAPGS: use(step, privileged, emit_swapgs, 0); break;
    default: break;
    }
}
