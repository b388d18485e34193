/* Runs that all start from one checkpoint, and differ in their seeds and schedules. Translated code is kept. */
#include "vmm/history/internal.h"

static void transfer_start(struct vm *vm, struct snapshot *snapshot)
{
    history_transfer_state(vm, snapshot);
    vm->engine->ops->transfer_observations(vm->engine, snapshot);
}

void history_mark_start(struct vm *vm)
{
    struct snapshot snapshot = {0};
    VEC_FOREACH (versions, &vm->paged)
        versions_begin(*versions);
    vm->engine->ops->forget_translations(vm->engine);
    transfer_start(vm, &snapshot);
    vm->start = snapshot.output;
}

void vm_restart(struct vm *vm, const struct vm_variation *variation)
{
    struct snapshot snapshot = {.restoring = true, .input = {(const uint8_t *)vm->start.data, vm->start.length}};
    vmm_vary(vm, variation);
    if (!vm->start.length)
        return;
    vm->cacheable = false;
    VEC_FOREACH (versions, &vm->paged)
        versions_restore(*versions, NULL);
    transfer_start(vm, &snapshot);
    vm->stop_requested = vm->engine->expects_breakpoints = false;
    VEC_FOREACH (device, &vm->devices)
        if ((*device)->restart)
            (*device)->restart(*device);
    if (vm->config.restart == VM_RESTART_AT_INIT)
        vmm_reseed(vm);
    vmm_start_run(vm);
}
