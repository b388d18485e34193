/* The kernel's locks. Mutexes are the Guide's adaptive locks, and both rw_semaphore and rwlock_t its rw locks. */
#include "os/linux/providers/stable.h"

/* A hook's datum. RW_READER is the value that the probes show. */
enum {
    RW_WRITER = 0,
    RW_READER = 1 << 0,
    IF_ZERO = 1 << 1, /* the function has the lock if it returns this */
    IF_TRUE = 1 << 2,
    IF_SLEPT = 1 << 3,
    IF_SPUN = 1 << 4,
};

/* The words of the note that a call leaves for its return, under the stack pointer that it will have then. */
enum {
    NOTE_LOCK,
    NOTE_TIME,
    NOTE_SWITCHES,
};

static uint64_t voluntary_switches(struct firing *firing)
{
    uint64_t count;
    return linux_current_get(&firing->view, LINUX_TASK_VOLUNTARY_SWITCHES, &count) ? count : 0;
}

static void follow_call(struct firing *firing, struct trap trap)
{
    struct stable_note *const note = stable_note(trap.context, firing->view.cpu->gpr[VM_RSP] + sizeof(uint64_t), true);
    if (!note)
        return;
    note->words[NOTE_LOCK] = trap_argument(firing, 0);
    note->words[NOTE_TIME] = vm_time(firing->probes->vm);
    note->words[NOTE_SWITCHES] = voluntary_switches(firing);
    trap_return(firing, trap);
}

static bool take_note(struct firing *firing, struct probe *probe, struct stable_note *out)
{
    const struct stable_note *const note = stable_note(probe, firing->view.cpu->gpr[VM_RSP], false);
    if (!note)
        return false;
    *out = *note;
    stable_forget(probe, firing->view.cpu->gpr[VM_RSP]);
    return true;
}

TRAP(on_locked)
{
    const bool result = (uint32_t)firing->args[0];
    struct stable_note note;
    if (take_note(firing, context, &note) && !(datum & (result ? IF_ZERO : IF_TRUE)))
        PROBE_FIRE(context, firing, note.words[NOTE_LOCK], datum & RW_READER);
}

TRAP(on_lock)
{
    follow_call(firing, (struct trap){on_locked, context, .datum = datum});
}

/* The compiler may or may not have inlined mutex_lock into mutex_lock_io, which has a hook of its own. */
TRAP(on_mutex_lock)
{
    uint64_t back;
    struct symbol caller;
    if (!view_read_u64(&firing->view, firing->view.cpu->gpr[VM_RSP], &back) ||
        !symtab_at(firing->view.guest->symbols, back, &caller) || !linux_name_in(LINUX_FN_MUTEX_LOCK_IO, caller.name))
        on_lock(firing, context, datum);
}

TRAP(on_unlock)
{
    PROBE_FIRE(context, firing, trap_argument(firing, 0), datum & RW_READER);
}

TRAP(on_waited)
{
    struct stable_note note;
    if (!take_note(firing, context, &note))
        return;
    const bool slept = voluntary_switches(firing) != note.words[NOTE_SWITCHES];
    if (!(datum & (slept ? IF_SPUN : IF_SLEPT)))
        PROBE_FIRE(context, firing, note.words[NOTE_LOCK], vm_time(firing->probes->vm) - note.words[NOTE_TIME],
                   datum & RW_READER);
}

TRAP(on_wait)
{
    follow_call(firing, (struct trap){on_waited, context, .datum = datum});
}

#define ARG_MUTEX ARG("struct mutex *")
#define ARG_SPINLOCK ARG("struct raw_spinlock *")
#define ARG_RW_LOCK ARG("struct rw_semaphore *")
#define ARG_TIME ARG("uint64_t")
/* clang-format off */
#define WAIT_NEEDS .needs = {LINUX_TASK_VOLUNTARY_SWITCHES}

/* A kernel without preemption inlines the plain unlocks. A count of releases would be short there, so they are needed. */
const struct stable_probe lockstat_probes[] = {
    {"adaptive-acquire", {ARG_MUTEX}, .hooks = {
        AT(FN_MUTEX_LOCK, on_mutex_lock),
        AT(FN_MUTEX_LOCK_IO, on_lock),
        AT(FN_MUTEX_LOCK_NESTED, on_lock),
        AT(FN_MUTEX_LOCK_OR_FAIL, on_lock, IF_ZERO),
        AT(FN_MUTEX_TRY, on_lock, IF_TRUE)}},
    {"adaptive-release", {ARG_MUTEX}, .hooks = {AT(FN_MUTEX_UNLOCK, on_unlock)}},
    {"adaptive-block", {ARG_MUTEX, ARG_TIME}, .hooks = {AT(FN_MUTEX_WAIT, on_wait, IF_SLEPT)}, WAIT_NEEDS},
    {"adaptive-spin", {ARG_MUTEX, ARG_TIME}, .hooks = {AT(FN_MUTEX_WAIT, on_wait, IF_SPUN)}, WAIT_NEEDS},

    {"spin-acquire", {ARG_SPINLOCK}, .hooks = {AT(FN_SPIN_LOCK, on_lock), AT(FN_SPIN_TRY, on_lock, IF_TRUE)}},
    {"spin-release", {ARG_SPINLOCK}, .hooks = {AT(FN_SPIN_UNLOCK, on_unlock), AT(FN_SPIN_UNLOCK_OTHER, on_unlock)},
        .needs = {LINUX_FN_SPIN_UNLOCK}},
    {"spin-spin", {ARG_SPINLOCK, ARG_TIME}, .hooks = {AT(FN_SPIN_WAIT, on_wait)}},

    {"rw-acquire", {ARG_RW_LOCK, ARG("int")}, .hooks = {
        AT(FN_READ_LOCK, on_lock, RW_READER),
        AT(FN_READ_LOCK_OR_FAIL, on_lock, RW_READER | IF_ZERO),
        AT(FN_READ_TRY, on_lock, RW_READER | IF_TRUE),
        AT(FN_WRITE_LOCK, on_lock, RW_WRITER),
        AT(FN_WRITE_LOCK_OR_FAIL, on_lock, RW_WRITER | IF_ZERO),
        AT(FN_WRITE_TRY, on_lock, RW_WRITER | IF_TRUE)}},
    {"rw-release", {ARG_RW_LOCK, ARG("int")},
        .hooks = {AT(FN_READ_UNLOCK, on_unlock, RW_READER), AT(FN_WRITE_UNLOCK, on_unlock, RW_WRITER)},
        .needs = {LINUX_RWLOCK_UNLOCK}},
    {"rw-downgrade", {ARG_RW_LOCK}, .hooks = {AT(FN_DOWNGRADE, on_unlock)}},
    {"rw-block", {ARG_RW_LOCK, ARG_TIME, ARG("int")},
        .hooks = {AT(FN_READ_WAIT, on_wait, RW_READER), AT(FN_WRITE_WAIT, on_wait, RW_WRITER)}},
    {0},
};
/* clang-format on */
