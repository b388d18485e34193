/* The way into a handler of an interrupt or an exception. */
#include "vmm/emu/emu.h"
#include "vmm/emu/interp/ops.h"
#include "vmm/emu/interp/system.h"

#define ERROR_CODE_EXTERNAL 1
#define ERROR_CODE_IDT 2
#define TSS_RING_STACKS 4
#define TSS_INTERRUPT_STACKS 0x1c

struct idt_gate {
    uint64_t offset;
    uint16_t selector;
    uint8_t type, interrupt_stack;
    uint8_t word_size; /* of what is pushed */
};

/* The words to push, from the last to the first, so that they lie as they will on the stack. */
struct interrupt_frame {
    uint8_t bytes[6 * sizeof(uint64_t)];
    uint32_t size, word_size;
};

static void frame_add(struct interrupt_frame *frame, uint64_t word)
{
    host_store(frame->bytes + frame->size, frame->word_size, word);
    frame->size += frame->word_size;
}

static bool has_error_code(struct cpu_event event)
{
    return event.kind == EVENT_FAULT &&
           (event.vector == X86_DF || event.vector == X86_AC || (event.vector >= X86_TS && event.vector <= X86_PF));
}

static struct idt_gate read_gate(struct cpu *cpu, struct cpu_event event)
{
    const bool wide = in_long_mode(&cpu->regs);
    const uint32_t size = wide ? 16 : 8;
    const uint32_t error_code =
        event.vector << 3 | ERROR_CODE_IDT | (event.kind == EVENT_SOFTWARE ? 0 : ERROR_CODE_EXTERNAL);
    uint64_t words[2] = {0};

    if ((event.vector + 1) * size - 1 > cpu->regs.idt.limit)
        cpu_fault(cpu, X86_GP, error_code);
    mem_read_as(cpu, AS_SYSTEM, cpu->regs.idt.base + event.vector * size, words, size);

    const struct cpu_segment rights = {.attributes = (uint8_t)(words[0] >> 40)};
    const uint8_t type = rights.attributes & (SEGMENT_CODE_OR_DATA | SEGMENT_TYPE);
    const bool narrow = !wide && (type == TYPE_INTERRUPT_GATE16 || type == TYPE_TRAP_GATE16);
    if (!narrow && type != TYPE_INTERRUPT_GATE && type != TYPE_TRAP_GATE)
        cpu_fault(cpu, X86_GP, error_code);
    if (event.kind == EVENT_SOFTWARE && segment_dpl(&rights) < cpu->regs.cpl)
        cpu_fault(cpu, X86_GP, error_code);
    if (!(rights.attributes & SEGMENT_PRESENT))
        cpu_fault(cpu, X86_NP, error_code);

    return (struct idt_gate){
        .offset = (words[0] & 0xffff) | (narrow ? 0 : words[0] >> 48 << 16) | words[1] << 32,
        .selector = words[0] >> 16,
        .type = type,
        .interrupt_stack = wide ? words[0] >> 32 & 7 : 0,
        .word_size = narrow ? 2 : size / 2,
    };
}

static uint64_t read_tss(struct cpu *cpu, uint32_t offset)
{
    if (offset + 7 > cpu->regs.tss.limit)
        segment_fault(cpu, X86_TS, cpu->regs.tss.selector);
    return segment_read_table(cpu, cpu->regs.tss.base + offset, 8);
}

struct stack {
    struct cpu_segment segment;
    uint64_t pointer;
};

static struct stack choose_stack(struct cpu *cpu, const struct idt_gate *gate, uint32_t cpl)
{
    struct stack stack = {cpu->regs.segment[SEG_SS], cpu->regs.gpr[VM_RSP]};
    const bool inward = cpl != cpu->regs.cpl;

    if (gate->interrupt_stack)
        stack.pointer = read_tss(cpu, TSS_INTERRUPT_STACKS + 8 * gate->interrupt_stack);
    else if (inward)
        stack.pointer = read_tss(cpu, TSS_RING_STACKS + 8 * cpl);

    if (in_long_mode(&cpu->regs)) {
        stack.pointer = align_down(stack.pointer, 16);
        if (inward)
            stack.segment = (struct cpu_segment){.selector = cpl};
    } else if (inward) {
        stack.segment = segment_for_stack(cpu, stack.pointer >> 32, cpl, false);
        stack.pointer = (uint32_t)stack.pointer;
    }
    return stack;
}

static void push_frame(struct cpu *cpu, struct stack *stack, const struct interrupt_frame *frame, uint32_t cpl)
{
    uint64_t address = stack->pointer - frame->size;
    if (in_long_mode(&cpu->regs)) {
        stack->pointer = address;
    } else {
        const uint64_t mask = size_mask(stack->segment.attributes & SEGMENT_BIG ? 4 : 2);
        stack->pointer = (stack->pointer & ~mask) | (address & mask);
        address = (uint32_t)(stack->segment.base + (address & mask));
    }
    mem_write_as(cpu, cpl == 3 ? AS_USER : AS_SYSTEM, address, frame->bytes, frame->size);
}

