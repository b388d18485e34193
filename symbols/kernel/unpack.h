/* Decompression of kernels and modules: gzip, xz, zstd, LZ4, bzip2 and LZMA. */
#pragma once

#include "base/error.h"

/* Returns the name of the compression format that `packed` starts with, or NULL. */
const char *unpack_format(struct span packed);
/* The caller frees `unpacked->data`. More than `limit` bytes are an error, with errnum EFBIG. */
bool unpack_bytes(struct span packed, uint64_t limit, struct span *unpacked, struct error *err);
