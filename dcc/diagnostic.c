/* Failing, and saying why. */
#include <ctype.h>

#include "dcc/compiler.h"

/* Bytes of a long line that are shown on each side of the caret. */
#define CONTEXT 72
#define MAX_SUGGESTED_LENGTH 64

void dcc_hint(struct dcc *dcc, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(dcc->diagnostic.hint, sizeof dcc->diagnostic.hint, format, args);
    va_end(args);
}

void dcc_fail(struct dcc *dcc, struct position at, const char *tag, const char *format, ...)
{
    struct diagnostic *diagnostic = &dcc->diagnostic;
    va_list args;
    va_start(args, format);
    vsnprintf(diagnostic->message, sizeof diagnostic->message, format, args);
    va_end(args);
    diagnostic->tag = tag;
    diagnostic->position = at;
    if (dcc->in_system_library && dcc->now.use.at) {
        if (at.file)
            dcc_hint(dcc, "this needs line %u of the library %s", at.line, at.file);
        diagnostic->position = dcc->now.use;
    }
    dcc_rethrow(dcc);
}

void dcc_rethrow(struct dcc *dcc)
{
    longjmp(*dcc->on_failure, 1);
}

bool dcc_try(struct dcc *dcc, void (*body)(struct dcc *dcc, void *argument), void *argument)
{
    jmp_buf *const outer = dcc->on_failure;
    const struct viewpoint viewpoint = {dcc->in_system_library, dcc->now.bindings, dcc->nodes};
    const uint32_t nesting = dcc->now.nesting, expansions = dcc->now.expansions;
    const bool is_unreached = dcc->now.is_unreached;
    jmp_buf here;

    dcc->diagnostic.hint[0] = '\0';
    dcc->on_failure = &here;
    if (setjmp(here) == 0) {
        body(dcc, argument);
        dcc->on_failure = outer;
        return true;
    }
    dcc->on_failure = outer;
    dcc->now.nesting = nesting;
    dcc->now.expansions = expansions;
    dcc->now.is_unreached = is_unreached;
    viewpoint_restore(dcc, viewpoint);
    return false;
}

void dcc_enter(struct dcc *dcc, struct position at)
{
    if (++dcc->now.nesting > DCC_MAX_NESTING + 2) /* a statement and its expression are not nested yet */
        dcc_fail(dcc, at, "D_NESTING", "nesting is deeper than the limit of %d levels", DCC_MAX_NESTING);
}

void dcc_leave(struct dcc *dcc)
{
    dcc->now.nesting--;
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static void append_printable(struct text *out, const char *start, const char *end)
{
    for (const char *p = start; p < end; p++)
        text_putc(out, iscntrl((unsigned char)*p) && *p != '\t' && *p != '\n' ? '?' : *p);
}

static void quote_line(struct text *out, struct position position)
{
    const char *at = position.at, *start = at, *end = at;
    while (start[-1] != '\n' && (at - start < CONTEXT || (continues_character(*start) && at - start < 2 * CONTEXT)))
        start--;
    while (*end && *end != '\n' && (end - at < CONTEXT || (continues_character(*end) && end - at < 2 * CONTEXT)))
        end++;
    if (start == end)
        return;

    text_printf(out, "\n%5u | ", position.line);
    append_printable(out, start, end);
    text_printf(out, "\n%*s | ", MAX(5, snprintf(NULL, 0, "%u", position.line)), "");
    for (const char *p = start; p < at; p++) {
        if (!continues_character(*p))
            text_putc(out, *p == '\t' ? '\t' : ' ');
    }
    text_putc(out, '^');
}

void dcc_describe_failure(const struct dcc *dcc, struct error *err)
{
    const struct diagnostic *diagnostic = &dcc->diagnostic;
    const struct position position = diagnostic->position;
    AUTO_TEXT struct text out = {0};

    if (dcc->flags & DTRACE_C_ETAGS)
        text_printf(&out, "[%s] ", diagnostic->tag);
    if (position.file)
        text_printf(&out, "\"%s\", ", position.file);
    if (position.line && (position.file || dcc->now.source->path))
        text_printf(&out, "line %u: ", position.line);
    else if (dcc->now.region)
        text_printf(&out, "in %s: ", dcc->now.region);
    append_printable(&out, diagnostic->message, strchr(diagnostic->message, '\0'));
    if (position.at)
        quote_line(&out, position);
    if (diagnostic->hint[0])
        text_printf(&out, "\n%s", diagnostic->hint);
    error_format(err, "%s", text_string(&out));
}

/* Edits to turn one into the other, with a swap of neighbours as one and a change of case as none. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    uint8_t cost[MAX_SUGGESTED_LENGTH + 1][MAX_SUGGESTED_LENGTH + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            const bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    const size_t wanted = strlen(suggestion->wanted), length = strlen(name), allowed = (wanted + 1) / 4;
    if (wanted > MAX_SUGGESTED_LENGTH || length > MAX_SUGGESTED_LENGTH || streq(name, suggestion->wanted) ||
        MAX(wanted, length) - MIN(wanted, length) > allowed)
        return;
    const size_t distance = edit_distance(suggestion->wanted, wanted, name, length);
    if (distance <= allowed && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}

void suggestion_offer_all(struct suggestion *suggestion, const struct map *names)
{
    MAP_FOREACH (entry, names)
        suggestion_offer(suggestion, entry->name);
}

void suggestion_hint(struct dcc *dcc, const struct suggestion *suggestion, const char *prefix)
{
    if (suggestion->best)
        dcc_hint(dcc, "did you mean '%s%s'?", prefix, suggestion->best);
}
