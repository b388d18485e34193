/* The text format: dtrace(1)'s, to the byte. */
#include <inttypes.h>

#include "consumer/output/internal.h"

#define DEFAULT_STACK_INDENT 14
#define DUMP_COLUMNS 16

/* The widths of what is not an integer. */
enum {
    TRACED_WIDTH = -33,
    KEY_WIDTH = -50,
    OVERVIEW_KEY_WIDTH = 16,
};

/* ---- Values ---- */

static int integer_width(uint32_t size)
{
    return size == 1 ? 3 : size == 2 ? 5 : size == 4 ? 8 : 16;
}

/* Whatever their type, DTrace prints the narrow sizes unsigned and the wide ones signed. */
static int64_t as_printed(const struct dif_value *value)
{
    const struct dif_value_type type = {DIF_VALUE_INTEGER, value->type.size, value->type.size >= sizeof(int32_t)};
    return (int64_t)dif_narrow(value->integer, type);
}

/* The bytes from `length` to `size` are zeroes. */
static void print_dump(struct text *out, const uint8_t *bytes, size_t length, size_t size)
{
    text_puts(out, "\n             0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f  0123456789abcdef\n");
    for (size_t line = 0; line < size; line += DUMP_COLUMNS) {
        const size_t count = MIN(size - line, DUMP_COLUMNS);
        char characters[DUMP_COLUMNS + 1] = "";
        text_printf(out, "     %5zx:", line);
        for (size_t i = 0; i < count; i++) {
            const uint8_t byte = line + i < length ? bytes[line + i] : 0;
            text_printf(out, " %02x", byte);
            characters[i] = byte >= ' ' && byte <= '~' ? (char)byte : '.';
        }
        text_printf(out, "%*s  %s\n", 3 * (int)(DUMP_COLUMNS - count), "", characters);
    }
}

static void print_bytes(struct output *output, const struct dif_value *value, int width)
{
    const size_t length = strnlen(value->data, value->length);
    if (output_option(output, OPT_RAWBYTES) || !clean_is_text(value))
        print_dump(&output->text, value->data, value->length, MAX(value->type.size, value->length));
    else
        text_printf(&output->text, "%s%*.*s",
                    width < 0 ? "  "
                    : width   ? " "
                              : "",
                    width, (int)length, (const char *)value->data);
}

void output_print_stack(struct output *output, const struct dif_value *stack, int indent, int width, struct text *out)
{
    AUTO_TEXT struct text name = {0};
    text_putc(out, '\n');
    for (size_t frame = 0; frame < stack->length; frame++) {
        const struct output_frame named = name_frame(output, stack, frame);
        for (size_t line = 0; line < output_frame_lines(&named); line++) {
            text_truncate(&name, 0);
            output_put_frame_line(&named, line, true, &name);
            text_printf(out, "%*s%*s\n", indent, "", width, name.data);
        }
    }
}

/* With a `width` of 0, an integer or a string has no padding. */
static void print_value(struct output *output, const struct dif_value *value, int width)
{
    struct text *out = &output->text;
    if (dif_is_stack(value->type.kind)) {
        output_print_stack(output, value,
                           (int)option_number(output->host.options, OPT_STACKINDENT, DEFAULT_STACK_INDENT), 0, out);
    } else if (dif_is_symbol(value->type.kind)) {
        AUTO_TEXT struct text name = {0};
        name_symbol(output, value, &name);
        text_printf(out, "  %*s", KEY_WIDTH, name.data);
    } else if (value->type.kind != DIF_VALUE_INTEGER) {
        print_bytes(output, value, width);
    } else if (width) {
        text_printf(out, " %*" PRId64, integer_width(value->type.size), as_printed(value));
    } else {
        text_printf(out, "%" PRId64, as_printed(value));
    }
}

/* ---- Records ---- */

