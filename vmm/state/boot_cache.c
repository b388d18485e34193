/*
 * An entry is a header, the machine's state, and from the next page on the extents of RAM that are in use. A restore
 * maps the extents copy-on-write, so it costs what the guest then touches.
 */
#include "vmm/state/boot_cache.h"

#include <cpuid.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "base/build_id.h"
#include "vmm/channel/channel.h"
#include "vmm/disk_image.h"
#include "vmm/memory/virtual.h"
#include "vmm/vm/internal.h"

/* Shorter runs of zeros are stored: they cost less than another mapping. */
#define MIN_GAP (64 * KIB)
#define CPUID_APIC_ID_MASK 0xff000000u

struct boot_cache_header {
    uint64_t state_size;
};

struct ram_extent {
    uint64_t start, size;
};

struct ram_extents {
    VEC(struct ram_extent) list;
};

struct cache_key boot_cache_key(const struct vm_config *config, const struct boot_files *files)
{
    struct cache_key key = {.kind = "boot"};
    const uint64_t numbers[] = {
        config->engine,           config->isa,       config->cpus,        config->memory,     config->kernel.digest,
        config->kernel_slide,     config->host_root, config->share_count, config->disk_count, config->has_helper,
        config->network.has_card,
    };
    cache_key_add_string(&key, build_id_vmm);
    cache_key_add(&key, numbers, sizeof numbers);
    cache_key_add_string(&key, config->append);
    cache_key_add_string(&key, config->root);
    cache_key_add_string(&key, config->image_line);
    for (size_t i = 0; i < config->disk_count; i++)
        cache_key_add_u64(&key, config->disks[i].writable);
    cache_key_add(&key, files->init.data, files->init.size);
    cache_key_add(&key, files->busybox.data, files->busybox.size);
    cache_key_add(&key, files->program.data, files->program.size);
    cache_key_add_u64(&key, files->initrd_digest);
    return key;
}

/* A KVM guest has seen the host's processor, as the host's kernel presents it. */
static void add_host(struct cache_key *key)
{
    static const uint32_t leaves[] = {0, 1, 7, 0xd, 0x80000001, 0x80000002, 0x80000003, 0x80000004};
    for (size_t i = 0; i < ARRAY_LEN(leaves); i++) {
        uint32_t words[4] = {0};
        __get_cpuid_count(leaves[i], 0, &words[0], &words[1], &words[2], &words[3]);
        if (leaves[i] == 1)
            words[1] &= ~CPUID_APIC_ID_MASK;
        cache_key_add(key, words, sizeof words);
    }
    struct utsname host = {0};
    uname(&host);
    cache_key_add_string(key, host.release);
    cache_key_add_string(key, host.version);
}

static bool identify_disks(const struct vm_config *config, struct cache_key *key)
{
    bool is_known = true;
    for (size_t i = 0; vm_boots_system(config) && i < config->disk_count; i++)
        is_known &= disk_image_identify(config->disks[i].image, key);
    return is_known;
}

bool boot_cache_applies(const struct vm_config *config)
{
    return config->boot_cache && !config->from_boot && vm_runs_commands(config) &&
           identify_disks(config, &(struct cache_key){0});
}

static struct cache_key entry_key(const struct vm *vm, struct cache_key key)
{
    if (vmm_has_pci(&vm->config))
        cache_key_add_string(&key, vm->config.module_sources);
    identify_disks(&vm->config, &key);
    if (vm->config.engine == VM_ENGINE_KVM)
        add_host(&key);
    return key;
}

static void transfer_extents(struct ram_extents *extents, struct snapshot *snapshot)
{
    SNAPSHOT_FIELD(snapshot, extents->list.count);
    VEC_RESERVE(&extents->list, extents->list.count);
    snapshot_bytes(snapshot, extents->list.items, extents->list.count * sizeof(struct ram_extent));
}

static void transfer_machine(struct vm *vm, struct snapshot *snapshot)
{
    SNAPSHOT_FIELD(snapshot, vm->stop_cpu);
    SNAPSHOT_FIELD(snapshot, vm->inputs);
    vmm_transfer(vm, snapshot);
}

static void find_extents(struct vm *vm, struct ram_extents *extents)
{
    for (uint64_t page = 0; vm_next_used_page(vm, &page); page += VM_PAGE_SIZE) {
        struct ram_extent *const last = extents->list.count ? &VEC_LAST(&extents->list) : NULL;
        if (last && page - (last->start + last->size) < MIN_GAP)
            last->size = page + VM_PAGE_SIZE - last->start;
        else
            VEC_PUSH(&extents->list, (struct ram_extent){page, VM_PAGE_SIZE});
    }
}

