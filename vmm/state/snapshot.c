#include "vmm/state/snapshot.h"

void snapshot_bytes(struct snapshot *snapshot, void *data, size_t size)
{
    if (!snapshot->restoring) {
        text_append(&snapshot->output, data, size);
    } else if (snapshot->failed || size > snapshot->input.size) {
        snapshot->failed = true;
    } else if (size) {
        memcpy(data, snapshot->input.data, size);
        snapshot->input.data += size;
        snapshot->input.size -= size;
    }
}

void snapshot_text(struct snapshot *snapshot, struct text *text)
{
    size_t length = text->length;
    SNAPSHOT_FIELD(snapshot, length);
    if (snapshot->restoring) {
        text_free(text);
        text_repeat(text, '\0', MIN(length, snapshot->input.size));
    }
    if (length)
        snapshot_bytes(snapshot, text->data, length);
}
