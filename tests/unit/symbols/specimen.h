/* Files to read: small kernels that are put together here, and whatever the host's tools make. */
#pragma once

#include "base/text.h"

#define SPECIMEN_TEXT UINT64_C(0xffffffff81000000)
#define SPECIMEN_SYMBOL_COUNT 300
#define SPECIMEN_SYMBOL_SIZE UINT64_C(16)
#define SPECIMEN_RELEASE "6.1.0-specimen"

enum kallsyms_layout {
    KALLSYMS_ABSOLUTE,        /* until Linux 4.5 */
    KALLSYMS_ABSOLUTE_PERCPU, /* until 6.1 */
    KALLSYMS_WITH_SEQUENCE,   /* 6.2 and 6.3 */
    KALLSYMS_REORDERED,       /* 6.4 to 6.14 */
    KALLSYMS_BASE_RELATIVE,   /* from 6.15 */
    KALLSYMS_SELF_RELATIVE,   /* from 7.0 */
    KALLSYMS_LAYOUT_COUNT,
};

/* A stripped ELF kernel with BTF and ORC. Its functions are function_0, function_1... from SPECIMEN_TEXT on. */
struct text specimen_kernel(enum kallsyms_layout layout);
/* `compressor` is a shell command, from stdin to stdout. */
struct text specimen_bzimage(const struct text *kernel, const char *compressor);

/* What a shell command prints, which must succeed. */
PRINTF_LIKE(1) struct text output_of(const char *format, ...);
/* Runs a compiler with its flags on a source in tests/unit/symbols/data/. */
struct text compiled(const char *compiler, const char *source);

/* A path by which to open these bytes, for as long as the descriptor is open. */
struct memory_path {
    int fd;
    char path[32];
};

struct memory_path memory_path_of(struct span bytes);

static inline struct span span_of(const struct text *text)
{
    return (struct span){(const uint8_t *)text->data, text->length};
}
