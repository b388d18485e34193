/* Breakpoints and the stop points among them, steps, and watchpoints. */
#include "vmm/history/internal.h"

/* ---- Breakpoints ---- */

struct vm_breakpoint {
    vm_hit_fn *hit; /* NULL once it is cleared */
    void *context;
    struct vm_breakpoint *next; /* at the same place */
    struct engine_breakpoint *place;
};

/* A hit then reads one line of the host's cache less. */
static void note_only_user(struct engine_breakpoint *place)
{
    place->only_hit = place->users->next ? NULL : place->users->hit;
    place->only_context = place->users->context;
}

struct vm_breakpoint *vm_breakpoint_set(struct vm *vm, uint64_t cr3, uint64_t address, vm_hit_fn *hit, void *context,
                                        struct error *err)
{
    struct engine_breakpoint *const place = vm->engine->ops->breakpoint_set(vm->engine, cr3, address, err);
    if (!place)
        return NULL;
    struct vm_breakpoint **link = &place->users;
    while (*link)
        link = &(*link)->next;
    *link = must_malloc(sizeof **link);
    **link = (struct vm_breakpoint){hit, context, .place = place};
    note_only_user(place);
    vm->breakpoint_count++;
    return *link;
}

void vm_breakpoint_clear(struct vm *vm, struct vm_breakpoint *breakpoint)
{
    struct vm_breakpoint **link = &breakpoint->place->users;
    while (*link != breakpoint)
        link = &(*link)->next;
    *link = breakpoint->next;
    if (breakpoint->place->users)
        note_only_user(breakpoint->place);
    else
        vm->engine->ops->breakpoint_clear(vm->engine, breakpoint->place);
    vm->breakpoint_count--;
    breakpoint->hit = NULL;
    if (vm->in_shared_hit)
        VEC_PUSH(&vm->cleared, breakpoint);
    else
        free(breakpoint);
}

void vm_expect_breakpoints(struct vm *vm, bool expects)
{
    vm->engine->expects_breakpoints = expects;
}

/* Every hit looks for a stop point at its address, once the other breakpoints there have fired. */
static void ignore_hit(__attribute__((unused)) void *context, __attribute__((unused)) struct vcpu *cpu)
{
}

bool vm_stop_point_set(struct vm *vm, uint64_t cr3, uint64_t address, struct error *err)
{
    struct vm_breakpoint *const point =
        map_get(&vm->stop_points, address) ?: vm_breakpoint_set(vm, cr3, address, ignore_hit, NULL, err);
    if (point)
        map_put(&vm->stop_points, address, point);
    return point;
}

void vm_stop_point_clear(struct vm *vm, uint64_t address)
{
    struct vm_breakpoint *const point = map_remove(&vm->stop_points, address);
    if (point)
        vm_breakpoint_clear(vm, point);
}

/* One that sends the vCPU elsewhere is the last to fire. */
static void fire_each(struct vcpu *cpu, const struct engine_breakpoint *place)
{
    struct vm *const vm = cpu->vm;
    const uint64_t rip = vcpu_register(cpu, VM_RIP);
    vm->due.count = 0;
    for (struct vm_breakpoint *user = place->users; user; user = user->next)
        VEC_PUSH(&vm->due, user);
    vm->hit_number++;
    vm->in_shared_hit = true;
    VEC_FOREACH (user, &vm->due)
        if ((*user)->hit && vcpu_register(cpu, VM_RIP) == rip)
            (*user)->hit((*user)->context, cpu);
    vm->in_shared_hit = false;
    while (vm->cleared.count)
        free(vm->cleared.items[--vm->cleared.count]);
}

void vmm_hit(struct vcpu *cpu, const struct engine_breakpoint *place)
{
    struct vm *const vm = cpu->vm;
    const uint64_t address = place->address;
    if (likely(!history_is_quiet(vm) && place->only_hit))
        place->only_hit(place->only_context, cpu);
    else if (!history_is_quiet(vm))
        fire_each(cpu, place);
    if (unlikely(vm->stop_points.count) && map_get(&vm->stop_points, address) && vcpu_register(cpu, VM_RIP) == address)
        vm->debugger.arrived(vm->debugger.context, cpu);
}

void vmm_free_breakpoints(struct engine_breakpoint *place)
{
    for (struct vm_breakpoint *user = place->users, *next; user; user = next) {
        next = user->next;
        free(user);
    }
}

/* ---- Steps and watchpoints ---- */

void vm_set_debugger(struct vm *vm, const struct vm_debugger *debugger)
{
    vm->debugger = *debugger;
}

void vm_set_focus(struct vm *vm, struct vm_focus focus)
{
    vm->engine->focus = focus;
}

void vmm_stepped(struct vcpu *cpu)
{
    cpu->vm->debugger.stepped(cpu->vm->debugger.context, cpu);
}

struct vm_watchpoint *vm_watchpoint_set(struct vm *vm, const struct vm_watch_request *request, struct error *err)
{
    const uint64_t last = request->address + request->size - 1;
    if (request->size && last >= request->address && (int64_t)(last ^ request->address) >= 0)
        return vm->engine->ops->watchpoint_set(vm->engine, request, err);
    error_format(err, request->size ? "it runs past the end of the address space" : "it is empty");
    return NULL;
}

void vm_watchpoint_clear(struct vm *vm, struct vm_watchpoint *watchpoint)
{
    vm->engine->ops->watchpoint_clear(vm->engine, watchpoint);
}

void vmm_watch_hit(const struct vm_watchpoint *watchpoint, const struct vm_access *access)
{
    if (watchpoint->request.of_debugger || !history_is_quiet(access->cpu->vm))
        watchpoint->request.hit(watchpoint->request.context, access);
}
