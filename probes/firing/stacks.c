#include "probes/firing/stacks.h"

#include "os/linux/user/user.h"

size_t firing_kernel_stack(void *context, uint64_t *frames, size_t most)
{
    static const enum unwind_start starts[] = {
        [FIRING_IN_BODY] = UNWIND_FROM_RIP,
        [FIRING_AT_EDGE] = UNWIND_FROM_CALLER,
        [FIRING_JUST_AFTER] = UNWIND_FROM_RETURN,
    };
    struct firing *const firing = context;
    if (firing->view.borrowed)
        return 0;
    return linux_unwind(&firing->probes->guest, &firing->view, starts[firing->place], frames, most);
}

size_t firing_user_stack(void *context, uint64_t *frames, size_t most)
{
    return user_stack(context, frames, most);
}

uint64_t firing_caller(struct firing *firing, enum dif_builtin which)
{
    const bool user = which == DIF_VAR_UCALLER;
    const size_t index = user || firing->place == FIRING_IN_BODY;
    uint64_t frames[2];
    return (user ? firing_user_stack : firing_kernel_stack)(firing, frames, index + 1) > index ? frames[index] : 0;
}
