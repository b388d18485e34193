#include "os/linux/read/timers.h"

#define TIMER_DEFERRABLE 0x80000
#define MAX_TIMERS 65536
#define MAX_TREE_HEIGHT 64
#define MAX_TABLE_SIZE (64 * KIB)

struct timer_walk {
    struct guest_view *view;
    linux_timer_fn *visit;
    void *context;
    uint32_t count;
};

static bool visit_timer(struct timer_walk *walk, uint64_t timer, enum linux_fact function)
{
    struct linux_timer found = {.address = timer};
    return walk->count++ < MAX_TIMERS && linux_load(walk->view, timer, function, &found.function) &&
           walk->visit(walk->context, found);
}

/* Each slot of a wheel heads a list of timers, whose links come first in them. */
static bool visit_wheel(struct timer_walk *walk, uint64_t base)
{
    struct guest_view *const view = walk->view;
    const struct linux_finding *const slots = linux_fact(view->guest, LINUX_WHEEL_SLOTS);
    const size_t size = MIN(slots->size, MAX_TABLE_SIZE);
    AUTO_FREE uint64_t *heads = must_malloc(size);
    if (view_read(view, base + slots->value, heads, size) != size)
        return false;
    for (size_t i = 0; i < size / sizeof *heads; i++) {
        for (uint64_t timer = heads[i]; timer; timer = linux_get(view, timer, LINUX_TIMER_NEXT)) {
            const bool deferrable = linux_get(view, timer, LINUX_TIMER_FLAGS) & TIMER_DEFERRABLE;
            if (deferrable ? walk->count++ >= MAX_TIMERS : !visit_timer(walk, timer, LINUX_TIMER_FUNCTION))
                return false;
        }
    }
    return true;
}

/* A high-resolution timer starts with its node in a red-black tree. */
static bool visit_tree(struct timer_walk *walk, uint64_t node, uint32_t depth)
{
    return !node || (depth < MAX_TREE_HEIGHT && visit_timer(walk, node, LINUX_HRTIMER_FUNCTION) &&
                     visit_tree(walk, linux_get(walk->view, node, LINUX_TREE_LEFT), depth + 1) &&
                     visit_tree(walk, linux_get(walk->view, node, LINUX_TREE_RIGHT), depth + 1));
}

static bool visit_cpu(struct timer_walk *walk, uint64_t area)
{
    struct guest *const guest = walk->view->guest;
    const struct linux_finding *const wheels = linux_fact(guest, LINUX_WHEELS), *const clocks =
                                                                                    linux_fact(guest, LINUX_CLOCKS);
    const uint64_t wheel_size = linux_fact(guest, LINUX_WHEEL_SIZE)->value,
                   clock_size = linux_fact(guest, LINUX_CLOCK_SIZE)->value;
    bool going = wheels->size >= wheel_size;
    for (uint64_t at = 0; going && at + wheel_size <= MIN(wheels->size, MAX_TABLE_SIZE); at += wheel_size)
        going = visit_wheel(walk, area + wheels->value + at);
    const uint64_t first = area + linux_offset(guest, LINUX_HRTIMER_BASES) + clocks->value;
    for (uint64_t at = 0; going && at + clock_size <= MIN(clocks->size, MAX_TABLE_SIZE); at += clock_size)
        going = visit_tree(walk, linux_get(walk->view, first + at, LINUX_CLOCK_TREE), 0);
    return going;
}

bool linux_timers_visit(struct guest_view *view, linux_timer_fn *visit, void *context)
{
    struct timer_walk walk = {view, visit, context, 0};
    for (uint32_t cpu = 0; cpu < view->guest->cpu_count; cpu++) {
        uint64_t area;
        if (vcpu_online(vm_cpu(view->guest->vm, cpu)) && !(linux_cpu_area(view, cpu, &area) && visit_cpu(&walk, area)))
            return false;
    }
    return true;
}