static const uint8_t *copy_without_breakpoints(struct vm *vm, const struct ram_extent *extent)
{
    uint8_t *const copy = must_malloc(extent->size);
    for (uint64_t offset = 0; offset < extent->size; offset += VM_PAGE_SIZE)
        vmm_read_page(vm, extent->start + offset, copy + offset, VM_PAGE_SIZE);
    return copy;
}

static void store(struct vm *vm, struct span head, const struct ram_extents *extents)
{
    const bool planted = vm_breakpoints_visible(vm) && vm->breakpoint_count;
    VEC(struct span) parts = {0};
    VEC_PUSH(&parts, head);
    VEC_FOREACH (extent, &extents->list)
        VEC_PUSH(&parts, (struct span){planted ? copy_without_breakpoints(vm, extent) : vm->ram.base + extent->start,
                                       extent->size});
    const struct cache_key key = entry_key(vm, vm->boot_key);
    cache_store(&key, parts.items, parts.count);
    for (size_t i = 1; planted && i < parts.count; i++)
        free((void *)parts.items[i].data);
    VEC_FREE(&parts);
}

void boot_cache_save(struct vm *vm)
{
    if (!vm->cacheable)
        return;
    struct ram_extents extents = {0};
    find_extents(vm, &extents);

    struct boot_cache_header header;
    struct snapshot snapshot = {.is_saved_boot = true};
    struct text *const head = &snapshot.output;
    text_repeat(head, '\0', sizeof header);
    channel_transfer_modules(vm->channel, &snapshot);
    transfer_extents(&extents, &snapshot);
    transfer_machine(vm, &snapshot);
    header.state_size = head->length - sizeof header;
    memcpy(head->data, &header, sizeof header);
    text_repeat(head, '\0', align_up(head->length, VM_PAGE_SIZE) - head->length);

    if (!snapshot.failed)
        store(vm, (struct span){(const uint8_t *)head->data, head->length}, &extents);
    text_free(head);
    VEC_FREE(&extents.list);
}

static bool find_state(struct span contents, struct span *state)
{
    struct boot_cache_header header;
    if (contents.size < sizeof header)
        return false;
    memcpy(&header, contents.data, sizeof header);
    *state = (struct span){contents.data + sizeof header, header.state_size};
    return range_within(sizeof header, state->size, contents.size);
}

static bool map_extents(const struct ram *ram, const struct ram_extents *extents, const struct cache_entry *entry,
                        uint64_t offset)
{
    VEC_FOREACH (extent, &extents->list) {
        uint8_t *const place = ram_at(ram, extent->start, extent->size);
        if (!place || !range_within(offset, extent->size, entry->contents.size) ||
            mmap(place, extent->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, entry->fd,
                 (off_t)offset) == MAP_FAILED)
            return false;
        offset += extent->size;
    }
    return true;
}

static bool restore(struct vm *vm, const struct cache_entry *entry, struct span state)
{
    struct snapshot snapshot = {.restoring = true, .is_saved_boot = true, .input = state};
    struct ram_extents extents = {0};
    channel_transfer_modules(vm->channel, &snapshot);
    transfer_extents(&extents, &snapshot);
    const bool mapped =
        !snapshot.failed &&
        map_extents(&vm->ram, &extents, entry, align_up(sizeof(struct boot_cache_header) + state.size, VM_PAGE_SIZE));
    VEC_FREE(&extents.list);
    if (mapped)
        transfer_machine(vm, &snapshot);
    return mapped && !snapshot.failed && !snapshot.input.size;
}

enum restore_result boot_cache_restore(struct vm *vm, const struct cache_key *key)
{
    const struct cache_key name = entry_key(vm, *key);
    struct cache_entry entry;
    struct span state;
    enum restore_result result = RESTORE_MISSED;
    if (cache_open(&name, &entry) && find_state(entry.contents, &state))
        result = restore(vm, &entry, state) ? RESTORE_DONE : RESTORE_SPOILED;
    cache_close(&entry);
    vm->restored = result == RESTORE_DONE;
    if (vm->restored)
        vmm_stop(vm, vm_stop_cpu(vm), VM_STOP_INIT_READY);
    return result;
}
