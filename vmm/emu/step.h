/*
 * Runs one unprivileged integer instruction of 64-bit code with the interpreter, on registers and memory that the
 * caller supplies. The KVM engine runs the instruction under an int3 this way, and probes run code on a scratch copy of
 * a vCPU.
 */
#pragma once

#include "vmm/emu/decode.h"
#include "vmm/vm.h"

struct step_regs {
    uint64_t gpr[VM_GPR_COUNT];
    uint64_t rip, rflags;
    uint64_t fs_base, gs_base;
    uint8_t cpl;
};

struct step_memory {
    void *context;
    /*
     * The host's view of the byte at a linear address, good to the end of its page. NULL if the access would fault,
     * reach a device or have to set an accessed or dirty bit. Other threads may be using the same memory.
     */
    uint8_t *(*map)(void *context, uint64_t address, bool write);
};

/* A stepper is the working space for step_execute. One thread at a time may use it. */
struct stepper *stepper_create(void);
void stepper_destroy(struct stepper *stepper);

/* Decodes the instruction at `rip` once, for any number of steps. False if it is not one that can be stepped. */
bool step_decode(const uint8_t *bytes, size_t available, uint64_t rip, struct insn *insn);

/*
 * Runs a decoded instruction, using the host's atomics if it is locked. Returns false, with registers and memory as
 * they were, if it would fault, if `map` refuses, or if the trap flag or the check of alignment is on.
 */
bool step_execute(struct stepper *stepper, const struct insn *insn, struct step_regs *regs,
                  const struct step_memory *memory);