static void deliver_protected(struct cpu *cpu, struct cpu_event event)
{
    struct cpu_regs *regs = &cpu->regs;
    const struct idt_gate gate = read_gate(cpu, event);
    struct cpu_segment code = segment_for_code(cpu, gate.selector);
    if (segment_dpl(&code) > regs->cpl || (in_long_mode(regs) && !(code.attributes & SEGMENT_LONG)))
        segment_fault(cpu, X86_GP, gate.selector);
    const uint32_t cpl = is_conforming(&code) ? regs->cpl : segment_dpl(&code);
    struct stack stack = choose_stack(cpu, &gate, cpl);

    struct interrupt_frame frame = {.word_size = gate.word_size};
    if (has_error_code(event))
        frame_add(&frame, event.error_code);
    frame_add(&frame, regs->rip);
    frame_add(&frame, regs->segment[SEG_CS].selector);
    frame_add(&frame, cpu_rflags(regs) | flag_if(event.kind == EVENT_FAULT, RFLAGS_RF));
    if (in_long_mode(regs) || cpl != regs->cpl) {
        frame_add(&frame, regs->gpr[VM_RSP]);
        frame_add(&frame, regs->segment[SEG_SS].selector);
    }
    push_frame(cpu, &stack, &frame, cpl);

    code.selector = (code.selector & ~SELECTOR_RPL) | cpl;
    regs->segment[SEG_CS] = code;
    regs->segment[SEG_SS] = stack.segment;
    regs->gpr[VM_RSP] = stack.pointer;
    regs->rip = gate.offset;
    regs->cpl = cpl;
    regs->flags &= ~(RFLAGS_TF | RFLAGS_NT | RFLAGS_RF);
    if (gate.type == TYPE_INTERRUPT_GATE || gate.type == TYPE_INTERRUPT_GATE16)
        regs->flags &= ~RFLAGS_IF;
    segment_update_sizes(regs);
}

static void deliver_real(struct cpu *cpu, uint32_t vector)
{
    struct cpu_regs *regs = &cpu->regs;
    require(cpu, 4 * vector + 3 <= regs->idt.limit);
    const uint32_t handler = segment_read_table(cpu, regs->idt.base + 4 * vector, 4);

    uint64_t pointer = regs->gpr[VM_RSP];
    stack_push(cpu, &pointer, 2, cpu_rflags(regs));
    stack_push(cpu, &pointer, 2, regs->segment[SEG_CS].selector);
    stack_push(cpu, &pointer, 2, regs->rip);
    stack_commit(cpu, pointer);

    regs->segment[SEG_CS] = segment_for_real_mode(regs, SEG_CS, handler >> 16);
    regs->rip = (uint16_t)handler;
    regs->flags &= ~(RFLAGS_IF | RFLAGS_TF | RFLAGS_AC | RFLAGS_RF);
}

void interrupt_set_depth(struct cpu *cpu, uint32_t depth)
{
    if (cpu->handlers.depth)
        cpu->handlers.instructions += cpu_instructions(cpu) - cpu->handlers.entered;
    cpu->handlers.entered = cpu_instructions(cpu);
    cpu->handlers.depth = depth;
}

void interrupt_deliver(struct cpu *cpu, struct cpu_event event)
{
    if (in_real_mode(&cpu->regs))
        deliver_real(cpu, event.vector);
    else
        deliver_protected(cpu, event);
    cpu->emu->debug_traps &= ~DR6_SINGLE_STEP;
    if (event.vector == X86_DB && event.kind != EVENT_SOFTWARE)
        cpu->regs.dr[7] &= ~DR7_GENERAL_DETECT;
    if (event.kind == EVENT_EXTERNAL || cpu->handlers.depth)
        interrupt_set_depth(cpu, cpu->handlers.depth + 1);
}

OPERATION(INT)
{
    interrupt_deliver(cpu, (struct cpu_event){EVENT_SOFTWARE, insn->imm, 0});
}

OPERATION(INT3)
{
    interrupt_deliver(cpu, (struct cpu_event){EVENT_SOFTWARE, X86_BP, 0});
}

/* The traps of a load of SS just before come with this one. */
OPERATION(INT1)
{
    interrupt_deliver(cpu, (struct cpu_event){EVENT_TRAP, X86_DB, 0});
    cpu->regs.dr[6] |= cpu->emu->debug_traps;
    cpu->emu->debug_traps = 0;
}

OPERATION(INTO)
{
    if (cpu->regs.status & RFLAGS_OF)
        interrupt_deliver(cpu, (struct cpu_event){EVENT_SOFTWARE, X86_OF, 0});
}
