/* A run through the past: where it must pause, the changes from outside that it repeats, and new futures. */
#include "vmm/history/internal.h"

/* How often the machine looks whether a checkpoint is due. */
#define LOOK_STEPS 1000000

void vm_keep_history(struct vm *vm)
{
    VEC_FOREACH (versions, &vm->paged)
        versions_begin(*versions);
    vm->engine->ops->forget_translations(vm->engine);
    vm_take_checkpoint(vm);
}

struct vm_moment vm_now(struct vm *vm)
{
    return vm->engine->ops->moment ? vm->engine->ops->moment(vm->engine) : (struct vm_moment){.step = vm_time(vm)};
}

bool vm_in_past(const struct vm *vm)
{
    return unlikely(vm->history) && vm->history->in_past;
}

uint64_t vm_future_number(const struct vm *vm)
{
    return vm->history ? vm->history->future_number : 0;
}

bool history_has_reached(struct vm *vm, struct vm_moment moment)
{
    const struct vm_moment now = vm_now(vm);
    return now.step != moment.step ? now.step > moment.step : now.time >= moment.time && now.in_hit >= moment.in_hit;
}

bool history_is_caught_up(struct vm *vm)
{
    return vm_in_past(vm) && history_has_reached(vm, VEC_LAST(&vm->history->checkpoints).moment);
}

/* ---- Interventions ---- */

static const struct intervention *next_intervention(const struct vm_history *history)
{
    const size_t next = history->cursor.interventions;
    return next < history->interventions.count ? &history->interventions.items[next] : NULL;
}

static bool is_left_to_observer(const struct vm_history *history, const struct intervention *intervention)
{
    return history->replay == VM_REPLAY_OBSERVED && intervention->kind == INTERVENTION_BY_OBSERVER;
}

static bool start_new_future(struct vm *vm, struct error *err)
{
    struct vm_history *const history = vm->history;
    if (!history_cut_log(vm, err))
        return false;
    while (history->interventions.count > history->cursor.interventions)
        text_free(&history->interventions.items[--history->interventions.count].data);
    history_forget_checkpoints_after(vm, vm_now(vm));
    history->in_past = false;
    history->future_number++;
    VEC_FOREACH (device, &vm->devices)
        if ((*device)->leave_past)
            (*device)->leave_past(*device, true);
    return true;
}

static void apply_intervention(struct vm *vm, intervention_fn *apply, struct span data)
{
    apply(vm, data);
    if (vm->engine->ops->count_step)
        vm->engine->ops->count_step(vm->engine);
}

static bool is_repetition(struct vm *vm, intervention_fn *apply, struct span data)
{
    const struct intervention *const next = next_intervention(vm->history);
    return next && is_left_to_observer(vm->history, next) && next->moment.step == vm_now(vm).step &&
           next->apply == apply && next->data.length == data.size && memcmp(next->data.data, data.data, data.size) == 0;
}

bool history_intervene(struct vm *vm, enum intervention_kind kind, intervention_fn *apply, struct span data,
                       struct error *err)
{
    struct vm_history *const history = vm->history;
    if (vm_in_past(vm) && !is_repetition(vm, apply, data) && !start_new_future(vm, err))
        return false;
    if (history_is_kept(vm) && !history->in_past) {
        VEC_PUSH(&history->interventions, (struct intervention){vm_now(vm), kind, .apply = apply});
        text_append(&VEC_LAST(&history->interventions).data, data.data, data.size);
    }
    if (history_is_kept(vm))
        history->cursor.interventions++;
    vm->cacheable = false;
    apply_intervention(vm, apply, data);
    return true;
}

void history_repeat_intervention(struct vm *vm)
{
    struct vm_history *const history = vm->history;
    const struct intervention *const next = next_intervention(history);
    struct error err;
    if (!is_left_to_observer(history, next)) {
        history->cursor.interventions++;
        apply_intervention(vm, next->apply, (struct span){(const uint8_t *)next->data.data, next->data.length});
    } else if (!start_new_future(vm, &err)) {
        vmm_fail(vm, "%s", err.message);
    }
}

/* One that is left to the observer is overdue once the machine has gone past it. */
static struct vm_moment due_moment(const struct vm_history *history, const struct intervention *intervention)
{
    return is_left_to_observer(history, intervention) ? (struct vm_moment){.step = intervention->moment.step + 1}
                                                      : intervention->moment;
}

bool history_has_due_intervention(struct vm *vm)
{
    const struct intervention *const next = vm_in_past(vm) ? next_intervention(vm->history) : NULL;
    return next && history_has_reached(vm, due_moment(vm->history, next));
}

/* ---- Stops ---- */

static struct vm_moment earlier(struct vm_moment a, struct vm_moment b)
{
    return vm_moment_precedes(a, b) ? a : b;
}

struct vm_moment history_next_stop(struct vm *vm, const struct vm_moment *goal)
{
    const struct vm_history *const history = vm->history;
    const uint64_t step = vm_now(vm).step, rest = goal ? goal->step - step : 0;
    struct vm_moment stop = {.step = step + LOOK_STEPS};
    if (goal)
        stop =
            earlier(stop, rest > SHORT_WAY ? (struct vm_moment){.step = goal->step - rest / (NEARER_GOAL + 1)} : *goal);
    if (history->in_past)
        stop = earlier(stop, VEC_LAST(&history->checkpoints).moment);
    if (history->in_past && next_intervention(history))
        stop = earlier(stop, due_moment(history, next_intervention(history)));
    return stop;
}
