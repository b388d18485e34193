#include "probes/stacks.h"

#include "probes/user/user.h"

#define MAX_STACK_DEPTH 1024

size_t firing_kernel_stack(void *context, uint64_t *frames, size_t most)
{
    struct firing *const firing = context;
    struct linux_modules *const modules = &firing->probes->modules;
    if (firing->view.borrowed)
        return 0;
    if (firing->place != FIRING_AT_EDGE)
        return linux_unwind(modules, &firing->view, false, frames, most);

    uint64_t all[MAX_STACK_DEPTH + 1];
    const size_t count = linux_unwind(modules, &firing->view, true, all, MIN(most, MAX_STACK_DEPTH) + 1);
    if (count == 0)
        return 0;
    memcpy(frames, all + 1, (count - 1) * sizeof *frames);
    return count - 1;
}

size_t firing_user_stack(void *context, uint64_t *frames, size_t most)
{
    return user_stack(context, frames, most);
}

typedef size_t stack_fn(void *context, uint64_t *frames, size_t most);

static uint64_t depth_of(stack_fn *stack, struct firing *firing)
{
    uint64_t frames[MAX_STACK_DEPTH];
    return stack(firing, frames, ARRAY_LEN(frames));
}

static uint64_t frame_of(stack_fn *stack, struct firing *firing, size_t index)
{
    uint64_t frames[2];
    return stack(firing, frames, index + 1) > index ? frames[index] : 0;
}

uint64_t firing_stack_variable(struct firing *firing, enum dif_builtin which)
{
    switch (which) {
    case DIF_VAR_STACKDEPTH: return depth_of(firing_kernel_stack, firing);
    case DIF_VAR_USTACKDEPTH: return depth_of(firing_user_stack, firing);
    case DIF_VAR_CALLER: return frame_of(firing_kernel_stack, firing, firing->place == FIRING_IN_BODY);
    default: return frame_of(firing_user_stack, firing, 1);
    }
}
