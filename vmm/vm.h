/*
 * A virtual machine as its user sees it, whichever engine runs it.
 *
 * The guest runs only inside vm_run. Hooks and timers are called from there one at a time, on KVM from the vCPU's
 * own thread under one lock, so nothing above this interface needs a lock. Every other function is called from a
 * hook or between runs; vm_interrupt alone may be called from anywhere.
 *
 * On the emulator, observing is free: breakpoints, timers, reads, and where and how often vm_run stops change
 * nothing that the guest can see. debugging.h adds watchpoints and steps, and history.h going back in time.
 */
#pragma once

#include "base/error.h"

#define VM_MAX_CPUS 64
#define VM_PAGE_SIZE UINT64_C(4096)
#define VM_NEVER UINT64_MAX

struct vm;

/* ---- Configuration ---- */

enum vm_engine {
    VM_ENGINE_EMU,
    VM_ENGINE_KVM,
};

/* What the emulator offers, in the order of the option's words. */
enum vm_isa {
    VM_ISA_V3,
    VM_ISA_V2,
};

struct vm_kernel {
    const char *path;
    const char *release;      /* as uname prints it; NULL if it is not Linux */
    struct span elf;          /* unpacked */
    struct span setup_header; /* a bzImage's boot sector and setup header; empty for a bare ELF */
    struct span relocations;  /* the table that follows the ELF in a relocatable bzImage, or empty */
    uint64_t digest;          /* of the image file */
};

struct vm_disk {
    const char *path;
    bool writable;
    const struct disk_image *image; /* see disk_image.h */
};

struct vm_share {
    const char *host_path, *guest_path;
    bool writable;
};

struct vm_forward {
    uint16_t host_port, guest_port;
};

struct vm_network {
    bool has_card;
    bool reaches_out;
    const struct vm_forward *forwards;
    size_t forward_count;
    const char *capture_path; /* or NULL */
};

/* Where vm_restart takes the machine back to. */
enum vm_restart {
    VM_RESTART_NEVER,
    VM_RESTART_AT_POWER_ON,
    VM_RESTART_AT_INIT, /* just after VM_STOP_INIT_READY, before which the seed has no effect */
};

/* What may differ between the runs of one machine. chaos.h has the last two, and either may be NULL. */
struct vm_variation {
    uint64_t seed;
    const struct chaos_schedule *schedule; /* it is copied */
    struct chaos_observer *observer;
};

/* Everything that a configuration points to must outlive the machine. */
struct vm_config {
    enum vm_engine engine;
    enum vm_isa isa;
    bool jit;
    uint32_t cpus;
    uint64_t memory;
    uint64_t seed;
    const struct chaos_schedule *schedule; /* or NULL */
    enum vm_restart restart;
    bool realtime;
    bool boot_cache; /* may restore and save the machine at VM_STOP_INIT_READY */
    bool from_boot;  /* the boot is watched, so it is never cached */
    bool history;    /* vm_keep_history may be called */

    struct vm_kernel kernel;
    uint64_t kernel_slide; /* added to the kernel's virtual addresses; see vm_kaslr_slide */
    const char *append;

    const char *guest_dir; /* the bundled init and BusyBox */
    const char *program;   /* another program of that folder, which the guest gets in /bin; or NULL */

    /* With any of these four, Linux boots a *system*: an init that is not ours. */
    const char *initrd;
    const char *root;
    struct span image_initrd; /* counts only without `initrd` */
    const char *image_line;   /* the command line that goes with a system image */
    bool has_helper;          /* our init leaves a process behind in it, which does init's work once the system is up */

    const char *module_sources; /* any text that changes when hooks.find_module looks elsewhere */
    const struct vm_disk *disks;
    size_t disk_count;
    struct vm *beneath; /* a machine with the same disks, which stands still: they are seen as it has left them */
    struct vm_network network;
    const struct vm_share *shares;
    size_t share_count;
    bool host_root;
    const char *working_dir;        /* of the commands; NULL is the root */
    const char *const *environment; /* of the commands: NAME=VALUE strings up to a NULL; may be NULL */
    uint32_t first_pid;             /* of the commands: command n gets this plus n */
    bool console_shell;
    bool has_parties; /* see party.h */
    bool input;       /* the commands read their stdin from hooks.input, rather than from /dev/null */
};

static inline bool vm_boots_system(const struct vm_config *config)
{
    return config->initrd || config->root || config->image_line;
}

/* Whether the bundled init, or its helper, stays to run commands. */
static inline bool vm_runs_commands(const struct vm_config *config)
{
    return config->kernel.release && (config->has_helper || !vm_boots_system(config));
}

