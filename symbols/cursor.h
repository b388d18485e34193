/*
 * Reads integers and strings in DWARF's encodings from untrusted bytes. A read past the end gives zeros and sets
 * `failed`.
 */
#pragma once

#include "base/util.h"

struct cursor {
    struct span rest;
    bool failed;
};

static inline struct span cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor->rest.size) {
        cursor->rest.size = 0;
        cursor->failed = true;
        size = 0;
    }
    const struct span taken = {cursor->rest.data, size};
    if (size)
        cursor->rest = (struct span){taken.data + size, cursor->rest.size - size};
    return taken;
}

/* `size` is 1 to 8. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    const struct span bytes = cursor_take(cursor, size);
    uint64_t value = 0;
    if (bytes.size)
        memcpy(&value, bytes.data, size);
    return value;
}

static inline uint64_t cursor_signed(struct cursor *cursor, size_t size)
{
    return sign_extend(cursor_unsigned(cursor, size), 8 * size);
}

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (uint32_t bits = 7; bits <= 70; bits += 7) {
        const uint64_t byte = cursor_unsigned(cursor, 1);
        value |= (byte & 0x7f) << (bits - 7);
        if (!(byte & 0x80))
            return is_signed && bits < 64 ? (uint64_t)sign_extend(value, bits) : value;
    }
    cursor->failed = true;
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb(cursor, false);
}

static inline uint64_t cursor_sleb(struct cursor *cursor)
{
    return cursor_leb(cursor, true);
}

static inline const char *cursor_string(struct cursor *cursor)
{
    const size_t length = cursor->rest.size ? strnlen((const char *)cursor->rest.data, cursor->rest.size) : 0;
    const struct span bytes = cursor_take(cursor, length + 1);
    return bytes.size ? (const char *)bytes.data : "";
}
