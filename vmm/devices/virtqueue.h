/*
 * Split virtqueues (Virtio 1.2, 2.7), from the device's side. Another vCPU may rewrite a ring while we read it, so
 * each field is copied once and checked as a copy.
 */
#pragma once

#include "vmm/device.h"

#define VIRTQUEUE_MAX_SIZE 256
/* With an indirect table a chain may be longer than the queue. */
#define REQUEST_MAX_BUFFERS 1024

struct virtqueue {
    uint64_t descriptors, available, used; /* guest addresses */
    uint16_t size, vector, enabled;
    uint16_t next; /* the next index in both rings, since requests complete in order */
};

struct request_buffer {
    uint64_t address; /* guest physical; the whole buffer is in RAM */
    uint32_t size;
};

/* The readable or the writable buffers of a request, as one stream of bytes. */
struct request_stream {
    struct request_buffer buffers[REQUEST_MAX_BUFFERS];
    uint32_t count, current;
    uint64_t left;
};

struct virtio_request {
    struct vm *vm;
    struct request_stream in, out;
    uint32_t written;
};

/* Each returns false, and copies nothing, if fewer than `size` bytes are left. A write of NULL skips the bytes. */
bool virtio_request_read(struct virtio_request *request, void *out, size_t size);
bool virtio_request_write(struct virtio_request *request, const void *data, size_t size);

typedef void request_fn(void *context, struct virtio_request *request);

/* Both use `request` as working space, and return false if the driver has broken the rules. */

/* Gives the bytes in the first request that waits, or 0 if none does. */
bool virtqueue_peek(const struct virtqueue *queue, struct virtio_request *request, uint64_t *size, struct error *err);
/* Serves the requests that wait now, but no more than `most`, and says whether the driver wants an interrupt. */
bool virtqueue_serve(struct virtqueue *queue, uint16_t most, struct virtio_request *request, request_fn *serve,
                     void *context, bool *interrupt, struct error *err);
