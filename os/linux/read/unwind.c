/* Kernel stacks: by ORC where the kernel has it, else by frame pointers. Both go on through interrupts. */
#include "os/linux/read/own_tracers.h"

#define KNOWN_RULES 2048

/* A rule for the core kernel's lasting code. The table has one for each hash of the address. */
struct known_rule {
    uint64_t address;
    struct orc_rule rule;
};

struct kernel_unwinder {
    struct known_rule *known_rules;
    uint64_t task_start;
    const struct own_tracers *tracers;
    struct guest_view *view;
    struct guest_regs regs; /* ip, sp and bp are this frame's, and the rest those of the last interrupted one */
    bool interrupted;       /* ip is that of an instruction yet to run, and not a return address */
    struct hook_cursor hooks;
};

static bool read_regs(struct kernel_unwinder *unwinder, uint64_t address, size_t skipped)
{
    const size_t size = sizeof unwinder->regs - skipped;
    unwinder->interrupted = true;
    /* A kernel thread's stack ends in registers that are all 0. */
    return view_read(unwinder->view, address, (uint8_t *)&unwinder->regs + skipped, size) == size &&
           (unwinder->regs.cs & 3) == 0 && unwinder->regs.cs != 0;
}

static bool pop_return_address(struct kernel_unwinder *unwinder)
{
    unwinder->interrupted = false;
    unwinder->regs.sp += sizeof(uint64_t);
    return view_read_u64(unwinder->view, unwinder->regs.sp - sizeof(uint64_t), &unwinder->regs.ip);
}

static bool step_by_frame_pointer(struct kernel_unwinder *unwinder)
{
    struct guest_regs *const regs = &unwinder->regs;
    const uint64_t frame = regs->bp;
    /* Linux's entry code marks a pointer to saved registers with the low bit. */
    if (frame & 1)
        return read_regs(unwinder, frame - 1, 0);
    regs->sp = frame + sizeof frame;
    return frame && view_read_u64(unwinder->view, frame, &regs->bp) && regs->bp != frame &&
           pop_return_address(unwinder);
}

static bool previous_sp(struct kernel_unwinder *unwinder, const struct orc_rule *rule, uint64_t *sp)
{
    const struct guest_regs *const regs = &unwinder->regs;
    switch (rule->sp_base) {
    case ORC_BASE_SP: *sp = regs->sp + rule->sp_offset; return true;
    case ORC_BASE_BP: *sp = regs->bp + rule->sp_offset; return true;
    case ORC_BASE_AX: *sp = regs->ax; return true;
    case ORC_BASE_DX: *sp = regs->dx; return true;
    case ORC_BASE_DI: *sp = regs->di; return true;
    case ORC_BASE_R10: *sp = regs->r10; return true;
    case ORC_BASE_R13: *sp = regs->r13; return true;
    case ORC_BASE_BP_INDIRECT: return view_read_u64(unwinder->view, regs->bp + rule->sp_offset, sp);
    case ORC_BASE_SP_INDIRECT:
        if (!view_read_u64(unwinder->view, regs->sp, sp))
            return false;
        *sp += rule->sp_offset;
        return true;
    default: return false;
    }
}

static bool step_by_rule(struct kernel_unwinder *unwinder, const struct orc_rule *rule)
{
    struct guest_regs *const regs = &unwinder->regs;
    uint64_t sp;
    if (!previous_sp(unwinder, rule, &sp))
        return false;
    if (rule->frame == ORC_FRAME_REGS)
        return read_regs(unwinder, sp, 0);

    if (rule->bp_base != ORC_BASE_UNDEFINED) {
        const uint64_t base = rule->bp_base == ORC_BASE_BP ? regs->bp : sp;
        if (!view_read_u64(unwinder->view, base + rule->bp_offset, &regs->bp))
            return false;
    }
    if (rule->frame == ORC_FRAME_REGS_PARTIAL)
        return read_regs(unwinder, sp, offsetof(struct guest_regs, ip));
    regs->sp = sp - sizeof sp;
    return rule->frame == ORC_FRAME_CALL && pop_return_address(unwinder);
}

/*
 * Older kernels have no rule for the graph tracer's trampoline. It calls its handler with two registers saved, the
 * second over the slot that it has taken.
 */
static bool leave_graph_trampoline(struct kernel_unwinder *unwinder)
{
    const struct own_tracers *const tracers = unwinder->tracers;
    struct guest_regs *const regs = &unwinder->regs;
    if (unwinder->interrupted || regs->ip <= tracers->graph_trampoline || regs->ip >= tracers->graph_trampoline_end)
        return false;
    regs->ip = tracers->graph_trampoline;
    regs->sp += 2 * sizeof(uint64_t);
    return own_tracers_true_return(tracers, unwinder->view, &unwinder->hooks, regs->sp - sizeof(uint64_t), &regs->ip);
}

