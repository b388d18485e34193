/* A schedule as text. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "vmm/chaos.h"

static const char *const kind_names[DELAY_KIND_COUNT] = {"hold", "gate", "step", "wake", "disk"};

static bool take_number(const char **cursor, int base, uint64_t most, uint64_t *number)
{
    char *end;
    if (**cursor != ':' || !isxdigit((unsigned char)(*cursor)[1]))
        return false;
    errno = 0;
    *number = strtoull(*cursor + 1, &end, base);
    *cursor = end;
    return errno == 0 && *number <= most;
}

static bool take_delay(const char **cursor, struct chaos_delay *delay)
{
    uint64_t where;
    for (delay->kind = 0; delay->kind < DELAY_KIND_COUNT && !starts_with(*cursor, kind_names[delay->kind]);)
        delay->kind++;
    if (delay->kind == DELAY_KIND_COUNT)
        return false;
    *cursor += strlen(kind_names[delay->kind]);
    if (!take_number(cursor, 16, UINT32_MAX, &where) || !take_number(cursor, 10, INT64_MAX, &delay->nth) ||
        !take_number(cursor, 10, CHAOS_MOST_FOR_PROGRAM, &delay->duration))
        return false;
    delay->where = (uint32_t)where;
    return delay->nth && delay->duration && (**cursor == ',' || !**cursor);
}

bool chaos_schedule_parse(const char *text, struct chaos_schedule *schedule, struct error *err)
{
    schedule->count = 0;
    if (streq(text, "none"))
        return true;
    for (const char *cursor = text;; cursor++) {
        const char *const start = cursor;
        if (schedule->count == CHAOS_MAX_DELAYS)
            return error_set(err, "a schedule has at most %d delays", CHAOS_MAX_DELAYS);
        if (!take_delay(&cursor, &schedule->delays[schedule->count++]))
            return error_set(err,
                             "a schedule's delay is KIND:WHERE:NTH:NANOSECONDS, of at most %" PRIu64 " s, not '%.*s'",
                             CHAOS_MOST_FOR_PROGRAM / NS_PER_SECOND, (int)strcspn(start, ","), start);
        if (!*cursor)
            return true;
    }
}

void chaos_schedule_format(const struct chaos_schedule *schedule, struct text *out)
{
    if (!schedule->count)
        text_puts(out, "none");
    for (size_t i = 0; i < schedule->count; i++) {
        const struct chaos_delay *const delay = &schedule->delays[i];
        text_printf(out, "%s%s:%" PRIx32 ":%" PRIu64 ":%" PRIu64, i ? "," : "", kind_names[delay->kind], delay->where,
                    delay->nth, delay->duration);
    }
}
