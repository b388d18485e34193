/* Between devices and the engine: ports, MMIO and interrupts. */
#include "vmm/vm/internal.h"

void vmm_add_device(struct vm *vm, struct device *device)
{
    VEC_PUSH(&vm->devices, device);
}

void vmm_claim(struct vm *vm, enum bus_space space, uint64_t start, uint64_t size, bus_fn *handle, void *context)
{
    VEC_PUSH(&vm->bus[space], (struct bus_range){start, size, handle, context});
}

static uint64_t dispatch(struct vcpu *cpu, enum bus_space space, uint64_t address, uint32_t size, bool write,
                         uint64_t value)
{
    const uint64_t mask = size < sizeof mask ? (UINT64_C(1) << size * 8) - 1 : UINT64_MAX;
    struct bus_access access = {.cpu = cpu, .size = size, .write = write, .value = value & mask};
    VEC_FOREACH (range, &cpu->vm->bus[space]) {
        access.offset = address - range->start;
        if (range_within(access.offset, size, range->size)) {
            range->handle(range->context, &access);
            break;
        }
    }
    return access.value & mask;
}

uint32_t vmm_port_read(struct vcpu *cpu, uint16_t port, uint32_t size)
{
    return dispatch(cpu, BUS_PORT, port, size, false, UINT64_MAX);
}

void vmm_port_write(struct vcpu *cpu, uint16_t port, uint32_t size, uint32_t value)
{
    dispatch(cpu, BUS_PORT, port, size, true, value);
}

uint64_t vmm_mmio_read(struct vcpu *cpu, uint64_t address, uint32_t size)
{
    return dispatch(cpu, BUS_MMIO, address, size, false, UINT64_MAX);
}

void vmm_mmio_write(struct vcpu *cpu, uint64_t address, uint32_t size, uint64_t value)
{
    dispatch(cpu, BUS_MMIO, address, size, true, value);
}

void vmm_set_irq(struct vm *vm, uint32_t pin, bool level)
{
    vm->engine->ops->set_irq(vm->engine, pin, level);
}

void vmm_send_msi(struct vm *vm, uint64_t address, uint32_t data)
{
    vm->engine->ops->send_msi(vm->engine, address, data);
}

const struct vm_config *vmm_config(const struct vm *vm)
{
    return &vm->config;
}

const struct ram *vmm_ram(struct vm *vm)
{
    return &vm->ram;
}

void vmm_before_dma(struct vm *vm, uint64_t physical, uint64_t size, bool write)
{
    if (vm->engine->ops->before_access)
        vm->engine->ops->before_access(vm->engine, physical, size, write ? DEVICE_WRITE : DEVICE_READ);
}

void vmm_add_versions(struct vm *vm, struct versions *versions)
{
    VEC_PUSH(&vm->paged, versions);
}

const struct disk *vmm_add_disk(struct vm *vm, const struct disk *disk)
{
    VEC_PUSH(&vm->disks, disk);
    return vm->config.beneath ? vm->config.beneath->disks.items[vm->disks.count - 1] : NULL;
}
