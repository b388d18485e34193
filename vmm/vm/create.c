/* Building a machine, and taking it apart. */
#include <time.h>

#include "vmm/boot/boot.h"
#include "vmm/channel/channel.h"
#include "vmm/devices/console.h"
#include "vmm/devices/platform.h"
#include "vmm/devices/storage.h"
#include "vmm/devices/virtio.h"
#include "vmm/history/internal.h"
#include "vmm/state/boot_cache.h"

/* 2035-01-01 00:00 UTC. It is later than any file that a guest is given, as make expects, and fits 32 bits. */
#define EMULATOR_EPOCH (UINT64_C(2051222400) * NS_PER_SECOND)

const char *vm_config_getenv(const struct vm_config *config, const char *name)
{
    for (const char *const *variable = config->environment; variable && *variable; variable++)
        if (starts_with(*variable, name) && (*variable)[strlen(name)] == '=')
            return *variable + strlen(name) + 1;
    return NULL;
}

static bool add_engine(struct vm *vm, struct error *err)
{
    const struct engine_config config = {.vm = vm,
                                         .ram = &vm->ram,
                                         .cpus = vm->config.cpus,
                                         .isa = vm->config.isa,
                                         .jit = vm->config.jit,
                                         .history = vm->config.history,
                                         .restarts = vm->config.restart != VM_RESTART_NEVER};
    vm->engine = vm->config.engine == VM_ENGINE_KVM ? kvm_engine_create(&config, err) : emu_engine_create(&config, err);
    return vm->engine != NULL;
}

static bool add_devices(struct vm *vm, struct error *err)
{
    vm->console = console_create(vm);
    rtc_add(vm);
    power_add(vm);
    if (boot_uses_bundled_init(&vm->config))
        vm->channel = channel_create(vm);
    struct pci_bus *const bus = pci_bus_create(vm);
    return storage_add(vm, bus, err) && (!vm->config.network.has_card || virtio_net_add(vm, bus, err));
}

static struct vm *assemble(const struct vm_config *config, const struct vm_hooks *hooks, struct error *err)
{
    struct vm *const vm = must_calloc(1, sizeof *vm);
    vm->config = *config;
    vm->hooks = *hooks;
    vm->cacheable = boot_cache_applies(config);
    sem_init(&vm->wake, 0, 0);
    if (ram_init(&vm->ram, config->memory, err) && add_engine(vm, err) && add_devices(vm, err) &&
        (!config->history || history_create(vm, err)))
        return vm;
    vm_destroy(vm);
    return NULL;
}

static bool power_on(struct vm *vm, const struct boot_files *files, struct error *err)
{
    struct boot_state state = {0};
    return boot_check_kernel(&vm->config, &vm->hooks, err) && boot_load(&vm->config, files, &vm->ram, &state, err) &&
           vm->engine->ops->boot(vm->engine, &state, err);
}

static struct vm *start(const struct vm_config *config, const struct vm_hooks *hooks, const struct boot_files *files,
                        struct error *err)
{
    const struct cache_key key = boot_cache_key(config, files);
    struct vm *vm = assemble(config, hooks, err);
    if (vm && vm->cacheable && boot_cache_restore(vm, &key) == RESTORE_SPOILED) {
        vm_destroy(vm);
        vm = assemble(config, hooks, err);
    }
    if (vm && !vm->restored && !power_on(vm, files, err)) {
        vm_destroy(vm);
        return NULL;
    }
    if (vm) {
        vm->boot_key = key;
        vmm_digest_boot_files(vm, files);
    }
    return vm;
}

static uint64_t power_on_date(struct vm *vm)
{
    if (vm->config.engine == VM_ENGINE_EMU)
        return EMULATOR_EPOCH;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec - vm_time(vm);
}

static bool check_config(const struct vm_config *config, struct error *err)
{
    if (config->cpus < 1 || config->cpus > VM_MAX_CPUS)
        return error_set(err, "a guest has 1 to %d vCPUs, not %u", VM_MAX_CPUS, config->cpus);
    if (config->root && !config->disk_count)
        return error_set(err, "--root needs a --disk");
    if (config->host_root && (!config->kernel.release || vm_boots_system(config)))
        return error_set(err, "--host needs Linux and the bundled init, so none of --image, --initrd and --root");
    return true;
}

struct vm *vm_create(const struct vm_config *config, const struct vm_hooks *hooks, struct error *err)
{
    struct boot_files files = {0};
    struct vm *const vm =
        check_config(config, err) && boot_files_open(&files, config, err) ? start(config, hooks, &files, err) : NULL;
    boot_files_close(&files);
    if (!vm)
        return NULL;
    vm->boot_walltime = power_on_date(vm);
    if (config->restart == VM_RESTART_AT_POWER_ON)
        history_mark_start(vm);
    vmm_vary(vm, &(struct vm_variation){config->seed, .schedule = config->schedule});
    vmm_start_run(vm);
    return vm;
}

void vm_destroy(struct vm *vm)
{
    if (!vm)
        return;
    if (vm->history)
        history_destroy(vm);
    while (vm->devices.count) {
        struct device *const device = vm->devices.items[--vm->devices.count];
        device->destroy(device);
    }
    if (vm->engine)
        vm->engine->ops->destroy(vm->engine);
    VEC_FOREACH (event, &vm->events)
        free(*event);
    VEC_FOREACH (timer, &vm->timers)
        free(*timer);
    VEC_FOREACH (input, &vm->named_inputs)
        free(input->name);
    VEC_FREE(&vm->named_inputs);
    VEC_FREE(&vm->devices);
    VEC_FREE(&vm->paged);
    text_free(&vm->start);
    map_free(&vm->stop_points);
    VEC_FREE(&vm->due);
    VEC_FREE(&vm->cleared);
    VEC_FREE(&vm->disks);
    VEC_FREE(&vm->events);
    VEC_FREE(&vm->timers);
    for (int space = 0; space < BUS_SPACE_COUNT; space++)
        VEC_FREE(&vm->bus[space]);
    ram_deinit(&vm->ram);
    sem_destroy(&vm->wake);
    free(vm);
}

uint64_t vm_boot_walltime(const struct vm *vm)
{
    return vm->boot_walltime;
}

bool vmm_in_cached_boot(const struct vm *vm)
{
    return vm_runs_commands(&vm->config) && !vm->config.from_boot && channel_booting(vm->channel);
}

void vmm_note_stored(struct vm *vm, uint64_t size)
{
    vm->bytes_stored += size;
}

bool vm_may_hold_writes(const struct vm *vm)
{
    return storage_is_writable(&vm->config) && vm->inputs.of_kind[INPUT_STORAGE] != 0;
}

void vmm_transfer(struct vm *vm, struct snapshot *snapshot)
{
    vm->engine->ops->transfer(vm->engine, snapshot);
    VEC_FOREACH (device, &vm->devices)
        if ((*device)->transfer)
            (*device)->transfer(*device, snapshot);
    VEC_FOREACH (event, &vm->events)
        SNAPSHOT_FIELD(snapshot, (*event)->when);
}
