/* From a resumption to the next stop. The session runs the machine, and this steers it between the runs. */
#include "debug/internal.h"

static struct vm_moment now(const struct debugger *debugger)
{
    return vm_now(debugger->host.vm);
}

void motion_set(struct debugger *debugger, enum debug_motion motion, struct vm_moment goal)
{
    const bool is_watched = motion == MOTION_FORWARD || motion == MOTION_SCANNING;
    if (debugger->timer)
        vm_timer_cancel(debugger->host.vm, debugger->timer);
    debugger->timer = NULL;
    debugger->motion = motion;
    debugger->goal = goal;
    vm_set_focus(debugger->host.vm, is_watched ? debugger->focus : (struct vm_focus){0});
}

static void hold(struct debugger *debugger)
{
    motion_set(debugger, MOTION_HELD, VM_MOMENT_NEVER);
    debugger->cpu = debugger->stop.cpu;
    debugger->selection = (struct debug_selection){debugger->cpu, debugger->cpu, false};
    debugger->first_place = VM_MOMENT_NEVER;
}

void motion_head_for(struct debugger *debugger, enum debug_motion motion, struct vm_moment goal)
{
    motion_set(debugger, motion, goal);
    if (!vm_approach(debugger->host.vm, goal, VM_REPLAY_QUIETLY, &debugger->failure))
        debugger->presence = DEBUGGER_FAILED;
}

void motion_go_to_stop(struct debugger *debugger, struct debug_stop stop)
{
    const struct vm_moment here = now(debugger);
    debugger->stop = stop;
    if (!debugger->host.config->history || (here.step == stop.moment.step && here.in_hit == stop.moment.in_hit))
        hold(debugger);
    else
        motion_head_for(debugger, MOTION_TO_STOP, stop.moment);
}

/* ---- Events ---- */

void motion_note(struct debugger *debugger, struct debug_stop event, bool is_unwanted)
{
    const struct vm_focus *const focus = &debugger->focus;
    const bool is_other = focus->alone && event.cpu != focus->cpu->index;
    event.moment = now(debugger);
    if (is_unwanted && !is_other)
        return;
    if (debugger->motion == MOTION_SCANNING)
        search_note(debugger, event, is_other);
    if (debugger->motion != MOTION_FORWARD)
        return;
    if (is_other) {
        if (focus->steps && !debugger->missed.reason)
            debugger->missed = event;
        return;
    }
    if (event.reason > debugger->stop.reason)
        debugger->stop = event;
    vm_request_stop(debugger->host.vm);
}

void motion_step_done(void *context, struct vcpu *cpu)
{
    motion_note(context, (struct debug_stop){STOP_STEPPED, .cpu = cpu->index}, false);
}

static struct debug_stop event_of_probes(struct debugger *debugger, enum stop_reason reason, const char *message)
{
    return (struct debug_stop){reason, now(debugger), probes_current_cpu(debugger->host.probes),
                               .message = message ? arena_strdup(&debugger->arena, message) : NULL};
}

static void add_mark(struct debugger *debugger, struct debug_stop mark)
{
    if (debugger->host.config->history)
        VEC_PUSH(&debugger->marks, mark);
}

void debugger_note_breakpoint(struct debugger *debugger, const char *message)
{
    const struct debug_stop event = event_of_probes(debugger, STOP_SCRIPT, message);
    add_mark(debugger, event);
    motion_note(debugger, event, false);
}

void debugger_note_module(struct debugger *debugger)
{
    const struct debug_stop event = event_of_probes(debugger, STOP_MODULE, NULL);
    add_mark(debugger, event);
    motion_note(debugger, event, false);
}

/* ---- Crashes ---- */

/* A panic that follows from a report has been shown with that report. */
void debugger_note_crash(struct debugger *debugger, const char *title)
{
    struct debug_crash crash = {.stop = event_of_probes(debugger, STOP_CRASH, title)};
    const bool has_place = probes_fault(debugger->host.probes, &crash.fault);
    if (has_place && debugger->crash.fault.began.step == crash.fault.began.step)
        return;
    crash.stop.cpu = has_place ? crash.fault.cpu : vm_stop_cpu(debugger->host.vm)->index;
    debugger->crash = crash;
    vm_request_stop(debugger->host.vm);
}

static void go_to_first_place(struct debugger *debugger)
{
    motion_go_to_stop(debugger, (struct debug_stop){STOP_STEPPED, debugger->first_place,
                                                    .cpu = vm_stop_cpu(debugger->host.vm)->index});
}

void motion_show_crash(struct debugger *debugger, const struct debug_stop *place)
{
    struct debug_stop stop = debugger->crash.stop;
    debugger->crash.stop.reason = STOP_NONE;
    stop.moment = place ? place->moment : stop.moment;
    stop.reason = debugger->crash.fault.is_exception ? STOP_FAULT : STOP_CRASH;
    add_mark(debugger, stop);
    if (debugger->first_place.step != VM_MOMENT_NEVER.step) {
        go_to_first_place(debugger);
        return;
    }
    debugger->shows_fault = !place && debugger->crash.fault.is_exception;
    motion_go_to_stop(debugger, stop);
}

/* The kernel has printed its report by now. The emulator goes back to the instruction that the report is about. */
static void find_crash(struct debugger *debugger)
{
    const struct probes_fault *const fault = &debugger->crash.fault;
    debugger->missed.reason = STOP_NONE;
    if (fault->is_exception && debugger->host.config->history) {
        debugger->focus = (struct vm_focus){vm_cpu(debugger->host.vm, fault->cpu), .steps = true};
        search_begin(debugger, fault->began, true);
    } else {
        motion_show_crash(debugger, NULL);
    }
}

