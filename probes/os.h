/*
 * The table that an operating system fills in. It is all that the rest of vdtrace knows about the guest's kernel beyond
 * its symbols and types. Each folder of os/ has one, and os/os.h chooses among them.
 */
#pragma once

#include "dif/dialect.h"
#include "probes/guest/frames.h"
#include "probes/guest/guest.h"
#include "probes/probes.h"

struct firing;
struct module_file;
struct placed_source;
struct provider;
struct trap;
struct unit_request;

/* What a symbol in the kernel's text stands for, as far as its name tells. */
enum symbol_role {
    SYMBOL_ORDINARY,
    SYMBOL_LABEL,   /* a thunk or a marker, which nothing calls as a function */
    SYMBOL_PADDING, /* bytes before a function, which never run */
    SYMBOL_DETOUR,  /* code that a function jumps to, and that always jumps back */
};

/* If `instruction` faults, the kernel goes on at `target`, which lies outside the instruction's function. */
struct fixup {
    uint64_t instruction, target;
};

struct fixups {
    const struct fixup *items;
    size_t count;
};

/* For a kernel whose code is more than a compiler's plain output. */
struct os_code {
    enum symbol_role (*role_of)(const char *symbol);
    /* The first address from `address` on, at the start of a function, that the kernel never rewrites. */
    uint64_t (*skip_patched_start)(struct probes *probes, const struct guest_module *module, uint64_t address);
    struct fixups (*fixups)(struct probes *probes);
    /* Runs `trap` whenever the kernel recovers from a fault, with the faulting RIP as arg0 and RSP as arg1. */
    void (*trap_fixups)(struct probes *probes, const struct trap *trap);
};

/* For a kernel that loads modules, whose probes a script may name before they are loaded. */
struct os_modules {
    /* Serves the request from the files of the modules that it names and that are not loaded. */
    void (*provide_named)(const struct unit_request *request);
    /* The same from the files that have a symbol which fits the pattern `symbol`. */
    void (*provide_by_symbol)(const struct unit_request *request, const char *symbol);
    /* The same from the files that the user has added. */
    void (*provide_added)(const struct unit_request *request);
    struct types *(*types)(struct probes *probes, const char *module, struct error *err);
    bool (*symbol)(struct probes *probes, const char *module, const char *name, struct probes_module_symbol *out,
                   struct error *err);
    /* Each is NULL if the module's file is not known. */
    struct module_file *(*file)(struct probes *probes, const char *module);
    const struct module_image *(*image)(struct probes *probes, const struct guest_module *module);
};

/* For a kernel with threads. A thread is known by the address of the kernel's record of it. */
struct os_threads {
    uint64_t (*current)(struct guest_view *view);
    /* A view in which `thread` is current, and user addresses are its own. */
    struct guest_view (*view_as)(struct guest_view *view, uint64_t thread);
    /* A number for the current thread that no other thread ever has, and that is above any CPU's. */
    uint64_t (*identity)(struct firing *firing);
    /* Appends the current thread's name and id, for a crash report. */
    void (*describe)(struct guest_view *view, struct text *out);
    bool (*in_interrupt)(struct guest_view *view);
    /* Runs `trap` whenever the current thread has ended for good. */
    void (*trap_ends)(struct probes *probes, const struct trap *trap);
    /* Destructive: makes a signal pending for the current thread. */
    bool (*raise)(struct guest_view *view, uint32_t signal);
};

/* For a kernel that runs user programs. Those from `symbol` on serve the functions of probes.h that are named alike. */
struct os_programs {
    bool (*is_user_address)(uint64_t address);
    /* Reads the current process's memory, also where it has not touched it yet. Returns how many bytes it read. */
    size_t (*read)(struct firing *firing, uint64_t address, void *out, size_t size);
    /* The current thread's registers in user mode. False for a kernel thread. */
    bool (*regs)(struct guest_view *view, struct guest_regs *regs);
    /* In the kernel: changes one of them where it is saved, by its index in that struct. */
    bool (*set_saved_register)(struct guest_view *view, uint64_t index, uint64_t value);
    /* These two are those of struct dif_guest. */
    size_t (*stack)(struct firing *firing, uint64_t *frames, size_t most);
    uint64_t (*space)(struct firing *firing);
    /* The DWARF of the code at an address in such a space. */
    bool (*source)(struct probes *probes, uint64_t space, uint64_t address, struct placed_source *out);
    /* Runs `trap` whenever an address space ends, with the physical address of its page tables as arg0. */
    void (*trap_space_ends)(struct probes *probes, const struct trap *trap);

