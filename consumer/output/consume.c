/* A batch, record by record: the dtrace.h callbacks, the actions that are the consumer's, and the format. */
#include "consumer/output/internal.h"

#define FLOW_INDENT 2

struct consumer {
    struct output *output;
    const struct output_callbacks *callbacks; /* NULL if no callback would look at `data` */
    struct event event;
    dtrace_probedata_t data;
    struct error *err;
};

/* ---- Flow ---- */

static bool is_named(const char *name, const char *word)
{
    const size_t length = strlen(name), word_length = strlen(word);
    return ends_with(name, word) && (length == word_length || name[length - word_length - 1] == '-');
}

static bool same_firing(const struct dif_record *a, const struct dif_record *b)
{
    return a && b && a->firing == b->firing && a->enabling->probe == b->enabling->probe && a->enabling != b->enabling;
}

/* The first record of an entry enters, and the last of a return returns. */
static void follow_flow(struct event *event, const struct dif_record *previous, const struct dif_record *next,
                        int *indent)
{
    const bool is_syscall = streq(event->probe->provider, "syscall");
    event->indent = *indent;
    if (is_named(event->probe->name, "entry") && !same_firing(previous, event->record)) {
        event->flow = DTRACEFLOW_ENTRY;
        event->flow_prefix = is_syscall ? " => " : " -> ";
        *indent += FLOW_INDENT;
    } else if (is_named(event->probe->name, "return") && !same_firing(event->record, next)) {
        event->flow = DTRACEFLOW_RETURN;
        event->flow_prefix = is_syscall ? " <= " : " <- ";
        event->indent = *indent = MAX(*indent - FLOW_INDENT, 0);
    }
}

/* ---- Actions ---- */

static bool fail_action(struct consumer *consumer, const struct error *cause)
{
    return report_failed_action(consumer->output, &consumer->event, cause->message, consumer->err);
}

static dtrace_optval_t option_value(const struct output *output, const char *name)
{
    enum option option;
    struct error unknown;
    return option_find(name, &option, &unknown) ? option_number(output->host.options, option, DTRACEOPT_UNSET)
                                                : DTRACEOPT_UNSET;
}

static bool set_option(struct consumer *consumer, struct values values)
{
    struct output *output = consumer->output;
    const char *name = values.items[0].data, *value = values.count > 1 ? values.items[1].data : NULL;
    dtrace_setoptdata_t change = {
        .dtsda_handle = output->host.handle,
        .dtsda_probe = &consumer->data,
        .dtsda_option = name,
        .dtsda_oldval = option_value(output, name),
    };
    struct error cause;
    if (!output->host.setopt(output->host.context, name, value, &cause)) {
        error_format_prefix(&cause, "couldn't set option \"%s\" to \"%s\"", name, value ?: "1");
        return fail_action(consumer, &cause);
    }
    change.dtsda_newval = option_value(output, name);
    const struct output_handlers *handlers = &output->handlers;
    return !handlers->on_setopt || handlers->on_setopt(&change, handlers->setopt_arg) != DTRACE_HANDLE_ABORT ||
           error_set(consumer->err, "Abort explicitly directed by consumer");
}

static bool run_command(struct consumer *consumer, const struct dif_recorded_action *action, struct values values)
{
    struct output *output = consumer->output;
    AUTO_TEXT struct text command = {0};
    struct error cause;
    print_command(output, action, values, &command);
    sink_flush(output);
    return output->host.system(output->host.context, text_string(&command), &cause) || fail_action(consumer, &cause);
}

static bool change_file(struct consumer *consumer, const struct dif_recorded_action *action, struct values values)
{
    struct output *output = consumer->output;
    struct error cause;
    if (output->format->is_document) {
        error_format(&cause, "%s() has no place in this output format", dif_action_name(action->action->kind));
        return fail_action(consumer, &cause);
    }
    if (action->action->kind == DIF_ACT_FTRUNCATE) {
        sink_truncate(output);
        return true;
    }
    AUTO_TEXT struct text path = {0};
    print_formatted(output, &(struct printing){.out = &path, .action = action, .values = values});
    return sink_redirect(output, *action->action->format ? text_string(&path) : NULL, &cause) ||
           fail_action(consumer, &cause);
}

