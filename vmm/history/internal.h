/*
 * A machine's history, for the files that keep it. checkpoints.c takes, thins and restores checkpoints, log.c has what
 * the host's files and stdin have given the guest, and replay.c steers a run through the past and starts new futures.
 * restart.c needs no history, and keeps a single checkpoint.
 */
#pragma once

#include <stdio.h>

#include "vmm/history.h"
#include "vmm/vm/internal.h"

/* On the way to a goal, a checkpoint is left each time that the rest is this many times shorter, until it is short. */
#define NEARER_GOAL 7
#define SHORT_WAY 20000

struct checkpoint {
    struct vm_moment moment;
    uint64_t latest_time; /* of any vCPU */
    struct text state, observations;
    VEC(struct version *) versions; /* one for each of vm.paged */
};

/* Changes the guest from outside. It must do the same whenever it is given the same data. */
typedef void intervention_fn(struct vm *vm, struct span data);

enum intervention_kind {
    INTERVENTION_BY_OBSERVER, /* an observed replay leaves it to the observer */
    INTERVENTION_AS_REQUEST,
};

struct intervention {
    struct vm_moment moment;
    enum intervention_kind kind;
    intervention_fn *apply;
    struct text data;
};

/* How much of the logs the guest has had. It is part of a checkpoint. */
struct history_cursor {
    uint64_t log_offset;
    size_t interventions;
};

struct vm_history {
    VEC(struct checkpoint) checkpoints; /* in order; none until vm_keep_history; in the past, the last is the present */
    uint64_t taken_at;                  /* the host time of the last checkpoint */
    uint64_t page_cost;                 /* what a changed page has lately cost a checkpoint, in host time */

    bool in_past;
    enum vm_replay replay;
    uint64_t future_number;
    struct history_cursor cursor;
    VEC(struct intervention) interventions;

    FILE *log;
    uint64_t log_size;
    uint64_t irreversible_size, irreversible_time; /* of the log and the guest, at the last change to a share */
    struct text unread_input;                      /* that a forgotten future had read */
};

static inline bool history_is_kept(const struct vm *vm)
{
    return vm->history && vm->history->checkpoints.count;
}

/* Whether only the debugger is to hear of what the guest does. */
static inline bool history_is_quiet(const struct vm *vm)
{
    return unlikely(vm->history) && vm->history->in_past && vm->history->replay == VM_REPLAY_QUIETLY;
}

/* ---- checkpoints.c ---- */

bool history_create(struct vm *vm, struct error *err);
void history_destroy(struct vm *vm);
/* Saves or restores all of a run but its pages, its logs and its delays. */
void history_transfer_state(struct vm *vm, struct snapshot *snapshot);
/* Takes a checkpoint if one is due, or would shorten the way to `goal` much. `goal` may be NULL. */
void history_consider_checkpoint(struct vm *vm, const struct vm_moment *goal);
void history_forget_checkpoints_after(struct vm *vm, struct vm_moment moment);
/* The machine stands at its present again. */
void history_arrive(struct vm *vm);

/* ---- log.c ---- */

/* Cuts the log off at the cursor. */
bool history_cut_log(struct vm *vm, struct error *err);

/* ---- replay.c ---- */

/* Applies and logs a change from outside. It fails only if that needs a new future, and none can start here. */
bool history_intervene(struct vm *vm, enum intervention_kind kind, intervention_fn *apply, struct span data,
                       struct error *err);
bool history_has_due_intervention(struct vm *vm);
void history_repeat_intervention(struct vm *vm);
bool history_has_reached(struct vm *vm, struct vm_moment moment);
/* Whether a replay has come to the present. */
bool history_is_caught_up(struct vm *vm);
/* Where the engine must stop next. `goal` may be NULL. */
struct vm_moment history_next_stop(struct vm *vm, const struct vm_moment *goal);

/* ---- restart.c ---- */

/* vm_restart is to come back here. */
void history_mark_start(struct vm *vm);
