/*
 * A live Linux, read from outside: what this folder keeps about a guest, and the functions of read/ that all of it
 * uses.
 *
 *     facts.h     what is assumed of the kernel, and which features need what
 *     read/       reads the kernel's structures, and changes nothing
 *     watch/      follows the kernel with traps: modules, text patching, crashes, births, system calls, tracepoints
 *     providers/  the probes in the kernel
 *     user/       the probes in user programs, and their stacks and symbols
 *     lib/        the D libraries
 */
#pragma once

#include "os/linux/facts.h"

#define LINUX_CORE_NAME "vmlinux"
#define LINUX_COMM_SIZE 16
#define LINUX_MAX_ERRNO 4095
#define LINUX_MAX_PIDS (UINT32_C(1) << 22)

/* What the hit path remembers of a vCPU. The host pointers stay right for as long as the addresses beside them. */
struct linux_cpu {
    uint64_t area; /* its per-CPU base */
    const uint8_t *current_slot;
    uint64_t task;
    const uint8_t *task_bytes;
    uint64_t task_size;
};

/* This is guest.os_state. Each pointer in it belongs to the file of that name. */
struct linux_state {
    struct probes *probes;
    struct linux_finding findings[LINUX_FACT_COUNT];
    bool supported[LINUX_FEATURE_COUNT]; /* false also until the feature is first asked about */
    struct linux_cpu cpus[VM_MAX_CPUS];
    VEC(uint32_t) watched_pids; /* those of -p that have not exited */
    VEC(struct ended_pid {
        uint32_t pid;
        struct vm_moment at;
    }) ended_pids;
    VEC(struct bpf_program {
        uint64_t start;
        uint64_t end;
        const char *name;
    }) removed_programs;

    struct module_files *module_files;
    struct module_images *module_images; /* NULL until a module is loaded */
    struct tracepoints *tracepoints;
    struct patching *patching;
    struct run_times *run_times;
    struct lives *lives;
    struct attempts *attempts;
    struct crashes *crashes;
    struct hangs *hangs; /* NULL unless they are watched for */
    struct user *user;

    /* These are made in the probes' arena at the first need. */
    struct own_tracers *own_tracers;
    struct known_rule *known_rules;
    struct fixups *fixups;
    struct syscall_state *syscall;
    struct sdt_system_calls *sdt;
    struct increment_list *increments;
};

static inline struct linux_state *linux_of(const struct guest *guest)
{
    return guest->os_state;
}

static inline bool linux_has(struct guest *guest, enum linux_fact fact)
{
    return likely(linux_of(guest)->findings[fact].found) || linux_find(guest, fact)->found;
}

/* linux_rely_on, for the path of a hit. */
static inline const struct linux_finding *linux_fact(struct guest *guest, enum linux_fact fact)
{
    const struct linux_finding *const finding = &linux_of(guest)->findings[fact];
    return likely(finding->found) ? finding : linux_rely_on(guest, fact);
}

/* linux_insist_on, likewise. */
static inline bool linux_require(struct guest *guest, enum linux_feature feature)
{
    return likely(linux_of(guest)->supported[feature]) || linux_insist_on(guest, feature);
}

static inline uint64_t linux_offset(struct guest *guest, enum linux_fact member)
{
    return linux_fact(guest, member)->value;
}

static inline bool is_kernel_address(uint64_t address)
{
    return (int64_t)address < 0;
}

/* ---- Memory and per-CPU areas (read/memory.c) ---- */

/* The view from another task: it is current, and user addresses are its own. */
struct guest_view linux_view_as(struct guest_view *view, uint64_t task);
/* Page tables that map both the kernel and the current process, even in user mode under KPTI. */
uint64_t linux_page_table(struct guest_view *view);
/* This is os.lasting_page_table. */
uint64_t linux_lasting_page_table(struct guest_view *view);

/* Reads a member of up to 8 bytes of the struct at `base`, zero-extended. */
bool linux_load(struct guest_view *view, uint64_t base, enum linux_fact member, uint64_t *value);
/* The same, with 0 for a failure, which ends a chain of pointers safely. */
uint64_t linux_get(struct guest_view *view, uint64_t base, enum linux_fact member);
/* The entry after `link` in a list that ends in a null pointer or at its head; or 0. `link` moves on to it. */
uint64_t linux_next_entry(struct guest_view *view, uint64_t head, uint64_t *link, enum linux_fact member);

/* Whether the address is that of a static per-CPU variable, which is an offset in each CPU's area. */
bool linux_is_per_cpu(struct guest *guest, uint64_t address);
/* The per-CPU base of this vCPU, or of the kernel's CPU number `cpu`. False before there is one. */
bool linux_own_area(struct guest_view *view, uint64_t *area);
bool linux_cpu_area(struct guest_view *view, uint32_t cpu, uint64_t *area);