static void print_aggregations(struct consumer *consumer, const struct dif_recorded_action *printa)
{
    struct output *output = consumer->output;
    AUTO_ROWS struct rows rows = rows_join(output, printa->action->aggregations, printa->action->aggregation_count);
    rows_sort(output, &rows, ORDER_OPTIONS);
    FORMAT_CALL(output, rows, &consumer->event, printa, &rows);
    for (size_t i = 0; i < rows.columns && rows.cells.count; i++)
        rows.cells.items[i].total->printed = true;
}

static bool change_aggregation(struct consumer *consumer, const struct dif_action *action, struct values values)
{
    struct output *output = consumer->output;
    struct total *total = total_of(output, action->aggregations[0]);
    const int64_t number = values.count ? (int64_t)values.items[0].integer : 0;
    if (action->kind == DIF_ACT_CLEAR)
        total_clear(output, total);
    else if (action->kind == DIF_ACT_TRUNC)
        total_truncate(output, total, number);
    else if (action->kind == DIF_ACT_DENORMALIZE)
        total_normalize(total, 1);
    else if (number)
        total_normalize(total, number);
    else
        return report_failed_action(output, &consumer->event, "cannot normalize() by 0", consumer->err);
    return true;
}

static bool carry_out(struct consumer *consumer, const struct dif_recorded_action *action, struct values values)
{
    switch (action->action->kind) {
    case DIF_ACT_SETOPT: return set_option(consumer, values);
    case DIF_ACT_SYSTEM: return run_command(consumer, action, values);
    case DIF_ACT_FREOPEN:
    case DIF_ACT_FTRUNCATE: return change_file(consumer, action, values);
    case DIF_ACT_CLEAR:
    case DIF_ACT_TRUNC:
    case DIF_ACT_NORMALIZE:
    case DIF_ACT_DENORMALIZE: return change_aggregation(consumer, action->action, values);
    case DIF_ACT_PRINTA: print_aggregations(consumer, action); return true;
    default: FORMAT_CALL(consumer->output, action, action, values); return true;
    }
}

/* ---- Records ---- */

/* One for each field of the layout. Those that are not recorded stand for an aggregation, or for nothing. */
static struct values unpack_record(struct output *output, const struct dif_record *record)
{
    const struct dif_record_shape *shape = record->enabling->shape;
    const uint64_t *words = dif_record_body(record);
    VEC_RESERVE(&output->values, shape->layout.count + 1);
    struct dif_value *value = output->values.items;
    const struct dif_field *field = shape->layout.fields;
    for (const struct dif_recorded_action *recorded = shape->actions; recorded < shape->actions + shape->action_count;
         recorded++) {
        const struct dif_action *action = recorded->action;
        for (size_t i = 0; i < recorded->field_count; i++, value++, field++) {
            if (i >= recorded->field_count - action->argument_count)
                words = dif_unpack(words, field, value);
            else
                *value = (struct dif_value){field->type,
                                            .integer = i < action->aggregation_count ? action->aggregations[i]->id : 0};
        }
    }
    return (struct values){output->values.items, shape->layout.count};
}

static void describe(struct consumer *consumer, struct values fields)
{
    struct output *output = consumer->output;
    const struct event *event = &consumer->event;
    struct description *description = describe_enabling(output, event->record->enabling, fields);
    consumer->data = (dtrace_probedata_t){
        .dtpda_handle = output->host.handle,
        .dtpda_edesc = description->enabling,
        .dtpda_pdesc = &description->probe,
        .dtpda_cpu = event->record->cpu,
        .dtpda_data = describe_record(output, description, event->record, fields),
        .dtpda_flow = event->flow,
        .dtpda_prefix = event->flow_prefix,
        .dtpda_indent = event->indent,
        .dtpda_timestamp = event->record->timestamp,
    };
}

/* Whether the consumer wants to go on, with this thing or the next. */
static bool heed(struct consumer *consumer, int verdict)
{
    if (verdict == DTRACE_CONSUME_ABORT || verdict == DTRACE_CONSUME_ERROR)
        return error_set(consumer->err, "Abort explicitly directed by consumer");
    return verdict == DTRACE_CONSUME_THIS || verdict == DTRACE_CONSUME_NEXT ||
           error_set(consumer->err, "Invalid return value from callback");
}

