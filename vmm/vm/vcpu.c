/* The parts of vm.h that the engine answers. */
#include "vmm/vm/internal.h"

struct vcpu *vm_cpu(struct vm *vm, uint32_t index)
{
    return vm->engine->cpus[index];
}

uint64_t vcpu_ask_for_register(struct vcpu *cpu, enum vm_register which)
{
    return cpu->vm->engine->ops->cpu_register(cpu, which);
}

bool vcpu_float_registers(struct vcpu *cpu, struct vm_float_registers *out)
{
    return cpu->vm->engine->ops->cpu_float_registers(cpu, out);
}

bool vcpu_online(struct vcpu *cpu)
{
    return cpu->vm->engine->ops->cpu_online(cpu);
}

uint64_t vm_time(struct vm *vm)
{
    return vm->engine->ops->time(vm->engine);
}

uint64_t vcpu_time(struct vcpu *cpu)
{
    const struct engine_ops *const ops = cpu->vm->engine->ops;
    return ops->cpu_time ? ops->cpu_time(cpu) : vm_time(cpu->vm);
}

uint64_t vm_latest_time(struct vm *vm)
{
    uint64_t latest = 0;
    for (uint32_t i = 0; i < vm->config.cpus; i++)
        latest = MAX(latest, vcpu_time(vm_cpu(vm, i)));
    return latest;
}

bool vcpu_instructions(struct vcpu *cpu, uint64_t *count)
{
    const struct engine_ops *const ops = cpu->vm->engine->ops;
    *count = ops->cpu_instructions ? ops->cpu_instructions(cpu) : 0;
    return ops->cpu_instructions;
}

uint32_t vcpu_swap_nesting(struct vcpu *cpu, uint32_t depth)
{
    const struct engine_ops *const ops = cpu->vm->engine->ops;
    if (!ops->cpu_swap_nesting)
        return 0;
    const bool repeats = cpu->vm->in_shared_hit && cpu->swap.hit == cpu->vm->hit_number;
    const uint32_t after = repeats ? MAX(depth, cpu->swap.after) : depth, before = ops->cpu_swap_nesting(cpu, after);
    cpu->swap = (struct nesting_swap){cpu->vm->hit_number, repeats ? cpu->swap.before : before, after};
    return cpu->swap.before;
}

bool vm_breakpoints_visible(const struct vm *vm)
{
    return vm->engine->ops->visible_breakpoints;
}

void vm_get_stats(struct vm *vm, struct vm_stats *stats)
{
    *stats = (struct vm_stats){.time = vm_latest_time(vm)};
    vm->engine->ops->get_stats(vm->engine, stats);
    stats->restored = vm->restored;
    stats->bytes_stored = vm->bytes_stored;
}
