/*
 * A machine: a kernel, its probes, and the VM that runs it with its console and its commands.
 *
 *     machine_init
 *     machine_open        reads the kernel's image, so that probes can be listed and programs compiled
 *     machine_configure   takes the options as they finally are
 *     machine_power_on    creates the VM, which its first runs boot or restore from the cache
 *     machine_deinit
 *
 * A machine knows nothing of scripts and never runs itself. A session runs it (session/run.c) and hears from it through
 * a listener, and the machine is still there when that session is gone.
 *
 * A machine may instead *join* one that runs, its *host*: see party.c. Each has probes of its own on the one VM.
 */
#pragma once

#include "base/arena.h"
#include "probes/os.h"
#include "session/machine/console.h"
#include "session/machine/disks.h"
#include "session/machine/flush.h"
#include "session/machine/image.h"
#include "session/options.h"
#include "symbols/kernel/kernel.h"
#include "symbols/kernel/modprobe.h"
#include "vmm/chaos.h"
#include "vmm/party.h"

/* What a machine tells the session that runs it. The first three are as in struct vm_hooks. */
struct machine_listener {
    void (*output)(void *context, enum vm_stream stream, const void *data, size_t size);
    ptrdiff_t (*input)(void *context, void *data, size_t size);
    void (*command_exited)(void *context, uint32_t pid, int wait_status);
    /* The kernel has said for the first time that it kills processes for memory. */
    void (*out_of_memory)(void *context);
    void (*probes_event)(void *context, enum probes_event event, const char *message);
    /* Only for a machine that has joined another. They are as in struct vm_party_hooks. */
    bool (*is_behind)(void *context);
    void (*party_news)(void *context, enum vm_party_news news, uint32_t pid, const char *message);
};

struct machine_command {
    const char *const *argv;
    pid_t pid;
};

struct machine {
    const struct options *options;
    struct arena arena;
    const char *data_dir; /* share/vdtrace */

    struct kernel_image *kernel;
    const struct os *os;
    struct probes *probes; /* NULL until the machine is open */
    /* These watch for a panic until the bundled init is ready, since `probes` is attached only then. Else NULL. */
    struct probes *boot_watch;
    struct vm_stats boot_stats; /* as they were when that ended */
    struct module_set modules;
    size_t added_modules; /* how many values of the option modules are in that set */
    struct modprobe modprobe;
    struct vm_config config;
    struct chaos_schedule schedule;
    const struct probes *model; /* as in struct probes_config */
    VEC(struct machine_command) commands;
    bool needs_shell; /* for system() */

    struct disks *disks; /* NULL until it is first opened, unless they are another machine's */
    bool owns_disks;
    struct image_boot image;
    struct reader *reader;     /* of the disks as the guest has left them, or NULL */
    uint64_t stored_when_read; /* how many bytes the guest had stored by then */

    struct machine *host; /* or NULL */
    VEC(struct machine *) joined;
    struct vm_party *party; /* NULL until a machine that has joined needs it */

    struct vm *_Atomic vm; /* NULL until it is powered on; a signal handler reads it */
    bool down;             /* the guest can never run again */
    struct machine_console console;
    struct machine_flush flush;

    const struct machine_listener *listener;
    void *listener_context;
};

/* The options outlive the machine. */
void machine_init(struct machine *machine, const struct options *options);
void machine_deinit(struct machine *machine);

/* Does nothing if it is open. From then on the options cannot choose another kernel, or move it. */
bool machine_open(struct machine *machine, struct error *err);
/* Opens the machine, and brings `config` up to the options. */
bool machine_configure(struct machine *machine, struct error *err);
/* Before it is opened: gives it the disks and the commands of a machine that outlives it. */
void machine_copy_set_up(struct machine *machine, const struct machine *model);
/* Fails if a command or an option needs the bundled init, and the guest has none. */
bool machine_check_init(const struct machine *machine, struct error *err);
/* Sets the engine in `config`. If the emulator stands in for a KVM that cannot be used, `note` gets the reason. */
bool machine_choose_engine(struct machine *machine, struct text *note, struct error *err);
/* Without `has_input`, the commands' stdin is /dev/null. */
bool machine_power_on(struct machine *machine, bool has_input, struct error *err);

/* Undoes that, so that it can be powered on again with another engine. `probes` must not be attached. */
void machine_power_off(struct machine *machine);

/* For a machine whose `config.restart` was set before it was powered on. It gets new probes. No session may be on it.
 */
bool machine_restart(struct machine *machine, const struct vm_variation *variation, struct error *err);

/* Between these two, the probes in `boot_watch` tell of a panic. */
bool machine_watch_boot(struct machine *machine, struct error *err);
void machine_end_boot(struct machine *machine);

/* The probes that are attached to the VM now. */
static inline struct probes *machine_watcher(const struct machine *machine)
{
    return machine->boot_watch ?: machine->probes;
}

/* Brings console.unprinted up to date, and acts on what it says. */
void machine_foresee_console(struct machine *machine);

/* The hooks through which its VM reaches it. */
struct vm_hooks machine_hooks(struct machine *machine);

/* Whether the bundled init or its helper runs in the guest. Commands and system() need it. */
bool machine_has_init(const struct machine *machine);
/* The pid of the one or the other. */
pid_t machine_init_pid(const struct machine *machine);
/* Before the machine is powered on: adds a command for init to start, and returns its pid. `argv` is copied. */
pid_t machine_add_command(struct machine *machine, const char *const *argv);
/* Only takes note of a command that has its pid. */
void machine_note_command(struct machine *machine, const char *const *argv, pid_t pid);
/* Queues a command for the guest's shell. The listener hears of its exit under the pid 0. */
bool machine_add_shell_command(struct machine *machine, const char *command, struct error *err);

/* ---- party.c ---- */

/* In place of powering on. The host has the option serve, has booted, and outlives this machine. */
void machine_join(struct machine *machine, struct machine *host);
/* Returns its party, which is made at the first call. */
struct vm_party *machine_party(struct machine *machine, bool has_input, struct error *err);
void machine_leave_party(struct machine *machine);
/* Lets go of all that is the host's, once its probes are gone. */
void machine_part(struct machine *machine);
