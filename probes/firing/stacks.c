#include "probes/firing/stacks.h"

#include "probes/code/function_code.h"
#include "probes/crash.h"

size_t view_stack(struct guest_view *view, enum unwind_start start, uint64_t *frames, size_t most)
{
    struct frames found = frames_in(frames, most, start == UNWIND_FROM_CALLER);
    if (!view->borrowed && vcpu_register(view->cpu, VM_CPL) == 0)
        view->guest->os->unwind(view, start, &found);
    return found.count;
}

/* The stack as it was before the instruction, which may have been a call or a return. */
static size_t stack_of_access(struct firing *firing, uint64_t *frames, size_t most)
{
    struct instruction insn;
    if (!most || !firing->pc || guest_is_user_address(firing->view.guest, firing->pc) ||
        !code_decode(firing->probes, firing->pc, &insn))
        return view_stack(&firing->view, UNWIND_FROM_RIP, frames, most);
    const size_t depth =
        insn.flow == FLOW_RETURN
            ? 1 + view_stack(&firing->view, UNWIND_FROM_RETURN, frames + 1, most - 1)
            : view_stack(&firing->view, insn.flow == FLOW_CALL ? UNWIND_FROM_CALLER : UNWIND_FROM_RIP, frames, most);
    frames[0] = dif_frame(firing->pc, false);
    return depth ?: 1;
}

size_t firing_kernel_stack(void *context, uint64_t *frames, size_t most)
{
    static const enum unwind_start starts[] = {
        [FIRING_IN_BODY] = UNWIND_FROM_RIP,
        [FIRING_AT_EDGE] = UNWIND_FROM_CALLER,
        [FIRING_JUST_AFTER] = UNWIND_FROM_RETURN,
    };
    struct firing *const firing = context;
    if (unlikely(firing->place >= FIRING_PAST_ACCESS))
        return firing->place == FIRING_PAST_ACCESS ? stack_of_access(firing, frames, most) : 0;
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
    const size_t depth = programs && firing->place != FIRING_OF_DEVICE ? programs->stack(firing, frames, most) : 0;
    if (depth && firing->place == FIRING_PAST_ACCESS && firing->pc && programs->is_user_address(firing->pc))
        frames[0] = dif_frame(firing->pc, false);
    return depth;
}

uint64_t firing_caller(struct firing *firing, enum dif_builtin which)
{
    const bool user = which == DIF_VAR_UCALLER;
    const size_t index = user || firing->place == FIRING_IN_BODY || firing->place == FIRING_PAST_ACCESS;
    uint64_t frames[2];
    return (user ? firing_user_stack : firing_kernel_stack)(firing, frames, index + 1) > index ? frames[index] : 0;
}
