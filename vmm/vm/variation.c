/* When a run's seed and its hostile schedule come into force. */
#include "vmm/vm/internal.h"

void vmm_vary(struct vm *vm, const struct vm_variation *variation)
{
    const bool has_delays = variation->observer || (variation->schedule && variation->schedule->count);
    vm->config.seed = variation->seed;
    vm->delays = (struct delays){.observer = variation->observer};
    if (variation->schedule)
        vm->delays.schedule = *variation->schedule;
    vm->engine->delays = has_delays ? &vm->delays : NULL;
    if (vm->engine->ops->delays_changed)
        vm->engine->ops->delays_changed(vm->engine);
}

void vmm_reseed(struct vm *vm)
{
    if (vm->engine->ops->reseed)
        vm->engine->ops->reseed(vm->engine, vm->config.seed);
    VEC_FOREACH (device, &vm->devices)
        if ((*device)->reseed)
            (*device)->reseed(*device);
}

/* The bundled init's boot is the same for every seed, so that one saved boot serves them all. */
void vmm_start_run(struct vm *vm)
{
    if (vm_runs_commands(&vm->config))
        return;
    vmm_reseed(vm);
    if (vm->config.kernel.release)
        vm->delays.state.phase = DELAYS_AWAIT_SYSTEM_CALL;
    else if (vm->engine->delays)
        vm->engine->ops->begin_delays(vm->engine);
}
