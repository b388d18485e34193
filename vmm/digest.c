/* Digests by which a user can tell that two runs were the same. */
#include <xxhash.h>

#include "vmm/machine.h"

void machine_digest_input(struct vm *vm, const void *data, size_t size)
{
    vm->inputs = XXH3_64bits_withSeed(data, size, vm->inputs);
}

void machine_note_input(struct vm *vm, const void *data, size_t size)
{
    vm->cacheable = false;
    machine_digest_input(vm, data, size);
}

uint64_t vm_input_digest(struct vm *vm)
{
    const uint64_t parts[] = {vm->boot_key.hash[0], vm->boot_key.hash[1], vm->config.seed, vm->inputs};
    return XXH3_64bits(parts, sizeof parts);
}

uint64_t vm_state_digest(struct vm *vm)
{
    struct snapshot snapshot = {0};
    machine_transfer(vm, &snapshot);
    uint64_t digest = XXH3_64bits(snapshot.output.data, snapshot.output.length);
    text_free(&snapshot.output);

    const struct ram *const ram = &vm->ram;
    for (uint64_t page = 0; (page = ram_next_used_page(ram, page)) < ram_end(ram); page += VM_PAGE_SIZE)
        digest = XXH3_64bits_withSeed(ram->base + page, VM_PAGE_SIZE, digest + page);
    return digest;
}
