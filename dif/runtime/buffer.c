/* The principal buffer and its policies. */
#include <inttypes.h>

#include "dif/runtime/internal.h"

#define DRAIN_AT_BYTES (2 * MIB)
#define DEFAULT_BUFSIZE (4 * MIB) /* of a ring or a fill buffer */
#define FAULT_RECORD_SIZE 56

/* Rounds a size down to words, and to maxmem unless bufresize is manual. */
static bool settle_size(const struct dif_config *config, const char *name, bool needed, int64_t *size,
                        struct error *err)
{
    if (*size == DIF_UNSET)
        return true;
    if (needed && *size < (int64_t)sizeof(uint64_t))
        return error_set(err, "enabling exceeds size of buffer: %s is %" PRId64, name, *size);
    if (needed && config->bufresize_manual && (uint64_t)*size > config->maxmem)
        return error_set(err, "not enough space: %s is larger than maxmem, and bufresize is manual", name);
    *size = (int64_t)align_down(MIN((uint64_t)*size, config->maxmem), sizeof(uint64_t));
    return true;
}

bool dif_buffer_start(struct dif_runtime *runtime, struct error *err)
{
    struct dif_config *config = &runtime->config;
    if (!settle_size(config, "bufsize", runtime->needs.records, &config->bufsize, err) ||
        !settle_size(config, "aggsize", runtime->needs.aggregations, &config->aggsize, err) ||
        !settle_size(config, "specsize", runtime->needs.speculations, &config->specsize, err) ||
        !settle_size(config, "dynvarsize", false, &config->dynvarsize, err))
        return false;

    struct buffer *buffer = &runtime->buffer;
    buffer->limited = config->bufsize != DIF_UNSET || config->bufpolicy != DIF_BUFFER_SWITCH;
    buffer->limit = config->bufsize != DIF_UNSET ? (uint64_t)config->bufsize : MIN(DEFAULT_BUFSIZE, config->maxmem);
    if (config->bufpolicy == DIF_BUFFER_FILL && buffer->reserved > buffer->limit)
        return error_set(err, "END enablings exceed size of principal buffer");
    return true;
}

uint64_t dif_record_size(const struct dif_record *record)
{
    if (record->is_fault)
        return FAULT_RECORD_SIZE;
    return MAX(record->enabling->shape->layout.size, record->outgrown ? record->words * sizeof(uint64_t) : 0);
}

static bool is_ending(const struct dif_runtime *runtime)
{
    return CONTAINER_OF(runtime->firing.enabling->probe, struct dif_probe, name)->role == PROBE_END;
}

bool dif_buffer_admits(struct dif_runtime *runtime, uint64_t size)
{
    struct buffer *buffer = &runtime->buffer;
    const enum dif_buffer_policy policy = runtime->config.bufpolicy;
    const uint32_t cpu = runtime->firing.cpu;
    const bool filling = policy == DIF_BUFFER_FILL && !is_ending(runtime);
    const uint64_t taken = policy == DIF_BUFFER_RING ? 0 : buffer->used[cpu] + (filling ? buffer->reserved : 0);
    if (taken + size <= buffer->limit)
        return true;
    if (filling)
        runtime->firing.requests |= DIF_FILLED;
    else
        dif_count_drop(runtime, &buffer->drops[cpu]);
    return false;
}

/* ---- Rings: a record is overwritten by marking it, and the log is closed up when half of it is marked ---- */

static void close_up(struct buffer *buffer)
{
    size_t kept = 0;
    for (size_t index = 0; index < buffer->log.count;) {
        const struct dif_record *record = dif_record_at(&buffer->log, index);
        const size_t words = dif_record_words(record);
        if (!record->overwritten) {
            memmove(buffer->log.items + kept, record, words * sizeof(uint64_t));
            kept += words;
        }
        index += words;
    }
    buffer->log.count = kept;
    buffer->overwritten_words = 0;
    memset(buffer->oldest, 0, sizeof buffer->oldest);
}

