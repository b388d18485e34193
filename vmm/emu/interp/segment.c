/* Descriptors, and the instructions that load and inspect segment registers and descriptor tables. */
#include "vmm/emu/emu.h"
#include "vmm/emu/interp/ops.h"
#include "vmm/emu/interp/system.h"

#define DESCRIPTOR_SIZE 8
#define DESCRIPTOR_TYPE_BYTE 5

void segment_update_sizes(struct cpu_regs *regs)
{
    const struct cpu_segment *code = &regs->segment[SEG_CS];
    if (in_long_mode(regs) && code->attributes & SEGMENT_LONG) {
        regs->code_size = regs->stack_size = 8;
    } else {
        regs->code_size = code->attributes & SEGMENT_BIG ? 4 : 2;
        regs->stack_size = regs->segment[SEG_SS].attributes & SEGMENT_BIG ? 4 : 2;
    }
}

_Noreturn void segment_fault(struct cpu *cpu, enum x86_vector vector, uint16_t selector)
{
    cpu_fault(cpu, vector, selector & ~SELECTOR_RPL);
}

uint64_t segment_read_table(struct cpu *cpu, uint64_t address, uint32_t size)
{
    uint8_t bytes[sizeof(uint64_t)];
    mem_read_as(cpu, AS_SYSTEM, address, bytes, size);
    return host_load(bytes, size);
}

/* ---- Descriptors ---- */

static const struct cpu_segment *table_of(const struct cpu *cpu, uint16_t selector)
{
    return selector & SELECTOR_LOCAL ? &cpu->regs.ldt : &cpu->regs.gdt;
}

static uint64_t descriptor_address(const struct cpu *cpu, uint16_t selector)
{
    return table_of(cpu, selector)->base + align_down(selector, DESCRIPTOR_SIZE);
}

static bool in_table(const struct cpu *cpu, uint16_t selector, uint32_t size)
{
    return !is_null_selector(selector) &&
           align_down(selector, DESCRIPTOR_SIZE) + size - 1 <= table_of(cpu, selector)->limit;
}

static struct cpu_segment parse_descriptor(uint64_t descriptor, uint16_t selector)
{
    struct cpu_segment segment = {
        .base = (descriptor >> 16 & 0xffffff) | (descriptor >> 32 & 0xff000000),
        .limit = (descriptor & 0xffff) | (descriptor >> 32 & 0xf0000),
        .selector = selector,
        .attributes = descriptor >> 40 & 0xf0ff,
    };
    if (segment.attributes & SEGMENT_GRANULAR)
        segment.limit = segment.limit << 12 | 0xfff;
    return segment;
}

static struct cpu_segment read_descriptor(struct cpu *cpu, uint16_t selector)
{
    if (!in_table(cpu, selector, DESCRIPTOR_SIZE))
        segment_fault(cpu, X86_GP, selector);
    return parse_descriptor(segment_read_table(cpu, descriptor_address(cpu, selector), DESCRIPTOR_SIZE), selector);
}

static struct cpu_segment with_type_bit(struct cpu *cpu, struct cpu_segment segment, uint8_t bit)
{
    if (!(segment.attributes & bit)) {
        segment.attributes |= bit;
        const uint8_t type = segment.attributes;
        mem_write_as(cpu, AS_SYSTEM, descriptor_address(cpu, segment.selector) + DESCRIPTOR_TYPE_BYTE, &type, 1);
    }
    return segment;
}

static struct cpu_segment accept(struct cpu *cpu, struct cpu_segment segment, bool valid, enum x86_vector if_absent)
{
    if (!valid)
        segment_fault(cpu, X86_GP, segment.selector);
    if (!(segment.attributes & SEGMENT_PRESENT))
        segment_fault(cpu, if_absent, segment.selector);
    return with_type_bit(cpu, segment, SEGMENT_ACCESSED);
}

static bool is_readable(const struct cpu_segment *segment)
{
    return segment->attributes & SEGMENT_CODE_OR_DATA &&
           (segment->attributes & (SEGMENT_EXECUTABLE | SEGMENT_READ_WRITE)) != SEGMENT_EXECUTABLE;
}

static bool is_writable(const struct cpu_segment *segment)
{
    return segment_has(segment, SEGMENT_CODE_OR_DATA | SEGMENT_READ_WRITE) &&
           !(segment->attributes & SEGMENT_EXECUTABLE);
}

static bool is_visible(const struct cpu *cpu, const struct cpu_segment *segment)
{
    const uint32_t rpl = segment->selector & SELECTOR_RPL;
    return is_conforming(segment) || segment_dpl(segment) >= MAX(cpu->regs.cpl, rpl);
}

struct cpu_segment segment_for_real_mode(const struct cpu_regs *regs, enum segment_register which, uint16_t selector)
{
    struct cpu_segment segment = regs->segment[which];
    segment.selector = selector;
    segment.base = (uint64_t)selector << 4;
    return segment;
}

