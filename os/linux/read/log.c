#include "os/linux/read/log.h"

#include <inttypes.h>

#define CON_ENABLED 0x4
#define CON_NBCON 0x100
#define MAX_RECORDS 4096
#define MAX_TEXT 1024
#define MAX_RING_BITS 31
#define LEVEL_SHIFT 5 /* the level has the top bits of the byte after the facility */

struct log {
    struct guest_view *view;
    uint64_t descriptors, infos, text;
    uint32_t count_bits, text_bits;
    int32_t console_level;
};

static void put_lines(const char *text, uint64_t time, struct text *out)
{
    for (const char *end; text; text = *end ? end + 1 : NULL) {
        end = strchrnul(text, '\n');
        text_printf(out, "[%5" PRIu64 ".%06" PRIu64 "] %.*s\r\n", time / NS_PER_SECOND, time % NS_PER_SECOND / 1000,
                    (int)(end - text), text);
    }
}

/* A record's text follows a word with its id. A block that would cross the ring's end starts at its beginning. */
static uint64_t text_of(const struct log *log, uint64_t descriptor)
{
    const uint64_t begin = linux_get(log->view, descriptor, LINUX_RECORD_BEGIN);
    const uint64_t last = linux_get(log->view, descriptor, LINUX_RECORD_NEXT) - 1;
    const bool wraps = begin >> log->text_bits != last >> log->text_bits;
    return log->text + (wraps ? 0 : begin & ((UINT64_C(1) << log->text_bits) - 1)) + sizeof(uint64_t);
}

/* False if the ring has no such record. */
static bool put_record(const struct log *log, uint64_t number, struct text *out)
{
    struct guest *const guest = log->view->guest;
    const uint64_t slot = number & ((UINT64_C(1) << log->count_bits) - 1);
    const uint64_t info = log->infos + slot * linux_fact(guest, LINUX_RECORD_INFO_SIZE)->value;
    const uint64_t descriptor = log->descriptors + slot * linux_fact(guest, LINUX_RECORD_DESCRIPTOR_SIZE)->value;
    const size_t length = MIN(linux_get(log->view, info, LINUX_RECORD_LENGTH), MAX_TEXT);
    char text[MAX_TEXT + 1] = {0};
    uint8_t flags;
    if (linux_get(log->view, info, LINUX_RECORD_NUMBER) != number ||
        !view_read(log->view, info + linux_offset(guest, LINUX_RECORD_FACILITY) + 1, &flags, sizeof flags))
        return false;
    if (length && flags >> LEVEL_SHIFT < log->console_level &&
        view_read(log->view, text_of(log, descriptor), text, length) == length)
        put_lines(text, linux_get(log->view, info, LINUX_RECORD_TIME), out);
    return true;
}

void linux_unprinted_messages(struct guest_view *view, struct text *out)
{
    struct guest *const guest = view->guest;
    uint64_t ring, console;
    if (!linux_supports(guest, LINUX_MESSAGES) || !view_read_u64(view, linux_fact(guest, LINUX_LOG)->value, &ring))
        return;
    console = linux_fact(guest, LINUX_SERIAL_CONSOLE)->value;
    const uint64_t flags = linux_get(view, console, LINUX_CONSOLE_FLAGS);
    const bool has_thread = (flags & CON_NBCON) && linux_has(guest, LINUX_CONSOLE_NEXT_RECORD);
    if ((flags & CON_ENABLED) && !has_thread)
        return;

    struct log log = {view,
                      linux_get(view, ring, LINUX_LOG_DESCRIPTORS),
                      linux_get(view, ring, LINUX_LOG_INFOS),
                      linux_get(view, ring, LINUX_LOG_TEXT),
                      MIN(linux_get(view, ring, LINUX_LOG_COUNT_BITS), MAX_RING_BITS),
                      MIN(linux_get(view, ring, LINUX_LOG_TEXT_BITS), MAX_RING_BITS),
                      0};
    view_read(view, linux_fact(guest, LINUX_CONSOLE_LEVELS)->value, &log.console_level, sizeof log.console_level);
    const uint64_t first = flags & CON_ENABLED ? linux_get(view, console, LINUX_CONSOLE_NEXT_RECORD) : 0;
    for (uint64_t number = first; number - first < MAX_RECORDS && put_record(&log, number, out); number++)
        continue;
}