/* Returns how many records that took. */
static uint64_t overwrite_oldest(struct buffer *buffer, uint32_t cpu, uint64_t wanted)
{
    uint64_t count = 0;
    while (buffer->used[cpu] && buffer->used[cpu] + wanted > buffer->limit) {
        struct dif_record *record = dif_record_at(&buffer->log, buffer->oldest[cpu]);
        buffer->oldest[cpu] += dif_record_words(record);
        if (record->cpu == cpu) {
            record->overwritten = true;
            count++;
            buffer->used[cpu] -= dif_record_size(record);
            buffer->overwritten_words += dif_record_words(record);
        }
    }
    if (buffer->overwritten_words > buffer->log.count / 2)
        close_up(buffer);
    return count;
}

/* A ring that maxmem does not let grow to its size becomes smaller. What it gives up for that is dropped. */
static void shrink_ring(struct dif_runtime *runtime, uint32_t cpu, uint64_t wanted)
{
    struct buffer *buffer = &runtime->buffer;
    if (buffer->overwritten_words <= buffer->log.count / 8) {
        buffer->limit = MAX(buffer->used[cpu] / 4 * 3, wanted);
        for (uint64_t count = overwrite_oldest(buffer, cpu, wanted); count; count--)
            dif_count_drop(runtime, &buffer->drops[cpu]);
    }
    close_up(buffer);
}

/* ---- In and out ---- */

static bool make_room(struct dif_runtime *runtime, size_t words)
{
    struct dif_words *log = &runtime->buffer.log;
    if (likely(log->count + words <= log->capacity))
        return true;
    const enum dif_share share = is_ending(runtime)                               ? DIF_SHARE_ENDING
                                 : runtime->config.bufpolicy == DIF_BUFFER_SWITCH ? DIF_SHARE_RECORDS
                                                                                  : DIF_SHARE_LASTING;
    return DIF_BUDGET_RESERVE(&runtime->budget, share, log, log->count + words);
}

void dif_buffer_append(struct dif_runtime *runtime, const struct dif_record *record)
{
    struct buffer *buffer = &runtime->buffer;
    const size_t words = dif_record_words(record);
    if (!buffer->limited) {
        if ((buffer->log.count + words) * sizeof(uint64_t) >= MIN(DRAIN_AT_BYTES, runtime->budget.limit / 64))
            runtime->firing.requests |= DIF_MUST_DRAIN;
    } else if (runtime->config.bufpolicy == DIF_BUFFER_RING) {
        overwrite_oldest(buffer, record->cpu, dif_record_size(record));
        if (!make_room(runtime, words))
            shrink_ring(runtime, record->cpu, dif_record_size(record));
    }
    if (!make_room(runtime, words)) {
        dif_count_drop(runtime, &buffer->drops[record->cpu]);
        if (runtime->config.bufpolicy == DIF_BUFFER_FILL)
            runtime->firing.requests |= DIF_FILLED;
        return;
    }
    if (buffer->limited)
        buffer->used[record->cpu] += dif_record_size(record);
    memcpy(dif_words_extend(&buffer->log, words), record, words * sizeof(uint64_t));
    runtime->statistics.records++;
}

struct dif_batch *dif_drain(struct dif_runtime *runtime, bool final)
{
    struct buffer *buffer = &runtime->buffer;
    const bool gives_records = buffer->log.count && (final || runtime->config.bufpolicy == DIF_BUFFER_SWITCH);
    runtime->requests &= ~(uint32_t)(DIF_MUST_DRAIN | DIF_WANTS_DRAIN);
    if (!gives_records && !runtime->drops_pending)
        return NULL;

    struct dif_batch *batch = must_calloc(1, sizeof *batch);
    if (gives_records) {
        if (buffer->overwritten_words)
            close_up(buffer);
        dif_budget_return(&runtime->budget, buffer->log.capacity * sizeof(uint64_t));
        batch->log = buffer->log;
        buffer->log = (struct dif_words){0};
        memset(buffer->used, 0, sizeof buffer->used);
        memset(buffer->oldest, 0, sizeof buffer->oldest);
    }
    memcpy(batch->record_drops, buffer->drops, sizeof buffer->drops);
    memset(buffer->drops, 0, sizeof buffer->drops);
    memcpy(batch->drops, runtime->drops, sizeof runtime->drops);
    memset(runtime->drops, 0, sizeof runtime->drops);
    runtime->drops_pending = false;
    return batch;
}