/* Returns the value of a variable in the commands' environment, or NULL. */
const char *vm_config_getenv(const struct vm_config *config, const char *name);
/* Whether this host's KVM can trap an int3. If not, `why` says what happened. */
bool vm_kvm_self_test(struct error *why);
/*
 * Computes how far --kaslr moves the kernel for this seed. The slide is known before the boot, so symbols can be moved
 * before a script is compiled.
 */
bool vm_kaslr_slide(const struct vm_kernel *kernel, uint64_t seed, uint64_t *slide, struct error *err);

/* ---- Processors ---- */

/* In the order of the instruction encoding. */
enum vm_gpr {
    VM_RAX,
    VM_RCX,
    VM_RDX,
    VM_RBX,
    VM_RSP,
    VM_RBP,
    VM_RSI,
    VM_RDI,
    VM_R8,
    VM_R9,
    VM_R10,
    VM_R11,
    VM_R12,
    VM_R13,
    VM_R14,
    VM_R15,
    VM_GPR_COUNT,
};

enum vm_register {
    VM_RIP,
    VM_RFLAGS,
    VM_CS,
    VM_SS,
    VM_DS,
    VM_ES,
    VM_FS,
    VM_GS,
    VM_CR0,
    VM_CR2,
    VM_CR3,
    VM_CR4,
    VM_EFER,
    VM_FS_BASE,
    VM_GS_BASE,
    VM_KERNEL_GS_BASE,
    VM_CPL,
};

/* Each register is two 64-bit words, the lower first. Up to `xmm` this is laid out as the area of fxsave. */
struct vm_float_registers {
    uint16_t control, status;
    uint8_t valid; /* a bit for each x87 register that is not empty, by its physical number */
    uint8_t reserved;
    uint16_t opcode;
    uint64_t instruction_pointer, data_pointer;
    uint32_t mxcsr, mxcsr_mask;
    uint64_t x87[8][2]; /* ST(0) to ST(7) */
    uint64_t xmm[16][2];
    uint64_t ymm_upper[16][2];
};

/*
 * A virtual processor. It may be used only while it is stopped: in a hook that was called for it, or between runs. Each
 * engine embeds this in its own state.
 */
struct vcpu {
    struct vm *vm;
    uint32_t index;
    const uint64_t *gpr;                /* by enum vm_gpr */
    const uint64_t *others[VM_CPL + 1]; /* by enum vm_register; NULL for those that the engine must be asked for */
    struct nesting_swap {
        uint64_t hit; /* the number of the one in which vcpu_swap_nesting was last called */
        uint32_t before, after;
    } swap;
    uint64_t alarm; /* the machine sets this: a run ends when the vCPU's own clock comes to it */
};

struct vcpu *vm_cpu(struct vm *vm, uint32_t index);
uint64_t vcpu_ask_for_register(struct vcpu *cpu, enum vm_register which);

static inline uint64_t vcpu_register(struct vcpu *cpu, enum vm_register which)
{
    return cpu->others[which] ? *cpu->others[which] : vcpu_ask_for_register(cpu, which);
}

bool vcpu_float_registers(struct vcpu *cpu, struct vm_float_registers *out);
/* From a hit. It changes the guest. */
void vcpu_set_gpr(struct vcpu *cpu, enum vm_gpr which, uint64_t value);
/* Whether the guest has started this vCPU. */
bool vcpu_online(struct vcpu *cpu);

/* ---- Memory ---- */

/* The host's view of `size` bytes of guest RAM, for reading, or NULL if they are not all RAM. */
const uint8_t *vm_physical(struct vm *vm, uint64_t address, uint64_t size);
/* Moves `page` on to the first page of RAM, from there on, that is not all zeros. False if there is none. */
bool vm_next_used_page(struct vm *vm, uint64_t *page);

/* These walk the page tables at `cr3` in the vCPU's paging mode, with no side effect. They never touch a device. */
bool vcpu_translate(struct vcpu *cpu, uint64_t cr3, uint64_t address, uint64_t *physical);
bool vcpu_may_execute(struct vcpu *cpu, uint64_t cr3, uint64_t address);
/* Whether the walk ends at an entry that is all zeros, rather than at a page or an entry that is only not present. */
bool vcpu_page_entry_is_empty(struct vcpu *cpu, uint64_t cr3, uint64_t address);
/* Each returns how many bytes it copied before the first that is not mapped. A planted int3 reads as the original. */
size_t vcpu_read(struct vcpu *cpu, uint64_t cr3, uint64_t address, void *out, size_t size);
/* The page of RAM at the address, if the engine has it at hand and it holds just what vcpu_read would give. Or NULL. */
const uint8_t *vcpu_recent_page(struct vcpu *cpu, uint64_t cr3, uint64_t address);
/* Changes the guest, so it is only for destructive actions. It stops at the first page that is not writable. */
size_t vcpu_write(struct vcpu *cpu, uint64_t cr3, uint64_t address, const void *data, size_t size);

