/* Where the text goes. */
#include <unistd.h>

#include "consumer/output/internal.h"

#define WRITE_AT_BYTES (64 * KIB)

static FILE *destination(const struct sink *sink)
{
    return sink->file && sink->redirect ? sink->redirect : sink->file;
}

static void look_at_destination(struct sink *sink)
{
    sink->is_terminal = sink->file && isatty(fileno(destination(sink)));
}

static void fail_to_write(struct sink *sink)
{
    error_format_errno(&sink->failure, "failed to write the output");
    sink->failed = true;
}

void sink_open(struct output *output, FILE *out)
{
    output->sink.file = out;
    output->sink.failed = false;
    look_at_destination(&output->sink);
    output->sink.is_terminal |= output->part.to_terminal;
}

void sink_deliver(struct output *output, dtrace_probedata_t *probe, const dtrace_recdesc_t *record)
{
    struct sink *sink = &output->sink;
    if (sink->file || !output->text.length)
        return;
    const dtrace_bufdata_t data = {
        .dtbda_handle = output->host.handle,
        .dtbda_buffered = output->text.data,
        .dtbda_probe = probe,
        .dtbda_recdesc = record,
    };
    const struct output_handlers *handlers = &output->handlers;
    OUTPUT_MAY_BLOCK(output);
    if (!sink->failed && (!handlers->on_text || handlers->on_text(&data, handlers->text_arg) == DTRACE_HANDLE_ABORT)) {
        error_format(&sink->failure, "%s",
                     handlers->on_text ? "Abort explicitly directed by consumer"
                                       : "Buffered output without a handler, and no file");
        sink->failed = true;
    }
    text_truncate(&output->text, 0);
}

static void write_text(struct output *output)
{
    struct sink *sink = &output->sink;
    sink_deliver(output, NULL, NULL);
    if (!output->text.length)
        return;
    OUTPUT_MAY_BLOCK(output);
    if (!sink->failed && fwrite(output->text.data, output->text.length, 1, destination(sink)) != 1)
        fail_to_write(sink);
    text_truncate(&output->text, 0);
}

void sink_relieve(struct output *output)
{
    if (output->text.length >= WRITE_AT_BYTES)
        write_text(output);
}

void sink_flush(struct output *output)
{
    struct sink *sink = &output->sink;
    write_text(output);
    OUTPUT_MAY_BLOCK(output);
    if (sink->file && !sink->failed && fflush(destination(sink)) != 0)
        fail_to_write(sink);
}

bool sink_close(struct output *output, struct error *err)
{
    sink_flush(output);
    if (output->sink.failed)
        *err = output->sink.failure;
    return !output->sink.failed;
}

bool sink_redirect(struct output *output, const char *path, struct error *err)
{
    struct sink *sink = &output->sink;
    if (!sink->file)
        return true;
    sink_flush(output);
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (path && !file)
        return error_errno(err, "couldn't freopen() \"%s\"", path);
    if (sink->redirect)
        fclose(sink->redirect);
    sink->redirect = file;
    look_at_destination(sink);
    return true;
}

/* As in DTrace, it does nothing to a pipe or a terminal. */
void sink_truncate(struct output *output)
{
    FILE *file = destination(&output->sink);
    sink_flush(output);
    if (file && ftruncate(fileno(file), 0) == 0)
        fseeko(file, 0, SEEK_SET);
}
