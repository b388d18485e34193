#include "debug/packet.h"

#include <ctype.h>

#define INTERRUPT_BYTE 0x03
#define ESCAPE '}'
#define ESCAPED_BIT 0x20

int32_t packet_digit_value(char digit)
{
    return isdigit((uint8_t)digit) ? digit - '0' : isxdigit((uint8_t)digit) ? tolower((uint8_t)digit) - 'a' + 10 : -1;
}

void packet_put_hex(struct text *out, const void *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    for (const uint8_t *byte = bytes; size > 0; byte++, size--)
        text_append(out, (const char[]){digits[*byte >> 4], digits[*byte & 0xf]}, 2);
}

static void keep(struct packet_reader *reader, uint8_t byte)
{
    reader->is_too_long |= reader->payload.length == PACKET_MAX_SIZE;
    if (!reader->is_too_long)
        text_putc(&reader->payload, (char)byte);
}

static enum packet_news finish(struct packet_reader *reader, char last_digit)
{
    const int32_t high = packet_digit_value(reader->first_digit), low = packet_digit_value(last_digit);
    reader->state = BETWEEN_PACKETS;
    if (high < 0 || low < 0 || (high << 4 | low) != reader->sum)
        return PACKET_DAMAGED;
    return reader->is_too_long ? PACKET_TOO_LONG : PACKET_COMPLETE;
}

/* A dollar sign is escaped inside a packet, so a bare one always starts the next. */
enum packet_news packet_read_byte(struct packet_reader *reader, uint8_t byte)
{
    if (byte == '$') {
        const bool was_cut_short = reader->state != BETWEEN_PACKETS;
        text_truncate(&reader->payload, 0);
        *reader = (struct packet_reader){IN_PAYLOAD, .payload = reader->payload};
        return was_cut_short ? PACKET_DAMAGED : PACKET_NO_NEWS;
    }
    switch (reader->state) {
    case BETWEEN_PACKETS:
        return byte == INTERRUPT_BYTE ? PACKET_INTERRUPT : byte == '-' ? PACKET_RESEND : PACKET_NO_NEWS;
    case IN_PAYLOAD:
        reader->state = byte == '#' ? BEFORE_CHECKSUM : byte == ESCAPE ? AFTER_ESCAPE : IN_PAYLOAD;
        reader->sum += byte == '#' ? 0 : byte;
        if (reader->state == IN_PAYLOAD)
            keep(reader, byte);
        break;
    case AFTER_ESCAPE:
        reader->state = IN_PAYLOAD;
        reader->sum += byte;
        keep(reader, byte ^ ESCAPED_BIT);
        break;
    case BEFORE_CHECKSUM:
        reader->state = IN_CHECKSUM;
        reader->first_digit = (char)byte;
        break;
    case IN_CHECKSUM: return finish(reader, (char)byte);
    }
    return PACKET_NO_NEWS;
}

void packet_frame(char start, const struct text *payload, struct text *out)
{
    text_putc(out, start);
    const size_t first = out->length;
    for (size_t i = 0; i < payload->length; i++) {
        const char byte = payload->data[i];
        const bool is_special = byte == '$' || byte == '#' || byte == ESCAPE || byte == '*';
        if (is_special)
            text_putc(out, ESCAPE);
        text_putc(out, (char)(is_special ? byte ^ ESCAPED_BIT : byte));
    }
    uint8_t sum = 0;
    for (size_t i = first; i < out->length; i++)
        sum += (uint8_t)out->data[i];
    text_printf(out, "#%02x", sum);
}
