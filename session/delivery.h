/*
 * Deliveries: what a session has taken from the runtime, and keeps in order until its consumer has printed it.
 *
 * The guest usually waits for each delivery, so the queue holds one. It grows only while a system() command runs.
 */
#pragma once

#include <sys/queue.h>

#include "dif/runtime.h"
#include "session/streams.h"

/* Its parts are used in this order. Any of them may be NULL or empty. */
struct delivery {
    struct dif_snapshot *snapshot;
    struct dif_batch *batch;
    struct stream_queue output; /* what the guest's commands printed after those records */

    uint64_t number; /* from 0, in the order of the queue */
    size_t bytes;    /* roughly, of the memory that it holds */
    STAILQ_ENTRY(delivery) link;
};

struct delivery_queue {
    STAILQ_HEAD(, delivery) list;
    uint64_t next_number;
    size_t bytes;
};

void delivery_queue_init(struct delivery_queue *queue);
void delivery_queue_free(struct delivery_queue *queue);

/* Takes over the three parts, unless all are empty. `output` may be NULL, and is left empty. */
void delivery_queue_add(struct delivery_queue *queue, struct dif_snapshot *snapshot, struct dif_batch *batch,
                        struct stream_queue *output);

/* The oldest delivery, or NULL. */
static inline struct delivery *delivery_queue_first(const struct delivery_queue *queue)
{
    return STAILQ_FIRST(&queue->list);
}

/* Removes the oldest delivery from a queue that has one. The caller frees it. */
struct delivery *delivery_queue_take(struct delivery_queue *queue);
/* Takes the oldest snapshot out of its delivery, ahead of its turn. Returns NULL if there is none. */
struct dif_snapshot *delivery_queue_take_snapshot(struct delivery_queue *queue);

/* Whether one of its records has a system() action. */
bool delivery_calls_system(const struct delivery *delivery);
/* Frees it with the parts that it still has. */
void delivery_free(struct delivery *delivery);
