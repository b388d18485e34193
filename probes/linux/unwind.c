/* Kernel stacks: by ORC where the kernel has it, else by frame pointers. Both go on through interrupts. */
#include "probes/linux/module.h"

struct unwinder {
    struct linux_modules *modules;
    struct linux_view *view;
    struct linux_regs regs; /* ip, sp and bp are this frame's, and the rest those of the last interrupted one */
    bool interrupted;       /* ip is that of an instruction yet to run, and not a return address */
};

static bool read_regs(struct unwinder *unwinder, uint64_t address, size_t skipped)
{
    const size_t size = sizeof unwinder->regs - skipped;
    unwinder->interrupted = true;
    return linux_read(unwinder->view, address, (uint8_t *)&unwinder->regs + skipped, size) == size &&
           (unwinder->regs.cs & 3) == 0;
}

static bool pop_return_address(struct unwinder *unwinder)
{
    unwinder->interrupted = false;
    unwinder->regs.sp += sizeof(uint64_t);
    return linux_read_u64(unwinder->view, unwinder->regs.sp - sizeof(uint64_t), &unwinder->regs.ip);
}

static bool step_by_frame_pointer(struct unwinder *unwinder)
{
    struct linux_regs *const regs = &unwinder->regs;
    const uint64_t frame = regs->bp;
    /* Linux's entry code marks a pointer to saved registers with the low bit. */
    if (frame & 1)
        return read_regs(unwinder, frame - 1, 0);
    regs->sp = frame + sizeof frame;
    return frame && linux_read_u64(unwinder->view, frame, &regs->bp) && regs->bp != frame &&
           pop_return_address(unwinder);
}

static bool previous_sp(struct unwinder *unwinder, const struct orc_rule *rule, uint64_t *sp)
{
    const struct linux_regs *const regs = &unwinder->regs;
    switch (rule->sp_base) {
    case ORC_BASE_SP: *sp = regs->sp + rule->sp_offset; return true;
    case ORC_BASE_BP: *sp = regs->bp + rule->sp_offset; return true;
    case ORC_BASE_AX: *sp = regs->ax; return true;
    case ORC_BASE_DX: *sp = regs->dx; return true;
    case ORC_BASE_DI: *sp = regs->di; return true;
    case ORC_BASE_R10: *sp = regs->r10; return true;
    case ORC_BASE_R13: *sp = regs->r13; return true;
    case ORC_BASE_BP_INDIRECT: return linux_read_u64(unwinder->view, regs->bp + rule->sp_offset, sp);
    case ORC_BASE_SP_INDIRECT:
        if (!linux_read_u64(unwinder->view, regs->sp, sp))
            return false;
        *sp += rule->sp_offset;
        return true;
    default: return false;
    }
}

static bool step_by_rule(struct unwinder *unwinder, const struct orc_rule *rule)
{
    struct linux_regs *const regs = &unwinder->regs;
    uint64_t sp;
    if (!previous_sp(unwinder, rule, &sp))
        return false;
    if (rule->frame == ORC_FRAME_REGS)
        return read_regs(unwinder, sp, 0);

    if (rule->bp_base != ORC_BASE_UNDEFINED) {
        const uint64_t base = rule->bp_base == ORC_BASE_BP ? regs->bp : sp;
        if (!linux_read_u64(unwinder->view, base + rule->bp_offset, &regs->bp))
            return false;
    }
    if (rule->frame == ORC_FRAME_REGS_PARTIAL)
        return read_regs(unwinder, sp, offsetof(struct linux_regs, ip));
    regs->sp = sp - sizeof sp;
    return rule->frame == ORC_FRAME_CALL && pop_return_address(unwinder);
}

static bool step(struct unwinder *unwinder, bool at_edge)
{
    struct linux_modules *const modules = unwinder->modules;
    /* A call that never returns may be its function's last instruction. */
    const uint64_t inside = unwinder->regs.ip - !unwinder->interrupted;
    const struct linux_module *module = linux_module_with_code(modules, inside);
    /* The first CPU's idle stack still starts in code that was freed after the boot. */
    if (!module && linux_module_that_held(modules, inside) == &modules->core)
        module = &modules->core;
    const struct orc_table *const table = module == &modules->core ? kernel_orc(modules->guest->kernel)
                                          : module                 ? &module->orc
                                                                   : NULL;
    struct orc_rule rule;
    if (table && table->ips.size)
        return orc_find(table, inside, &rule) && step_by_rule(unwinder, &rule);
    return at_edge ? pop_return_address(unwinder) : step_by_frame_pointer(unwinder);
}

size_t linux_unwind(struct linux_modules *modules, struct linux_view *view, bool at_edge, uint64_t *frames, size_t most)
{
    struct unwinder unwinder = {modules, view, linux_cpu_regs(view->cpu), .interrupted = true};
    if (most == 0 || vcpu_register(view->cpu, VM_CPL) != 0)
        return 0;

    size_t count = 0;
    frames[count++] = unwinder.regs.ip;
    while (count < most && step(&unwinder, at_edge && count == 1)) {
        const uint64_t ip = unwinder.regs.ip;
        /* Linux also runs code that it has generated: BPF programs and trampolines. */
        if (modules->guest->is_linux ? !is_kernel_address(ip) : !linux_module_with_code(modules, ip))
            break;
        frames[count++] = ip;
    }
    return count;
}
