/* What the providers that see block I/O share. */
#pragma once

#include "os/linux/providers/stable.h"

enum bio_operation {
    BIO_READ,
    BIO_WRITE,
};

/* ---- io.c ---- */

/* 0 for a bio that does something else. */
uint64_t bio_size_if(struct guest_view *view, uint64_t bio, enum bio_operation operation);
/* A hook for a bio's submission, whose datum is an operation. */
trap_fn bio_fire_once;

/* clang-format off */
#define BIO_SIZE_NEEDS .needs = {LINUX_BIO_SIZE, LINUX_BIO_OPERATION}
/* clang-format on */

/* ---- waits.c: the hooks of io:::wait-start and wait-done ---- */

/* A bio that is under way, or a task's wait. */
struct wait_note {
    struct stable_note position; /* the bio's first */
    uint64_t bio, page;
    uint64_t submitter, submitted_at; /* both are 0 in the note of a task */
    uint64_t vector;
    uint8_t bio_bytes[256], vector_bytes[32];
};

trap_fn waits_note_bio, waits_forget_bio, waits_note_page;
/* Its datum is whether the probe is for the end of the wait. */
trap_fn waits_sleep;