struct cpu_segment segment_for_code(struct cpu *cpu, uint16_t selector)
{
    const struct cpu_segment segment = read_descriptor(cpu, selector);
    const bool valid = segment_has(&segment, SEGMENT_CODE_OR_DATA | SEGMENT_EXECUTABLE) &&
                       !(in_long_mode(&cpu->regs) && segment_has(&segment, SEGMENT_LONG | SEGMENT_BIG));
    return accept(cpu, segment, valid, X86_NP);
}

struct cpu_segment segment_for_stack(struct cpu *cpu, uint16_t selector, uint32_t cpl, bool null_allowed)
{
    if (null_allowed && selector == cpl && cpl != 3)
        return (struct cpu_segment){.selector = selector};
    const struct cpu_segment segment = read_descriptor(cpu, selector);
    return accept(cpu, segment,
                  is_writable(&segment) && (selector & SELECTOR_RPL) == cpl && segment_dpl(&segment) == cpl, X86_SS);
}

static struct cpu_segment data_segment(struct cpu *cpu, uint16_t selector)
{
    if (is_null_selector(selector))
        return (struct cpu_segment){.selector = selector};
    const struct cpu_segment segment = read_descriptor(cpu, selector);
    return accept(cpu, segment, is_readable(&segment) && is_visible(cpu, &segment), X86_NP);
}

/* ---- Segment registers ---- */

static void load_segment(struct cpu *cpu, enum segment_register which, uint16_t selector)
{
    struct cpu_regs *regs = &cpu->regs;
    if (in_real_mode(regs))
        regs->segment[which] = segment_for_real_mode(regs, which, selector);
    else if (which == SEG_SS)
        regs->segment[which] = segment_for_stack(cpu, selector, regs->cpl, regs->code_size == 8);
    else
        regs->segment[which] = data_segment(cpu, selector);
}

/* Nothing comes between a load of SS and the load of the stack pointer that should follow. */
static void finish_load(struct cpu *cpu, enum segment_register which)
{
    if (which != SEG_SS)
        return;
    segment_update_sizes(&cpu->regs);
    cpu->shadow_time = cpu_time(cpu);
    cpu->regs.delayed_traps = debug_registers_armed(&cpu->regs) ? DR6_FIXED | (cpu->emu->debug_traps & DR6_MATCHES) : 0;
    if (cpu->regs.delayed_traps)
        cpu_yield(cpu);
    cpu->emu->debug_traps = 0;
}

OPERATION(MOV_TO_SEGMENT)
{
    load_segment(cpu, insn->reg, read_src(cpu, insn));
    finish_load(cpu, insn->reg);
}

OPERATION(POP_SEGMENT)
{
    uint64_t pointer = cpu->regs.gpr[VM_RSP];
    load_segment(cpu, insn->reg, stack_pop(cpu, &pointer, insn->size));
    stack_commit(cpu, pointer);
    finish_load(cpu, insn->reg);
}

OPERATION(LOAD_FAR_POINTER)
{
    const uint64_t offset = read_src(cpu, insn);
    load_segment(cpu, insn->reg, mem_load(cpu, insn_address(cpu, insn) + insn->size, 2));
    reg_write(cpu, insn->dst, insn->size, offset);
    segment_update_sizes(&cpu->regs);
}

static void store_selector(struct cpu *cpu, const struct insn *insn, uint16_t selector)
{
    operand_write(cpu, insn, insn->dst, insn->dst == OPERAND_MEMORY ? 2 : insn->size, selector);
}

OPERATION(MOV_FROM_SEGMENT)
{
    store_selector(cpu, insn, cpu->regs.segment[insn->reg].selector);
}

OPERATION(PUSH_SEGMENT)
{
    push(cpu, insn->size, cpu->regs.segment[insn->reg].selector);
}

OPERATION(SWAPGS)
{
    require_ring0(cpu);
    const uint64_t base = cpu->regs.segment[SEG_GS].base;
    cpu->regs.segment[SEG_GS].base = cpu->regs.kernel_gs_base;
    cpu->regs.kernel_gs_base = base;
}

/* ---- Descriptor tables ---- */

static void require_protected_mode(struct cpu *cpu)
{
    if (in_real_mode(&cpu->regs))
        cpu_fault(cpu, X86_UD, 0);
}

static void store_table(struct cpu *cpu, const struct insn *insn)
{
    const struct cpu_segment *table = insn->op == OP_SGDT ? &cpu->regs.gdt : &cpu->regs.idt;
    uint8_t image[10];
    require_unguarded(cpu);
    host_store(image, 2, table->limit);
    host_store(image + 2, 8, table->base);
    mem_write(cpu, insn_address(cpu, insn), image, cpu->regs.code_size == 8 ? 10 : 6);
}

