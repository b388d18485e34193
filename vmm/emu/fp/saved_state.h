/* The instructions of 0f ae: fxsave, fxrstor, ldmxcsr, stmxcsr, xsave and xrstor. */
#pragma once

#include "vmm/emu/cpu.h"

void saved_state_execute(struct cpu *cpu, const struct insn *insn);
