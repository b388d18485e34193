#include "vmm/emu/interp/interp.h"
#include "vmm/emu/interp/ops.h"

void interp_bind(struct insn *insn, uint32_t code_size)
{
#define X(name) op_##name,
    static insn_fn *const general[] = {INSN_OPS(X)};
#undef X
    insn->run = code_size == 8 ? interp_specialize(insn) : NULL;
    if (!insn->run)
        insn->run = general[insn->op];
}

bool interp_try(struct cpu *cpu, const struct insn *insn)
{
    jmp_buf on_exception, *const outer = cpu->on_exception;
    cpu->on_exception = &on_exception;
    if (setjmp(on_exception)) {
        cpu->on_exception = outer;
        cpu->regs.rip = cpu->insn_rip;
        return false;
    }
    cpu_execute(cpu, insn);
    cpu->on_exception = outer;
    return true;
}

OPERATION(INVALID)
{
    cpu_fault(cpu, X86_UD, 0);
}

OPERATION(TOO_LONG)
{
    cpu_fault(cpu, X86_GP, 0);
}

OPERATION(NOP)
{
}

OPERATION(FENCE)
{
}

OPERATION(FP)
{
    fp_execute(cpu, insn);
}