static bool follow_rule(struct kernel_unwinder *unwinder, const struct orc_rule *rule)
{
    return rule->sp_base == ORC_BASE_UNDEFINED ? leave_graph_trampoline(unwinder) : step_by_rule(unwinder, rule);
}

/* A call through a wild pointer faults at its target, before anything but the return address is on the stack. */
static bool is_wild(struct kernel_unwinder *unwinder)
{
    struct guest_view *const view = unwinder->view;
    const uint64_t ip = unwinder->regs.ip;
    return unwinder->interrupted && (!is_kernel_address(ip) || !vcpu_may_execute(view->cpu, view_page_table(view), ip));
}

static bool step(struct kernel_unwinder *unwinder, bool at_edge)
{
    const struct guest *const guest = unwinder->view->guest;
    /* A call that never returns may be its function's last instruction. */
    uint64_t inside = unwinder->regs.ip - !unwinder->interrupted;
    struct known_rule *const known = &unwinder->known_rules[(inside ^ inside / KNOWN_RULES) % KNOWN_RULES];
    if (likely(known->address == inside && inside))
        return follow_rule(unwinder, &known->rule);
    const struct guest_module *module = guest_module_with_code(guest, inside);
    const bool lasts = module == guest->core && !guest_module_region_at(module, inside)->init;
    if (!module && is_wild(unwinder))
        return pop_return_address(unwinder);
    /* The first CPU's idle stack still starts in code that was freed after the boot. */
    if (!module && guest_module_that_held(guest, inside) == guest->core)
        module = guest->core;
    if (!module && (inside = own_tracers_original_code(unwinder->tracers, unwinder->view, &unwinder->hooks, inside)))
        module = guest->core;
    const struct orc_table *const table = module ? guest_module_orc(guest, module) : NULL;
    struct orc_rule rule = {0};
    if (!table)
        return at_edge ? pop_return_address(unwinder) : step_by_frame_pointer(unwinder);
    orc_find(table, inside, &rule);
    if (lasts)
        *known = (struct known_rule){inside, rule};
    return follow_rule(unwinder, &rule);
}

/* A frame at a trampoline, to which a function will return or just has, is that of the function's true caller. */
static void settle(struct kernel_unwinder *unwinder)
{
    const struct own_tracers *const tracers = unwinder->tracers;
    struct guest_regs *const regs = &unwinder->regs;
    if (unlikely(is_return_trampoline(tracers, regs->ip)))
        unwinder->interrupted =
            !own_tracers_true_return(tracers, unwinder->view, &unwinder->hooks, regs->sp - sizeof(uint64_t), &regs->ip);
    /* A new task "returns" to the start of a function, with no call before it. */
    unwinder->interrupted |= regs->ip == unwinder->task_start;
}

bool linux_unwind_from(struct guest_view *view, struct guest_regs *regs, enum unwind_start start, struct frames *frames)
{
    struct linux_state *const state = linux_of(view->guest);
    if (unlikely(!state->known_rules))
        state->known_rules = ARENA_ARRAY(&state->probes->arena, struct known_rule, KNOWN_RULES);
    struct kernel_unwinder unwinder = {state->known_rules,
                                       linux_find(view->guest, LINUX_TASK_START)->value,
                                       own_tracers_of(view->guest),
                                       view,
                                       *regs,
                                       .interrupted = start != UNWIND_FROM_RETURN};
    bool has_all_regs = false, has_first = false;
    if (start != UNWIND_FROM_CALLER)
        settle(&unwinder);
    for (bool at_edge = start == UNWIND_FROM_CALLER;; at_edge = false) {
        const uint64_t ip = unwinder.regs.ip;
        if (!has_first && !frames->to_skip) {
            has_first = true;
            has_all_regs = unwinder.interrupted;
            *regs = unwinder.regs;
        }
        /* A frame of 0 would end the stack for its readers, so a call through NULL starts at the caller. */
        if (ip && !frames_add(frames, ip, unwinder.regs.sp, !unwinder.interrupted))
            break;
        /* The true return address is lost, and with it the layout of the next frame. */
        if ((!at_edge && is_return_trampoline(unwinder.tracers, ip)) || !step(&unwinder, at_edge))
            break;
        settle(&unwinder);
        /* Linux also runs code that it has generated: BPF programs and trampolines. */
        if (!unwinder.interrupted && !is_kernel_address(unwinder.regs.ip))
            break;
    }
    return has_all_regs;
}

void linux_unwind(struct guest_view *view, enum unwind_start start, struct frames *frames)
{
    struct guest_regs regs = guest_regs_of(view->cpu);
    linux_unwind_from(view, &regs, start, frames);
}
