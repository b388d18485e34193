/* Speculations. Firings never overlap, so one is open or not, and a commit or a discard frees it at once. */
#include "dif/runtime/internal.h"

static bool afford_another(struct dif_runtime *runtime)
{
    const size_t wanted = runtime->speculations.all.count + 1;
    return (runtime->config.nspec == DIF_UNSET || wanted <= (uint64_t)runtime->config.nspec) &&
           DIF_BUDGET_RESERVE(&runtime->budget, DIF_SHARE_LASTING, &runtime->speculations.all, wanted) &&
           DIF_BUDGET_RESERVE(&runtime->budget, DIF_SHARE_LASTING, &runtime->speculations.idle, wanted);
}

uint64_t dif_speculation_open(struct dif_runtime *runtime)
{
    struct dif_words *idle = &runtime->speculations.idle;
    if (!idle->count && afford_another(runtime)) {
        VEC_PUSH(&runtime->speculations.all, (struct speculation){0});
        VEC_PUSH(idle, runtime->speculations.all.count);
    }
    if (!idle->count) {
        dif_count_drop(runtime, &runtime->drops[DIF_DROP_NO_SPECULATION]);
        return 0;
    }
    const uint64_t id = idle->items[--idle->count];
    runtime->speculations.all.items[id - 1].active = true;
    return id;
}

bool dif_speculation_find(struct dif_runtime *runtime, uint64_t id, struct speculation **speculation)
{
    const bool open = id && id <= runtime->speculations.all.count && runtime->speculations.all.items[id - 1].active;
    *speculation = open ? &runtime->speculations.all.items[id - 1] : NULL;
    const int64_t nspec = runtime->config.nspec;
    const uint64_t last = nspec == DIF_UNSET ? MAX(runtime->speculations.all.count, 1) : (uint64_t)nspec;
    return id <= last || dif_raise(runtime, DIF_FAULT_ILLOP, 0);
}

bool dif_speculation_admits(struct dif_runtime *runtime, const struct speculation *speculation, uint64_t size)
{
    const struct dif_config *config = &runtime->config;
    if (config->specsize == DIF_UNSET || speculation->used + size <= (uint64_t)config->specsize)
        return true;
    dif_count_drop(runtime, &runtime->drops[DIF_DROP_SPECULATIVE]);
    return false;
}

void dif_speculation_append(struct dif_runtime *runtime, struct speculation *speculation,
                            const struct dif_record *record)
{
    const size_t words = dif_record_words(record);
    if (!DIF_BUDGET_RESERVE(&runtime->budget, DIF_SHARE_LASTING, &speculation->log, speculation->log.count + words)) {
        dif_count_drop(runtime, &runtime->drops[DIF_DROP_SPECULATIVE]);
        return;
    }
    memcpy(dif_words_extend(&speculation->log, words), record, words * sizeof(uint64_t));
    speculation->used += dif_record_size(record);
}

static void stop_charging(struct dif_runtime *runtime, const struct speculation *speculation)
{
    dif_budget_return(&runtime->budget, speculation->log.capacity * sizeof(uint64_t));
}

static void make_idle(struct dif_runtime *runtime, struct speculation *speculation)
{
    VEC_FREE(&speculation->log);
    *speculation = (struct speculation){0};
    VEC_PUSH(&runtime->speculations.idle, (uint64_t)(speculation - runtime->speculations.all.items) + 1);
}

/* All of it or none. The records keep the time and the CPU of their own firing. */
void dif_speculation_commit(struct dif_runtime *runtime, struct speculation *speculation)
{
    stop_charging(runtime, speculation);
    if (!runtime->buffer.limited || dif_buffer_admits(runtime, speculation->used)) {
        for (size_t index = 0; index < speculation->log.count;) {
            const struct dif_record *record = dif_record_at(&speculation->log, index);
            dif_buffer_append(runtime, record);
            runtime->firing.requests |= record->enabling->clause->requests;
            index += dif_record_words(record);
        }
    }
    make_idle(runtime, speculation);
}

void dif_speculation_discard(struct dif_runtime *runtime, struct speculation *speculation)
{
    stop_charging(runtime, speculation);
    make_idle(runtime, speculation);
}
