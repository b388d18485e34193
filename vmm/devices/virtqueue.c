#include "vmm/devices/virtqueue.h"

#include <linux/virtio_ring.h>
#include <stdatomic.h>

/* ---- Requests ---- */

/* Takes up to `wanted` bytes that lie together. */
static struct request_buffer take(struct request_stream *stream, size_t wanted)
{
    struct request_buffer *buffer = &stream->buffers[stream->current];
    const struct request_buffer piece = {buffer->address, (uint32_t)MIN(wanted, buffer->size)};
    buffer->address += piece.size;
    buffer->size -= piece.size;
    stream->left -= piece.size;
    stream->current += buffer->size == 0;
    return piece;
}

bool virtio_request_read(struct virtio_request *request, void *out, size_t size)
{
    if (size > request->in.left)
        return false;
    for (size_t done = 0; done < size;) {
        const struct request_buffer piece = take(&request->in, size - done);
        vmm_before_dma(request->vm, piece.address, piece.size, false);
        memcpy((uint8_t *)out + done, vmm_ram(request->vm)->base + piece.address, piece.size);
        done += piece.size;
    }
    return true;
}

static void write_ram(struct vm *vm, uint64_t address, const void *data, size_t size)
{
    vmm_before_dma(vm, address, size, true);
    memcpy(vmm_ram(vm)->base + address, data, size);
}

bool virtio_request_write(struct virtio_request *request, const void *data, size_t size)
{
    if (size > request->out.left)
        return false;
    for (size_t done = 0; done < size;) {
        const struct request_buffer piece = take(&request->out, size - done);
        if (data)
            write_ram(request->vm, piece.address, (const uint8_t *)data + done, piece.size);
        done += piece.size;
    }
    request->written += size;
    return true;
}

/* ---- Descriptor chains ---- */

static bool add_buffer(struct virtio_request *request, const struct vring_desc *descriptor, struct error *err)
{
    const bool writable = descriptor->flags & VRING_DESC_F_WRITE;
    struct request_stream *stream = writable ? &request->out : &request->in;
    if (!descriptor->len)
        return true;
    if (!ram_at(vmm_ram(request->vm), descriptor->addr, descriptor->len))
        return error_set(err, "a buffer at %#llx is not in RAM", descriptor->addr);
    if (!writable && request->out.count)
        return error_set(err, "a readable buffer follows a writable one");
    if (stream->left + descriptor->len > UINT32_MAX)
        return error_set(err, "a request is larger than 4G");
    stream->buffers[stream->count++] = (struct request_buffer){descriptor->addr, descriptor->len};
    stream->left += descriptor->len;
    return true;
}

static void clear_stream(struct request_stream *stream)
{
    stream->count = stream->current = 0;
    stream->left = 0;
}

static bool gather(const struct virtqueue *queue, uint16_t index, struct virtio_request *request, struct error *err)
{
    const struct ram *ram = vmm_ram(request->vm);
    const uint8_t *table = ram->base + queue->descriptors;
    uint32_t table_size = queue->size;
    bool indirect = false;
    clear_stream(&request->in);
    clear_stream(&request->out);
    request->written = 0;

    for (uint32_t seen = 0; seen < REQUEST_MAX_BUFFERS; seen++) {
        struct vring_desc descriptor;
        if (index >= table_size)
            return error_set(err, "descriptor %u lies outside its table", index);
        memcpy(&descriptor, table + index * sizeof descriptor, sizeof descriptor);
        atomic_signal_fence(memory_order_seq_cst); /* keeps the compiler to the copy */
        if (descriptor.flags & VRING_DESC_F_INDIRECT) {
            table = ram_at(ram, descriptor.addr, descriptor.len);
            if (!table || indirect)
                return error_set(err, "an indirect table is %s", table ? "nested" : "not in RAM");
            table_size = descriptor.len / sizeof descriptor;
            index = 0;
            indirect = true;
        } else if (!add_buffer(request, &descriptor, err)) {
            return false;
        } else if (descriptor.flags & VRING_DESC_F_NEXT) {
            index = descriptor.next;
        } else {
            return true;
        }
    }
    return error_set(err, "a chain has more than %d descriptors", REQUEST_MAX_BUFFERS);
}

