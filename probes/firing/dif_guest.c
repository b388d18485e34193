/* The guest as clauses see it: dif/guest.h's table. The context of every call is a struct firing. */
#include <signal.h>

#include "dif/guest.h"
#include "probes/crash.h"
#include "probes/firing/changes.h"
#include "probes/firing/stacks.h"
#include "probes/providers/watch.h"
#include "probes/source/locals.h"
#include "vmm/x86.h"

#define MAX_CHILL (500 * NS_PER_MS)
/* What `ipl` is while interrupts are masked, and in a handler that has unmasked them: DTrace's highest and lowest. */
#define IPL_MASKED 15
#define IPL_SOFT 1

/* ---- Variables ---- */

static bool register_of_site(struct firing *firing, size_t offset, uint64_t *value)
{
    const bool known = firing->site->has_all_regs || offset == offsetof(struct guest_regs, ip) ||
                       offset == offsetof(struct guest_regs, sp) || offset == offsetof(struct guest_regs, bp);
    if (!known)
        probes_warn(firing->probes, "only R_RIP, R_RSP and R_RBP are known of a report that no exception has led to");
    *value = load_u64((const uint8_t *)&firing->site->regs + offset);
    return known;
}

/* The indexes are those of struct guest_regs, and then those of `further`. */
static bool register_at(struct firing *firing, bool user, uint64_t index, uint64_t *value)
{
    static const enum vm_register further[] = {VM_FS_BASE, VM_GS_BASE, VM_DS, VM_ES, VM_FS, VM_GS};
    struct vcpu *const cpu = firing->view.cpu;
    const size_t saved = sizeof(struct guest_regs) / sizeof *value;
    if (index >= saved) {
        if (index - saved >= ARRAY_LEN(further))
            return false;
        const bool swapped = further[index - saved] == VM_GS_BASE && user && vcpu_register(cpu, VM_CPL) == 0;
        *value = vcpu_register(cpu, swapped ? VM_KERNEL_GS_BASE : further[index - saved]);
        return true;
    }

    if (unlikely(firing->site) && !user)
        return register_of_site(firing, index * sizeof *value, value);
    struct guest_regs regs = guest_regs_of(cpu);
    const struct os_programs *const programs = firing->view.guest->os->programs;
    if (user && !(programs && programs->regs(&firing->view, &regs)))
        return false;
    if (firing->place == FIRING_PAST_ACCESS && !firing->pc &&
        index * sizeof *value == offsetof(struct guest_regs, ip)) {
        probes_warn(firing->probes, "R_RIP of an access is not known: KVM tells only where the processor has gone on");
        return false;
    }
    if (user ? firing->pc && guest_is_user_address(firing->view.guest, firing->pc)
             : firing->pc || firing->place == FIRING_OF_DEVICE)
        regs.ip = firing->pc;
    *value = load_u64((const uint8_t *)&regs + index * sizeof *value);
    return true;
}

static uint64_t interrupt_level(struct firing *firing)
{
    if (!(vcpu_register(firing->view.cpu, VM_RFLAGS) & RFLAGS_IF))
        return IPL_MASKED;
    const struct os_threads *const threads = firing->view.guest->os->threads;
    return threads && threads->in_interrupt(&firing->view) ? IPL_SOFT : 0;
}

static bool variable(void *context, enum dif_builtin which, uint64_t index, uint64_t *value, struct dif_fault *fault)
{
    struct firing *const firing = context;
    struct vm *const vm = firing->probes->vm;
    switch (which) {
    case DIF_VAR_ARG0 ... DIF_VAR_ARG9: return firing_argument(firing, which - DIF_VAR_ARG0, value);
    case DIF_VAR_ARGS: return firing_typed_argument(firing, index, value, fault);
    case DIF_VAR_LOCALS: return locals_read(firing, index, value, fault);
    case DIF_VAR_REGS: return register_at(firing, false, index, value);
    case DIF_VAR_UREGS: return register_at(firing, true, index, value);
    case DIF_VAR_TIMESTAMP: *value = firing_time(firing); break;
    case DIF_VAR_WALLTIMESTAMP: *value = vm_boot_walltime(vm) + firing_time(firing); break;
    case DIF_VAR_ERRNO: *value = (uint64_t)firing->error_number; break;
    case DIF_VAR_IPL: *value = interrupt_level(firing); break;
    case DIF_VAR_CALLER:
    case DIF_VAR_UCALLER: *value = firing_caller(firing, which); break;
    default: return false;
    }
    return true;
}

static uint64_t process_space(void *context)
{
    struct firing *const firing = context;
    const struct os_programs *const programs = firing->view.guest->os->programs;
    return programs ? programs->space(firing) : 0;
}

/* Where there are no threads, each CPU stands for one. */
static uint64_t thread_key(void *context)
{
    struct firing *const firing = context;
    const struct os_threads *const threads = firing->view.guest->os->threads;
    return threads ? threads->identity(firing) : firing->view.cpu->index + 1;
}

/* ---- Destructive actions ---- */

static bool act(void *context, enum dif_action_kind action, uint64_t argument,
                __attribute__((unused)) struct dif_fault *fault)
{
    struct firing *const firing = context;
    struct probes *const probes = firing->probes;
    const struct os_threads *const threads = probes->guest.os->threads;
    if (!probes->config.destructive)
        return false;
    switch (action) {
    case DIF_ACT_STOP: return threads && threads->raise(&firing->view, SIGSTOP);
    case DIF_ACT_RAISE: return argument <= UINT32_MAX && threads && threads->raise(&firing->view, (uint32_t)argument);
    case DIF_ACT_CHILL:
        if (argument > MAX_CHILL)
            return false;
        vcpu_stall(firing->view.cpu, argument);
        return true;
    case DIF_ACT_PANIC: probes->panic_requested = true; return true;
    case DIF_ACT_BREAKPOINT: {
        const struct probe_info *const at = &firing->probe->info;
        AUTO_FREE char *message =
            must_asprintf("breakpoint action at probe %s:%s:%s:%s", at->provider, at->module, at->function, at->name);
        probes_tell(probes, PROBES_BREAKPOINT, message);
        return true;
    }
    default: return false;
    }
}

const struct dif_guest *probes_guest(__attribute__((unused)) struct probes *probes)
{
    static const struct dif_guest callbacks = {
        .read = firing_read,
        .write = firing_write,
        .variable = variable,
        .thread_key = thread_key,
        .stack = firing_kernel_stack,
        .user_stack = firing_user_stack,
        .user_space = process_space,
        .watch = watch_start,
        .unwatch = watch_stop,
        .act = act,
        .change = firing_change,
    };
    return &callbacks;
}
