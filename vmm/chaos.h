/*
 * Hostile schedules, on the emulator. A *schedule* is a short list of delays, each of which hardware could cause too:
 * an instruction that takes very long, a vCPU that is slow to wake, or a slow disk.
 *
 *     survey   a few runs in which every access is seen, to find the instructions that conflict
 *     plan     picks a schedule from the survey, by a seed
 *     witness  two more runs of a schedule, which tell what each delay has let happen
 *
 * All this starts once the bundled init has set the commands up, or without it at Linux's first system call.
 */
#pragma once

#include "base/text.h"
#include "vmm/vm.h"

#define CHAOS_MAX_DELAYS 16
/* These keep a schedule far from the guest's watchdogs. A longer delay is cut. */
#define CHAOS_MOST_FOR_PROGRAM (4 * NS_PER_SECOND)
#define CHAOS_MOST_FOR_KERNEL (100 * NS_PER_MS)
#define CHAOS_MOST_UNINTERRUPTED (2 * NS_PER_MS)

/*
 * A *site* names an instruction wherever its page is mapped: its offset in the page, whether it runs in ring 3, and
 * above those a hash of its bytes. It is never 0.
 */
#define SITE_IN_PROGRAM ((uint32_t)VM_PAGE_SIZE)

/* A thread that is *held* stands before an instruction. It takes interrupts if it allows them, and may be preempted. */
enum chaos_delay_kind {
    DELAY_HOLD, /* the thread that comes to a site for the nth time in all */
    DELAY_GATE, /* that one, and every other that comes there before it may go on */
    DELAY_STEP, /* the thread that runs a vCPU's nth instruction */
    DELAY_WAKE, /* the nth interrupt that wakes a vCPU comes late */
    DELAY_DISK, /* a disk's nth request ends late */
    DELAY_KIND_COUNT,
};

struct chaos_delay {
    enum chaos_delay_kind kind;
    uint32_t where; /* the site, or the index of the vCPU or the disk */
    uint64_t nth;   /* from 1 */
    uint64_t duration;
};

struct chaos_schedule {
    size_t count;
    struct chaos_delay delays[CHAOS_MAX_DELAYS];
};

/* The text is "none", or KIND:WHERE:NTH:NANOSECONDS for each delay, with commas between and WHERE in hexadecimal. */
bool chaos_schedule_parse(const char *text, struct chaos_schedule *schedule, struct error *err);
void chaos_schedule_format(const struct chaos_schedule *schedule, struct text *out);

/* Gives the delays that have come about so far, which alone make the same run. Returns the time of the first. */
uint64_t vm_past_delays(const struct vm *vm, struct chaos_schedule *out);

/* ---- Observers ---- */

enum chaos_access_kind {
    CHAOS_PLAIN,
    CHAOS_LOCKED,
    CHAOS_BULK, /* a step of a repeated string instruction */
    CHAOS_CALL, /* this and the next have no address */
    CHAOS_SYSTEM_CALL,
};

/* A handler of interrupts counts as one, if it has a stack of its own. */
struct chaos_thread {
    uint32_t space; /* 0 in the kernel */
    uint32_t own;   /* 0 in a program that has not set its first thread up yet */
};

static inline bool chaos_same_thread(struct chaos_thread a, struct chaos_thread b)
{
    return a.space == b.space && (a.own == b.own || (a.space && !(a.own && b.own)));
}

/* An instruction that is about to touch RAM. Those for the stack's top, or through FS or GS, are left out. */
struct chaos_access {
    struct vcpu *cpu; /* whose registers are as before the instruction */
    uint64_t serial;  /* how many instructions that vCPU has run */
    uint64_t time;
    struct chaos_thread thread;
    uint64_t rip;
    const uint8_t *code_page;
    uint32_t site;
    enum chaos_access_kind kind;
    bool write;
    uint64_t address, physical; /* the address is 0 if there is none */
};

struct chaos_observer {
    uint64_t since; /* the guest's time from which accesses are seen, which slows the emulator much */
    /* Returns whether to go on. */
    bool (*access)(struct chaos_observer *observer, const struct chaos_access *access);
    /* Both are optional, and tell of the first thread of each delay. `write` is not known here. */
    void (*held)(struct chaos_observer *observer, size_t delay, const struct chaos_access *at);
    void (*released)(struct chaos_observer *observer, size_t delay);
};

/* ---- Surveys and plans ---- */

struct chaos_survey *chaos_survey_create(void);
void chaos_survey_destroy(struct chaos_survey *survey);
/*
 * Gives the next run that the survey needs, or returns false if it is whole. The run may end early once
 * chaos_survey_is_sated. The same guest always gives the same survey.
 */
bool chaos_survey_next_run(struct chaos_survey *survey, struct chaos_schedule *schedule, struct vm_variation *run);
bool chaos_survey_is_sated(const struct chaos_survey *survey);
/* Any thread may plan from a survey that is whole. */
void chaos_plan(const struct chaos_survey *survey, uint64_t seed, struct chaos_schedule *schedule);

/* ---- Witnesses ---- */

enum chaos_role {
    ROLE_HELD,  /* the thread where it was held */
    ROLE_OTHER, /* the thread that touched the shared address meanwhile */
    ROLE_OWN,   /* the held thread where it touched that, if not with the held instruction */
    ROLE_COUNT,
};

/* What one delay of a thread has let happen. */
struct chaos_testimony {
    uint64_t address; /* that the two threads shared, or 0 if none was found */
    bool other_wrote;
    bool own_wrote, own_came_first; /* these two go with ROLE_OWN */
};

typedef void chaos_scene_fn(void *context, size_t delay, enum chaos_role role, struct vcpu *cpu);

/* `first_delay` is from vm_past_delays. In the second run, `scene` is called for each role that is played. */
struct chaos_witness *chaos_witness_create(uint64_t first_delay, chaos_scene_fn *scene, void *context);
void chaos_witness_destroy(struct chaos_witness *witness);
/* Returns the observer for the next run, or NULL after the last. */
struct chaos_observer *chaos_witness_next_run(struct chaos_witness *witness);
struct chaos_testimony chaos_witness_testimony(const struct chaos_witness *witness, size_t delay);