/* The record callback is asked about an action's first field, unless the action is one of the library's own. */
static bool offer_action(struct consumer *consumer, const struct dif_recorded_action *action, struct values values)
{
    const struct output_callbacks *callbacks = consumer->callbacks;
    dtrace_probedata_t data = consumer->data;
    const dtrace_recdesc_t *record = &data.dtpda_edesc->dtepd_rec[action->first_field];
    data.dtpda_data += record->dtrd_offset;
    if (callbacks->on_record && record->dtrd_action != DTRACEACT_LIBACT) {
        const int verdict = callbacks->on_record(&data, record, callbacks->arg);
        if (verdict != DTRACE_CONSUME_THIS)
            return heed(consumer, verdict);
    }
    const bool done = carry_out(consumer, action, values);
    sink_deliver(consumer->output, &data, record);
    return done;
}

static bool consume_actions(struct consumer *consumer, struct values fields)
{
    const struct dif_record_shape *shape = consumer->event.record->enabling->shape;
    for (size_t i = 0; i < shape->action_count; i++) {
        const struct dif_recorded_action *action = &shape->actions[i];
        const size_t count = action->action->argument_count;
        const struct values values = {fields.items + action->first_field + action->field_count - count, count};
        if (!(consumer->callbacks ? offer_action : carry_out)(consumer, action, values))
            return false;
    }
    return true;
}

static bool consume_record(struct consumer *consumer)
{
    struct output *output = consumer->output;
    const struct output_callbacks *callbacks = consumer->callbacks;
    const struct values fields = unpack_record(output, consumer->event.record);
    if (callbacks || output->handlers.on_setopt)
        describe(consumer, fields);
    if (callbacks && callbacks->on_probe) {
        const int verdict = callbacks->on_probe(&consumer->data, callbacks->arg);
        if (verdict != DTRACE_CONSUME_THIS)
            return heed(consumer, verdict);
    }
    FORMAT_CALL(output, begin_record, &consumer->event);
    const bool done = consume_actions(consumer, fields);
    FORMAT_CALL(output, end_record, &consumer->event);
    sink_relieve(output);
    if (done && callbacks && callbacks->on_record)
        callbacks->on_record(&consumer->data, NULL, callbacks->arg);
    return done;
}

/* The first record from `index` on that is not a fault, or NULL. */
static const struct dif_record *next_traced(const struct dif_words *log, size_t index)
{
    while (index < log->count && dif_record_at(log, index)->is_fault)
        index += dif_record_words(dif_record_at(log, index));
    return index < log->count ? dif_record_at(log, index) : NULL;
}

static bool consume_log(struct consumer *consumer, const struct dif_words *log)
{
    struct output *output = consumer->output;
    const struct dif_record *previous = NULL;
    for (size_t index = 0; index < log->count && !output->sink.failed;) {
        const struct dif_record *record = dif_record_at(log, index);
        index += dif_record_words(record);
        consumer->event = (struct event){
            .record = record,
            .probe = record->enabling->probe,
            .thread = record->has_thread ? (const void *)record->data : NULL,
            .flow = DTRACEFLOW_NONE,
            .flow_prefix = "| ",
            .with_columns = !consumer->callbacks,
        };
        if (record->is_fault) {
            if (!report_fault(output, &consumer->event, consumer->err))
                return false;
            continue;
        }
        if (record->has_thread || output_option(output, OPT_FLOWINDENT))
            follow_flow(&consumer->event, previous, next_traced(log, index), &output->indents[record->cpu]);
        if (!consume_record(consumer))
            return false;
        previous = record;
    }
    return true;
}

bool output_consume(struct output *output, struct dif_batch *batch, FILE *out, const struct output_callbacks *callbacks,
                    struct error *err)
{
    struct consumer consumer = {.output = output, .callbacks = callbacks, .err = err};
    output_begin(output, out);
    const bool consumed = (!batch || consume_log(&consumer, &batch->log)) && report_drops(output, batch, err);
    dif_batch_free(batch);
    return sink_close(output, err) && consumed;
}
