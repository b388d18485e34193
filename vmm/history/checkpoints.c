/*
 * Checkpoints. They are taken by the host's clock, which the guest cannot see, so that they cost a fixed part of the
 * run. No gap between them is longer than its distance from where the machine stands, and few are much shorter. So
 * their number grows with the logarithm of the run's length, and going back costs about as much as the way back is
 * long.
 */
#include "base/clock.h"
#include "vmm/devices/console.h"
#include "vmm/history/internal.h"

#define LEAST_INTERVAL (10 * NS_PER_MS)
/* The guest runs this many times as long as a checkpoint takes. */
#define RUN_PER_CHECKPOINT 20
#define FIRST_PAGE_COST 1000
#define FEW_PAGES 256
/* Past this many times the guest's memory, the gaps grow. */
#define MOST_COPIES_OF_MEMORY 4
#define MOST_SPARSENESS 1024

bool history_create(struct vm *vm, struct error *err)
{
    vm->history = must_calloc(1, sizeof *vm->history);
    vm->history->page_cost = FIRST_PAGE_COST;
    vm->history->log = tmpfile();
    return vm->history->log || error_errno(err, "cannot create a temporary file for the guest's history");
}

static void forget(struct vm *vm, size_t index)
{
    struct vm_history *const history = vm->history;
    struct checkpoint *const checkpoint = &history->checkpoints.items[index];
    for (size_t i = 0; i < checkpoint->versions.count; i++)
        versions_drop(vm->paged.items[i], checkpoint->versions.items[i]);
    VEC_FREE(&checkpoint->versions);
    text_free(&checkpoint->state);
    text_free(&checkpoint->observations);
    memmove(checkpoint, checkpoint + 1, (--history->checkpoints.count - index) * sizeof *checkpoint);
}

void history_destroy(struct vm *vm)
{
    struct vm_history *const history = vm->history;
    while (history->checkpoints.count)
        forget(vm, history->checkpoints.count - 1);
    VEC_FREE(&history->checkpoints);
    VEC_FOREACH (intervention, &history->interventions)
        text_free(&intervention->data);
    VEC_FREE(&history->interventions);
    text_free(&history->unread_input);
    if (history->log)
        fclose(history->log);
    free(history);
}

void history_forget_checkpoints_after(struct vm *vm, struct vm_moment moment)
{
    struct vm_history *const history = vm->history;
    while (history->checkpoints.count > 1 && vm_moment_precedes(moment, VEC_LAST(&history->checkpoints).moment))
        forget(vm, history->checkpoints.count - 1);
}

/* ---- Finding ---- */

/* The index of the last that is not after the moment, or 0. */
static size_t last_up_to(const struct vm_history *history, struct vm_moment moment)
{
    size_t index = history->checkpoints.count - 1;
    while (index && vm_moment_precedes(moment, history->checkpoints.items[index].moment))
        index--;
    return index;
}

struct vm_moment vm_history_start(const struct vm *vm)
{
    return vm->history->checkpoints.items[0].moment;
}

struct vm_moment vm_checkpoint_before_step(const struct vm *vm, uint64_t step)
{
    const struct vm_moment last = {step - 1, VM_NEVER, true};
    return vm->history->checkpoints.items[step ? last_up_to(vm->history, last) : 0].moment;
}

struct vm_moment vm_checkpoint_before_time(const struct vm *vm, uint64_t time)
{
    const struct checkpoint *const checkpoints = vm->history->checkpoints.items;
    size_t index = vm->history->checkpoints.count - 1;
    while (index && checkpoints[index].latest_time >= time)
        index--;
    return checkpoints[index].moment;
}

/* ---- Taking ---- */

void history_transfer_state(struct vm *vm, struct snapshot *snapshot)
{
    snapshot->is_checkpoint = true;
    vmm_transfer(vm, snapshot);
    SNAPSHOT_FIELD(snapshot, vm->inputs);
    SNAPSHOT_FIELD(snapshot, vm->bytes_stored);
    SNAPSHOT_FIELD(snapshot, vm->stop_pending);
    SNAPSHOT_FIELD(snapshot, vm->stop);
    SNAPSHOT_FIELD(snapshot, vm->stop_cpu);
}

static void transfer_checkpoint(struct vm *vm, struct snapshot *snapshot)
{
    history_transfer_state(vm, snapshot);
    SNAPSHOT_FIELD(snapshot, vm->history->cursor);
    if (!vm->engine->delays)
        return;
    SNAPSHOT_FIELD(snapshot, vm->delays.state);
    if (snapshot->restoring)
        vm->engine->ops->delays_changed(vm->engine);
}

static uint64_t changed_pages(const struct vm *vm)
{
    uint64_t count = 0;
    VEC_FOREACH (versions, &vm->paged)
        count += (*versions)->changed.count;
    return count;
}

static bool keeps_too_much(const struct vm *vm)
{
    uint64_t pages = 0;
    VEC_FOREACH (versions, &vm->paged)
        pages += (*versions)->kept_pages;
    return pages > MOST_COPIES_OF_MEMORY * vm->config.memory / VM_PAGE_SIZE;
}

