/*
 * The machine's own state, for the files that implement vm.h.
 *
 * vm.c builds it, run.c keeps its time, bus.c routes accesses to devices, memory.c reads the guest through its page
 * tables, boot/ loads a kernel, channel/ talks to the bundled init, and boot_cache.c saves and restores all of it.
 */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "base/cache.h"
#include "base/vec.h"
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

    bool in_engine;
    uint64_t deadline; /* of the engine's present run */
    bool stop_requested;
    bool stop_pending; /* by the guest or a device; it outranks a request */
    enum vm_stop stop;
    uint32_t stop_cpu;
    struct error failure;
    atomic_bool interrupted;
    sem_t wake; /* ends an idle sleep */

    uint64_t boot_walltime;
    uint64_t pace_host, pace_guest; /* two times that realtime keeps level */

    struct cache_key boot_key; /* of all that shapes the boot */
    uint64_t own_files_digest, initrd_digest;
    struct input_digests inputs;
    VEC(struct named_input) named_inputs;
    uint64_t bytes_stored;
    size_t breakpoint_count;
    bool cacheable; /* still the machine that boot_key describes */
    bool restored;
};

/* Whether the bundled init is there and stays: with a root it only finds that disk and hands over. */
static inline bool machine_runs_commands(const struct vm_config *config)
{
    return config->kernel.release && !config->initrd && !config->root;
}

/* From a bus access: ends vm_run when that instruction is complete. The first reason stands. */
void machine_stop(struct vm *vm, struct vcpu *cpu, enum vm_stop reason);
/* Adds to vm_input_digest. Unlike machine_note_input, it leaves the machine cacheable. */
void machine_digest_input(struct vm *vm, enum input_kind kind, const void *data, size_t size);
void machine_digest_boot_files(struct vm *vm, const struct boot_files *files);
/* All but RAM. */
void machine_transfer(struct vm *vm, struct snapshot *snapshot);

/* How much of a string from the guest can go into a message: up to its first control character. */
static inline size_t printable_length(const char *string)
{
    size_t length = 0;
    while ((uint8_t)string[length] >= ' ' && string[length] != '\x7f')
        length++;
    return length;
}
