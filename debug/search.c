/*
 * Going backward. The machine can only run forward, so this replays a window that ends where gdb stands, and keeps its
 * last event. If there is none, the window before that is next.
 */
#include "debug/internal.h"

/* A vCPU that is stepped runs far slower, so those windows start small. */
#define FIRST_WIDTH 512
#define WIDENING 16
/* An exception comes no more steps than this before the kernel's report of it. */
#define MAX_FAULT_DISTANCE UINT64_C(50000000)

static void open_window(struct debugger *debugger)
{
    struct debug_search *const search = &debugger->search;
    search->start = vm_checkpoint_before_step(debugger->host.vm, search->end.step);
    if (debugger->focus.steps && search->end.step - search->start.step > search->width) {
        search->start = (struct vm_moment){.step = search->end.step - search->width};
        search->width *= WIDENING;
    }
    motion_head_for(debugger, MOTION_TO_WINDOW, search->start);
}

static bool is_before_origin(const struct debug_search *search, const struct debug_stop *event)
{
    return event->moment.step < search->origin.step;
}

static void keep_later(struct debug_stop *kept, const struct debug_stop *event)
{
    if (!kept->reason || event->moment.step > kept->moment.step ||
        (event->moment.step == kept->moment.step && event->reason >= kept->reason))
        *kept = *event;
}

/* A step and an access are told when their instruction is over, and going backward they stop before it. */
void search_note(struct debugger *debugger, struct debug_stop event, bool is_unheard)
{
    struct debug_search *const search = &debugger->search;
    const struct guest_regs *const fault = &debugger->crash.fault.regs;
    struct vcpu *const cpu = vm_cpu(debugger->host.vm, event.cpu);
    if (search->for_fault) {
        if (event.reason == STOP_STEPPED && vcpu_register(cpu, VM_RIP) == fault->ip && cpu->gpr[VM_RSP] == fault->sp)
            search->found = event;
        return;
    }
    if (event.reason == STOP_STEPPED || (event.reason == STOP_AT_POINT && event.point >= GDB_WATCH_WRITES))
        event.moment = (struct vm_moment){.step = event.moment.step - 1};
    if (is_before_origin(search, &event) && (!is_unheard || debugger->focus.steps))
        keep_later(is_unheard ? &debugger->missed : &search->found, &event);
}

static void note_marks(struct debugger *debugger)
{
    const struct debug_search *const search = &debugger->search;
    VEC_FOREACH (mark, &debugger->marks)
        if (mark->reason == STOP_SCRIPT && mark->moment.step >= search->start.step && !search->for_fault)
            search_note(debugger, *mark, debugger->focus.alone && mark->cpu != debugger->focus.cpu->index);
}

static void conclude(struct debugger *debugger)
{
    struct debug_search *const search = &debugger->search;
    struct debug_stop *const found = &search->found;
    if (search->for_fault) {
        found->moment.time = 0;
        motion_show_crash(debugger, found->reason ? found : NULL);
        return;
    }
    if (!found->reason)
        *found = (struct debug_stop){STOP_AT_BEGINNING, vm_history_start(debugger->host.vm),
                                     .cpu = debugger->focus.cpu->index};
    if (debugger->missed.moment.step < found->moment.step)
        debugger->missed.reason = STOP_NONE;
    motion_go_to_stop(debugger, *found);
}

static void look_further(struct debugger *debugger)
{
    const struct debug_search *const search = &debugger->search;
    if (search->found.reason || search->end.step <= vm_history_start(debugger->host.vm).step ||
        (search->for_fault && search->origin.step - search->end.step > MAX_FAULT_DISTANCE))
        conclude(debugger);
    else
        open_window(debugger);
}

void search_begin(struct debugger *debugger, struct vm_moment origin, bool for_fault)
{
    debugger->search = (struct debug_search){origin, .end = origin, .width = FIRST_WIDTH, .for_fault = for_fault};
    look_further(debugger);
}

void search_go_on(struct debugger *debugger)
{
    struct debug_search *const search = &debugger->search;
    if (debugger->motion == MOTION_TO_WINDOW) {
        motion_set(debugger, MOTION_SCANNING, search->end);
        return;
    }
    note_marks(debugger);
    search->end = search->start;
    look_further(debugger);
}
