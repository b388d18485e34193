/* Moves, the stack and near branches. */
#include "vmm/emu/interp/ops.h"

OPERATION(MOV)
{
    write_dst(cpu, insn, read_src(cpu, insn));
}

OPERATION(MOVZX)
{
    reg_write(cpu, insn->dst, insn->size, read_src(cpu, insn));
}

OPERATION(MOVSX)
{
    reg_write(cpu, insn->dst, insn->size, sign_extend(read_src(cpu, insn), 8 * insn->source_size));
}

OPERATION(LEA)
{
    reg_write(cpu, insn->dst, insn->size, insn_offset(cpu, insn));
}

OPERATION(XCHG)
{
    const uint64_t old = read_dst_to_modify(cpu, insn);
    write_dst(cpu, insn, read_src(cpu, insn));
    reg_write(cpu, insn->src, insn->size, old);
}

OPERATION(CMOV)
{
    const uint64_t value = read_src(cpu, insn), old = cpu->regs.gpr[insn->dst];
    reg_write(cpu, insn->dst, insn->size, condition_holds(cpu->regs.status, insn->opcode) ? value : old);
}

OPERATION(SETCC)
{
    write_dst(cpu, insn, condition_holds(cpu->regs.status, insn->opcode));
}

OPERATION(CBW)
{
    reg_write(cpu, VM_RAX, insn->size, sign_extend(cpu->regs.gpr[VM_RAX], 4 * insn->size));
}

OPERATION(CWD)
{
    reg_write(cpu, VM_RDX, insn->size, -(uint64_t)sign_of(cpu->regs.gpr[VM_RAX], insn->size));
}

OPERATION(XLAT)
{
    const uint64_t offset = (cpu->regs.gpr[VM_RBX] + reg_read(cpu, VM_RAX, 1)) & size_mask(insn->address_size);
    reg_write(cpu, VM_RAX, 1, mem_load(cpu, linear_address(cpu, insn->segment, offset), 1));
}

OPERATION(BOUND)
{
    const uint32_t size = insn->size, bits = 8 * size;
    const uint64_t bounds = mem_load(cpu, insn_address(cpu, insn), 2 * size);
    const int64_t index = sign_extend(cpu->regs.gpr[insn->dst], bits);
    if (index < sign_extend(bounds, bits) || index > sign_extend(bounds >> bits, bits))
        cpu_fault(cpu, X86_BR, 0);
}

OPERATION(CLFLUSH)
{
    mem_probe(cpu, insn_address(cpu, insn), 1, ACCESS_READ);
}

/* ---- Flags ---- */

OPERATION(SALC)
{
    reg_write(cpu, VM_RAX, 1, -(cpu->regs.status & RFLAGS_CF));
}

OPERATION(LAHF)
{
    reg_write(cpu, OPERAND_AH, 1, cpu->regs.status | RFLAGS_FIXED);
}

OPERATION(SAHF)
{
    cpu->regs.status = (cpu->regs.status & RFLAGS_OF) | (reg_read(cpu, OPERAND_AH, 1) & RFLAGS_STATUS);
}

OPERATION(CLC)
{
    cpu->regs.status &= ~RFLAGS_CF;
}

OPERATION(STC)
{
    cpu->regs.status |= RFLAGS_CF;
}

OPERATION(CMC)
{
    cpu->regs.status ^= RFLAGS_CF;
}

OPERATION(CLD)
{
    cpu->regs.flags &= ~RFLAGS_DF;
}

OPERATION(STD)
{
    cpu->regs.flags |= RFLAGS_DF;
}

OPERATION(PUSHF)
{
    push(cpu, insn->size, cpu_rflags(&cpu->regs));
}

/* ---- The stack ---- */

OPERATION(PUSH)
{
    push(cpu, insn->size, read_src(cpu, insn));
}

