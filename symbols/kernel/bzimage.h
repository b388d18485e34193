/* The wrapping of a compressed x86 kernel, as Linux's boot protocol describes it. */
#pragma once

#include "base/error.h"

struct bzimage {
    struct span setup; /* the boot sector and the setup code */
    struct span payload;
    uint64_t unpacked_size;
};

bool bzimage_has_magic(struct span file);
bool bzimage_parse(struct span file, struct bzimage *image, struct error *err);
/* The caller frees `unpacked->data`. */
bool bzimage_unpack(const struct bzimage *image, struct span *unpacked, struct error *err);

/* Returns what a file that is not an x86 kernel seems to be, such as "an arm64 kernel", or NULL. */
const char *bzimage_foreign_kind(struct span file);
