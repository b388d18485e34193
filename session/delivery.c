#include "session/delivery.h"

#include "dif/record.h"

/* An estimate for a key and its value in a snapshot. */
#define BYTES_PER_ENTRY 128

void delivery_queue_init(struct delivery_queue *queue)
{
    *queue = (struct delivery_queue){0};
    STAILQ_INIT(&queue->list);
}

void delivery_queue_free(struct delivery_queue *queue)
{
    while (delivery_queue_first(queue))
        delivery_free(delivery_queue_take(queue));
}

static size_t bytes_of(const struct delivery *delivery)
{
    size_t bytes = sizeof *delivery + delivery->output.bytes;
    if (delivery->batch)
        bytes += sizeof *delivery->batch + delivery->batch->log.capacity * sizeof(uint64_t);
    if (delivery->snapshot)
        VEC_FOREACH (increment, &delivery->snapshot->increments)
            bytes += increment->table.count * BYTES_PER_ENTRY;
    return bytes;
}

void delivery_queue_add(struct delivery_queue *queue, struct dif_snapshot *snapshot, struct dif_batch *batch,
                        struct stream_queue *output)
{
    if (!snapshot && !batch && (!output || output->bytes == 0))
        return;
    struct delivery *const delivery = must_calloc(1, sizeof *delivery);
    *delivery = (struct delivery){.snapshot = snapshot, .batch = batch, .number = queue->next_number++};
    if (output) {
        delivery->output = *output;
        *output = (struct stream_queue){0};
    }
    delivery->bytes = bytes_of(delivery);
    queue->bytes += delivery->bytes;
    STAILQ_INSERT_TAIL(&queue->list, delivery, link);
}

struct delivery *delivery_queue_take(struct delivery_queue *queue)
{
    struct delivery *const delivery = delivery_queue_first(queue);
    STAILQ_REMOVE_HEAD(&queue->list, link);
    queue->bytes -= delivery->bytes;
    return delivery;
}

struct dif_snapshot *delivery_queue_take_snapshot(struct delivery_queue *queue)
{
    struct delivery *delivery = delivery_queue_first(queue);
    while (delivery && !delivery->snapshot)
        delivery = STAILQ_NEXT(delivery, link);
    if (!delivery)
        return NULL;

    struct dif_snapshot *const snapshot = delivery->snapshot;
    delivery->snapshot = NULL;
    /* The guest must not wait for a delivery that has nothing left in it. */
    if (delivery == delivery_queue_first(queue) && !delivery->batch && delivery->output.bytes == 0)
        delivery_free(delivery_queue_take(queue));
    return snapshot;
}

static bool record_calls_system(const struct dif_record *record)
{
    const struct dif_record_shape *const shape = record->enabling->shape;
    for (size_t i = 0; i < shape->action_count && !record->is_fault; i++)
        if (shape->actions[i].action->kind == DIF_ACT_SYSTEM)
            return true;
    return false;
}

bool delivery_calls_system(const struct delivery *delivery)
{
    const struct dif_words *const log = delivery->batch ? &delivery->batch->log : NULL;
    for (size_t index = 0; log && index < log->count; index += dif_record_words(dif_record_at(log, index)))
        if (record_calls_system(dif_record_at(log, index)))
            return true;
    return false;
}

void delivery_free(struct delivery *delivery)
{
    if (delivery->snapshot)
        dif_snapshot_free(delivery->snapshot);
    if (delivery->batch)
        dif_batch_free(delivery->batch);
    stream_queue_free(&delivery->output);
    free(delivery);
}
