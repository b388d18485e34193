/* The Guide's statistics of the system. arg0 is the amount: one event, or so many bytes. */
#include "os/linux/providers/bios.h"

enum birth {
    BY_FORK,
    BY_VFORK,
};

enum switch_kind {
    ANY_SWITCH,
    INVOLUNTARY,
    TO_IDLE,
};

TRAP(on_moved)
{
    if ((int64_t)firing->args[0] >= 0)
        PROBE_FIRE(context, firing, firing->args[0]);
}

TRAP(on_move)
{
    trap_return(firing, (struct trap){on_moved, .context = context});
}

TRAP(on_birth)
{
    struct guest_view *const view = &firing->view;
    const uint64_t task = trap_argument(firing, 0);
    if (linux_get(view, task, LINUX_TASK_LEADER) == task && !linux_is_kernel_thread(view, task) &&
        !linux_get(view, task, LINUX_TASK_VFORK) == (datum == BY_FORK))
        PROBE_FIRE(context, firing, 1);
}

/* (previous, next) */
TRAP(on_switch)
{
    struct guest_view *const view = &firing->view;
    if ((datum == INVOLUNTARY && (sched_falls_asleep(view) || !linux_get(view, linux_current(view), LINUX_TASK_PID))) ||
        (datum == TO_IDLE && linux_get(view, trap_argument(firing, 1), LINUX_TASK_PID)))
        return;
    sched_keep_memory(view);
    PROBE_FIRE(context, firing, 1);
}

/* clang-format off */
#define EACH(place) AT(place, stable_fire_once)
#define BIRTH_NEEDS .needs = {LINUX_TASK_LEADER, LINUX_TASK_VFORK, LINUX_TASK_FLAGS, LINUX_TASK_PID}

const struct stable_probe sysinfo_probes[] = {
    {"sysread", AMOUNT, .hooks = {EACH(FN_READ_CALLS), EACH(FN_COPY_CALLS)}},
    {"syswrite", AMOUNT, .hooks = {EACH(FN_WRITE_CALLS), EACH(FN_COPY_CALLS)}},
    {"readch", AMOUNT, .hooks = {AT(FN_READ_CALLS, on_move), AT(FN_COPY_CALLS, on_move)}},
    {"writech", AMOUNT, .hooks = {AT(FN_WRITE_CALLS, on_move), AT(FN_COPY_CALLS, on_move)}},
    {"sysfork", AMOUNT, .hooks = {AT(FN_TASK_BORN, on_birth, BY_FORK)}, BIRTH_NEEDS},
    {"sysvfork", AMOUNT, .hooks = {AT(FN_TASK_BORN, on_birth, BY_VFORK)}, BIRTH_NEEDS},
    {"sysexec", AMOUNT, .hooks = {EACH(FN_USER_EXEC)}},
    {"nthreads", AMOUNT, .hooks = {EACH(FN_TASK_BORN)}},
    {"pswitch", AMOUNT, .hooks = {AT(FN_SWITCH_STACKS, on_switch, ANY_SWITCH)}, SWITCH_NEEDS},
    {"inv_swtch", AMOUNT, .hooks = {AT(FN_SWITCH_STACKS, on_switch, INVOLUNTARY)}, SWITCH_NEEDS},
    {"idlethread", AMOUNT, .hooks = {AT(FN_SWITCH_STACKS, on_switch, TO_IDLE)}, SWITCH_NEEDS},
    {"xcalls", AMOUNT, .hooks = {EACH(FN_CROSS_CALL)}},
    {"trap", AMOUNT, .hooks = {EACH(FN_EXCEPTION)}},
    {"bread", AMOUNT, .hooks = {AT(FN_BIO_SUBMIT, bio_fire_once, BIO_READ)}, BIO_SIZE_NEEDS},
    {"bwrite", AMOUNT, .hooks = {AT(FN_BIO_SUBMIT, bio_fire_once, BIO_WRITE)}, BIO_SIZE_NEEDS},
    {"namei", AMOUNT, .hooks = {EACH(FN_PATH_WALK)}},
    {"msg", AMOUNT, .hooks = {EACH(FN_MESSAGE_CALLS)}},
    {"sema", AMOUNT, .hooks = {EACH(FN_SEMAPHORE_CALLS)}},
    {"modload", AMOUNT, .hooks = {EACH(FN_MODULE_START)}},
    {"modunload", AMOUNT, .hooks = {EACH(FN_MODULE_UNLOAD)}},
    {"mutex_adenters", AMOUNT, .hooks = {EACH(FN_MUTEX_WAIT)}},
    {"rw_rdfails", AMOUNT, .hooks = {EACH(FN_READ_WAIT)}},
    {"rw_wrfails", AMOUNT, .hooks = {EACH(FN_WRITE_WAIT)}},
    {0},
};
/* clang-format on */
