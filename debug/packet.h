/* The framing of gdb's remote protocol: $PAYLOAD#CHECKSUM, with a few single bytes in between. */
#pragma once

#include "base/text.h"

#define PACKET_MAX_SIZE (64 * KIB)

/* A zeroed reader is ready. Free its `payload` at the end. */
struct packet_reader {
    enum {
        BETWEEN_PACKETS,
        IN_PAYLOAD,
        AFTER_ESCAPE,
        BEFORE_CHECKSUM,
        IN_CHECKSUM,
    } state;
    struct text payload; /* without its escapes */
    uint8_t sum;
    char first_digit;
    bool is_too_long;
};

enum packet_news {
    PACKET_NO_NEWS,
    PACKET_COMPLETE,  /* `payload` has it, until the next byte is read */
    PACKET_INTERRUPT, /* Ctrl-C */
    PACKET_RESEND,    /* our last one has arrived damaged */
    PACKET_DAMAGED,
    PACKET_TOO_LONG,
};

enum packet_news packet_read_byte(struct packet_reader *reader, uint8_t byte);

/* Appends a whole packet. `start` is '$', or '%' for a notification. */
void packet_frame(char start, const struct text *payload, struct text *out);

/* -1 if it is no hexadecimal digit. */
int32_t packet_digit_value(char digit);
void packet_put_hex(struct text *out, const void *bytes, size_t size);