static void thin_out(struct vm *vm, uint64_t here, uint64_t sparseness)
{
    struct vm_history *const history = vm->history;
    for (size_t i = 1; i + 1 < history->checkpoints.count; i++) {
        const uint64_t before = history->checkpoints.items[i - 1].moment.step,
                       after = history->checkpoints.items[i + 1].moment.step;
        const uint64_t distance = after <= here ? here - after : before >= here ? before - here : 0;
        if (distance && (after - before) / sparseness <= distance)
            forget(vm, i--);
    }
}

void vm_take_checkpoint(struct vm *vm)
{
    struct vm_history *const history = vm->history;
    const uint64_t began = host_time_ns(), pages = changed_pages(vm);
    struct checkpoint checkpoint = {.moment = vm_now(vm), .latest_time = vm_latest_time(vm)};
    struct snapshot state = {0}, observations = {0};
    transfer_checkpoint(vm, &state);
    vm->engine->ops->transfer_observations(vm->engine, &observations);
    checkpoint.state = state.output;
    checkpoint.observations = observations.output;
    VEC_FOREACH (versions, &vm->paged)
        VEC_PUSH(&checkpoint.versions, versions_take(*versions));

    size_t index = history->checkpoints.count ? last_up_to(history, checkpoint.moment) + 1 : 0;
    if (index && !vm_moment_precedes(history->checkpoints.items[index - 1].moment, checkpoint.moment))
        forget(vm, --index);
    VEC_PUSH(&history->checkpoints, checkpoint);
    struct checkpoint *const place = &history->checkpoints.items[index];
    memmove(place + 1, place, (history->checkpoints.count - 1 - index) * sizeof *place);
    *place = checkpoint;

    uint64_t sparseness = 1;
    do
        thin_out(vm, checkpoint.moment.step, sparseness);
    while (keeps_too_much(vm) && (sparseness *= 2) <= MOST_SPARSENESS);
    history->taken_at = host_time_ns();
    if (pages > FEW_PAGES)
        history->page_cost = (history->page_cost + (history->taken_at - began) / pages) / 2;
}

void history_consider_checkpoint(struct vm *vm, const struct vm_moment *goal)
{
    const struct vm_history *const history = vm->history;
    const struct vm_moment now = vm_now(vm);
    const uint64_t since = now.step - history->checkpoints.items[last_up_to(history, now)].moment.step;
    const bool nears_goal = goal && goal->step > now.step && since / NEARER_GOAL >= goal->step - now.step;
    const uint64_t interval = MAX(LEAST_INTERVAL, changed_pages(vm) * history->page_cost * RUN_PER_CHECKPOINT);
    if (since >= SHORT_WAY && (nears_goal || host_time_ns() - history->taken_at >= interval))
        vm_take_checkpoint(vm);
}

/* ---- Restoring ---- */

static struct snapshot restoring(const struct text *saved)
{
    return (struct snapshot){.restoring = true, .input = {(const uint8_t *)saved->data, saved->length}};
}

static void restore_observations(struct vm *vm, const struct checkpoint *checkpoint)
{
    struct snapshot observations = restoring(&checkpoint->observations);
    vm->engine->ops->transfer_observations(vm->engine, &observations);
}

static bool restore(struct vm *vm, const struct checkpoint *checkpoint, struct error *err)
{
    struct snapshot state = restoring(&checkpoint->state);
    vm->history->in_past = true;
    vm->stop_pending = vm->stop_requested = false;
    for (size_t i = 0; i < vm->paged.count; i++)
        versions_restore(vm->paged.items[i], checkpoint->versions.items[i]);
    if (vm->stop_pending) {
        *err = vm->failure;
        return false;
    }
    transfer_checkpoint(vm, &state);
    restore_observations(vm, checkpoint);
    vm->history->taken_at = host_time_ns();
    vm->pace_host = 0;
    return true;
}

void history_arrive(struct vm *vm)
{
    struct vm_history *const history = vm->history;
    console_flush(vm->console);
    if (history->replay == VM_REPLAY_QUIETLY)
        restore_observations(vm, &VEC_LAST(&history->checkpoints));
    history->in_past = false;
    VEC_FOREACH (device, &vm->devices)
        if ((*device)->leave_past)
            (*device)->leave_past(*device, false);
}

bool vm_approach(struct vm *vm, struct vm_moment goal, enum vm_replay replay, struct error *err)
{
    struct vm_history *const history = vm->history;
    const struct vm_moment now = vm_now(vm);
    history->replay = replay;
    if (!vm_moment_precedes(goal, now) &&
        !vm_moment_precedes(now, history->checkpoints.items[last_up_to(history, goal)].moment))
        return true;
    if (!history->in_past)
        vm_take_checkpoint(vm);
    return restore(vm, &history->checkpoints.items[last_up_to(history, goal)], err);
}

bool vm_return_to_present(struct vm *vm, struct error *err)
{
    if (!vm_in_past(vm))
        return true;
    if (!restore(vm, &VEC_LAST(&vm->history->checkpoints), err))
        return false;
    history_arrive(vm);
    return true;
}
