/* The interpreter: a function for each operation, chosen once when the instruction is decoded. */
#pragma once

#include "vmm/emu/cpu.h"

/* Sets `insn->run`, for code of that width. */
void interp_bind(struct insn *insn, uint32_t code_size);

/*
 * Does what cpu_execute does, for callers outside the engine. Returns false after a fault, which `cpu->exception` then
 * describes.
 */
bool interp_try(struct cpu *cpu, const struct insn *insn);