/* An address that is based on the stack pointer uses its new value. */
OPERATION(POP)
{
    if (insn->dst != OPERAND_MEMORY) {
        reg_write(cpu, insn->dst, insn->size, pop(cpu, insn->size));
        return;
    }
    uint64_t *pointer = &cpu->regs.gpr[VM_RSP];
    const uint64_t before = *pointer, value = pop(cpu, insn->size), after = *pointer, address = insn_address(cpu, insn);
    *pointer = before;
    mem_store(cpu, address, insn->size, value);
    *pointer = after;
}

OPERATION(PUSHA)
{
    uint64_t pointer = cpu->regs.gpr[VM_RSP];
    for (uint32_t reg = VM_RAX; reg <= VM_RDI; reg++)
        stack_push(cpu, &pointer, insn->size, cpu->regs.gpr[reg]);
    stack_commit(cpu, pointer);
}

OPERATION(POPA)
{
    uint64_t pointer = cpu->regs.gpr[VM_RSP], values[VM_RDI + 1];
    for (int reg = VM_RDI; reg >= VM_RAX; reg--)
        values[reg] = stack_pop(cpu, &pointer, insn->size);
    for (uint32_t reg = VM_RAX; reg <= VM_RDI; reg++)
        if (reg != VM_RSP)
            reg_write(cpu, reg, insn->size, values[reg]);
    stack_commit(cpu, pointer);
}

OPERATION(ENTER)
{
    const uint32_t size = insn->size;
    uint64_t pointer = cpu->regs.gpr[VM_RSP], outer = cpu->regs.gpr[VM_RBP];

    stack_push(cpu, &pointer, size, outer);
    const uint64_t frame = pointer;
    for (int64_t level = 1; level < insn->disp; level++) {
        outer -= size;
        stack_push(cpu, &pointer, size, mem_load(cpu, stack_address(cpu, outer), size));
    }
    if (insn->disp)
        stack_push(cpu, &pointer, size, frame);
    pointer -= insn->imm;
    mem_probe(cpu, stack_address(cpu, pointer), insn->size, ACCESS_WRITE);
    reg_write(cpu, VM_RBP, size, frame);
    stack_commit(cpu, pointer);
}

OPERATION(LEAVE)
{
    uint64_t pointer = cpu->regs.gpr[VM_RBP];
    reg_write(cpu, VM_RBP, insn->size, stack_pop(cpu, &pointer, insn->size));
    stack_commit(cpu, pointer);
}

/* ---- Branches ---- */

OPERATION(JCC)
{
    if (condition_holds(cpu->regs.status, insn->opcode))
        branch_to(cpu, insn->imm);
}

OPERATION(JMP)
{
    branch_to(cpu, insn->imm);
}

OPERATION(JMP_INDIRECT)
{
    branch_to(cpu, read_src(cpu, insn));
}

static void call(struct cpu *cpu, const struct insn *insn)
{
    const uint64_t target = read_src(cpu, insn);
    uint64_t pointer = cpu->regs.gpr[VM_RSP];
    stack_push(cpu, &pointer, insn->size, cpu->regs.rip);
    branch_to(cpu, target);
    stack_commit(cpu, pointer);
}

SAME_AS(CALL, call);
SAME_AS(CALL_INDIRECT, call);

OPERATION(RET)
{
    uint64_t pointer = cpu->regs.gpr[VM_RSP];
    branch_to(cpu, stack_pop(cpu, &pointer, insn->size));
    stack_commit(cpu, pointer + insn->imm);
}

static void loop(struct cpu *cpu, const struct insn *insn)
{
    const bool zero = cpu->regs.status & RFLAGS_ZF;
    if (reg_read(cpu, VM_RCX, insn->address_size) != 1 && (insn->op == OP_LOOP || zero == (insn->op == OP_LOOPE)))
        branch_to(cpu, insn->imm);
    reg_write(cpu, VM_RCX, insn->address_size, cpu->regs.gpr[VM_RCX] - 1);
}

SAME_AS(LOOP, loop);
SAME_AS(LOOPE, loop);
SAME_AS(LOOPNE, loop);

OPERATION(JRCXZ)
{
    if (!reg_read(cpu, VM_RCX, insn->address_size))
        branch_to(cpu, insn->imm);
}
