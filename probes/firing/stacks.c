#include "probes/firing/stacks.h"

#include "probes/crash.h"

size_t view_stack(struct guest_view *view, enum unwind_start start, uint64_t *frames, size_t most)
{
    struct frames found = frames_in(frames, most, start == UNWIND_FROM_CALLER);
    if (!view->borrowed && vcpu_register(view->cpu, VM_CPL) == 0)
        view->guest->os->unwind(view, start, &found);
    return found.count;
}

size_t firing_kernel_stack(void *context, uint64_t *frames, size_t most)
{
    static const enum unwind_start starts[] = {
        [FIRING_IN_BODY] = UNWIND_FROM_RIP,
        [FIRING_AT_EDGE] = UNWIND_FROM_CALLER,
        [FIRING_JUST_AFTER] = UNWIND_FROM_RETURN,
    };
    struct firing *const firing = context;
    if (likely(!firing->site))
        return view_stack(&firing->view, starts[firing->place], frames, most);
    const size_t depth = MIN(most, firing->site->frames.count);
    for (size_t i = 0; i < depth; i++)
        frames[i] = firing->site->frames.items[i];
    return depth;
}

size_t firing_user_stack(void *context, uint64_t *frames, size_t most)
{
    struct firing *const firing = context;
    const struct os_programs *const programs = firing->view.guest->os->programs;
    return programs ? programs->stack(firing, frames, most) : 0;
}

uint64_t firing_caller(struct firing *firing, enum dif_builtin which)
{
    const bool user = which == DIF_VAR_UCALLER;
    const size_t index = user || firing->place == FIRING_IN_BODY;
    uint64_t frames[2];
    return (user ? firing_user_stack : firing_kernel_stack)(firing, frames, index + 1) > index ? frames[index] : 0;
}
