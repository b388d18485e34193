/* gdb's breakpoints and watchpoints. */
#include <inttypes.h>

#include "debug/internal.h"

#define MAX_POINTS 4096
#define MAX_WATCHED_SIZE GIB

static bool is_watchpoint(enum gdb_point_kind kind)
{
    return kind >= GDB_WATCH_WRITES;
}

static struct debug_point *find(const struct debugger *debugger, const struct gdb_request *request)
{
    VEC_FOREACH (point, &debugger->points)
        if ((*point)->kind == request->point && (*point)->address == request->address &&
            (*point)->size == request->size)
            return *point;
    return NULL;
}

/* Both kinds may be at one address, and then one that is in counts. */
static const struct debug_point *breakpoint_at(const struct debugger *debugger, uint64_t address)
{
    const struct debug_point *found = NULL;
    VEC_FOREACH (point, &debugger->points)
        if (!is_watchpoint((*point)->kind) && (*point)->address == address && (!found || found->is_removed))
            found = *point;
    return found;
}

/* ---- Hits ---- */

void points_arrive(void *context, struct vcpu *cpu)
{
    struct debugger *const debugger = context;
    const struct debug_point *const point = breakpoint_at(debugger, vcpu_register(cpu, VM_RIP));
    if (point)
        motion_note(
            debugger,
            (struct debug_stop){STOP_AT_POINT, .cpu = cpu->index, .point = point->kind, .address = point->address},
            point->is_removed);
}

static void on_access(void *context, const struct vm_access *access)
{
    const struct debug_point *const point = context;
    motion_note(point->debugger,
                (struct debug_stop){STOP_AT_POINT, .cpu = access->cpu->index, .point = point->kind,
                                    .address = MAX(access->address, point->address),
                                    .message = access->by_device ? "a device has made this access" : NULL},
                point->is_removed);
}

bool points_still_want(const struct debugger *debugger, const struct debug_stop *event)
{
    VEC_FOREACH (point, &debugger->points)
        if ((*point)->kind == event->point && event->address - (*point)->address < MAX((*point)->size, 1))
            return true;
    return event->reason != STOP_AT_POINT;
}

/* ---- Inserting and removing ---- */

static void sweep(struct debugger *debugger, bool all, bool only_watchpoints)
{
    for (size_t i = debugger->points.count; i-- > 0;) {
        struct debug_point *const point = debugger->points.items[i];
        if (!(all || point->is_removed) || (only_watchpoints && !point->watchpoint))
            continue;
        debugger->points.items[i] = debugger->points.items[--debugger->points.count];
        if (point->watchpoint)
            vm_watchpoint_clear(debugger->host.vm, point->watchpoint);
        else if (!breakpoint_at(debugger, point->address))
            vm_stop_point_clear(debugger->host.vm, point->address);
        free(point);
    }
}

void points_sweep(struct debugger *debugger, bool all)
{
    sweep(debugger, all, false);
}

static bool watch(struct debugger *debugger, struct debug_point *point, uint64_t cr3, struct error *err)
{
    const struct vm_watch_request request = {
        cr3,
        point->address,
        point->size,
        .reads = point->kind != GDB_WATCH_WRITES,
        .writes = point->kind != GDB_WATCH_READS,
        .of_debugger = true,
        .hit = on_access,
        .context = point,
    };
    uint64_t physical;
    if (point->size > MAX_WATCHED_SIZE)
        return error_set(err, "it is over the limit of 1G");
    for (uint64_t done = 0; done < point->size; done += VM_PAGE_SIZE - (point->address + done) % VM_PAGE_SIZE)
        if (!vcpu_translate(debugger_cpu(debugger), cr3, point->address + done, &physical))
            return error_set(err, "no memory is mapped at %#" PRIx64, point->address + done);
    sweep(debugger, false, true);
    point->watchpoint = vm_watchpoint_set(debugger->host.vm, &request, err);
    return point->watchpoint;
}

bool points_insert(struct debugger *debugger, const struct gdb_request *request, struct error *err)
{
    struct debug_point *point = find(debugger, request);
    if (point) {
        point->is_removed = false;
        return true;
    }
    if (debugger->points.count == MAX_POINTS)
        return error_set(err, "there can be at most %d breakpoints and watchpoints", MAX_POINTS);
    const uint64_t cr3 = probes_page_table(debugger->host.probes, debugger_cpu(debugger), request->address, true);
    point = must_malloc(sizeof *point);
    *point = (struct debug_point){debugger, request->point, request->address, .size = request->size};
    if (is_watchpoint(request->point) ? watch(debugger, point, cr3, err)
                                      : vm_stop_point_set(debugger->host.vm, cr3, point->address, err)) {
        VEC_PUSH(&debugger->points, point);
        return true;
    }
    free(point);
    return error_prefix(err,
                        is_watchpoint(request->point) ? "a range cannot be watched" : "a breakpoint cannot be set");
}

void points_remove(struct debugger *debugger, const struct gdb_request *request)
{
    struct debug_point *const point = find(debugger, request);
    if (point)
        point->is_removed = true;
}
