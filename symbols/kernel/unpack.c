#include "symbols/kernel/unpack.h"

#include <archive.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

struct compression_format {
    const char *name;
    const char *magic;
    size_t magic_size;
    int (*enable)(struct archive *archive);
};

static const struct compression_format formats[] = {
    {"gzip", "\x1f\x8b", 2, archive_read_support_filter_gzip},
    {"xz", "\xfd\x37\x7a\x58\x5a", 5, archive_read_support_filter_xz},
    {"zstd", "\x28\xb5\x2f\xfd", 4, archive_read_support_filter_zstd},
    {"LZ4", "\x02\x21\x4c\x18", 4, archive_read_support_filter_lz4},
    {"LZ4", "\x04\x22\x4d\x18", 4, archive_read_support_filter_lz4},
    {"bzip2", "BZh", 3, archive_read_support_filter_bzip2},
    {"LZMA", "\x5d\0\0", 3, archive_read_support_filter_lzma},
};

static const struct compression_format *format_of(struct span packed)
{
    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        if (packed.size >= formats[i].magic_size && !memcmp(packed.data, formats[i].magic, formats[i].magic_size))
            return &formats[i];
    return NULL;
}

const char *unpack_format(struct span packed)
{
    const struct compression_format *format = format_of(packed);
    return format ? format->name : NULL;
}

static bool damaged(const struct compression_format *format, struct error *err)
{
    return error_set(err, "its %s data is damaged or truncated", format->name);
}

static bool read_stream(struct archive *archive, const struct compression_format *format, uint64_t limit,
                        struct span *unpacked, struct error *err)
{
    for (size_t capacity = 0;;) {
        if (unpacked->size > limit) {
            error_format(err, "it unpacks to more than %" PRIu64 " bytes", limit);
            err->errnum = EFBIG;
            return false;
        }
        if (unpacked->size == capacity) {
            capacity = MIN(capacity * 2 + 256 * KIB, limit + 1);
            const uint8_t *grown = realloc((void *)unpacked->data, capacity);
            if (!grown)
                return error_errno(err, "cannot unpack it");
            unpacked->data = grown;
        }
        const la_ssize_t got =
            archive_read_data(archive, (uint8_t *)unpacked->data + unpacked->size, capacity - unpacked->size);
        if (got <= 0)
            return got == 0 || damaged(format, err);
        unpacked->size += got;
    }
}

static bool open_stream(struct archive *archive, const struct compression_format *format, struct span packed)
{
    struct archive_entry *entry;
    /* Data that the filter declines would pass through as it is, so check that the filter is in the chain. */
    return archive && format->enable(archive) == ARCHIVE_OK && archive_read_support_format_raw(archive) == ARCHIVE_OK &&
           archive_read_open_memory(archive, packed.data, packed.size) == ARCHIVE_OK &&
           archive_read_next_header(archive, &entry) == ARCHIVE_OK && archive_filter_count(archive) > 1;
}

bool unpack_bytes(struct span packed, uint64_t limit, struct span *unpacked, struct error *err)
{
    *unpacked = (struct span){0};
    const struct compression_format *format = format_of(packed);
    if (!format)
        return error_set(err, "it is not compressed with gzip, xz, zstd, LZ4, bzip2 or LZMA");

    struct archive *archive = archive_read_new();
    const bool ok = open_stream(archive, format, packed) ? read_stream(archive, format, limit, unpacked, err)
                                                         : damaged(format, err);
    archive_read_free(archive);
    if (!ok) {
        free((void *)unpacked->data);
        *unpacked = (struct span){0};
    }
    return ok;
}
