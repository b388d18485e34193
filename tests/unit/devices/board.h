/*
 * A machine that is only a bus and some RAM, with a driver for its first virtio device. It defines the functions of
 * vmm/device.h in the real machine's stead, so it is a header: one program includes it once.
 */
#pragma once

#include <linux/virtio_config.h>
#include <linux/virtio_pci.h>
#include <linux/virtio_ring.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"
#include "vmm/devices/pci.h"
#include "vmm/devices/storage.h"
#include "vmm/disk_image.h"
#include "vmm/history.h"
#include "vmm/history/versions.h"

#define BOARD_RAM_SIZE (64 * KIB)
#define BOARD_SLOT 1
#define BOARD_QUEUE_SIZE 8
#define BOARD_DESCRIPTORS 0x000
#define BOARD_AVAILABLE 0x100
#define BOARD_USED 0x200

struct vm {
    struct ram ram;
    struct device *devices[PCI_SLOTS];
    size_t device_count;
    struct {
        uint64_t start, size;
        bus_fn *handle;
        void *context;
    } claims[BUS_SPACE_COUNT];
    uint32_t pins;
    uint32_t msi_count, msi_data;
    char failure[256];
    struct vm_config config;
    struct vm_disk disk;
    struct disk_image *image;
    uint64_t time;
    struct device_event {
        void (*fire)(void *context);
        void *context;
        uint64_t when;
    } event;
};

void vmm_add_device(struct vm *vm, struct device *device)
{
    vm->devices[vm->device_count++] = device;
}

void vmm_claim(struct vm *vm, enum bus_space space, uint64_t start, uint64_t size, bus_fn *handle, void *context)
{
    vm->claims[space] = (__typeof__(vm->claims[0])){start, size, handle, context};
}

void vmm_set_irq(struct vm *vm, uint32_t pin, bool level)
{
    vm->pins = (vm->pins & ~(1u << pin)) | (uint32_t)level << pin;
}

void vmm_send_msi(struct vm *vm, __attribute__((unused)) uint64_t address, uint32_t data)
{
    vm->msi_count++;
    vm->msi_data = data;
}

const struct ram *vmm_ram(struct vm *vm)
{
    return &vm->ram;
}

/* The board keeps no history. */
void vmm_add_versions(__attribute__((unused)) struct vm *vm, __attribute__((unused)) struct versions *versions)
{
}

bool vm_in_past(__attribute__((unused)) const struct vm *vm)
{
    return false;
}

bool vmm_recall_answer(__attribute__((unused)) struct vm *vm, __attribute__((unused)) void *data,
                       __attribute__((unused)) size_t room, __attribute__((unused)) ptrdiff_t *result)
{
    return false;
}

void vmm_log_answer(__attribute__((unused)) struct vm *vm, __attribute__((unused)) enum answer_kind kind,
                    __attribute__((unused)) const void *data, __attribute__((unused)) ptrdiff_t result)
{
}

void vmm_before_dma(struct vm *vm, uint64_t physical, uint64_t size, __attribute__((unused)) bool write)
{
    if (!ram_at(&vm->ram, physical, size))
        abort();
}

void vmm_fail(struct vm *vm, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(vm->failure, sizeof vm->failure, format, args);
    va_end(args);
}

void vmm_name_input(__attribute__((unused)) struct vm *vm, __attribute__((unused)) const char *name,
                    __attribute__((unused)) const uint64_t *digest)
{
}

void vmm_note_input(__attribute__((unused)) struct vm *vm, __attribute__((unused)) enum input_kind kind,
                    __attribute__((unused)) const void *data, __attribute__((unused)) size_t size)
{
}

void vmm_note_disk_input(__attribute__((unused)) struct vm *vm, __attribute__((unused)) const void *data,
                         __attribute__((unused)) size_t size)
{
}

const struct disk *vmm_add_disk(__attribute__((unused)) struct vm *vm, __attribute__((unused)) const struct disk *disk)
{
    return NULL;
}

uint64_t vmm_disk_lateness(__attribute__((unused)) struct vm *vm, __attribute__((unused)) uint32_t disk)
{
    return 0;
}

void vmm_note_stored(__attribute__((unused)) struct vm *vm, __attribute__((unused)) uint64_t size)
{
}

const struct vm_config *vmm_config(const struct vm *vm)
{
    return &vm->config;
}

struct device_event *vmm_add_event(struct vm *vm, void (*fire)(void *context), void *context)
{
    vm->event = (struct device_event){fire, context, VM_NEVER};
    return &vm->event;
}

void vmm_schedule(__attribute__((unused)) struct vm *vm, struct device_event *event, uint64_t when)
{
    event->when = when;
}

bool vmm_is_scheduled(const struct device_event *event)
{
    return event->when != VM_NEVER;
}

uint64_t vm_time(struct vm *vm)
{
    return vm->time;
}

/* Lets time pass until the device has nothing more to do. */
static inline void board_wait(struct vm *vm)
{
    while (vm->event.fire && vmm_is_scheduled(&vm->event)) {
        vm->time = vm->event.when;
        vm->event.when = VM_NEVER;
        vm->event.fire(vm->event.context);
    }
}

