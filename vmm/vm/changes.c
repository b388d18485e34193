/* Changes to the guest by whoever observes it. Each is an intervention, which a replay repeats. */
#include <inttypes.h>

#include "vmm/history/internal.h"
#include "vmm/x86.h"

struct memory_change {
    uint64_t address;
    uint8_t bytes[VM_PAGE_SIZE]; /* as many as the data has */
};

struct register_change {
    uint64_t cpu;
    struct vm_registers registers;
};

struct clock_change {
    uint64_t cpu, duration;
};

static void change_memory(struct vm *vm, struct span data)
{
    const struct memory_change *const change = (const void *)data.data;
    const size_t size = data.size - offsetof(struct memory_change, bytes);
    if (vm->engine->ops->before_access)
        vm->engine->ops->before_access(vm->engine, change->address, size, OUTSIDE_CHANGE);
    memcpy(vm->ram.base + change->address, change->bytes, size);
}

bool vm_write_physical(struct vm *vm, uint64_t address, const void *data, size_t size, struct error *err)
{
    struct memory_change change;
    if (!ram_at(&vm->ram, address, size) || !range_within(address % VM_PAGE_SIZE, size, VM_PAGE_SIZE))
        return error_set(err, "there is no RAM at %#" PRIx64, address);
    change.address = address;
    memcpy(change.bytes, data, size);
    return history_intervene(vm, INTERVENTION_BY_OBSERVER, change_memory,
                             (struct span){(const uint8_t *)&change, offsetof(struct memory_change, bytes) + size},
                             err);
}

bool vcpu_get_registers(struct vcpu *cpu, struct vm_registers *out, struct error *err)
{
    *out = (struct vm_registers){
        .rip = vcpu_register(cpu, VM_RIP),
        .rflags = vcpu_register(cpu, VM_RFLAGS),
        .fs_base = vcpu_register(cpu, VM_FS_BASE),
        .gs_base = vcpu_register(cpu, VM_GS_BASE),
    };
    memcpy(out->gpr, cpu->gpr, sizeof out->gpr);
    return vcpu_float_registers(cpu, &out->floats) || error_errno(err, "cannot read the floating-point registers");
}

static void change_registers(struct vm *vm, struct span data)
{
    const struct register_change *const change = (const void *)data.data;
    vm->engine->ops->cpu_set_registers(vm_cpu(vm, change->cpu), &change->registers);
}

bool vcpu_set_registers(struct vcpu *cpu, const struct vm_registers *registers, struct error *err)
{
    const uint64_t writable_flags = RFLAGS_STATUS | RFLAGS_TF | RFLAGS_IF | RFLAGS_DF | RFLAGS_RF | RFLAGS_AC;
    const uint64_t addresses[] = {registers->rip, registers->fs_base, registers->gs_base};
    const uint32_t address_bits = vcpu_register(cpu, VM_CR4) & CR4_LA57 ? 57 : 48;
    for (size_t i = 0; i < ARRAY_LEN(addresses); i++)
        if ((uint64_t)sign_extend(addresses[i], address_bits) != addresses[i])
            return error_set(err, "%#" PRIx64 " is not a canonical address", addresses[i]);
    if ((registers->rflags ^ vcpu_register(cpu, VM_RFLAGS)) & ~writable_flags || registers->floats.mxcsr > UINT16_MAX)
        return error_set(err, "that would change a reserved or privileged flag");
    const struct register_change change = {cpu->index, *registers};
    return history_intervene(cpu->vm, INTERVENTION_BY_OBSERVER, change_registers,
                             (struct span){(const uint8_t *)&change, sizeof change}, err);
}

void vcpu_set_gpr(struct vcpu *cpu, enum vm_gpr which, uint64_t value)
{
    struct vm_registers registers;
    struct error err;
    const bool known = vcpu_get_registers(cpu, &registers, &err);
    registers.gpr[which] = value;
    if (!known || !vcpu_set_registers(cpu, &registers, &err))
        vmm_fail(cpu->vm, "%s", err.message);
}

static void change_clock(struct vm *vm, struct span data)
{
    const struct clock_change *const change = (const void *)data.data;
    vm->engine->ops->cpu_stall(vm_cpu(vm, change->cpu), change->duration);
}

void vcpu_stall(struct vcpu *cpu, uint64_t duration)
{
    const struct clock_change change = {cpu->index, duration};
    struct error err;
    if (!history_intervene(cpu->vm, INTERVENTION_BY_OBSERVER, change_clock,
                           (struct span){(const uint8_t *)&change, sizeof change}, &err))
        vmm_fail(cpu->vm, "%s", err.message);
}
