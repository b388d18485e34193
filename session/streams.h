/* The standard streams of the guest's commands, on the host's side. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"

/* One input that several runs read, each from its start. It is read only as far as one of them asks. */
struct shared_input {
    pthread_mutex_t lock;
    int fd; /* -1 once it has ended */
    struct text bytes;
};

/* The host's descriptors for them, in which -1 stands for /dev/null. */
struct streams {
    int input, output, error;
    struct shared_input *shared; /* stands in for `input`, unless it is NULL */
    size_t shared_offset;
};

struct stream_chunk {
    int fd;
    struct text bytes;
    size_t written;
};

/* Output that waits to be written, in the order in which it was printed. A zeroed queue is empty. */
struct stream_queue {
    VEC(struct stream_chunk) chunks;
    size_t bytes; /* that are not written yet */
};

void stream_queue_add(struct stream_queue *queue, int fd, const void *data, size_t size);
/* Writes all of it, or less if the bell rings or the deadline passes first. A failure empties the queue. */
bool stream_queue_write(struct stream_queue *queue, int bell, uint64_t deadline, struct error *err);
/* Whether any of it is for a terminal. */
bool stream_queue_has_terminal(const struct stream_queue *queue);
/* Leaves the queue empty and usable. */
void stream_queue_free(struct stream_queue *queue);

/* Returns how much it read, 0 at the end, or -1 if the bell rang or the deadline passed first. */
ptrdiff_t streams_read(struct streams *streams, void *data, size_t size, int bell, uint64_t deadline);
