/* A package is an `ar` archive whose member data.tar holds the files: see deb(5). */
#include "symbols/kernel/package.h"

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>

#define MAGIC "!<arch>\ndebian"
/* ELF files are read in place, so they must be aligned. */
#define ALIGNMENT 16

/* In the extracted bytes, this comes before each member's path and contents. Both are padded. */
struct member_header {
    uint64_t path_size, size;
};

bool package_has_magic(struct span file)
{
    return file.size >= strlen(MAGIC) && memcmp(file.data, MAGIC, strlen(MAGIC)) == 0;
}

static la_ssize_t read_from_outer(__attribute__((unused)) struct archive *inner, void *outer, const void **data)
{
    size_t size;
    la_int64_t offset;
    const int result = archive_read_data_block(outer, data, &size, &offset);
    return result == ARCHIVE_OK ? (la_ssize_t)size : result == ARCHIVE_EOF ? 0 : -1;
}

static bool open_files(struct span file, struct archive *outer, struct archive *inner)
{
    archive_read_support_format_ar(outer);
    archive_read_support_format_tar(inner);
    archive_read_support_filter_gzip(inner);
    archive_read_support_filter_xz(inner);
    archive_read_support_filter_zstd(inner);
    if (archive_read_open_memory(outer, file.data, file.size) != ARCHIVE_OK)
        return false;
    for (struct archive_entry *entry; archive_read_next_header(outer, &entry) == ARCHIVE_OK;)
        if (starts_with(archive_entry_pathname(entry) ?: "", "data.tar"))
            return archive_read_open(inner, outer, NULL, read_from_outer, NULL) == ARCHIVE_OK;
    return false;
}

static void pad(struct text *members)
{
    text_repeat(members, '\0', align_up(members->length, ALIGNMENT) - members->length);
}

static bool append_member(struct archive *files, const char *path, uint64_t size, struct text *members)
{
    text_append(members, &(struct member_header){strlen(path) + 1, size}, sizeof(struct member_header));
    text_append(members, path, strlen(path) + 1);
    pad(members);
    const size_t end = members->length + size;
    while (members->length < end) {
        char piece[64 * KIB];
        const la_ssize_t got = archive_read_data(files, piece, MIN(sizeof piece, end - members->length));
        if (got <= 0)
            return false;
        text_append(members, piece, got);
    }
    pad(members);
    return true;
}

static bool damaged(struct error *err)
{
    return error_set(err, "the package is damaged or truncated");
}

static bool extract(struct archive *files, bool (*wanted)(const char *path), uint64_t limit, struct text *members,
                    struct error *err)
{
    struct archive_entry *entry;
    int result;
    while ((result = archive_read_next_header(files, &entry)) == ARCHIVE_OK || result == ARCHIVE_WARN) {
        const char *const path = archive_entry_pathname(entry);
        const uint64_t size = archive_entry_size(entry);
        if (!path || archive_entry_filetype(entry) != AE_IFREG || !wanted(path))
            continue;
        if (!range_within(members->length, size, limit))
            return error_set(err, "the package unpacks to more than %" PRIu64 " GiB", limit / GIB);
        if (!append_member(files, path, size, members))
            return damaged(err);
    }
    return result == ARCHIVE_EOF || damaged(err);
}

bool package_extract(struct span file, bool (*wanted)(const char *path), uint64_t limit, struct text *members,
                     struct error *err)
{
    struct archive *const outer = archive_read_new(), *const inner = archive_read_new();
    const bool extracted =
        outer && inner && open_files(file, outer, inner) ? extract(inner, wanted, limit, members, err) : damaged(err);
    archive_read_free(inner);
    archive_read_free(outer);
    return extracted;
}

bool package_next_member(struct span *members, struct package_member *member)
{
    struct member_header header;
    if (members->size < sizeof header)
        return false;
    memcpy(&header, members->data, sizeof header);
    if (!header.path_size || header.path_size > members->size || header.size > members->size)
        return false;
    const uint64_t start = sizeof header + align_up(header.path_size, ALIGNMENT);
    const uint64_t end = start + align_up(header.size, ALIGNMENT);
    if (end > members->size || members->data[sizeof header + header.path_size - 1])
        return false;
    *member =
        (struct package_member){(const char *)members->data + sizeof header, {members->data + start, header.size}};
    *members = (struct span){members->data + end, members->size - end};
    return true;
}
