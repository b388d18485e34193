#include "symbols/kernel/bzimage.h"

#include <asm/bootparam.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "symbols/kernel/kernel.h"
#include "symbols/kernel/unpack.h"

#define SECTOR_SIZE 512UL
#define DEFAULT_SETUP_SECTORS 4
#define HEADER_OFFSET offsetof(struct boot_params, hdr)
#define PROTOCOL_WITH_64_BIT_FLAG 0x20c

static bool has_bytes(struct span file, size_t offset, const char *magic)
{
    return range_within(offset, strlen(magic), file.size) && memcmp(file.data + offset, magic, strlen(magic)) == 0;
}

bool bzimage_has_magic(struct span file)
{
    return has_bytes(file, offsetof(struct boot_params, hdr.header), "HdrS");
}

static bool truncated(struct span file, uint64_t needed, struct error *err)
{
    return error_set(err, "truncated bzImage: it has %zu bytes and needs at least %" PRIu64, file.size, needed);
}

bool bzimage_parse(struct span file, struct bzimage *image, struct error *err)
{
    struct setup_header header;
    if (file.size < HEADER_OFFSET + sizeof header)
        return truncated(file, HEADER_OFFSET + sizeof header, err);
    memcpy(&header, file.data + HEADER_OFFSET, sizeof header);
    if (header.version < PROTOCOL_WITH_64_BIT_FLAG)
        return error_set(err, "its boot protocol %d.%02d is too old: 2.12 (Linux 3.8) is the least",
                         header.version >> 8, header.version & 0xff);
    if (!(header.xloadflags & XLF_KERNEL_64))
        return error_set(err, "a 32-bit kernel, not one for x86-64");

    const uint64_t setup_size = ((header.setup_sects ?: DEFAULT_SETUP_SECTORS) + 1) * SECTOR_SIZE;
    const uint64_t start = setup_size + header.payload_offset;
    if (!range_within(start, header.payload_length, file.size))
        return truncated(file, start + header.payload_length, err);

    *image = (struct bzimage){.setup = {file.data, setup_size}, .payload = {file.data + start, header.payload_length}};
    const char *format = unpack_format(image->payload);
    if (!format || image->payload.size < 2 * sizeof(uint32_t))
        return error_set(err, "its payload is not compressed with gzip, xz, zstd, LZ4, bzip2 or LZMA");

    /* The unpacked size ends a gzip stream, and the kernel's build appends it to the others. */
    image->unpacked_size = load_u32(image->payload.data + image->payload.size - sizeof(uint32_t));
    if (!streq(format, "gzip"))
        image->payload.size -= sizeof(uint32_t);
    if (image->unpacked_size > KERNEL_MAX_SIZE)
        return error_set(err, "it unpacks to %" PRIu64 " bytes, over the limit of 2 GiB", image->unpacked_size);
    return true;
}

bool bzimage_unpack(const struct bzimage *image, struct span *unpacked, struct error *err)
{
    if (!unpack_bytes(image->payload, image->unpacked_size, unpacked, err))
        return err->errnum == EFBIG ? error_prefix(err, "damaged bzImage") : false;
    if (unpacked->size == image->unpacked_size)
        return true;
    error_format(err, "damaged bzImage: it unpacks to %zu bytes, not %" PRIu64, unpacked->size, image->unpacked_size);
    free((void *)unpacked->data);
    *unpacked = (struct span){0};
    return false;
}

const char *bzimage_foreign_kind(struct span file)
{
    static const struct {
        size_t offset;
        const char *magic, *kind;
    } signatures[] = {
        {0x38, "ARM\x64", "an arm64 kernel"},
        {0x38, "RSC\x05", "a RISC-V kernel"},
        {0x24, "\x18\x28\x6f\x01", "an ARM kernel"},
        {0, "MZ", "an EFI or Windows program"},
        {0, "0707", "an initramfs"},
        {0, "QFI\xfb", "a disk image"},
        {0x1fe, "\x55\xaa", "a disk image"},
    };
    for (size_t i = 0; i < ARRAY_LEN(signatures); i++)
        if (has_bytes(file, signatures[i].offset, signatures[i].magic))
            return signatures[i].kind;
    return !file.size ? "empty" : unpack_format(file) ? "compressed twice" : NULL;
}
