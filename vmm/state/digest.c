/* Digests by which a user can tell that two runs were the same. */
#include <xxhash.h>

#include "base/build_id.h"
#include "vmm/boot/boot.h"
#include "vmm/vm/internal.h"

static uint64_t add_string(uint64_t digest, const char *string)
{
    return string ? XXH3_64bits_withSeed(string, strlen(string) + 1, digest) : digest;
}

static uint64_t add_span(uint64_t digest, struct span bytes)
{
    return bytes.size ? XXH3_64bits_withSeed(bytes.data, bytes.size, digest) : digest;
}

void vmm_digest_input(struct vm *vm, enum input_kind kind, const void *data, size_t size)
{
    vm->inputs.all = XXH3_64bits_withSeed(data, size, vm->inputs.all);
    vm->inputs.of_kind[kind] = add_span(vm->inputs.of_kind[kind], (struct span){data, size});
}

void vmm_note_input(struct vm *vm, enum input_kind kind, const void *data, size_t size)
{
    vm->cacheable = false;
    vmm_digest_input(vm, kind, data, size);
}

void vmm_note_disk_input(struct vm *vm, const void *data, size_t size)
{
    vm->cacheable &= vm_boots_system(&vm->config);
    vmm_digest_input(vm, INPUT_STORAGE, data, size);
}

void vmm_name_input(struct vm *vm, const char *name, const uint64_t *digest)
{
    VEC_PUSH(&vm->named_inputs, (struct named_input){must_strdup(name), digest});
}

void vmm_digest_boot_files(struct vm *vm, const struct boot_files *files)
{
    vm->own_files_digest = add_span(add_span(add_string(0, build_id_vmm), files->init), files->busybox);
    vm->initrd_digest = files->initrd_digest;
}

static uint64_t seed_digest(const struct vm *vm)
{
    const struct chaos_schedule *const schedule = &vm->delays.schedule;
    return add_span(XXH3_64bits(&vm->config.seed, sizeof vm->config.seed),
                    (struct span){(const uint8_t *)schedule->delays, schedule->count * sizeof *schedule->delays});
}

uint64_t vm_input_digest(struct vm *vm)
{
    const uint64_t parts[] = {vm->boot_key.hash[0], vm->boot_key.hash[1], seed_digest(vm), vm->inputs.all};
    return XXH3_64bits(parts, sizeof parts);
}

static uint64_t machine_digest(const struct vm_config *config)
{
    const uint64_t numbers[] = {
        config->cpus,      config->memory,      config->kernel_slide != 0, config->console_shell,
        config->host_root, config->share_count, config->disk_count,        config->isa,
    };
    const uint64_t digest =
        add_string(add_string(XXH3_64bits(numbers, sizeof numbers), config->append ?: ""), config->root);
    return add_string(digest, config->image_line) + config->network.has_card;
}

static uint64_t environment_digest(const struct vm_config *config)
{
    uint64_t digest = 0;
    for (const char *const *variable = config->environment; variable && *variable; variable++)
        digest = add_string(digest, *variable);
    return digest;
}

void vm_visit_inputs(struct vm *vm, vm_input_fn *visit, void *context)
{
    const struct vm_config *const config = &vm->config;
    const uint64_t *const of_kind = vm->inputs.of_kind;
    const struct {
        const char *name;
        uint64_t digest;
    } inputs[] = {
        {"vdtrace", vm->own_files_digest},
        {"kernel", config->kernel.digest},
        {"initrd", vm->initrd_digest},
        {"machine", machine_digest(config)},
        {"seed", seed_digest(vm)},
        {"commands", of_kind[INPUT_COMMANDS]},
        {"workdir", add_string(0, config->working_dir)},
        {"env", environment_digest(config)},
        {"modules", of_kind[INPUT_MODULES]},
        {"stdin", of_kind[INPUT_STDIN]},
    };
    for (size_t i = 0; i < ARRAY_LEN(inputs); i++)
        visit(context, inputs[i].name, inputs[i].digest);
    if (config->network.has_card)
        visit(context, "packets", of_kind[INPUT_PACKETS]);
    VEC_FOREACH (input, &vm->named_inputs)
        visit(context, input->name, *input->digest);
}

uint64_t vm_state_digest(struct vm *vm)
{
    struct snapshot snapshot = {0};
    vmm_transfer(vm, &snapshot);
    uint64_t digest = XXH3_64bits(snapshot.output.data, snapshot.output.length);
    text_free(&snapshot.output);

    for (uint64_t page = 0; vm_next_used_page(vm, &page); page += VM_PAGE_SIZE)
        digest = XXH3_64bits_withSeed(vm->ram.base + page, VM_PAGE_SIZE, digest + page);
    return vm->engine->ops->digest_pages ? vm->engine->ops->digest_pages(vm->engine, digest) : digest;
}