    struct probes_symbol (*symbol)(struct probes *probes, uint64_t space, uint64_t address);
    uint64_t (*names_version)(struct probes *probes);
    void (*expect_command)(struct probes *probes, uint32_t pid, const char *program);
    struct types *(*types)(struct probes *probes, uint32_t pid, const char *module, struct error *err);
    const struct symtab *(*symbols)(struct probes *probes, uint32_t pid, const char *module, struct error *err);
    void (*watch)(struct probes *probes, uint32_t pid);
    bool (*exists)(struct probes *probes, uint32_t pid);
    bool (*was_seen)(struct probes *probes, uint32_t pid);
    void (*visit_shared_pages)(struct probes *probes, probes_page_fn *visit, void *context);
};

/* For a kernel whose console is understood. Each list holds phrases that it may print, with NULL at the end. */
struct os_console {
    const char *const *out_of_memory;  /* it kills processes for memory */
    const char *const *refused_memory; /* it has turned down an allocation */
    const char *const *oops_openings;  /* in the first line of an oops or a warning */
    /* Appends the messages that it has logged and not printed yet. */
    void (*unprinted)(struct guest_view *view, struct text *out);

    /* Asks it, through the console, to write out what it holds for its disks. */
    void (*request_sync)(struct vm *vm);
    const char *sync_name; /* what a message calls that request */
    const char *const *sync_begun, *const *sync_done;
};

struct os {
    const char *name; /* as messages show it; NULL for a bare kernel */
    bool runs_bundled_init;
    const char *checks; /* the file of the data folder that --check-kernel reads, or NULL */
    bool (*recognizes)(const struct kernel_image *kernel);
    /* What probe descriptions and stacks call the kernel itself, as against its modules. */
    const char *core_name;

    /* Sets guest.core, and guest.os_state if it needs one. It does no slow work: most scripts use little of an OS. */
    void (*create)(struct probes *probes);

    /* All that the guest has, those of probes/providers/ too, with NULL at the end. They plant in this order. */
    const struct provider *const *providers;
    /* A likely reason why the pattern matches no probe, or NULL. */
    const char *(*why_unmatched)(struct probes *probes, const struct probe_pattern *pattern);

    /* The physical address of page tables that map both the kernel and the view's current thread. */
    uint64_t (*page_table)(struct guest_view *view);
    /* Adds the frames of the kernel's stack, for a vCPU that is in the kernel. */
    void (*unwind)(struct guest_view *view, enum unwind_start start, struct frames *frames);

    /* The variables and subroutines that it adds to D. The context of their queries is a struct firing. */
    const struct dif_dialect *dialect;

    /* Each member from here on may be NULL. */

    void (*destroy)(struct probes *probes);
    /* For a pattern that was written for another system: what to tell the user, and what probes_successor gives. */
    const char *(*foreign_advice)(struct probes *probes, const struct probe_pattern *pattern);
    const char *(*successor)(const struct probe_pattern *pattern);
    /* For an address in neither the kernel nor a module. */
    struct probes_symbol (*generated_symbol)(struct probes *probes, uint64_t address);
    /* Descriptions of the probes that fire as a thread leaves its CPU, and as the next has come to it. */
    const char *switch_probes;
    /* Page tables that map the kernel and are never freed, or 0 if they cannot be found. */
    uint64_t (*lasting_page_table)(struct guest_view *view);
    /* These two serve probes_need_whole_past and probes_go_back. With `into_boot`, the boot's code is there again. */
    bool (*needs_whole_past)(struct probes *probes);
    void (*go_back)(struct probes *probes, bool into_boot);
    /* Whether the symbol at that address has a copy for each CPU. */
    bool (*is_per_cpu)(struct guest *guest, uint64_t address);
    /* There is a machine now. */
    void (*attach)(struct probes *probes, enum probes_stage stage);
    /* The clause is about to be enabled. */
    void (*prepare_clause)(struct probes *probes, const struct dif_clause *clause);
    /* The probes' traps have been removed: for good, or else to be planted again at once. */
    void (*traps_removed)(struct probes *probes, bool for_good);
    /* The run has ended, which is the time for warnings about it. */
    void (*report)(struct probes *probes);
    void (*watch_for_hang)(struct probes *probes);
    /* Fills in what readers of a core file need. With `crashed_here`, they are to blame the view's vCPU. */
    void (*describe_core)(struct guest_view *view, bool crashed_here, struct vm_core *core);

    const struct os_code *code;
    const struct os_console *console;
    const struct os_modules *modules;
    const struct os_threads *threads;
    const struct os_programs *programs;
};
