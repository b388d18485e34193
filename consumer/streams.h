/* The standard streams of the guest's commands, on the host's side. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"

struct stream_chunk {
    int fd;
    struct text bytes;
    size_t written;
};

struct streams {
    int input, output, error;       /* -1 is /dev/null */
    VEC(struct stream_chunk) queue; /* waits for the records that came before it */
    uint64_t written;               /* in all */
};

void streams_free(struct streams *streams);

void streams_queue(struct streams *streams, int fd, const void *data, size_t size);
/* Writes what is queued, or less if the bell rings or the deadline passes first. */
bool streams_flush(struct streams *streams, int bell, uint64_t deadline, struct error *err);
/* Drops what is queued, and all later output. */
void streams_abandon(struct streams *streams);
/* Whether anything that is queued is for a terminal. */
bool streams_await_terminal(const struct streams *streams);

/* Returns how much it read, 0 at the end, or -1 if the bell rang or the deadline passed first. */
ptrdiff_t streams_read(const struct streams *streams, void *data, size_t size, int bell, uint64_t deadline);
