/* The instructions of 0f ae: fxsave, fxrstor, ldmxcsr, stmxcsr, xsave and xrstor. */
#pragma once

#include "vmm/emu/cpu.h"

void saved_state_execute(struct cpu *cpu, const struct insn *insn);

struct vm_float_registers;

/* The same state for a debugger. */
void saved_state_export(const struct fp_state *fp, struct vm_float_registers *out);
void saved_state_import(struct fp_state *fp, const struct vm_float_registers *registers);