void debugger_attach(struct debugger *debugger, const struct vm_moment *place)
{
    debugger->first_place = place ? *place : debugger->crash.stop.reason ? VM_MOMENT_NEVER : now(debugger);
    if (debugger->crash.stop.reason)
        find_crash(debugger);
    else
        go_to_first_place(debugger);
}

void debugger_forget_future(struct debugger *debugger)
{
    for (size_t i = debugger->marks.count; i-- > 0;)
        if (vm_moment_precedes(now(debugger), debugger->marks.items[i].moment))
            debugger->marks.items[i] = debugger->marks.items[--debugger->marks.count];
    debugger->missed.reason = STOP_NONE;
    debugger->crash.fault.began = VM_MOMENT_NEVER;
}

/* ---- Forward ---- */

static const struct debug_stop *next_mark(const struct debugger *debugger, struct vm_moment after)
{
    const struct debug_stop *next = NULL;
    VEC_FOREACH (mark, &debugger->marks)
        if (vm_moment_precedes(after, mark->moment) && (!next || vm_moment_precedes(mark->moment, next->moment)))
            next = mark;
    return next;
}

static void go_forward(struct debugger *debugger)
{
    const struct debug_stop *const mark = next_mark(debugger, now(debugger));
    motion_set(debugger, MOTION_FORWARD, mark ? mark->moment : VM_MOMENT_NEVER);
}

static void follow_forward(struct debugger *debugger, enum vm_stop stop)
{
    VEC_FOREACH (mark, &debugger->marks)
        if (stop == VM_STOP_GOAL && mark->moment.step == debugger->goal.step &&
            mark->moment.in_hit == debugger->goal.in_hit)
            motion_note(debugger, *mark, false);
    if (debugger->stop.reason)
        hold(debugger);
    else if (stop == VM_STOP_GOAL)
        go_forward(debugger);
}

void motion_resume(struct debugger *debugger, struct vm_focus focus, bool is_backward)
{
    const struct debug_stop missed =
        is_backward == debugger->is_backward && !focus.alone ? debugger->missed : (struct debug_stop){0};
    const bool only_looks = debugger->has_jumped && focus.steps;
    debugger->missed = debugger->stop = (struct debug_stop){0};
    debugger->shows_fault = debugger->has_jumped = false;
    debugger->focus = focus;
    debugger->is_backward = is_backward;
    if (!focus.alone || !focus.steps)
        points_sweep(debugger, false);

    if (only_looks)
        motion_go_to_stop(debugger, (struct debug_stop){STOP_STEPPED, now(debugger), .cpu = focus.cpu->index});
    else if (missed.reason && points_still_want(debugger, &missed))
        motion_go_to_stop(debugger, missed);
    else if (is_backward)
        search_begin(debugger, now(debugger), false);
    else
        go_forward(debugger);
}

/* ---- To a time ---- */

static void on_time(void *context, struct vcpu *cpu)
{
    struct debugger *const debugger = context;
    debugger->stop = (struct debug_stop){STOP_STEPPED, .cpu = cpu->index};
    vm_request_stop(debugger->host.vm);
}

void motion_go_to_time(struct debugger *debugger, uint64_t time)
{
    debugger->missed = debugger->stop = (struct debug_stop){0};
    debugger->shows_fault = false;
    debugger->has_jumped = true;
    if (vm_in_past(debugger->host.vm) || time < vcpu_time(debugger_selected_cpu(debugger)))
        motion_head_for(debugger, MOTION_TO_TIME, vm_checkpoint_before_time(debugger->host.vm, time));
    motion_set(debugger, MOTION_TO_TIME, VM_MOMENT_NEVER);
    debugger->timer = vm_debugger_timer_start(debugger->host.vm, debugger->selection.cpu, time, on_time, debugger);
}

/* ---- Between runs ---- */

void motion_follow(struct debugger *debugger, enum vm_stop stop)
{
    switch (debugger->motion) {
    case MOTION_FORWARD:
    case MOTION_TO_TIME:
        if (debugger->crash.stop.reason)
            find_crash(debugger);
        else if (debugger->motion == MOTION_FORWARD)
            follow_forward(debugger, stop);
        else if (debugger->stop.reason)
            hold(debugger);
        break;
    case MOTION_TO_WINDOW:
    case MOTION_SCANNING:
        if (stop == VM_STOP_GOAL)
            search_go_on(debugger);
        break;
    case MOTION_TO_STOP:
        if (stop == VM_STOP_GOAL)
            hold(debugger);
        break;
    case MOTION_NOT_ATTACHED:
    case MOTION_HELD: break;
    }
}

/* A search ends at the earliest place that it has been through, so that the next one loses nothing. */
void motion_interrupt(struct debugger *debugger)
{
    struct debug_stop stop = {STOP_INTERRUPTED, now(debugger), .cpu = debugger->selection.cpu};
    const bool searches = debugger->motion == MOTION_TO_WINDOW || debugger->motion == MOTION_SCANNING;
    stop.moment = searches ? debugger->search.end : stop.moment;
    if (searches ? !debugger->search.for_fault
                 : debugger->motion == MOTION_FORWARD || debugger->motion == MOTION_TO_TIME)
        motion_go_to_stop(debugger, stop);
}

void motion_end(struct debugger *debugger)
{
    motion_set(debugger, MOTION_NOT_ATTACHED, VM_MOMENT_NEVER);
    points_sweep(debugger, true);
}
