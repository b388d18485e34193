/*
 * A part of the machine lists its state once, in a `transfer` function that saves, restores and digests it.
 *
 * That state holds no host pointer, no uninitialised padding, and on the emulator nothing that depends on probes, on
 * the JIT or on where runs stopped. Only the build that wrote a snapshot reads it, and a checksum guards it.
 */
#pragma once

#include "base/text.h"

struct snapshot {
    bool restoring;
    bool is_checkpoint; /* it also takes what a boot does not have, or what depends on the host's timing */
    bool is_saved_boot; /* it also takes what the guest has read of its disks, and written to them */
    bool failed;        /* the input ran out, or a part could not save or restore itself */
    struct text output; /* when saving or digesting */
    struct span input;  /* what is left to restore */
};

/* Appends the bytes to the output, or when restoring overwrites them from the input. */
void snapshot_bytes(struct snapshot *snapshot, void *data, size_t size);

#define SNAPSHOT_FIELD(snapshot, field) snapshot_bytes(snapshot, &(field), sizeof(field))

/* Transfers a text: its length, and then its bytes. */
void snapshot_text(struct snapshot *snapshot, struct text *text);
