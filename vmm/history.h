/*
 * Going back in time, on the emulator.
 *
 * A machine that keeps its history takes checkpoints as it runs, and logs all that comes from outside. The furthest
 * that it has run is the *present*. Going back restores a checkpoint, and from there vm_run replays the *past* exactly.
 * Meanwhile the host's files are left alone, and the hooks hear nothing.
 *
 * Changing the guest in the past starts a new future: that moment becomes the present, and what followed is forgotten.
 */
#pragma once

#include "vmm/vm.h"

/* A place in the run between two instructions. It does not depend on probes, the JIT or where runs have stopped. */
struct vm_moment {
    uint64_t step; /* counts the instructions of all vCPUs, and all else that changes the machine */
    uint64_t time; /* which may pass without a step, while every vCPU waits */
    bool in_hit;   /* any breakpoint on the next instruction has fired */
};

#define VM_MOMENT_NEVER ((struct vm_moment){.step = UINT64_MAX})

static inline bool vm_moment_precedes(struct vm_moment a, struct vm_moment b)
{
    return a.step != b.step ? a.step < b.step : a.in_hit != b.in_hit ? b.in_hit : a.time < b.time;
}

enum vm_replay {
    VM_REPLAY_QUIETLY, /* only the debugger's points and timers fire, and the guest's own stops are passed over */
    /*
     * All breakpoints, watchpoints and timers fire, and all stops are reported. Whoever has changed the guest's memory,
     * registers or clocks must do so again, or a new future starts.
     */
    VM_REPLAY_OBSERVED,
};

/* The history begins here. The machine must have been configured with `history`. */
void vm_keep_history(struct vm *vm);
/* On KVM moments only tell the order of things. */
struct vm_moment vm_now(struct vm *vm);
bool vm_in_past(const struct vm *vm);
/* Counts the new futures that have been started. */
uint64_t vm_future_number(const struct vm *vm);

/* These are called between runs, once there is a history. */

struct vm_moment vm_history_start(const struct vm *vm);
/* The machine takes checkpoints by itself too. It keeps fewer of them the further they are from where it stands. */
void vm_take_checkpoint(struct vm *vm);
/* The last checkpoint before that step, or the first of all. */
struct vm_moment vm_checkpoint_before_step(const struct vm *vm, uint64_t step);
/* The last at which no vCPU had reached that time, or the first of all. */
struct vm_moment vm_checkpoint_before_time(const struct vm *vm, uint64_t time);

/* Restores the last checkpoint that is not after `goal`, unless the machine stands between the two already. */
bool vm_approach(struct vm *vm, struct vm_moment goal, enum vm_replay replay, struct error *err);
/* As vm_run, but it also ends at `goal`, with VM_STOP_GOAL. */
enum vm_stop vm_run_to(struct vm *vm, struct vm_moment goal, uint64_t until, struct error *err);
bool vm_return_to_present(struct vm *vm, struct error *err);
