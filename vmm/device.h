/* What a device gets from the machine. Devices run one at a time, from a bus access or an event, and never block. */
#pragma once

#include "vmm/memory/ram.h"
#include "vmm/state/snapshot.h"
#include "vmm/vm.h"

struct disk;

/* IOAPIC pins. The firmware tables route INTA of PCI slot n to PCI_IRQ(n), level-triggered and active high. */
#define CONSOLE_IRQ 4
#define DOORBELL_IRQ 3
#define PCI_SLOTS 32
#define PCI_IRQ(slot) (16 + (slot) % 8)

/* Ports that the tables leave to PCI BARs. Configuration space is at ports 0xcf8 and 0xcfc only. */
#define PCI_PORTS_START 0xc000
#define PCI_PORTS_END 0x10000

static inline bool vmm_has_pci(const struct vm_config *config)
{
    return config->disk_count || config->share_count || config->host_root || config->network.has_card;
}

/* A device embeds this. The machine owns it once added, and saves devices in the order in which they were added. */
struct device {
    void (*transfer)(struct device *device, struct snapshot *snapshot); /* optional */
    void (*destroy)(struct device *device);
    /* Optional. A replay has reached the present, or else a new future starts here. */
    void (*leave_past)(struct device *device, bool new_future);
    /* Optional. After vm_restart has restored it: forgets what the last run has left on the host's side. */
    void (*restart)(struct device *device);
    /* Optional. The configuration's seed comes into force. Until then it is 0. */
    void (*reseed)(struct device *device);
    /* Optional. Takes what has come from the host since vmm_poke. It counts as a change from outside. */
    void (*attend)(struct device *device);
};

void vmm_add_device(struct vm *vm, struct device *device);
/* From any thread: has `attend` called soon, with every vCPU standing still. */
void vmm_poke(struct vm *vm);

enum bus_space {
    BUS_PORT,
    BUS_MMIO,
    BUS_SPACE_COUNT,
};

/* An access lies wholly inside its range. */
struct bus_access {
    struct vcpu *cpu;
    uint64_t offset; /* from the range's start */
    uint32_t size;   /* 1, 2, 4 or 8 */
    bool write;
    uint64_t value; /* written, or to be set by a read: it starts as all ones, and is cut to `size` */
};

typedef void bus_fn(void *context, struct bus_access *access);

/*
 * Routes every access to a range of ports or MMIO addresses to `handle`. A range cannot move, so the PCI bus claims its
 * whole windows and decodes the BARs itself.
 */
void vmm_claim(struct vm *vm, enum bus_space space, uint64_t start, uint64_t size, bus_fn *handle, void *context);

void vmm_set_irq(struct vm *vm, uint32_t pin, bool level);
void vmm_send_msi(struct vm *vm, uint64_t address, uint32_t data);

const struct vm_config *vmm_config(const struct vm *vm);
const struct ram *vmm_ram(struct vm *vm);
/* A device must call this before it writes to RAM, or reads data from there. */
void vmm_before_dma(struct vm *vm, uint64_t physical, uint64_t size, bool write);

/*
 * Makes an event, which calls `fire` at the guest time that vmm_schedule gives it. The machine saves the times of
 * all events. It stops every vCPU to fire one, so work that can be done inside a bus access, which is just as
 * reproducible, is better done there.
 */
struct device_event *vmm_add_event(struct vm *vm, void (*fire)(void *context), void *context);
/* Replaces the event's time; VM_NEVER cancels it. */
void vmm_schedule(struct vm *vm, struct device_event *event, uint64_t when);
bool vmm_is_scheduled(const struct device_event *event);

/* Ends vm_run with VM_STOP_ERROR: the host failed, or the guest broke a device's rules beyond repair. */
PRINTF_LIKE(2) void vmm_fail(struct vm *vm, const char *format, ...);
/* Counts a request, and returns how much longer a hostile schedule wants it to take. */
uint64_t vmm_disk_lateness(struct vm *vm, uint32_t disk);
/* Returns the disk in the same place of the machine `beneath`, or NULL. */
const struct disk *vmm_add_disk(struct vm *vm, const struct disk *disk);
/* For vm_stats: the guest has sent this much to a disk or a share. */
void vmm_note_stored(struct vm *vm, uint64_t size);

enum input_kind {
    INPUT_COMMANDS, /* of -c and system() */
    INPUT_MODULES,
    INPUT_STDIN,
    INPUT_PLAN,
    INPUT_STORAGE,
    INPUT_PACKETS,
    INPUT_KIND_COUNT,
};

/* Adds what the guest was given from the host to vm_input_digest. A machine that has had any is never cached. */
void vmm_note_input(struct vm *vm, enum input_kind kind, const void *data, size_t size);
/* The same for an input that follows from the boot cache's key, so the machine stays cacheable. */
void vmm_digest_input(struct vm *vm, enum input_kind kind, const void *data, size_t size);
/* The one or the other: only a system's boot is cached by its disks. */
void vmm_note_disk_input(struct vm *vm, const void *data, size_t size);
/* Whether the guest boots unwatched. Nothing from outside may reach it then, since the boot cache may stand in. */
bool vmm_in_cached_boot(const struct vm *vm);
/* Has vm_visit_inputs report a digest that a device keeps up to date. The name is copied. */
void vmm_name_input(struct vm *vm, const char *name, const uint64_t *digest);

/* ---- History: see history.h ---- */

enum answer_kind {
    ANSWER_OF_INPUT,
    ANSWER_OF_QUESTION,
    ANSWER_OF_CHANGE, /* the host has done something that cannot be undone */
};

/*
 * Whatever a device asks of the host that may get another answer next time, it logs. In the past it recalls the answer
 * instead, and elsewhere vmm_recall_answer returns false. `result` is the size of the data, or negative if there is
 * none.
 */
bool vmm_recall_answer(struct vm *vm, void *data, size_t room, ptrdiff_t *result);
void vmm_log_answer(struct vm *vm, enum answer_kind kind, const void *data, ptrdiff_t result);
/* Calls hooks.input in that way. */
ptrdiff_t vmm_read_input(struct vm *vm, void *data, size_t size);
