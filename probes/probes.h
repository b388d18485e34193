/*
 * The probes of one guest: what can be traced, and the way from a vCPU that stopped to the clauses that run.
 *
 *     probes_create     from the kernel's image; no guest runs yet
 *     probes_match      any time, to compile and to list
 *     probes_enable     any time; the request is kept for modules and processes that come later
 *     probes_attach     once there is a machine
 *     probes_fire_begin
 *     probes_arm        from here on the enabled probes fire
 *     probes_disarm
 *     probes_fire_end
 *     probes_destroy    before the machine and the runtime go
 *
 * Once attached, every function is called between runs of the machine or from one of its hooks (see vmm/vm.h).
 */
#pragma once

#include "base/text.h"
#include "probes/firing/arguments.h"
#include "probes/guest/guest.h"
#include "symbols/dwarf/source.h"
#include "symbols/elf/symtab.h"
#include "vmm/history.h"

struct dif_clause;
struct dif_guest;
struct dif_runtime;
struct kernel_image;
struct module_image;
struct module_set;
struct os;
struct probes;
struct types;

/* ---- Set-up ---- */

enum probes_event {
    PROBES_WARNING,    /* something could not be traced; the run goes on */
    PROBES_HINT,       /* all was traced, but the script may not mean what it says */
    PROBES_OOPS,       /* the kernel has printed a report of a bug; OOPS has fired */
    PROBES_PANIC,      /* the kernel has panicked; PANIC has fired, and the machine was asked to stop */
    PROBES_HUNG,       /* nothing in the guest can wake its programs; it comes again each second while that lasts */
    PROBES_STARVED,    /* probes leave the guest no time to run; the machine was asked to stop */
    PROBES_BREAKPOINT, /* a clause called breakpoint(); the machine was asked to stop */
    PROBES_EXITED,     /* the last of the watched processes is exiting; the machine was asked to stop */
    PROBES_OPENED,     /* the time that was given to probes_wait_until has come */
    PROBES_MODULE,     /* a module has been loaded, and is about to start */
};

/* A regular file on one of the guest's disks. */
struct probes_disk_file {
    const char
        *path; /* from the system's root, or with an inode from the top of its file system; becomes the real one */
    uint64_t inode, size, nanoseconds; /* the last is of its mtime */
    bool as_left;                      /* with what the guest has written to its disks */
    struct span bytes;                 /* they outlive the probes */
};

/* What it points to outlives the probes. */
struct probes_config {
    struct kernel_image *kernel;
    const struct os *os; /* see os/os.h */
    struct module_set *modules;
    const struct vm_config *machine; /* guest_dir, shares and host_root at once; the rest when attached */
    bool mangled;
    bool destructive;
    const struct probes *model; /* the programs were compiled with these, which no longer change; or NULL */
    struct probes *host;        /* these have long been attached to the same machine, and stay; or NULL */

    void *context;
    /* Optional. Reads a file, without the guest's knowing. */
    bool (*disk_file)(void *context, struct probes_disk_file *file);
    /* Called from the machine's hooks. `message` is one line, without the "vdtrace: ". */
    void (*event)(void *context, enum probes_event event, const char *message);
};

struct probes *probes_create(const struct probes_config *config, struct error *err);
void probes_destroy(struct probes *probes);

/* The callbacks with which to create the runtime. */
const struct dif_guest *probes_guest(struct probes *probes);
/* Before the first probes_enable. */
void probes_set_runtime(struct probes *probes, struct dif_runtime *runtime);

/* A firing that raises one of these requests (enum dif_request) asks the machine to stop. At first, any does. */
void probes_stop_on(struct probes *probes, uint32_t requests);

/* ---- Finding probes ---- */

/* A field is a shell pattern; NULL or "" matches anything. With an id other than 0 the fields do not count. */
struct probe_pattern {
    uint32_t id;
    const char *provider, *module, *function, *name;
};

/* It lives as long as the probes do. An id that -l shows names the same probe in every run on that kernel. */
struct probe_info {
    uint32_t id;
    const char *provider, *module, *function, *name;
};

/* Returns whether to go on. */
typedef bool probe_visit_fn(void *context, const struct probe_info *probe);

/* Visits in the order of the ids, making probes such as tick-5s on demand, and returns how many. `visit` may be NULL.
 */
