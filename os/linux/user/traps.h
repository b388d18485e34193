/*
 * From a probe to the instructions that fire it, in one process.
 *
 *     probe -> its bindings -> trap (an address in an image) -> breakpoint (shared by the processes that have it)
 *
 * On the emulator a breakpoint is no more than an address. Under KVM it is a byte in a page, as a USDT semaphore is
 * on both engines, and that page must be the process's own: see pages.c.
 */
#pragma once

#include "os/linux/user/code.h"
#include "os/linux/user/process.h"
#include "symbols/elf/stapsdt.h"

/* In the order in which they fire at one instruction. */
enum binding_kind {
    BINDING_UNDECODED, /* the entry of a function whose exits are not all known: worth a warning if it ever runs */
    BINDING_ENTRY,
    BINDING_LINE,
    BINDING_INSTRUCTION,
    BINDING_USDT,
    BINDING_EXIT,
    BINDING_LOOP,      /* a jump back to the function's start, which is no entry */
    BINDING_INTRUSION, /* another function's jump into its middle: the exit that follows is no return of its own */
    BINDING_RESOLVED,  /* an exit of an IFUNC's resolver, to check that its choice is probed */
    BINDING_CHOICE,    /* one of those choices; it needs no trap */
};

struct user_binding {
    struct probe *probe;
    enum binding_kind kind;
    uint64_t address;        /* as linked, like all that follows */
    struct probe_copy *copy; /* of an entry or an exit */

    struct instruction exit;  /* or the jump of a loop or an intrusion */
    struct function function; /* of an exit */

    uint32_t function_line; /* of a line, as in struct source_occurrence */
    uint32_t starts;        /* how often the line starts there */

    uint64_t semaphore;
    const struct stapsdt_argument *arguments;
    uint32_t argument_count;

    struct image *image;       /* NULL once that is gone */
    struct user_binding *next; /* of the probe */
    bool planted;
};

struct user_copy {
    struct probe_copy copy;
    struct object *object;
    struct user_copy *next;
};

/* A probe's `data`. */
struct user_probe {
    struct object *object; /* the first that had it */
    bool is_program;
    /* The names of its function's address, as far as its own, which is the last. */
    const struct function_name *names;
    uint32_t name_count;
    enum binding_kind kind;
    struct user_copy *copies;
    uint64_t address; /* of an instruction's probe, as linked */
    /* The types that suit all of a USDT probe's sites in that object. */
    struct stapsdt_argument *arguments;
    uint32_t argument_count;

    bool was_mapped;
    struct user_binding *bindings;
};

struct tail_call {
    const struct user_binding *exit;
    uint64_t jump;  /* its address in the process */
    uint64_t stack; /* RSP after the return */
};

struct user_trap {
    uint64_t address;
    struct user_breakpoint *breakpoint; /* NULL while it waits for its page */
    bool in_page;                       /* listed in its user_page */
    VEC(struct user_binding *) bindings;
    VEC(struct tail_call) tail_calls; /* that return here */
    VEC(uint64_t) loops;              /* the stack pointers of the threads that are jumping back here */
};

/* A page that has to be written to. */
struct user_page {
    uint64_t address;
    VEC(struct user_trap *) traps;
    VEC(struct semaphore {
        uint64_t address;
        bool raised;
    }) semaphores;
    const struct probe *probe; /* one of those that need it, for messages */
    bool settled;              /* all of it is written */
    bool written_shared;       /* under -w */
    uint32_t forced_faults;
};

/* ---- traps.c ---- */

/* Gives the probe a copy of `model` in the image, unless it has one there. */
void binding_add(struct image *image, const struct user_binding *model);
struct user_binding *binding_find(const struct image *image, const struct probe *probe, enum binding_kind kind,
                                  uint64_t address);
void binding_plant(struct user_binding *binding);

struct user_trap *user_trap_at(struct user *user, struct image *image, uint64_t address);
void user_trap_set(struct user *user, struct user_trap *trap, struct guest_view *view);
void user_trap_clear(struct user *user, struct user_trap *trap);
/* Its bindings stay, and may be planted again. */
void image_remove_traps(struct user *user, struct image *image);
/* Lets go of the images that are gone. */
void process_sweep(struct user *user, struct process *process);

/* ---- pages.c ---- */

struct user_page *user_page_at(struct image *image, uint64_t address, const struct probe *probe);
struct user_page *user_page_for_trap(struct image *image, struct user_trap *trap, const struct probe *probe);
/* Writes what can be written now, in a process that may have been running for a while. */
void user_page_settle_now(struct user *user, struct image *image, struct user_page *page);
/* Plants a trap in a page that the current process has a copy of already. False if it has none. */
bool user_page_plant_if_private(struct user *user, struct image *image, struct user_trap *trap,
                                const struct probe *probe, struct guest_view *view);
/* For a process that lives on after the probes: undoes what they have counted. */
void image_lower_semaphores(struct user *user, struct image *image);
/* Starts to watch the page faults and the ends of the followed processes. */
void user_pages_watch(struct user *user);

/* ---- fire.c ---- */

void user_hit(void *context, struct vcpu *cpu);
/* This is provider.override. */
const char *user_override(struct firing *firing, uint64_t value);

/* ---- provider.c ---- */

/* A view from a thread of the process with that pid. */
bool user_view_of(struct user *user, uint32_t pid, struct guest_view *view);
/* The process with that pid, with its images up to date, or NULL. */
struct process *user_look_at_process(struct user *user, uint32_t pid);
/* Probes the images that are new. */
void process_provide(struct user *user, struct process *process);

#define PROBE_FORMAT "%s:%s:%s:%s"
#define PROBE_FIELDS(probe) (probe)->info.provider, (probe)->info.module, (probe)->info.function, (probe)->info.name
