/* Kernel stacks: by ORC where the kernel has it, else by frame pointers. Both go on through interrupts. */
#include "probes/guest/frames.h"
#include "os/linux/read/module.h"

struct unwinder {
    struct linux_modules *modules;
    struct guest_view *view;
    struct guest_regs regs; /* ip, sp and bp are this frame's, and the rest those of the last interrupted one */
    bool interrupted;       /* ip is that of an instruction yet to run, and not a return address */
    struct hook_cursor hooks;
};

static bool read_regs(struct unwinder *unwinder, uint64_t address, size_t skipped)
{
    const size_t size = sizeof unwinder->regs - skipped;
    unwinder->interrupted = true;
    return view_read(unwinder->view, address, (uint8_t *)&unwinder->regs + skipped, size) == size &&
           (unwinder->regs.cs & 3) == 0;
}

static bool pop_return_address(struct unwinder *unwinder)
{
    unwinder->interrupted = false;
    unwinder->regs.sp += sizeof(uint64_t);
    return view_read_u64(unwinder->view, unwinder->regs.sp - sizeof(uint64_t), &unwinder->regs.ip);
}

static bool step_by_frame_pointer(struct unwinder *unwinder)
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

static bool previous_sp(struct unwinder *unwinder, const struct orc_rule *rule, uint64_t *sp)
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

static bool step_by_rule(struct unwinder *unwinder, const struct orc_rule *rule)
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
static bool leave_graph_trampoline(struct unwinder *unwinder)
{
    const struct own_tracers *const tracers = &unwinder->modules->own_tracers;
    struct guest_regs *const regs = &unwinder->regs;
    if (unwinder->interrupted || regs->ip <= tracers->graph_trampoline || regs->ip >= tracers->graph_trampoline_end)
        return false;
    regs->ip = tracers->graph_trampoline;
    regs->sp += 2 * sizeof(uint64_t);
    return own_tracers_true_return(tracers, unwinder->view, &unwinder->hooks, regs->sp - sizeof(uint64_t), &regs->ip);
}

static bool step(struct unwinder *unwinder, bool at_edge)
{
    struct linux_modules *const modules = unwinder->modules;
    /* A call that never returns may be its function's last instruction. */
    uint64_t inside = unwinder->regs.ip - !unwinder->interrupted;
    const struct guest_module *module = guest_module_with_code(modules, inside);
    /* The first CPU's idle stack still starts in code that was freed after the boot. */
    if (!module && guest_module_that_held(modules, inside) == &modules->core)
        module = &modules->core;
    if (!module &&
        (inside = own_tracers_original_code(&modules->own_tracers, unwinder->view, &unwinder->hooks, inside)))
        module = &modules->core;
    const struct orc_table *const table = module == &modules->core ? kernel_orc(modules->guest->kernel)
                                          : module                 ? &module->orc
                                                                   : NULL;
    struct orc_rule rule;
    if (!table || !table->ips.size)
        return at_edge ? pop_return_address(unwinder) : step_by_frame_pointer(unwinder);
    if (orc_find(table, inside, &rule) && rule.sp_base != ORC_BASE_UNDEFINED)
        return step_by_rule(unwinder, &rule);
    return leave_graph_trampoline(unwinder);
}

/* A frame at a trampoline, to which a function will return or just has, is that of the function's true caller. */
static void settle(struct unwinder *unwinder)
{
    const struct own_tracers *const tracers = &unwinder->modules->own_tracers;
    struct guest_regs *const regs = &unwinder->regs;
    if (unlikely(is_return_trampoline(tracers, regs->ip)))
        unwinder->interrupted =
            !own_tracers_true_return(tracers, unwinder->view, &unwinder->hooks, regs->sp - sizeof(uint64_t), &regs->ip);
    unwinder->interrupted |= regs->ip == unwinder->modules->task_start;
}

static void find_landmarks(struct linux_modules *modules)
{
    const struct symtab *const symbols = modules->guest->symbols;
    struct symbol symbol;
    own_tracers_find(&modules->own_tracers, modules->guest);
    if (symtab_find(symbols, "ret_from_fork_asm", &symbol) || symtab_find(symbols, "ret_from_fork", &symbol))
        modules->task_start = symbol.address;
}

size_t linux_unwind(struct linux_modules *modules, struct guest_view *view, enum unwind_start start, uint64_t *frames,
                    size_t most)
{
    struct unwinder unwinder = {modules, view, guest_regs_of(view->cpu), .interrupted = start != UNWIND_FROM_RETURN};
    struct frames found = frames_in(frames, most, start == UNWIND_FROM_CALLER);
    if (vcpu_register(view->cpu, VM_CPL) != 0)
        return 0;
    if (unlikely(!modules->own_tracers.known))
        find_landmarks(modules);

    if (start != UNWIND_FROM_CALLER)
        settle(&unwinder);
    for (bool at_edge = start == UNWIND_FROM_CALLER;; at_edge = false) {
        const uint64_t ip = unwinder.regs.ip;
        if (!frames_add(&found, ip, unwinder.regs.sp, !unwinder.interrupted))
            break;
        /* The true return address is lost, and with it the layout of the next frame. */
        if ((!at_edge && is_return_trampoline(&modules->own_tracers, ip)) || !step(&unwinder, at_edge))
            break;
        settle(&unwinder);
        /* Linux also runs code that it has generated: BPF programs and trampolines. */
        const uint64_t inside = unwinder.regs.ip - !unwinder.interrupted;
        if (modules->guest->is_linux ? !is_kernel_address(unwinder.regs.ip) : !guest_module_with_code(modules, inside))
            break;
    }
    return found.count;
}
