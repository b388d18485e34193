/*
 * Who is who. The kernel uses pids and task_structs again, gives a thread its leader's pid at execve, and gives an
 * orphan a new parent. So we watch births, and keep our own record of what does not change.
 */
#include "os/linux/watch/watches.h"

#define MAX_OLD_ANCESTORS 1024

/* A process. It is kept while its pid can name it or it has progeny. */
struct life {
    struct life *parent;
    uint64_t serial;
    uint32_t references;
    /* The last answer, which keeps the walk short in a long line of forks. */
    bool descends;
    uint64_t asked_serial;
};

struct lives {
    bool watching, needs_ancestry;
    uint64_t last_serial;
    struct map threads;   /* task_struct -> its thread's serial */
    struct map processes; /* pid -> the life that has it, or had it last */
    struct map targets;   /* pid -> the first life that had it, or this struct before then */

    /* The last answers. A birth ends both. */
    struct {
        uint64_t task, serial;
    } thread;
    struct {
        uint64_t process; /* 0 if there is none, and otherwise its pid plus 1 */
        uint32_t ancestor;
        bool descends;
    } descent;
};

struct lives *lives_create(void)
{
    struct lives *const lives = must_calloc(1, sizeof *lives);
    lives->last_serial = VM_MAX_CPUS;
    return lives;
}

static struct life *hold(struct life *life)
{
    if (life)
        life->references++;
    return life;
}

static void release(struct life *life)
{
    while (life && --life->references == 0) {
        struct life *const parent = life->parent;
        free(life);
        life = parent;
    }
}

static void forget_processes(struct lives *lives)
{
    lives->descent.process = 0;
    MAP_FOREACH (entry, &lives->processes)
        release(entry->value);
    map_free(&lives->processes);
    MAP_FOREACH (entry, &lives->targets) {
        if (entry->value != lives)
            release(entry->value);
        entry->value = lives;
    }
}

void lives_destroy(struct lives *lives)
{
    forget_processes(lives);
    map_free(&lives->threads);
    map_free(&lives->targets);
    free(lives);
}

/* ---- Births ---- */

static struct life *begin_life(struct lives *lives, uint64_t pid, struct life *parent)
{
    if (pid >= LINUX_MAX_PIDS)
        return NULL;
    struct life *const life = must_malloc(sizeof *life);
    *life = (struct life){.parent = hold(parent), .serial = ++lives->last_serial};
    lives->descent.process = 0;
    release(map_get(&lives->processes, pid));
    map_put(&lives->processes, pid, hold(life));
    if (map_get(&lives->targets, pid) == lives)
        map_put(&lives->targets, pid, hold(life));
    return life;
}

/* A process that was born before we watched has the ancestors that the kernel knows. */
static struct life *life_of(struct lives *lives, struct guest_view *view, uint64_t task, uint32_t depth)
{
    const uint64_t pid = linux_get(view, task, LINUX_TASK_TGID);
    struct life *const known = map_get(&lives->processes, pid);
    if (known || depth == MAX_OLD_ANCESTORS)
        return known;
    const uint64_t parent = linux_get(view, task, LINUX_TASK_PARENT);
    return begin_life(lives, pid, pid ? life_of(lives, view, parent, depth + 1) : NULL);
}

/* Every new task is passed to that function once, by its creator, before it can run. */
TRAP(on_birth)
{
    struct lives *const lives = context;
    struct guest_view *const view = &firing->view;
    const uint64_t task = view->cpu->gpr[VM_RDI];
    map_remove(&lives->threads, task);
    lives->thread.serial = 0;
    if (lives->needs_ancestry && linux_get(view, task, LINUX_TASK_LEADER) == task)
        begin_life(lives, linux_get(view, task, LINUX_TASK_TGID), life_of(lives, view, linux_current(view), 0));
}

static void watch_births(struct probes *probes)
{
    struct lives *const lives = linux_of(&probes->guest)->lives;
    if (lives->watching)
        return;
    lives->watching = true;
    if (linux_require(&probes->guest, LINUX_THREAD_VARIABLES))
        linux_trap(probes, LINUX_FN_TASK_BORN, (struct trap){on_birth, lives, .watch = true});
}

void lives_attach(struct probes *probes)
{
    if (!linux_of(&probes->guest)->lives->needs_ancestry || !linux_require(&probes->guest, LINUX_ANCESTRY))
        return;
    watch_births(probes);
    struct guest_view view = view_of(&probes->guest, probes->cpu);
    uint64_t task = 0;
    for (uint32_t i = 0; i < LINUX_MAX_PIDS && (task = linux_next_process(&view, task)); i++)
        life_of(linux_of(&probes->guest)->lives, &view, task, 0);
}

void lives_go_back(struct probes *probes)
{
    forget_processes(linux_of(&probes->guest)->lives);
    lives_attach(probes);
}

bool lives_follow_ancestry(struct probes *probes)
{
    return linux_of(&probes->guest)->lives->needs_ancestry;
}

void lives_need_ancestry(struct probes *probes)
{
    linux_of(&probes->guest)->lives->needs_ancestry = true;
    if (probes->vm)
        lives_attach(probes);
}

void lives_note_target(struct probes *probes, uint32_t pid)
{
    struct lives *const lives = linux_of(&probes->guest)->lives;
    lives->descent.process = 0;
    if (!map_get(&lives->targets, pid))
        map_put(&lives->targets, pid, (void *)hold(map_get(&lives->processes, pid)) ?: lives);
}

/* ---- Questions ---- */

uint64_t lives_thread_key(struct firing *firing)
{
    struct lives *const lives = linux_of(firing->view.guest)->lives;
    const uint64_t task = linux_current(&firing->view);
    if (likely(lives->thread.task == task && lives->thread.serial))
        return lives->thread.serial;
    uint64_t serial = (uintptr_t)map_get(&lives->threads, task);
    lives->thread.task = task;
    lives->thread.serial = serial;
    if (serial)
        return serial;
    watch_births(firing->probes);
    if (!task || lives->threads.count == LINUX_MAX_PIDS)
        return firing->view.cpu->index + 1;
    serial = ++lives->last_serial;
    map_put(&lives->threads, task, (void *)(uintptr_t)serial);
    return serial;
}

static bool descends_from(struct lives *lives, struct firing *firing, uint32_t pid)
{
    struct life *const own = life_of(lives, &firing->view, linux_current(&firing->view), 0);
    const void *const found = map_get(&lives->targets, pid) ?: map_get(&lives->processes, pid);
    if (!own || !found || found == lives)
        return false;

    /* An ancestor is older than all of its progeny. */
    const struct life *const ancestor = found, *at = own;
    while (at && at->serial > ancestor->serial && at->asked_serial != ancestor->serial)
        at = at->parent;
    own->descends = at == ancestor || (at && at->asked_serial == ancestor->serial && at->descends);
    own->asked_serial = ancestor->serial;
    return own->descends;
}

bool lives_descends_from(struct firing *firing, uint32_t pid)
{
    struct lives *const lives = linux_of(firing->view.guest)->lives;
    uint64_t own;
    if (!linux_current_get(&firing->view, LINUX_TASK_TGID, &own))
        return descends_from(lives, firing, pid);
    if (lives->descent.process != own + 1 || lives->descent.ancestor != pid) {
        lives->descent.descends = descends_from(lives, firing, pid);
        lives->descent.process = own + 1;
        lives->descent.ancestor = pid;
    }
    return lives->descent.descends;
}