static void begin_record(struct output *output, const struct output_event *event)
{
    struct text *out = &output->text;
    const bool flows = output_option(output, OPT_FLOWINDENT), quiet = output_option(output, OPT_QUIET);
    if (!event->with_columns)
        return;
    if (!output->heading_printed && output->is_part && (flows || !quiet))
        text_printf(out, "seed %" PRIu64 ":\n", output->part.seed);
    if (!output->heading_printed && flows)
        text_printf(out, "CPU %-41s\n", "FUNCTION");
    else if (!output->heading_printed && !quiet)
        text_printf(out, "CPU %6s %32s\n", "ID", "FUNCTION:NAME");
    output->heading_printed = true;
    if (quiet && !flows)
        return;

    AUTO_TEXT struct text name = {0};
    if (flows)
        text_printf(&name, "%*s%s", event->indent, "", event->flow_prefix);
    put_name(&name, event->probe->function);
    if (!flows || event->flow == DTRACEFLOW_NONE) {
        text_putc(&name, ':');
        put_name(&name, event->probe->name);
    }
    if (flows)
        text_printf(out, "%3d %-41s ", event->record->cpu, name.data);
    else
        text_printf(out, "%3d %6u %32s ", event->record->cpu, event->probe->id, name.data);
}

static void print_action(struct output *output, const struct dif_recorded_action *action, struct output_values values)
{
    struct text *out = &output->text;
    const struct dif_value *first = values.items;
    switch (action->action->kind) {
    case DIF_ACT_TRACE: print_value(output, first, output_option(output, OPT_QUIET) ? 0 : TRACED_WIDTH); break;
    case DIF_ACT_TRACEMEM: print_dump(out, first->data, first->length, traced_size(values)); break;
    case DIF_ACT_PRINT: {
        const struct dif_type type = typed_type(action->action, first);
        typed_print(&type, typed_bytes(first), out);
        break;
    }
    case DIF_ACT_PRINTF:
        output_print_formatted(output,
                               &(struct printing){out, action, values, .guards_terminal = output->sink.is_terminal});
        break;
    default: break;
    }
}

static void end_record(struct output *output, const struct output_event *event)
{
    if (event->with_columns && !output_option(output, OPT_QUIET))
        text_putc(&output->text, '\n');
}

/* ---- Aggregations ---- */

static void print_plain_row(struct output *output, const struct cell *row, size_t columns)
{
    const struct output_values keys = rows_keys_of(output, row);
    for (size_t i = 0; i < keys.count; i++)
        print_value(output, &keys.items[i], KEY_WIDTH);
    for (const struct cell *cell = row; cell < row + columns; cell++) {
        if (dif_is_histogram(cell->total->source))
            histogram_print(output, cell, &output->text);
        else
            text_printf(&output->text, " %16" PRId64, cell_result(cell));
    }
    text_putc(&output->text, '\n');
}

static void print_overview_row(struct output *output, const struct overview *overview, const struct cell *row,
                               bool is_first)
{
    const struct output_values keys = rows_keys_of(output, row);
    if (is_first) {
        int width = 0;
        for (size_t i = 0; i < keys.count; i++) {
            const struct dif_value_type type = keys.items[i].type;
            width += 1 + (type.kind == DIF_VALUE_INTEGER ? integer_width(type.size) : OVERVIEW_KEY_WIDTH);
        }
        histogram_print_overview_heading(overview, width, &output->text);
    }
    for (size_t i = 0; i < keys.count; i++)
        print_value(output, &keys.items[i], OVERVIEW_KEY_WIDTH);
    histogram_print_overview_value(output, overview, row, &output->text);
}

static void print_rows(struct output *output, __attribute__((unused)) const struct output_event *event,
                       const struct dif_recorded_action *printa, const struct rows *rows)
{
    const bool formatted = printa && printa->action->format;
    struct overview overview = {0};
    if (printa && !formatted)
        text_putc(&output->text, '\n');
    ROWS_FOREACH (row, rows) {
        const bool is_first = !overview.total || overview.total != row->total;
        if (is_first && !formatted && rows->columns == 1)
            overview = histogram_survey(output, row->total);
        if (formatted)
            output_print_formatted(output,
                                   &(struct printing){&output->text, printa, rows_keys_of(output, row), row,
                                                      rows->columns, .guards_terminal = output->sink.is_terminal});
        else if (overview.style == STYLE_PLAIN)
            print_plain_row(output, row, rows->columns);
        else
            print_overview_row(output, &overview, row, is_first);
        sink_relieve(output);
    }
}

static void before_totals(struct output *output)
{
    text_putc(&output->text, '\n');
}

const struct format output_as_text = {
    .begin_record = begin_record,
    .action = print_action,
    .end_record = end_record,
    .rows = print_rows,
    .before_totals = before_totals,
};
