/* An output's life, and the calls on all its aggregations. */
#include "consumer/output/internal.h"

static const struct format *format_of(const struct options *options)
{
    static const struct format *const formats[] = {
        [OUTPUT_TEXT] = &output_as_text,         [OUTPUT_JSON] = &output_as_json,
        [OUTPUT_FOLDED] = &output_as_folded,     [OUTPUT_FLAMEGRAPH] = &output_as_flamegraph,
        [OUTPUT_PERFETTO] = &output_as_perfetto,
    };
    return formats[option_number(options, OPT_FORMAT, OUTPUT_TEXT)];
}

struct output *output_create(const struct output_host *host)
{
    struct output *output = must_calloc(1, sizeof *output);
    output->host = *host;
    return output;
}

void output_destroy(struct output *output)
{
    if (!output)
        return;
    if (output->format)
        FORMAT_CALL(output, destroy);
    if (output->sink.redirect)
        fclose(output->sink.redirect);
    text_free(&output->cursor.command);
    totals_free(output);
    output_harvest_free(output->harvest);
    stand_ins_free(output->stand_ins);
    map_free(&output->descriptions);
    map_free(&output->total_descriptions);
    VEC_FOREACH (line, &output->pending)
        free(line->text);
    VEC_FREE(&output->pending);
    VEC_FREE(&output->values);
    VEC_FREE(&output->keys);
    VEC_FREE(&output->record_image);
    VEC_FREE(&output->entry_image);
    text_free(&output->text);
    arena_free(&output->arena);
    free(output);
}

void output_attach(struct output *output, struct dif_runtime *runtime)
{
    output->budget = dif_budget(runtime);
    output->callers = dif_callers(runtime);
}

struct output_handlers *output_handlers(struct output *output)
{
    return &output->handlers;
}

uint64_t output_own_drops(const struct output *output)
{
    return output->own_drops;
}

bool output_needs_threads(const struct options *options)
{
    return format_of(options)->needs_threads;
}

bool output_draws_cpus(const struct options *options)
{
    return format_of(options)->cpu_event;
}

void output_follow_cpus(struct output *output, const struct dif_program *program)
{
    output->cpu_program = program;
}

void output_note_incident(struct output *output, const struct output_incident *incident)
{
    const struct format *const format = format_of(output->host.options);
    if (format->incident)
        format->incident(output, incident);
}

void output_begin(struct output *output, FILE *out)
{
    sink_open(output, out);
    if (!output->format) {
        output->format = format_of(output->host.options);
        FORMAT_CALL(output, start);
    }
}

static struct rows sorted_rows(struct output *output, enum output_order order, bool printed_too)
{
    struct rows rows = {.columns = 1};
    VEC_FOREACH (total, &output->totals)
        if (*total && (printed_too || !(*total)->printed))
            rows_add(&rows, *total);
    rows_sort(output, &rows, order);
    return rows;
}

static bool visit(struct output *output, const struct cell *cell, dtrace_aggregate_f *func, void *arg,
                  struct error *err)
{
    dtrace_aggdata_t data = describe_cell(output, cell);
    switch (func(&data, arg)) {
    case DTRACE_AGGWALK_NEXT: return true;
    case DTRACE_AGGWALK_CLEAR: total_clear_cell(output, cell); return true;
    case DTRACE_AGGWALK_REMOVE: total_remove_cell(output, cell); return true;
    case DTRACE_AGGWALK_DENORMALIZE: cell->entry->word = 1; return true;
    case DTRACE_AGGWALK_NORMALIZE:
        cell->entry->word = data.dtada_normal;
        return data.dtada_normal || error_set(err, "an aggregation cannot be normalized by 0");
    case DTRACE_AGGWALK_ABORT:
    case DTRACE_AGGWALK_ERROR: return error_set(err, "Abort explicitly directed by consumer");
    default: return error_set(err, "Invalid return value from callback");
    }
}

bool output_walk(struct output *output, enum output_order order, dtrace_aggregate_f *func, void *arg, struct error *err)
{
    AUTO_ROWS struct rows rows = sorted_rows(output, order, true);
    ROWS_FOREACH (row, &rows)
        if (!visit(output, row, func, arg, err))
            return false;
    return true;
}

void output_clear(struct output *output)
{
    VEC_FOREACH (total, &output->totals)
        if (*total)
            total_clear(output, *total);
}

static void print_the_rest(struct output *output, enum output_order order)
{
    AUTO_ROWS struct rows rows = sorted_rows(output, order, output->format->sums_up);
    rows_drop_zeros(output, &rows);
    FORMAT_CALL(output, rows, NULL, NULL, &rows);
}

bool output_print_aggregations(struct output *output, FILE *out, enum output_order order, struct error *err)
{
    output_begin(output, out);
    if (!output->format->is_document)
        print_the_rest(output, order);
    return sink_close(output, err);
}

bool output_finish(struct output *output, FILE *out, struct error *err)
{
    output_begin(output, out);
    bool handled = problem_report_drops(output, NULL, err);
    FORMAT_CALL(output, before_totals);
    print_the_rest(output, ORDER_OPTIONS);
    /* The folded formats need memory for what they gather, and may have dropped some. */
    handled = handled && problem_report_drops(output, NULL, err);
    FORMAT_CALL(output, finish);
    return sink_close(output, err) && handled;
}