static void load_table(struct cpu *cpu, const struct insn *insn)
{
    const bool wide = cpu->regs.code_size == 8;
    require_ring0(cpu);
    const uint64_t address = insn_address(cpu, insn), limit = mem_load(cpu, address, 2);
    const uint64_t base = mem_load(cpu, address + 2, wide ? 8 : 4) & (wide || insn->size == 4 ? UINT64_MAX : 0xffffff);
    require(cpu, is_canonical(base));
    *(insn->op == OP_LGDT ? &cpu->regs.gdt : &cpu->regs.idt) = (struct cpu_segment){.base = base, .limit = limit};
}

SAME_AS(SGDT, store_table);
SAME_AS(SIDT, store_table);
SAME_AS(LGDT, load_table);
SAME_AS(LIDT, load_table);

static struct cpu_segment system_segment(struct cpu *cpu, uint16_t selector, enum system_type type)
{
    const bool wide = in_long_mode(&cpu->regs);
    if (selector & SELECTOR_LOCAL || !in_table(cpu, selector, wide ? 2 * DESCRIPTOR_SIZE : DESCRIPTOR_SIZE))
        segment_fault(cpu, X86_GP, selector);

    struct cpu_segment segment = read_descriptor(cpu, selector);
    if ((segment.attributes & (SEGMENT_CODE_OR_DATA | SEGMENT_TYPE)) != type)
        segment_fault(cpu, X86_GP, selector);
    if (!(segment.attributes & SEGMENT_PRESENT))
        segment_fault(cpu, X86_NP, selector);
    if (wide)
        segment.base |= segment_read_table(cpu, descriptor_address(cpu, selector) + DESCRIPTOR_SIZE, 4) << 32;
    if (!is_canonical(segment.base))
        segment_fault(cpu, X86_GP, selector);
    return segment;
}

OPERATION(LLDT)
{
    require_protected_mode(cpu);
    require_ring0(cpu);
    const uint16_t selector = read_src(cpu, insn);
    cpu->regs.ldt = is_null_selector(selector) ? (struct cpu_segment){.selector = selector}
                                               : system_segment(cpu, selector, TYPE_LDT);
}

OPERATION(LTR)
{
    require_protected_mode(cpu);
    require_ring0(cpu);
    cpu->regs.tss = with_type_bit(cpu, system_segment(cpu, read_src(cpu, insn), TYPE_TSS), TYPE_BUSY_TSS - TYPE_TSS);
}

OPERATION(SLDT)
{
    require_protected_mode(cpu);
    require_unguarded(cpu);
    store_selector(cpu, insn, cpu->regs.ldt.selector);
}

OPERATION(STR)
{
    require_protected_mode(cpu);
    require_unguarded(cpu);
    store_selector(cpu, insn, cpu->regs.tss.selector);
}

/* ---- Questions about a selector, which ZF answers ---- */

static bool answer(struct cpu *cpu, bool yes)
{
    cpu->regs.status = (cpu->regs.status & ~RFLAGS_ZF) | flag_if(yes, RFLAGS_ZF);
    return yes;
}

static bool may_answer(enum insn_op op, const struct cpu_segment *segment)
{
    const uint32_t type = segment->attributes & SEGMENT_TYPE;
    if (op == OP_VERR || op == OP_VERW)
        return op == OP_VERR ? is_readable(segment) : is_writable(segment);
    return segment->attributes & SEGMENT_CODE_OR_DATA || type == TYPE_LDT || type == TYPE_TSS ||
           type == TYPE_BUSY_TSS || (op == OP_LAR && type == TYPE_CALL_GATE);
}

static void inspect(struct cpu *cpu, const struct insn *insn)
{
    require_protected_mode(cpu);
    const uint16_t selector = operand_read(cpu, insn, insn->src, 2);
    if (!in_table(cpu, selector, DESCRIPTOR_SIZE)) {
        answer(cpu, false);
        return;
    }
    const uint64_t descriptor = segment_read_table(cpu, descriptor_address(cpu, selector), DESCRIPTOR_SIZE);
    const struct cpu_segment segment = parse_descriptor(descriptor, selector);
    if (answer(cpu, is_visible(cpu, &segment) && may_answer(insn->op, &segment)) && insn->dst != OPERAND_NONE)
        reg_write(cpu, insn->dst, insn->size, insn->op == OP_LSL ? segment.limit : descriptor >> 32 & 0x00ffff00);
}

SAME_AS(LAR, inspect);
SAME_AS(LSL, inspect);
SAME_AS(VERR, inspect);
SAME_AS(VERW, inspect);

OPERATION(ARPL)
{
    require_protected_mode(cpu);
    const uint64_t selector = read_dst(cpu, insn), rpl = read_src(cpu, insn) & SELECTOR_RPL;
    const bool raise = (selector & SELECTOR_RPL) < rpl;
    if (raise)
        write_dst(cpu, insn, (selector & ~SELECTOR_RPL) | rpl);
    answer(cpu, raise);
}
