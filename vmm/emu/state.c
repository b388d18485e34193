#include "vmm/emu/state.h"

#include <xxhash.h>

#define LINE_SIZE 64

static void transfer_vcpu(struct emu_vcpu *vcpu, struct snapshot *snapshot)
{
    struct cpu *const cpu = &vcpu->cpu;
    bool in_shadow = cpu->shadow_time == cpu->deadline;
    SNAPSHOT_FIELD(snapshot, cpu->deadline);
    SNAPSHOT_FIELD(snapshot, cpu->uncounted);
    SNAPSHOT_FIELD(snapshot, in_shadow);
    SNAPSHOT_FIELD(snapshot, vcpu->activity);
    SNAPSHOT_FIELD(snapshot, vcpu->waits);
    if (snapshot->is_checkpoint) {
        SNAPSHOT_FIELD(snapshot, vcpu->held_until);
        SNAPSHOT_FIELD(snapshot, vcpu->passed_at);
    }
    SNAPSHOT_FIELD(snapshot, cpu->regs);
    SNAPSHOT_FIELD(snapshot, cpu->emu->irqchip.lapics[vcpu->vcpu.index]);
    if (!snapshot->restoring || snapshot->failed)
        return;
    cpu->shadow_time = in_shadow ? cpu->deadline : VM_NEVER;
    mmu_flush(cpu);
    mmu_sync(cpu);
}

/* The TLBs and the blocks are pure caches, and so no part of the state. A boot is restored before there is a block. */
void emu_transfer(struct engine *engine, struct snapshot *snapshot)
{
    struct emu *emu = emu_of(engine);
    uint32_t current = emu->cpu->regs.index;

    SNAPSHOT_FIELD(snapshot, current);
    SNAPSHOT_FIELD(snapshot, emu->schedule);
    SNAPSHOT_FIELD(snapshot, emu->irqchip.ioapic);
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        transfer_vcpu(&emu->vcpus[index], snapshot);
    if (snapshot->is_checkpoint) {
        SNAPSHOT_FIELD(snapshot, emu->other_steps);
        SNAPSHOT_FIELD(snapshot, emu->breakpoint_fired);
        SNAPSHOT_FIELD(snapshot, emu->shut_down);
    }
    if (!snapshot->restoring || snapshot->failed)
        return;
    emu->cpu = &emu->vcpus[current].cpu;
    emu->stop_requested = false;
    watchpoints_remap(emu);
}

void emu_transfer_observations(struct engine *engine, struct snapshot *snapshot)
{
    struct emu *emu = emu_of(engine);
    size_t unfinished = emu->unfinished.count;
    SNAPSHOT_FIELD(snapshot, emu->breakpoint_hits);
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        SNAPSHOT_FIELD(snapshot, emu->vcpus[index].cpu.handlers);
    SNAPSHOT_FIELD(snapshot, unfinished);
    if (!snapshot->restoring) {
        MAP_FOREACH (entry, &emu->unfinished)
            SNAPSHOT_FIELD(snapshot, *entry);
        return;
    }
    map_free(&emu->unfinished);
    for (struct map_entry entry; unfinished-- > 0; map_put(&emu->unfinished, entry.key, entry.value))
        SNAPSHOT_FIELD(snapshot, entry);
}

void emu_forget_translations(struct engine *engine)
{
    struct emu *emu = emu_of(engine);
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        mmu_flush(&emu->vcpus[index].cpu);
}

uint64_t emu_digest_pages(struct engine *engine, uint64_t digest)
{
    const struct emu *emu = emu_of(engine);
    return emu->sharing ? XXH3_64bits_withSeed(emu->sharing, sharing_table_size(emu), digest) : digest;
}

/* ---- Versions ---- */

static void read_ram(void *context, uint64_t number, uint8_t *page)
{
    const struct emu *emu = context;
    memcpy(page, emu->ram->base + number * VM_PAGE_SIZE, VM_PAGE_SIZE);
}

/* Translated code stays unless its own bytes differ. The restore goes on to flush every TLB. */
static void restore_ram(void *context, uint64_t number, const uint8_t *page)
{
    struct emu *emu = context;
    const uint64_t physical = number * VM_PAGE_SIZE;
    for (uint64_t at = 0; mmu_page_at(emu, physical)->code && at < VM_PAGE_SIZE; at += LINE_SIZE)
        if (memcmp(emu->ram->base + physical + at, page + at, LINE_SIZE) != 0)
            block_drop_written(emu, physical + at, LINE_SIZE);
    memcpy(emu->ram->base + physical, page, VM_PAGE_SIZE);
}

static void close_ram(void *context, uint64_t number)
{
    mmu_protect(context, number * VM_PAGE_SIZE);
}

static void read_sharing(void *context, uint64_t number, uint8_t *page)
{
    memcpy(page, (const uint8_t *)context + number * VM_PAGE_SIZE, VM_PAGE_SIZE);
}

static void restore_sharing(void *context, uint64_t number, const uint8_t *page)
{
    memcpy((uint8_t *)context + number * VM_PAGE_SIZE, page, VM_PAGE_SIZE);
}

void emu_add_versions(struct emu *emu, bool with_sharing)
{
    emu->ram_versions.source = (struct page_source){emu, emu->mmu.page_count, read_ram, restore_ram, close_ram};
    vmm_add_versions(emu->vm, &emu->ram_versions);
    if (!emu->sharing || !with_sharing)
        return;
    emu->sharing_versions.source = (struct page_source){emu->sharing, sharing_table_size(emu) / VM_PAGE_SIZE,
                                                        read_sharing, .write = restore_sharing};
    vmm_add_versions(emu->vm, &emu->sharing_versions);
}