uint64_t vm_boot_walltime(__attribute__((unused)) const struct vm *vm)
{
    return NS_PER_SECOND;
}

/* It has one disk at most, whose image it opens. After a failure too, it must be destroyed. */
static inline bool board_create(struct vm *vm, const struct vm_config *config, struct error *err)
{
    *vm = (struct vm){.ram = {.base = must_calloc(1, BOARD_RAM_SIZE), .low_size = BOARD_RAM_SIZE}, .config = *config};
    if (config->disk_count) {
        vm->disk = config->disks[0];
        vm->disk.image = vm->image = disk_image_open(vm->disk.path, vm->disk.writable, err);
        vm->config.disks = &vm->disk;
    }
    return (!config->disk_count || (vm->image && disk_image_lock(vm->image, err))) &&
           storage_add(vm, pci_bus_create(vm), err);
}

static inline void board_destroy(struct vm *vm)
{
    for (size_t i = 0; i < vm->device_count; i++)
        vm->devices[i]->destroy(vm->devices[i]);
    disk_image_close(vm->image);
    free(vm->ram.base);
    *vm = (struct vm){0};
}

static inline uint64_t board_access(struct vm *vm, enum bus_space space, uint64_t address, uint32_t size, bool write,
                                    uint64_t value)
{
    const uint64_t mask = UINT64_MAX >> (64 - 8 * size);
    struct bus_access access = {.offset = address - vm->claims[space].start,
                                .size = size,
                                .write = write,
                                .value = write ? value & mask : mask};
    if (range_within(access.offset, size, vm->claims[space].size))
        vm->claims[space].handle(vm->claims[space].context, &access);
    return access.value & mask;
}

static inline uint32_t board_config(struct vm *vm, uint32_t offset, uint32_t size, bool write, uint32_t value)
{
    board_access(vm, BUS_PORT, 0xcf8, 4, true, 0x80000000u | BOARD_SLOT << 11 | (offset & 0xfc));
    return (uint32_t)board_access(vm, BUS_PORT, 0xcfc + offset % 4, size, write, value);
}

/* The offset of the capability with this ID, and for virtio's own with this type. */
static inline uint32_t board_capability(struct vm *vm, uint8_t id, uint8_t type)
{
    uint32_t at = board_config(vm, PCI_CAPABILITY_LIST, 1, false, 0);
    while (at && (board_config(vm, at, 1, false, 0) != id ||
                  (id == PCI_CAP_ID_VNDR && board_config(vm, at + VIRTIO_PCI_CAP_CFG_TYPE, 1, false, 0) != type)))
        at = board_config(vm, at + PCI_CAP_LIST_NEXT, 1, false, 0);
    return at;
}

static inline uint64_t board_region(struct vm *vm, uint8_t type)
{
    return board_config(vm, PCI_BASE_ADDRESS_0, 4, false, 0) +
           (uint64_t)board_config(vm, board_capability(vm, PCI_CAP_ID_VNDR, type) + VIRTIO_PCI_CAP_OFFSET, 4, false, 0);
}

static inline void board_set(struct vm *vm, uint32_t field, uint32_t size, uint64_t value)
{
    board_access(vm, BUS_MMIO, board_region(vm, VIRTIO_PCI_CAP_COMMON_CFG) + field, size, true, value);
}

/* Resets the device and starts queue 0. */
static inline void board_start(struct vm *vm)
{
    memset(vm->ram.base, 0, BOARD_RAM_SIZE);
    vm->failure[0] = '\0';
    board_set(vm, VIRTIO_PCI_COMMON_STATUS, 1, 0);
    board_set(vm, VIRTIO_PCI_COMMON_GFSELECT, 4, 1);
    board_set(vm, VIRTIO_PCI_COMMON_GF, 4, 1u << (VIRTIO_F_VERSION_1 - 32));
    board_set(vm, VIRTIO_PCI_COMMON_Q_SIZE, 2, BOARD_QUEUE_SIZE);
    board_set(vm, VIRTIO_PCI_COMMON_Q_DESCLO, 8, BOARD_DESCRIPTORS);
    board_set(vm, VIRTIO_PCI_COMMON_Q_AVAILLO, 8, BOARD_AVAILABLE);
    board_set(vm, VIRTIO_PCI_COMMON_Q_USEDLO, 8, BOARD_USED);
    board_set(vm, VIRTIO_PCI_COMMON_Q_ENABLE, 2, 1);
    board_set(vm, VIRTIO_PCI_COMMON_STATUS, 1, VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK);
}

/* Announces the chain that starts at descriptor 0. */
static inline void board_submit(struct vm *vm)
{
    ((struct vring_avail *)(vm->ram.base + BOARD_AVAILABLE))->idx++;
    board_access(vm, BUS_MMIO, board_region(vm, VIRTIO_PCI_CAP_NOTIFY_CFG), 2, true, 0);
    board_wait(vm);
}
