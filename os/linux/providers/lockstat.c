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
        !symtab_at(firing->view.guest->symbols, back, &caller) || !streq(caller.name, "mutex_lock_io"))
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
#define LOCKS(kind) "_raw_" kind "_lock _raw_" kind "_lock_bh _raw_" kind "_lock_irq _raw_" kind "_lock_irqsave"
#define UNLOCKS(kind)                                                                                                  \
    "_raw_" kind "_unlock _raw_" kind "_unlock_bh _raw_" kind "_unlock_irq _raw_" kind "_unlock_irqrestore"
#define PAIR(kind) .pair = {"_raw_" kind "_lock", "_raw_" kind "_unlock"}

/* clang-format off */
const struct stable_probe lockstat_probes[] = {
    {"adaptive-acquire", {ARG_MUTEX}, {
        AT("mutex_lock", on_mutex_lock),
        AT("mutex_lock_io mutex_lock_io_nested mutex_lock_nested _mutex_lock_nest_lock", on_lock),
        AT("mutex_lock_interruptible mutex_lock_killable "
           "mutex_lock_interruptible_nested mutex_lock_killable_nested _mutex_lock_killable", on_lock, IF_ZERO),
        AT("mutex_trylock _mutex_trylock_nest_lock", on_lock, IF_TRUE)}},
    {"adaptive-release", {ARG_MUTEX}, {AT("mutex_unlock", on_unlock)}},
    {"adaptive-block", {ARG_MUTEX, ARG_TIME}, {AT("__mutex_lock rt_mutex_slowlock", on_wait, IF_SLEPT)}},
    {"adaptive-spin", {ARG_MUTEX, ARG_TIME}, {AT("__mutex_lock rt_mutex_slowlock", on_wait, IF_SPUN)}},

    {"spin-acquire", {ARG_SPINLOCK}, {
        AT(LOCKS("spin") " _raw_spin_lock_nested _raw_spin_lock_irqsave_nested _raw_spin_lock_nest_lock", on_lock),
        AT("_raw_spin_trylock _raw_spin_trylock_bh", on_lock, IF_TRUE)}},
    {"spin-release", {ARG_SPINLOCK}, {AT(UNLOCKS("spin"), on_unlock, PAIR("spin"))}},
    {"spin-spin", {ARG_SPINLOCK, ARG_TIME}, {
        AT("queued_spin_lock_slowpath native_queued_spin_lock_slowpath __pv_queued_spin_lock_slowpath", on_wait)}},

    {"rw-acquire", {ARG_RW_LOCK, ARG("int")}, {
        AT("down_read down_read_nested down_read_non_owner " LOCKS("read"), on_lock, RW_READER),
        AT("down_read_interruptible down_read_killable down_read_killable_nested", on_lock, RW_READER | IF_ZERO),
        AT("down_read_trylock _raw_read_trylock", on_lock, RW_READER | IF_TRUE),
        AT("down_write down_write_nested _down_write_nest_lock _raw_write_lock_nested " LOCKS("write"), on_lock, RW_WRITER),
        AT("down_write_killable down_write_killable_nested", on_lock, RW_WRITER | IF_ZERO),
        AT("down_write_trylock _raw_write_trylock", on_lock, RW_WRITER | IF_TRUE)}},
    {"rw-release", {ARG_RW_LOCK, ARG("int")}, {
        AT("up_read up_read_non_owner " UNLOCKS("read"), on_unlock, RW_READER, PAIR("read")),
        AT("up_write " UNLOCKS("write"), on_unlock, RW_WRITER)}},
    {"rw-downgrade", {ARG_RW_LOCK}, {AT("downgrade_write", on_unlock)}},
    {"rw-block", {ARG_RW_LOCK, ARG_TIME, ARG("int")}, {
        AT("rwsem_down_read_slowpath __rwbase_read_lock queued_read_lock_slowpath", on_wait, RW_READER),
        AT("rwsem_down_write_slowpath queued_write_lock_slowpath", on_wait, RW_WRITER)}},
    {0},
};
/* clang-format on */
