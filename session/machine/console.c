#include "session/machine/console.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define TAIL_SIZE (32 * KIB)
#define LOOK_MS 100
#define MAX_LINE_LENGTH 400
#define LINES_OF_UNKNOWN_OOPS 20

bool console_open_log(struct machine_console *console, const char *path, struct error *err)
{
    console->log = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (console->log < 0)
        return error_errno(err, "cannot open the console log %s", path);
    fcntl(console->log, F_SETFL, O_NONBLOCK);
    console->log_path = path;
    return true;
}

static void close_log(struct machine_console *console)
{
    if (console->log_path)
        close(console->log);
    console->log_path = NULL;
}

void console_forget(struct machine_console *console)
{
    text_free(&console->tail);
    text_free(&console->unprinted);
    *console = (struct machine_console){console->phrases, console->log_path, .log = console->log};
}

void console_free(struct machine_console *console)
{
    close_log(console);
    text_free(&console->tail);
    text_free(&console->unprinted);
}

/* Whether one of the phrases ends within the last `fresh` bytes. */
static bool has_just_said(const struct text *tail, size_t fresh, const char *const *phrases)
{
    for (const char *const *phrase = phrases; *phrase; phrase++) {
        const size_t size = MIN(tail->length, fresh + strlen(*phrase) - 1);
        if (memmem(text_string(tail) + tail->length - size, size, *phrase, strlen(*phrase)))
            return true;
    }
    return false;
}

static void scan(struct machine_console *console, const struct text *tail, size_t size)
{
    const struct os_console *const phrases = console->phrases;
    if (phrases) {
        console->out_of_memory |= has_just_said(tail, size, phrases->out_of_memory);
        console->refused_memory |= has_just_said(tail, size, phrases->refused_memory);
        console->sync_begun |= has_just_said(tail, size, phrases->sync_begun);
        console->sync_done |= has_just_said(tail, size, phrases->sync_done);
    }
}

void console_append(struct machine_console *console, const void *data, size_t size)
{
    struct text *const tail = &console->tail;
    text_append(tail, data, size);
    scan(console, tail, size);
    if (tail->length > 2 * TAIL_SIZE) {
        const size_t cut = tail->length - TAIL_SIZE;
        memmove(tail->data, tail->data + cut, TAIL_SIZE);
        text_truncate(tail, TAIL_SIZE);
        console->reported -= MIN(console->reported, cut);
    }
}

static bool await_room(int fd, const struct console_patience *patience)
{
    uint64_t waited = 0;
    while (waited < patience->once_overdue && poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, LOOK_MS) <= 0)
        waited += patience->is_overdue(patience->context) ? LOOK_MS * NS_PER_MS : 0;
    errno = ETIMEDOUT;
    return waited < patience->once_overdue;
}

bool console_log(struct machine_console *console, struct span text, const struct console_patience *patience,
                 struct error *err)
{
    for (size_t done = 0; console->log_path && done < text.size;) {
        const ssize_t written = write(console->log, text.data + done, text.size - done);
        done += MAX(written, 0);
        if (written >= 0 || errno == EINTR || (errno == EAGAIN && await_room(console->log, patience)))
            continue;
        if (errno == ETIMEDOUT)
            error_format(err, "the console log %s is cut short: its reader has stalled", console->log_path);
        else
            error_format_errno(err, "cannot write the console log %s", console->log_path);
        close_log(console);
        return false;
    }
    return true;
}

/* Where the line begins that `offset` is in, or that ends there. */
static size_t line_start(const struct text *tail, size_t offset)
{
    const char *const newline = memrchr(text_string(tail), '\n', offset);
    return newline ? (size_t)(newline - tail->data) + 1 : 0;
}

void console_foresee(struct machine_console *console, const struct text *unprinted)
{
    const struct text *const tail = &console->tail;
    const size_t start = line_start(tail, tail->length), begun = tail->length - start;
    const bool goes_on =
        begun <= unprinted->length && memcmp(text_string(tail) + start, text_string(unprinted), begun) == 0;
    text_truncate(&console->unprinted, 0);
    text_puts(&console->unprinted, goes_on || !unprinted->length ? "" : "\r\n");
    text_puts(&console->unprinted, text_string(unprinted) + (goes_on ? begun : 0));
    scan(console, unprinted, unprinted->length);
}

static size_t last_lines_start(const struct text *tail, size_t lines)
{
    size_t start = tail->length;
    for (; lines > 0 && start > 0; lines--)
        start = line_start(tail, start - 1);
    return start;
}

static void quote_from(const struct text *tail, size_t start, struct text *out)
{
    size_t column = 0;
    for (size_t i = start; i < tail->length; i++) {
        const uint8_t byte = tail->data[i];
        if (byte == '\n')
            column = 0;
        if (byte == '\n' || byte == '\r' || column >= MAX_LINE_LENGTH)
            continue;
        if (column++ == 0)
            text_puts(out, "\n    ");
        if (byte == '\t' || (byte >= ' ' && byte <= '~'))
            text_putc(out, (char)byte);
        else
            text_printf(out, "\\x%02x", byte);
    }
}

/* Where the first report begins that has not been quoted yet, or else the end. */
static size_t oops_start(const struct machine_console *console, const struct text *tail)
{
    const char *const fresh = text_string(tail) + console->reported;
    size_t start = tail->length;
    if (!console->phrases)
        return start;
    for (const char *const *opening = console->phrases->oops_openings; *opening; opening++) {
        const char *const found = memmem(fresh, tail->length - console->reported, *opening, strlen(*opening));
        if (found)
            start = MIN(start, line_start(tail, found - tail->data));
    }
    return start;
}

static struct text whole_tail(const struct machine_console *console)
{
    struct text whole = {0};
    text_append(&whole, text_string(&console->tail), console->tail.length);
    text_puts(&whole, text_string(&console->unprinted));
    return whole;
}

void console_quote_last(const struct machine_console *console, size_t lines, struct text *out)
{
    AUTO_TEXT struct text tail = whole_tail(console);
    quote_from(&tail, MIN(last_lines_start(&tail, lines), oops_start(console, &tail)), out);
}

void console_quote_oops(struct machine_console *console, struct text *out)
{
    AUTO_TEXT struct text tail = whole_tail(console);
    size_t start = oops_start(console, &tail);
    if (start == tail.length)
        start = last_lines_start(&tail, LINES_OF_UNKNOWN_OOPS);
    quote_from(&tail, MAX(start, console->reported), out);
    console->reported = console->tail.length;
}