/* ---- Tasks (read/task.c) ---- */

/* The current task_struct; init_task before there is a per-CPU area. */
uint64_t linux_find_current(struct guest_view *view);

static inline uint64_t linux_current(struct guest_view *view)
{
    const struct linux_cpu *const cpu = &linux_of(view->guest)->cpus[view->cpu->index];
    if (!view->thread && cpu->current_slot && vcpu_register(view->cpu, VM_GS_BASE) == cpu->area)
        view->thread = load_u64(cpu->current_slot);
    return view->thread ?: linux_find_current(view);
}

/* A member of the current task, without a page walk. */
bool linux_current_get(struct guest_view *view, enum linux_fact member, uint64_t *value);
/* The guest's own LINUX_COMM_SIZE bytes, which need not hold a terminator; or NULL. */
const char *linux_current_name(struct guest_view *view);
/* Appends "comm (pid 7)", or nothing if the kernel does not tell. */
void linux_describe_current(struct guest_view *view, struct text *out);
/* The leader of that process, or 0. */
uint64_t linux_find_process(struct guest_view *view, uint32_t pid);
/* The leader after this one in the list of processes, or the first after 0. It is 0 at the end; bound the walk. */
uint64_t linux_next_process(struct guest_view *view, uint64_t leader);
/* Its arguments joined by spaces; for a kernel thread, its name. False if they are not all in memory. */
bool linux_task_arguments(struct guest_view *view, uint64_t task, char *out, size_t size);
/* How many its program was started with; 0 if it has none. */
bool linux_task_argument_count(struct guest_view *view, uint64_t task, uint64_t *count);
bool linux_is_kernel_thread(struct guest_view *view, uint64_t task);
bool linux_is_on_stack_of(struct guest_view *view, uint64_t task, uint64_t address);
/* Whether this vCPU is in a hard or soft interrupt. */
bool linux_in_interrupt(struct guest_view *view);
/* Destructive: makes the signal pending for the current task. False for a kernel thread. */
bool linux_raise(struct guest_view *view, uint32_t signal);

/* The saved registers, struct pt_regs, have the layout of struct guest_regs, which is ptrace's ABI. */

/* The current task's registers in user mode, live or as saved on entry to the kernel. False for a kernel thread. */
bool linux_user_regs(struct guest_view *view, struct guest_regs *regs);
/* Destructive: this is os_programs.set_saved_register. */
bool linux_set_user_register(struct guest_view *view, uint64_t index, uint64_t value);
/* For a vCPU on its task's kernel stack: reads its saved user registers, and returns their address or 0. */
uint64_t linux_user_frame(struct guest_view *view, struct guest_regs *regs);

/* ---- Stacks and messages (read/unwind.c, read/message.c) ---- */

void linux_unwind(struct guest_view *view, enum unwind_start start, struct frames *frames);
/*
 * The same from other registers than the vCPU's. They become those of the first frame that is not skipped. Returns
 * whether all of them are known there, and not just `ip`, `sp` and `bp`.
 */
bool linux_unwind_from(struct guest_view *view, struct guest_regs *regs, enum unwind_start start,
                       struct frames *frames);
/*
 * At the entry of a function like printk, whose first argument is the format: appends its message, as one printable
 * line. Returns the first address that the message shows as a symbol, or 0.
 */
uint64_t linux_format_message(struct guest_view *view, struct text *out);
/* Appends the guest's text with a space for each byte that is not printable. */
void linux_put_printable(struct text *out, const char *string, size_t length);

/* ---- Core files (read/vmcore.c) ---- */

/* This is os.describe_core. */
void linux_describe_core(struct guest_view *view, bool crashed_here, struct vm_core *core);

/* ---- Files (read/path.c) ---- */

/* The current process's struct file, or 0. */
uint64_t linux_file_of_descriptor(struct guest_view *view, uint64_t descriptor);
/*
 * Appends the name of the struct path at `path`, as the guest's init would read it in /proc/PID/fd: a deleted file's
 * ends in " (deleted)". One that no path from init's root leads to begins with "(unreachable)".
 */
bool linux_path_name(struct guest_view *view, uint64_t path, struct text *out);
/* The same of a struct file. */
bool linux_file_name(struct guest_view *view, uint64_t file, struct text *out);
/* The same of a dentry under a vfsmount, or if that is 0, under the oldest mount that shows it. */
bool linux_dentry_name(struct guest_view *view, uint64_t dentry, uint64_t vfsmount, struct text *out);