size_t probes_match(struct probes *probes, const struct probe_pattern *pattern, probe_visit_fn *visit, void *context);
/* Whether a pattern that matches nothing now is no mistake, because it names a process whose probes come later. */
bool probes_may_match_later(struct probes *probes, const struct probe_pattern *pattern);
/* Why a pattern matches nothing, or the nearest that does: "did you mean fbt::vfs_read:entry?". False with no idea. */
bool probes_suggest(struct probes *probes, const struct probe_pattern *pattern, struct text *out);
/* For a pattern that matches nothing: the function that does that job in this guest, or NULL. */
const char *probes_successor(struct probes *probes, const struct probe_pattern *pattern);
/* Such a pattern has been let pass. If it was written for another system, this says what the guest has for it. */
void probes_pass_over(struct probes *probes, const struct probe_pattern *pattern);
/* NULL if no probe has been matched with that id. */
const struct probe_info *probes_by_id(struct probes *probes, uint32_t id);

void probes_argument_types(struct probes *probes, const struct probe_info *probe, struct probe_args *out);

/* D's locals.NAME at the probes of a pattern. */
struct probes_local {
    uint16_t handle;
    uint32_t shape; /* 0 if it can be any integer or pointer, and then there is no type */
    const struct types *types;
    uint32_t type;
};

bool probes_local(struct probes *probes, const struct probe_pattern *pattern, const char *name,
                  struct probes_local *out, struct error *err);

/* The types of a module, from its file; NULL, with the cause, if there are none. */
struct types *probes_module_types(struct probes *probes, const char *module, struct error *err);

/* A variable or a function of a module, as the module's file describes it. */
struct probes_module_symbol {
    uint32_t handle; /* for the dialect's __module_address(), since the address is known only once it is loaded */
    struct symbol symbol;
    const struct types *types; /* among which the symbol's own may be; or NULL */
    bool per_cpu;
};

/* With "" for the module, it looks in those that the user has added. `err` is left alone if only the name is unknown.
 */
bool probes_module_symbol(struct probes *probes, const char *module, const char *name, struct probes_module_symbol *out,
                          struct error *err);

/* Names the program of a command, before a pattern that names its pid is matched. Once is enough. */
void probes_expect_command(struct probes *probes, uint32_t pid, const char *program);
/*
 * The types and symbols of that program or one of its libraries, named as in a probe description, from the files on the
 * host. There are symbols only if the file has a fixed address.
 */
struct types *probes_program_types(struct probes *probes, uint32_t pid, const char *module, struct error *err);
const struct symtab *probes_program_symbols(struct probes *probes, uint32_t pid, const char *module, struct error *err);

/* ---- Tracing ---- */

/* The pattern is copied. Clauses on one probe run in the order of these calls. `matched` is how many there are now. */
bool probes_enable(struct probes *probes, const struct probe_pattern *pattern, const struct dif_clause *clause,
                   size_t *matched, struct error *err);

enum probes_stage {
    PROBES_AT_RESET,    /* the machine has not run yet */
    PROBES_AT_INIT,     /* it has stopped with VM_STOP_INIT_SET_UP, or the probes have a host */
    PROBES_BEFORE_INIT, /* it has not run yet, and these probes are only to tell of a panic */
};

/* From here on crashes are reported, and modules and processes are followed. */
bool probes_attach(struct probes *probes, struct vm *vm, enum probes_stage stage, struct error *err);
/* For -p, before or after probes_attach; the process need not exist yet. See PROBES_EXITED. */
void probes_watch_process(struct probes *probes, uint32_t pid);
/* Once attached: whether a process with that pid lives now. */
bool probes_process_exists(struct probes *probes, uint32_t pid);
/* Whether a watched process lives now, or has been seen to exit. */
bool probes_process_was_seen(struct probes *probes, uint32_t pid);
/* Once attached at init, before any command has started. See PROBES_HUNG. */
void probes_watch_for_hang(struct probes *probes);
typedef void probes_page_fn(void *context, uint32_t pid, uint64_t address);

/* Before probes_arm: visits an address in each page that the probes will write to and that is still shared. */
void probes_visit_shared_pages(struct probes *probes, probes_page_fn *visit, void *context);
/* Right after BEGIN, or at VM_STOP_EXEC. Timers count from here. */
bool probes_arm(struct probes *probes, struct error *err);
void probes_disarm(struct probes *probes);

/* These run on vm_stop_cpu; under the bundled init, BEGIN and END run as that init. */
void probes_fire_begin(struct probes *probes);
void probes_fire_end(struct probes *probes);

/* ---- Tracing part of a run ---- */

enum probes_opening {
    PROBES_OPEN_BY_TIMESTAMP, /* no firing with an earlier timestamp counts */
    PROBES_OPEN_TOGETHER,     /* from the first with that timestamp on, all count, also on a vCPU whose clock lags */
};