/* ---- Breakpoints and timers ---- */

/* Called once each time that the instruction is about to run, after any interrupt that comes before it. */
typedef void vm_hit_fn(void *context, struct vcpu *cpu);

/*
 * Whether a breakpoint is an int3 in guest memory. If so, the guest can read and overwrite it, and its page must be
 * mapped when it is set.
 */
bool vm_breakpoints_visible(const struct vm *vm);
/*
 * Sets a breakpoint at a virtual address. A visible breakpoint is planted in the page that `cr3` maps there now, and an
 * invisible one fires in every address space. Several at one place fire in the order of their setting. A hit function
 * may set and clear any breakpoint, including its own.
 */
struct vm_breakpoint *vm_breakpoint_set(struct vm *vm, uint64_t cr3, uint64_t address, vm_hit_fn *hit, void *context,
                                        struct error *err);
void vm_breakpoint_clear(struct vm *vm, struct vm_breakpoint *breakpoint);
/* An instruction that faults while this is on does not fire, when it is restarted, a breakpoint that was set since. */
void vm_expect_breakpoints(struct vm *vm, bool expects);

/*
 * Guest nanoseconds since power-on. On the emulator each vCPU has its own clock, and they are some microseconds apart.
 * vm_time is that of the vCPU in a hit or a bus access, and otherwise the time that all have reached.
 */
uint64_t vm_time(struct vm *vm);
uint64_t vcpu_time(struct vcpu *cpu);
/* That of the vCPU which is furthest ahead. */
uint64_t vm_latest_time(struct vm *vm);

/* The instructions that the vCPU has completed outside handlers of interrupts. False if the engine does not count. */
bool vcpu_instructions(struct vcpu *cpu, uint64_t *count);
/*
 * A kernel may switch threads inside such a handler, and then how deep the vCPU is in handlers belongs to the thread.
 * This sets that depth, which is 0 outside them, and returns the old one. Of several calls in one hit, each returns the
 * same, and the greatest depth holds.
 */
uint32_t vcpu_swap_nesting(struct vcpu *cpu, uint32_t depth);

/* Nanoseconds since 1970 at power-on: a fixed date on the emulator. */
uint64_t vm_boot_walltime(const struct vm *vm);

/*
 * Calls `fire` for that vCPU at guest time `first`, and then every `period` unless that is 0. It fires whether the vCPU
 * is running, idle or masking interrupts.
 */
struct vm_timer *vm_timer_start(struct vm *vm, uint32_t cpu, uint64_t first, uint64_t period, vm_hit_fn *fire,
                                void *context);
void vm_timer_cancel(struct vm *vm, struct vm_timer *timer);

/* Lets guest time pass while this vCPU does nothing. The guest can see that, so it is only for destructive actions. */
void vcpu_stall(struct vcpu *cpu, uint64_t duration);

/* ---- Running ---- */

/* From 1 on, these are also the numbers by which the bundled init names its streams. */
enum vm_stream {
    VM_STREAM_CONSOLE, /* the kernel's; a restored machine first repeats what its boot printed */
    VM_STREAM_STDOUT,  /* of the commands */
    VM_STREAM_STDERR,
    VM_STREAM_SYSTEM_STDOUT, /* of the scripts from vm_init_system */
    VM_STREAM_SYSTEM_STDERR,
};

struct vm_module {
    const char *name, *path;
    const char *depends; /* names, with commas between */
    struct span image;   /* unpacked; empty if the module is built into the kernel */
};

struct vm_hooks {
    void *context;
    void (*output)(void *context, enum vm_stream stream, const void *data, size_t size);
    /*
     * Fills `data` with the commands' stdin (or the console's input, with console_shell) and returns how much,
     * 0 at its end, or -1 if there is none yet. It is asked at guest times that the guest alone decides, and for
     * stdin only while a command waits for it, so it may block then. For the console it must not.
     */
    ptrdiff_t (*input)(void *context, void *data, size_t size);
    void (*command_exited)(void *context, uint32_t pid, int wait_status);
    /*
     * Optional. Finds a kernel module by the name or alias that the guest asks for. What `module` then points to must
     * outlive the machine.
     */
    bool (*find_module)(void *context, const char *name, struct vm_module *module);
    /* Optional. Whether the kernel's image has a function of this name. */
    bool (*kernel_has)(void *context, const char *function);
};

