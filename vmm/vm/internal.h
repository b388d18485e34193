/*
 * The machine's own state, for the files that implement vm.h.
 *
 * In this folder, create.c builds a machine, run.c runs it and fires its timers, bus.c routes accesses to devices,
 * vcpu.c and debugging.c pass requests on to the engine, and changes.c alters the guest. Beside it, memory/ holds RAM
 * and reads it through the page tables, boot/ loads a kernel, channel/ talks to the bundled init, state/ saves,
 * restores, digests and dumps the machine, history/ takes it back in time, and chaos/ has its hostile schedules.
 */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "base/cache.h"
#include "base/vec.h"
#include "vmm/chaos/delays.h"
#include "vmm/device.h"
#include "vmm/engine.h"

struct boot_files;

struct bus_range {
    uint64_t start, size;
    bus_fn *handle;
    void *context;
};

struct device_event {
    uint64_t when;
    void (*fire)(void *context);
    void *context;
};

struct vm_timer {
    uint64_t when, period;
    uint32_t cpu;
    vm_hit_fn *fire;
    void *context;
    bool of_debugger;
};

/* Digests of what the guest was given since power-on. */
struct input_digests {
    uint64_t all;
    uint64_t of_kind[INPUT_KIND_COUNT];
};

struct named_input {
    char *name;
    const uint64_t *digest;
};

struct vm {
    struct vm_config config;
    struct vm_hooks hooks;
    struct ram ram;
    struct engine *engine;

    VEC(struct device *) devices;
    VEC(struct bus_range) bus[BUS_SPACE_COUNT];
    VEC(struct device_event *) events;
    VEC(struct vm_timer *) timers;
    struct serial_console *console;
    struct channel *channel; /* NULL without the bundled init */

    struct vm_history *history; /* NULL unless the configuration asks for one */
    VEC(struct versions *) paged;
    struct text start; /* the state to which vm_restart goes back; empty until it has been reached */
    struct delays delays;
    struct vm_debugger debugger;
    struct map stop_points;
    uint64_t hit_number;
    bool in_shared_hit;
    VEC(struct vm_breakpoint *) due, cleared; /* in a hit of several breakpoints */
    VEC(const struct disk *) disks;

    bool in_engine;
    uint64_t deadline; /* of the engine's present run */
    bool stop_requested;
    bool stop_pending; /* the guest or a device has ended the run, which outranks stop_requested */
    enum vm_stop stop;
    uint32_t stop_cpu;
    struct error failure;
    atomic_bool interrupted, poked;
    sem_t wake; /* ends an idle sleep */

    uint64_t boot_walltime;
    uint64_t pace_host, pace_guest; /* with realtime, a host time and the guest time that matches it */

    struct cache_key boot_key; /* covers everything that shapes the boot */
    uint64_t own_files_digest, initrd_digest;
    struct input_digests inputs;
    VEC(struct named_input) named_inputs;
    uint64_t bytes_stored;
    size_t breakpoint_count;
    bool cacheable; /* nothing outside boot_key has reached the guest, so it may be saved */
    bool restored;
};

/* Called from a bus access, ends vm_run once that instruction is complete. Of several reasons the first is kept. */
void vmm_stop(struct vm *vm, struct vcpu *cpu, enum vm_stop reason);
void vmm_digest_boot_files(struct vm *vm, const struct boot_files *files);
/* Takes the seed and the schedule of the next run. */
void vmm_vary(struct vm *vm, const struct vm_variation *variation);
/* The machine has been powered on, or has restarted: does what depends on the variation and is due by then. */
void vmm_start_run(struct vm *vm);
void vmm_reseed(struct vm *vm);
/* Saves or restores the state of the engine and the devices. RAM is not included. */
void vmm_transfer(struct vm *vm, struct snapshot *snapshot);

/* Returns the length of a guest's string up to its first control character. That much is safe to put in a message. */
static inline size_t printable_length(const char *string)
{
    size_t length = 0;
    while ((uint8_t)string[length] >= ' ' && string[length] != '\x7f')
        length++;
    return length;
}