/* Before probes_arm or probes_go_back: until `time`, which may be VM_NEVER, only BEGIN and END fire. */
void probes_wait_until(struct probes *probes, uint64_t time, enum probes_opening opening);
/* Whether a probe needs to have seen the run from its start, as a return needs its call. Otherwise a moment will do. */
bool probes_need_whole_past(struct probes *probes);
/* The machine has gone back in time: forgets what has not happened yet, and arms the probes anew. */
bool probes_go_back(struct probes *probes, bool keeps_crash, struct error *err);

/* ---- For a debugger ---- */

/* The vCPU of the event under way, or of the last one. */
uint32_t probes_current_cpu(const struct probes *probes);
/* The page tables through which the vCPU sees the address. A kernel's that are `lasting` outlive every process. */
uint64_t probes_page_table(struct probes *probes, struct vcpu *cpu, uint64_t address, bool lasting);

/* `has_init` is false once other code has taken the place of its init sections. */
typedef void probes_module_fn(void *context, const struct module_image *image, bool has_init);

/* Visits the modules whose files are known, as of where the machine stands. */
void probes_visit_modules(struct probes *probes, probes_module_fn *visit, void *context);

struct probes_fault {
    uint32_t cpu;
    struct guest_regs regs;
    bool is_exception;      /* which has stopped an instruction with these registers */
    struct vm_moment began; /* when the kernel began to report it */
};

/* Where the crash of the event under way has happened, or else the kept one. False if there is no such place. */
bool probes_fault(struct probes *probes, struct probes_fault *out);

/* ---- Crashes ---- */

/* During PROBES_OOPS, PROBES_PANIC or PROBES_HUNG: this ends the run, so the functions below are about it from now on.
 */
void probes_keep_crash(struct probes *probes);
/* For any crash or a timeout. PANIC fires once at most, so this may follow PROBES_PANIC too. */
void probes_fire_panic(struct probes *probes, const char *cause);

/* A kernel stack. What it points to lasts only for the visit. */
struct probes_stack {
    uint32_t cpu;
    bool is_blocked; /* its thread is on no CPU */
    const uint64_t *frames;
    size_t depth;
    const char *task; /* "comm (pid 7)", or "" */
    /* Only from probes_visit_thread. */
    const uint64_t *user_frames;
    size_t user_depth;
    uint64_t space;
};

typedef void probes_stack_fn(void *context, const struct probes_stack *stack);

/* Visits the stacks of the threads that are to blame, if any, in the event under way or else in the kept crash. */
void probes_visit_culprits(struct probes *probes, probes_stack_fn *visit, void *context);
/* Visits the stack that a vCPU has now. */
void probes_visit_cpu(struct probes *probes, uint32_t cpu, probes_stack_fn *visit, void *context);
/* The same with the stack of its program too. In ring 3 that is the only one. */
void probes_visit_thread(struct probes *probes, uint32_t cpu, probes_stack_fn *visit, void *context);
/* Writes a core file that maps the kernel and the thread that is to blame, or else the current one. */
bool probes_write_core(struct probes *probes, const char *path, struct error *err);
/* Appends the messages that the kernel has logged and its console has not printed yet. */
void probes_unprinted_messages(struct probes *probes, struct text *out);

/* ---- Addresses and reports ---- */

struct probes_symbol {
    const char *module; /* "ext4", "libc.so.6"; NULL if the address is in nothing known */
    const char *name;   /* NULL if it is in no symbol */
    uint64_t start;     /* of the symbol, or of a function that has none; or else 0 */
    uint64_t bias;      /* what has been added to a program's addresses as linked */
    bool is_generated;  /* then one function may have code in several places */
};

/* Whether the kernel's symbol at that address has a copy for each CPU. */
bool probes_is_per_cpu(struct probes *probes, uint64_t address);
/* Modules that were unloaded and processes that have exited still resolve. The strings live as long as the probes. */
struct probes_symbol probes_kernel_symbol(struct probes *probes, uint64_t address);
/* `space` is what a record holds (dif_guest.user_space), or a bare pid for that process's latest. */
struct probes_symbol probes_user_symbol(struct probes *probes, uint64_t space, uint64_t address);

/* It changes when addresses that had no names may have got some. */
uint64_t probes_names_version(struct probes *probes);

/* The source of the instruction at an address of the kernel, or of that space. It lives as long as the probes. */
struct source_place probes_source_place(struct probes *probes, uint64_t space, uint64_t address);

/* Whether the pattern with which this clause was enabled has ever matched a probe. */
bool probes_clause_matched(const struct probes *probes, const struct dif_clause *clause);
/*
 * After END: warns of what could not be traced, and gives hints such as that syscall::open never fired because libc
 * calls openat.
 */
void probes_report(struct probes *probes);