enum vm_stop {
    VM_STOP_TIME,          /* `until` has come */
    VM_STOP_REQUESTED,     /* vm_request_stop or vm_interrupt */
    VM_STOP_INIT_READY,    /* the bundled init has booted; the next run applies the seed and mounts the shares */
    VM_STOP_INIT_SET_UP,   /* all is mounted and the commands are forked; init is the current task of vm_stop_cpu */
    VM_STOP_EXEC,          /* the first command's next system call is its execve */
    VM_STOP_COMMANDS_DONE, /* every command has exited and its output is delivered */
    VM_STOP_FLUSHED,       /* see vm_init_flush */
    VM_STOP_POWER_OFF,     /* or reboot */
    VM_STOP_TRIPLE_FAULT,
    VM_STOP_HALTED,  /* nothing can wake the guest again */
    VM_STOP_ERROR,   /* `err` says what */
    VM_STOP_GOAL,    /* see vm_run_to */
    VM_STOP_PRESENT, /* a replay has come to the end of the past */
};

struct vm *vm_create(const struct vm_config *config, const struct vm_hooks *hooks, struct error *err);
void vm_destroy(struct vm *vm);

/*
 * Has the machine start anew, as its configuration says, with no breakpoint, watchpoint or timer set. No disk or share
 * may be writable. Before it has come to that place for the first time, this only takes the variation.
 */
void vm_restart(struct vm *vm, const struct vm_variation *variation);

/* Runs until guest time `until`, or VM_NEVER, at the latest. */
enum vm_stop vm_run(struct vm *vm, uint64_t until, struct error *err);
/* The vCPU that caused the last stop. */
struct vcpu *vm_stop_cpu(struct vm *vm);
/*
 * Ends vm_run at once, from inside a hook. If that hook is a breakpoint's, its instruction has not run yet, and the
 * next vm_run runs it without firing again.
 */
void vm_request_stop(struct vm *vm);
/* From any thread or a signal handler: ends this or the next vm_run soon. */
void vm_interrupt(struct vm *vm);

/* Sends a break and then a key to the console. Linux takes that for SysRq while a process has the port open. */
void vm_send_sysrq(struct vm *vm, char key);
/* Whether a disk or a share is writable, and the guest has begun to use its storage. */
bool vm_may_hold_writes(const struct vm *vm);

/* ---- The bundled init ---- */

#define VM_INIT_PID 1
#define VM_FIRST_COMMAND_PID 1000
/* A system's boot uses up the low pids. These are under the least pid_max. */
#define VM_HELPER_PID 29999
#define VM_FIRST_SYSTEM_COMMAND_PID 30000

/* Adds a command for init to run. It must be called before the run that follows VM_STOP_INIT_READY. */
bool vm_add_command(struct vm *vm, const char *const *argv, struct error *err);
/* Asks init to run `/bin/sh -c script` after earlier ones. hooks.command_exited reports its end, with pid 0. */
bool vm_init_system(struct vm *vm, const char *script, struct error *err);
/* Whether it has come to VM_STOP_INIT_SET_UP. */
bool vm_init_is_up(const struct vm *vm);
/*
 * Asks init to end every process, unless it is a system's helper, and write out what the guest has cached for writable
 * disks and shares. vm_run returns VM_STOP_FLUSHED when that is done. Returns false if there can be nothing to write.
 */
bool vm_init_flush(struct vm *vm);

/* ---- Results ---- */

struct vm_stats {
    bool restored;         /* from the boot cache */
    uint64_t instructions; /* emulator: those that have completed */
    uint64_t time;
    uint64_t exits;        /* KVM: all exits to us */
    uint64_t bytes_stored; /* that the guest has sent to disks and shares */
    uint64_t breakpoint_hits;
    uint64_t breakpoint_exits; /* KVM: exits that those hits took */
};

void vm_get_stats(struct vm *vm, struct vm_stats *stats);
/*
 * The input digest covers everything that shapes a run on the emulator. The state digest covers the machine's RAM,
 * registers and devices as they are now.
 */
uint64_t vm_input_digest(struct vm *vm);
uint64_t vm_state_digest(struct vm *vm);
/*
 * vm_visit_inputs gives a digest of each input by itself, so that a user can tell which one differs between two runs.
 * An input that the guest has not had is 0.
 */
typedef void vm_input_fn(void *context, const char *name, uint64_t digest);
void vm_visit_inputs(struct vm *vm, vm_input_fn *visit, void *context);

/* What a core file holds beside RAM and the registers. */
struct vm_core {
    uint64_t cr3;     /* its segments are the mappings of these page tables */
    struct span note; /* one more ELF note, or empty */
    bool has_thread_ids;
    uint32_t thread_ids[VM_MAX_CPUS]; /* by vCPU; without them the threads count from 1 */
    uint64_t patched[2];              /* physical addresses at which the file has `patch`, or 0 */
    uint32_t patch;
    struct span registers[VM_MAX_CPUS]; /* by vCPU, bytes that replace the first of its user_regs_struct */
};

bool vm_write_core(struct vm *vm, const struct vm_core *core, const char *path, struct error *err);
