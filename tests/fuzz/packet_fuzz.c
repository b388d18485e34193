/* Bytes from gdb, through the framing and the syntax. Each line is also tried as a payload with a right checksum. */
#include "base/alloc.h"
#include "debug/packet.h"
#include "debug/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* An exact allocation lets the sanitizer see any step outside it. */
static void parse(const struct text *payload)
{
    AUTO_FREE uint8_t *copy = memcpy(must_malloc(payload->length + 1), text_string(payload), payload->length + 1);
    memmove(copy + 1, copy, payload->length);
    struct gdb_request request = gdb_request_parse((struct span){copy + 1, payload->length});
    if (payload->length > PACKET_MAX_SIZE || request.point > GDB_WATCH_ACCESSES ||
        (request.verb == GDB_WRITE_MEMORY && request.size != request.data.length))
        abort();
    text_free(&request.data);
}

static enum packet_news feed(struct packet_reader *reader, const void *bytes, size_t size)
{
    enum packet_news news = PACKET_NO_NEWS;
    for (size_t i = 0; i < size; i++)
        if ((news = packet_read_byte(reader, ((const uint8_t *)bytes)[i])) == PACKET_COMPLETE)
            parse(&reader->payload);
    return news;
}

/* Whatever came before it, a whole packet arrives as it was sent. */
static void feed_framed(struct packet_reader *reader, const uint8_t *line, size_t length)
{
    AUTO_TEXT struct text payload = {0}, framed = {0};
    text_append(&payload, line, length);
    packet_frame('$', &payload, &framed);
    const enum packet_news news = feed(reader, framed.data, framed.length);
    if (length > PACKET_MAX_SIZE ? news != PACKET_TOO_LONG
                                 : news != PACKET_COMPLETE || reader->payload.length != length ||
                                       memcmp(text_string(&reader->payload), line, length) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct packet_reader reader = {0};
    for (size_t length; size; data += length, size -= length) {
        const uint8_t *const end = memchr(data, '\n', size);
        length = end ? (size_t)(end - data) + 1 : size;
        feed(&reader, data, length);
        feed_framed(&reader, data, length - (end != NULL));
    }
    text_free(&reader.payload);
    return 0;
}