/* ---- Rings ---- */

static bool is_ring(const struct ram *ram, uint64_t address, uint64_t size, uint32_t alignment)
{
    return address % alignment == 0 && ram_at(ram, address, size);
}

static bool check_rings(const struct virtqueue *queue, const struct ram *ram, struct error *err)
{
    const uint64_t size = queue->size;
    if (size == 0 || size > VIRTQUEUE_MAX_SIZE || (size & (size - 1)))
        return error_set(err, "a queue cannot have %u entries", queue->size);
    if (!is_ring(ram, queue->descriptors, size * sizeof(struct vring_desc), VRING_DESC_ALIGN_SIZE) ||
        !is_ring(ram, queue->available, sizeof(struct vring_avail) + size * sizeof(uint16_t), VRING_AVAIL_ALIGN_SIZE) ||
        !is_ring(ram, queue->used, sizeof(struct vring_used) + size * sizeof(struct vring_used_elem),
                 VRING_USED_ALIGN_SIZE))
        return error_set(err, "a ring is misaligned or not in RAM");
    return true;
}

static _Atomic uint16_t *ring_field(const struct ram *ram, uint64_t address)
{
    return (_Atomic uint16_t *)(ram->base + address);
}

static void complete(struct virtqueue *queue, const struct virtio_request *request, uint16_t head)
{
    const struct vring_used_elem element = {.id = head, .len = request->written};
    const uint64_t index = queue->used + offsetof(struct vring_used, idx);
    const uint64_t elements = queue->used + offsetof(struct vring_used, ring);
    write_ram(request->vm, elements + queue->next % queue->size * sizeof element, &element, sizeof element);
    vmm_before_dma(request->vm, index, sizeof queue->next, true);
    *ring_field(vmm_ram(request->vm), index) = ++queue->next;
}

static bool count_waiting(const struct virtqueue *queue, const struct ram *ram, uint16_t *waiting, struct error *err)
{
    if (!check_rings(queue, ram, err))
        return false;
    *waiting = *ring_field(ram, queue->available + offsetof(struct vring_avail, idx)) - queue->next;
    return *waiting <= queue->size || error_set(err, "%u requests wait in a queue of %u", *waiting, queue->size);
}

static uint16_t next_head(const struct virtqueue *queue, const struct ram *ram)
{
    return *ring_field(ram, queue->available + offsetof(struct vring_avail, ring) +
                                queue->next % queue->size * sizeof(uint16_t));
}

bool virtqueue_peek(const struct virtqueue *queue, struct virtio_request *request, uint64_t *size, struct error *err)
{
    const struct ram *ram = vmm_ram(request->vm);
    uint16_t waiting;
    if (!count_waiting(queue, ram, &waiting, err) || (waiting && !gather(queue, next_head(queue, ram), request, err)))
        return false;
    *size = waiting ? MAX(request->in.left + request->out.left, 1) : 0;
    return true;
}

bool virtqueue_serve(struct virtqueue *queue, uint16_t most, struct virtio_request *request, request_fn *serve,
                     void *context, bool *interrupt, struct error *err)
{
    const struct ram *ram = vmm_ram(request->vm);
    uint16_t waiting;
    if (!count_waiting(queue, ram, &waiting, err))
        return false;
    for (uint16_t left = MIN(waiting, most); left > 0; left--) {
        const uint16_t head = next_head(queue, ram);
        if (!gather(queue, head, request, err))
            return false;
        serve(context, request);
        complete(queue, request, head);
    }
    const uint16_t flags = *ring_field(ram, queue->available + offsetof(struct vring_avail, flags));
    *interrupt = waiting && !(flags & VRING_AVAIL_F_NO_INTERRUPT);
    return true;
}
