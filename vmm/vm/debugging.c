/* Breakpoints and the stop points among them, steps, and watchpoints. */
#include <inttypes.h>

#include "vmm/history/internal.h"

/* ---- Breakpoints ---- */

/* Every hit looks for a stop point at its address. So one needs a breakpoint only if no other is there. */
struct stop_point {
    uint64_t cr3, address;
    struct vm_breakpoint *own;
};

static void ignore_hit(__attribute__((unused)) void *context, __attribute__((unused)) struct vcpu *cpu)
{
}

static struct vm_breakpoint *plant(struct vm *vm, uint64_t cr3, uint64_t address, vm_hit_fn *hit, void *context,
                                   struct error *err)
{
    struct vm_breakpoint *const breakpoint =
        vm->engine->ops->breakpoint_set(vm->engine, cr3, address, hit, context, err);
    vm->breakpoint_count += breakpoint != NULL;
    return breakpoint;
}

static void unplant(struct vm *vm, struct vm_breakpoint *breakpoint)
{
    vm->engine->ops->breakpoint_clear(vm->engine, breakpoint);
    vm->breakpoint_count--;
}

static struct stop_point *stop_point_at(const struct vm *vm, uint64_t address)
{
    return unlikely(vm->stop_points.count) ? map_get(&vm->stop_points, address) : NULL;
}

static void take_place(struct vm *vm, struct stop_point *point)
{
    struct error occupied;
    if (point && !point->own)
        point->own = plant(vm, point->cr3, point->address, ignore_hit, NULL, &occupied);
}

static void give_way(struct vm *vm, struct stop_point *point)
{
    if (!point || !point->own)
        return;
    unplant(vm, point->own);
    point->own = NULL;
}

struct vm_breakpoint *vm_breakpoint_set(struct vm *vm, uint64_t cr3, uint64_t address, vm_hit_fn *hit, void *context,
                                        struct error *err)
{
    struct stop_point *const point = stop_point_at(vm, address);
    give_way(vm, point);
    struct vm_breakpoint *const breakpoint = plant(vm, cr3, address, hit, context, err);
    take_place(vm, point);
    return breakpoint;
}

void vm_breakpoint_clear(struct vm *vm, struct vm_breakpoint *breakpoint)
{
    struct stop_point *const point = stop_point_at(vm, breakpoint->address);
    unplant(vm, breakpoint);
    take_place(vm, point);
}

void vm_expect_breakpoints(struct vm *vm, bool expects)
{
    vm->engine->expects_breakpoints = expects;
}

bool vm_stop_point_set(struct vm *vm, uint64_t cr3, uint64_t address, struct error *err)
{
    uint8_t byte;
    if (vm_breakpoints_visible(vm) && !vcpu_read(vm_cpu(vm, 0), cr3, address, &byte, sizeof byte))
        return error_set(err, "no memory is mapped at %#" PRIx64, address);
    if (stop_point_at(vm, address))
        return true;
    struct stop_point *const point = must_malloc(sizeof *point);
    *point = (struct stop_point){cr3, address, NULL};
    map_put(&vm->stop_points, address, point);
    take_place(vm, point);
    return true;
}

void vm_stop_point_clear(struct vm *vm, uint64_t address)
{
    struct stop_point *const point = map_remove(&vm->stop_points, address);
    give_way(vm, point);
    free(point);
}

void vmm_hit(struct vcpu *cpu, const struct vm_breakpoint *breakpoint)
{
    struct vm *const vm = cpu->vm;
    const uint64_t address = breakpoint->address;
    if (likely(!history_is_quiet(vm)))
        breakpoint->hit(breakpoint->context, cpu);
    if (stop_point_at(vm, address) && vcpu_register(cpu, VM_RIP) == address)
        vm->debugger.arrived(vm->debugger.context, cpu);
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
