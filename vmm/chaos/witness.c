/*
 * Finds what a held thread has shared with another. The first run notes all that others touch during each hold, and
 * looks for a conflict with the held instruction, then with what its thread touches next, and last with what it had
 * touched just before. The second run stops at the accesses that were found.
 */
#include "base/arena.h"
#include "base/map.h"
#include "vmm/chaos.h"

#define WORD_SIZE 4
#define NEAR_ACCESSES 128
#define LEAD_TIME (20 * NS_PER_US)
#define MOST_WORDS 1000000

struct sighting {
    uint64_t serial; /* 0 if there was none */
    uint32_t cpu;
    bool write;
    struct chaos_thread thread;
    uint64_t address, physical;
};

struct recent_sightings {
    size_t count;
    struct sighting ring[NEAR_ACCESSES];
};

struct inquiry {
    enum {
        NOT_YET_HELD,
        HELD,
        RELEASED
    } phase;
    struct sighting held;
    struct map others; /* by word: its first write, or else its first read */
    struct recent_sightings before, after;
    struct sighting cast[ROLE_COUNT];
    struct chaos_testimony testimony;
};

struct chaos_witness {
    struct chaos_observer observer;
    chaos_scene_fn *scene;
    void *context;
    uint32_t runs;
    struct arena arena;
    struct recent_sightings recent[VM_MAX_CPUS];
    struct inquiry inquiries[CHAOS_MAX_DELAYS];
};

static struct chaos_witness *witness_of(struct chaos_observer *observer)
{
    return CONTAINER_OF(observer, struct chaos_witness, observer);
}

static struct sighting sighting_of(const struct chaos_access *access)
{
    return (struct sighting){access->serial, access->cpu->index, access->write,
                             access->thread, access->address,    access->physical};
}

/* ---- The first run ---- */

static void note_other(struct chaos_witness *witness, struct inquiry *inquiry, const struct sighting *seen)
{
    struct sighting *const known = map_get(&inquiry->others, seen->physical / WORD_SIZE);
    if (known && seen->write && !known->write)
        *known = *seen;
    else if (!known && inquiry->others.count < MOST_WORDS)
        map_put(&inquiry->others, seen->physical / WORD_SIZE, arena_memdup(&witness->arena, seen, sizeof *seen));
}

static bool note_access(struct chaos_observer *observer, const struct chaos_access *access)
{
    struct chaos_witness *const witness = witness_of(observer);
    const struct sighting seen = sighting_of(access);
    struct recent_sightings *const recent = &witness->recent[seen.cpu];
    if (!seen.address)
        return true;
    recent->ring[recent->count++ % NEAR_ACCESSES] = seen;
    for (struct inquiry *inquiry = witness->inquiries; inquiry < witness->inquiries + CHAOS_MAX_DELAYS; inquiry++) {
        const bool is_own = chaos_same_thread(seen.thread, inquiry->held.thread);
        if (inquiry->phase == HELD && !is_own)
            note_other(witness, inquiry, &seen);
        else if (inquiry->phase == RELEASED && is_own && inquiry->after.count < NEAR_ACCESSES)
            inquiry->after.ring[inquiry->after.count++] = seen;
    }
    return true;
}

static void note_hold(struct chaos_observer *observer, size_t delay, const struct chaos_access *at)
{
    struct chaos_witness *const witness = witness_of(observer);
    struct inquiry *const inquiry = &witness->inquiries[delay];
    inquiry->phase = HELD;
    inquiry->held = sighting_of(at);
    inquiry->before = witness->recent[at->cpu->index];
}

static void note_release(struct chaos_observer *observer, size_t delay)
{
    witness_of(observer)->inquiries[delay].phase = RELEASED;
}

static bool try_conflict(struct inquiry *inquiry, const struct sighting *own)
{
    const struct sighting *const other = map_get(&inquiry->others, own->physical / WORD_SIZE);
    if (!own->address || !chaos_same_thread(own->thread, inquiry->held.thread) || !other ||
        !(other->write || own->write))
        return false;
    inquiry->cast[ROLE_OTHER] = *other;
    inquiry->cast[ROLE_OWN] = own == &inquiry->held ? (struct sighting){0} : *own;
    inquiry->testimony = (struct chaos_testimony){own->address, other->write, .own_wrote = own->write};
    return true;
}

static void conclude(struct inquiry *inquiry)
{
    const struct recent_sightings *const before = &inquiry->before, *const after = &inquiry->after;
    /* Until the held instruction has run, it is not known whether it writes. */
    inquiry->held.write = inquiry->held.write || !after->count;
    for (size_t i = 0; i < MIN(after->count, 2); i++)
        inquiry->held.write |= after->ring[i].write && after->ring[i].physical == inquiry->held.physical;
    if (try_conflict(inquiry, &inquiry->held))
        return;
    for (size_t i = 0; i < after->count; i++)
        if (try_conflict(inquiry, &after->ring[i]))
            return;
    for (size_t back = 1; back <= MIN(before->count, NEAR_ACCESSES) && !inquiry->testimony.address; back++)
        inquiry->testimony.own_came_first =
            try_conflict(inquiry, &before->ring[(before->count - back) % NEAR_ACCESSES]);
}

/* ---- The second run ---- */

static bool show_access(struct chaos_observer *observer, const struct chaos_access *access)
{
    struct chaos_witness *const witness = witness_of(observer);
    for (size_t delay = 0; delay < CHAOS_MAX_DELAYS; delay++) {
        for (enum chaos_role role = ROLE_OTHER; role < ROLE_COUNT; role++) {
            struct sighting *const wanted = &witness->inquiries[delay].cast[role];
            if (wanted->serial != access->serial || wanted->cpu != access->cpu->index)
                continue;
            wanted->serial = 0;
            witness->scene(witness->context, delay, role, access->cpu);
        }
    }
    return true;
}

static void show_hold(struct chaos_observer *observer, size_t delay, const struct chaos_access *at)
{
    witness_of(observer)->scene(witness_of(observer)->context, delay, ROLE_HELD, at->cpu);
}

struct chaos_observer *chaos_witness_next_run(struct chaos_witness *witness)
{
    if (witness->runs++ == 0)
        return &witness->observer;
    if (witness->runs > 2)
        return NULL;
    for (size_t delay = 0; delay < CHAOS_MAX_DELAYS; delay++)
        conclude(&witness->inquiries[delay]);
    witness->observer = (struct chaos_observer){witness->observer.since, show_access, .held = show_hold};
    return &witness->observer;
}

struct chaos_testimony chaos_witness_testimony(const struct chaos_witness *witness, size_t delay)
{
    return witness->inquiries[delay].testimony;
}

struct chaos_witness *chaos_witness_create(uint64_t first_delay, chaos_scene_fn *scene, void *context)
{
    struct chaos_witness *const witness = must_calloc(1, sizeof *witness);
    witness->observer =
        (struct chaos_observer){first_delay - MIN(first_delay, LEAD_TIME), note_access, note_hold, note_release};
    witness->scene = scene;
    witness->context = context;
    return witness;
}

void chaos_witness_destroy(struct chaos_witness *witness)
{
    for (size_t delay = 0; delay < CHAOS_MAX_DELAYS; delay++)
        map_free(&witness->inquiries[delay].others);
    arena_free(&witness->arena);
    free(witness);
}
