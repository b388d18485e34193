/*
 * The emulator's part in a hostile schedule (vmm/chaos.h). A watched site is never in a block, so that only run_one
 * comes to it, and other code pays nothing. While an observer sees accesses, the TLB holds no data and the JIT is off.
 */
#pragma once

#include "vmm/chaos/delays.h"
#include "vmm/emu/cpu.h"

struct engine;

/* These two are the engine's ops of the same names. */
void emu_begin_delays(struct engine *engine);
void emu_delays_changed(struct engine *engine);

/* The rest may be called only if the engine has delays. */

/* Whether the instruction, whose bytes are at `code`, must stay out of blocks. */
bool chaos_excludes(const struct emu *emu, const uint8_t *code, const struct insn *insn, bool in_program);
/* Before a vCPU runs: how long it may, or 0 if it must go by single instructions. */
uint64_t chaos_allowance(struct emu *emu);
/* Before an instruction that runs singly. If that was a step of its own, it yields and returns true. */
bool chaos_arrive(struct emu *emu, const struct insn *insn);
void chaos_note_system_call(struct emu *emu);
/* Only while `emu->observes`. */
void chaos_note_access(struct emu *emu, uint64_t address, uint64_t physical, bool write);
