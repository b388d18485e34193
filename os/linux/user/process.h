/*
 * Processes, and the objects that they have mapped.
 *
 * Nothing here watches mmap. A process is looked at when it matters (a stack is taken, or it takes a page fault while
 * a script follows it), and its mappings are read again if a few counters in its mm have changed since.
 */
#pragma once

#include "os/linux/user/object.h"
#include "os/linux/user/user.h"

struct placement {
    struct object *object;
    uint64_t bias; /* added to the addresses as linked */
    uint64_t start, end;
};

/* What a record's user addresses mean. It only grows: an exec, or one object in another's place, starts a new one. */
struct space {
    uint64_t key; /* its number and the pid */
    VEC(struct placement) placements;
    struct generated_code *generated; /* or NULL */
};

/* An object that a process has mapped now. */
struct image {
    struct placement at;
    struct mapped_file file;
    bool is_program;
    bool gone; /* unmapped; traps.c has yet to let go of it */

    struct process *process;
    struct map provided;       /* the patterns that it has its probes for */
    uint32_t provided_version; /* of the object */
    struct map bindings;       /* by probe and address */
    struct map traps, pages;   /* by address */
    struct text_copy {
        uint64_t address;
        uint32_t forced_faults;
    } copying; /* for needs_all_text */
};

struct process {
    uint32_t pid;
    uint64_t start_time, latest_start_time; /* of the first process with that pid, and of the present one */
    bool is_namesake; /* an earlier process had its pid, and is the one that a script means by that number */
    uint64_t mm, context_id;
    uint64_t stamp;
    bool waits_to_exec; /* a command that is still a fork of the bundled init */
    bool changed;       /* its images, since probes were last provided */
    bool is_probed;
    bool needs_all_text; /* private, as a tail call may return anywhere */
    struct space *space;
    struct generated_code *generated; /* or NULL */
    VEC(struct image *) images;
};

struct expected_command {
    uint32_t pid;
    const char *program;
    bool resolved;
    const char *folder;           /* of the program, in the guest */
    VEC(struct object *) objects; /* the program first */
};

/* The provider's state. */
struct user {
    struct probes *probes;
    struct objects objects;
    struct map processes; /* by pid */
    VEC(struct space *) spaces;
    VEC(struct expected_command) commands;
    VEC(struct generated_code *) generated;
    uint64_t names_version;
    bool wants_anonymous; /* a pattern may name an address in anonymous memory */

    struct map intrusions; /* the calls that have entered a probed function past its start */
    struct map followed;   /* the pids that patterns name */
    bool follows_all, has_seen_all;
    bool watching;
    struct process *changed_process; /* while probes are provided for it alone */
    VEC(struct process *) probed;    /* the followed ones that are alive */
    struct map breakpoints;
    size_t tail_call_count; /* that have yet to return */
    uint64_t tail_jump;     /* while a return probe fires at its caller: where its function was left */
};

static inline struct user *user_of(const struct probes *probes)
{
    return linux_of(&probes->guest)->user;
}

static inline bool placement_holds(const struct placement *placement, uint64_t address)
{
    return address >= placement->start && address < placement->end;
}

/* The view's current process, with its images up to date. NULL for a kernel thread. */
struct process *process_current(struct user *user, struct guest_view *view, struct mm_view *space);
/* For a mapping that may have taken the place of one just like it, which the counters do not show. */
void process_check_mapping(struct user *user, struct process *process, const struct mm_view *space,
                           const struct mm_mapping *mapping);
/* That of the view's current process. */
uint64_t process_start_time(struct guest_view *view);
void process_exited(struct process *process);
struct image *process_image_at(const struct process *process, uint64_t address);

/* Frees an image that is gone, and that holds no traps. */
void image_free(struct image *image);
void processes_free(struct user *user);
