/* Speculations. Firings never overlap, so one is open or not, and a commit or a discard frees it at once. */
#include "dif/internal.h"

static uint64_t most_speculations(const struct dif_runtime *runtime)
{
    return runtime->config.nspec == DIF_UNSET ? 1 : (uint64_t)runtime->config.nspec;
}

uint64_t dif_speculation_open(struct dif_runtime *runtime)
{
    struct dif_words *idle = &runtime->speculations.idle;
    if (!idle->count && runtime->speculations.all.count < most_speculations(runtime)) {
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
    return id <= most_speculations(runtime) || dif_raise(runtime, DIF_FAULT_ILLOP, 0);
}

bool dif_speculation_admits(struct dif_runtime *runtime, const struct speculation *speculation, uint64_t size)
{
    const struct dif_config *config = &runtime->config;
    if ((config->specsize == DIF_UNSET || speculation->used + size <= (uint64_t)config->specsize) &&
        runtime->speculations.words * sizeof(uint64_t) + size <= config->maxmem)
        return true;
    dif_count_drop(runtime, &runtime->drops[DIF_DROP_SPECULATIVE]);
    return false;
}

void dif_speculation_append(struct dif_runtime *runtime, struct speculation *speculation,
                            const struct dif_record *record)
{
    const size_t words = dif_record_words(record);
    memcpy(dif_words_extend(&speculation->log, words), record, words * sizeof(uint64_t));
    speculation->used += dif_record_size(record);
    runtime->speculations.words += words;
}

/* All of it or none. The records keep the time and the CPU of their own firing. */
void dif_speculation_commit(struct dif_runtime *runtime, struct speculation *speculation)
{
    if (!runtime->buffer.limited || dif_buffer_admits(runtime, speculation->used)) {
        for (size_t index = 0; index < speculation->log.count;) {
            const struct dif_record *record = dif_record_at(&speculation->log, index);
            dif_buffer_append(runtime, record);
            runtime->firing.requests |= record->enabling->clause->requests;
            index += dif_record_words(record);
        }
    }
    dif_speculation_discard(runtime, speculation);
}

void dif_speculation_discard(struct dif_runtime *runtime, struct speculation *speculation)
{
    runtime->speculations.words -= speculation->log.count;
    VEC_FREE(&speculation->log);
    *speculation = (struct speculation){0};
    VEC_PUSH(&runtime->speculations.idle, (uint64_t)(speculation - runtime->speculations.all.items) + 1);
}
