/* A batch, record by record: the dtrace.h callbacks, the actions that are the consumer's, and the format. */
#include "consumer/output/internal.h"

#define FLOW_INDENT 2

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
static void follow_flow(struct output_event *event, const struct dif_record *previous, const struct dif_record *next,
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

static bool fail_action(struct output_cursor *cursor, const struct error *cause)
{
    return problem_report_failed_action(cursor->output, &cursor->event, cause->message, cursor->err);
}

static dtrace_optval_t option_value(const struct output *output, const char *name)
{
    enum option option;
    struct error unknown;
    return option_find(name, &option, &unknown) ? option_number(output->host.options, option, DTRACEOPT_UNSET)
                                                : DTRACEOPT_UNSET;
}

static bool set_option(struct output_cursor *cursor, struct output_values values)
{
    struct output *output = cursor->output;
    const char *name = values.items[0].data, *value = values.count > 1 ? values.items[1].data : NULL;
    dtrace_setoptdata_t change = {
        .dtsda_handle = output->host.handle,
        .dtsda_probe = &cursor->data,
        .dtsda_option = name,
        .dtsda_oldval = option_value(output, name),
    };
    struct error cause;
    if (!output->host.setopt(output->host.context, name, value, &cause)) {
        error_format_prefix(&cause, "couldn't set option \"%s\" to \"%s\"", name, value ?: "1");
        return fail_action(cursor, &cause);
    }
    change.dtsda_newval = option_value(output, name);
    const struct output_handlers *handlers = &output->handlers;
    return !handlers->on_setopt || handlers->on_setopt(&change, handlers->setopt_arg) != DTRACE_HANDLE_ABORT ||
           error_set(cursor->err, "Abort explicitly directed by consumer");
}

static void request_command(struct output_cursor *cursor, const struct dif_recorded_action *action,
                            struct output_values values)
{
    text_truncate(&cursor->command, 0);
    output_print_command(cursor->output, action, values, &cursor->command);
    cursor->request = (struct output_request){
        .command = text_string(&cursor->command),
        .ends_batch = cursor->next_action == cursor->event.record->enabling->shape->action_count &&
                      cursor->next_record == cursor->batch->log.count,
    };
}

static bool change_file(struct output_cursor *cursor, const struct dif_recorded_action *action,
                        struct output_values values)
{
    struct output *output = cursor->output;
    struct error cause;
    if (output->format->is_document) {
        error_format(&cause, "%s() has no place in this output format", dif_action_name(action->action->kind));
        return fail_action(cursor, &cause);
    }
    if (action->action->kind == DIF_ACT_FTRUNCATE) {
        sink_truncate(output);
        return true;
    }
    AUTO_TEXT struct text path = {0};
    output_print_formatted(output, &(struct printing){.out = &path, .action = action, .values = values});
    return sink_redirect(output, *action->action->format ? text_string(&path) : NULL, &cause) ||
           fail_action(cursor, &cause);
}

static void print_aggregations(struct output_cursor *cursor, const struct dif_recorded_action *printa)
{
    struct output *output = cursor->output;
    AUTO_ROWS struct rows rows = rows_join(output, printa->action->aggregations, printa->action->aggregation_count);
    for (size_t i = 0; i < rows.columns && rows.cells.count; i++)
        rows.cells.items[i].total->printed = true;
    rows_drop_zeros(output, &rows);
    rows_sort(output, &rows, ORDER_OPTIONS);
    FORMAT_CALL(output, rows, &cursor->event, printa, &rows);
}

static bool change_aggregation(struct output_cursor *cursor, const struct dif_action *action,
                               struct output_values values)
{
    struct output *output = cursor->output;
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
        return problem_report_failed_action(output, &cursor->event, "cannot normalize() by 0", cursor->err);
    return true;
}

static bool carry_out(struct output_cursor *cursor, const struct dif_recorded_action *action,
                      struct output_values values)
{
    switch (action->action->kind) {
    case DIF_ACT_SETOPT: return set_option(cursor, values);
    case DIF_ACT_SYSTEM: request_command(cursor, action, values); return true;
    case DIF_ACT_FREOPEN:
    case DIF_ACT_FTRUNCATE: return change_file(cursor, action, values);
    case DIF_ACT_CLEAR:
    case DIF_ACT_TRUNC:
    case DIF_ACT_NORMALIZE:
    case DIF_ACT_DENORMALIZE: return change_aggregation(cursor, action->action, values);
    case DIF_ACT_PRINTA: print_aggregations(cursor, action); return true;
    default: FORMAT_CALL(cursor->output, action, action, values); return true;
    }
}

/* ---- Records ---- */

/* One for each field of the layout. Those that are not recorded stand for an aggregation, or for nothing. */
static struct output_values unpack_record(struct output *output, const struct dif_record *record)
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
    return (struct output_values){output->values.items, shape->layout.count};
}

static void describe(struct output_cursor *cursor, struct output_values fields)
{
    struct output *output = cursor->output;
    const struct output_event *event = &cursor->event;
    struct output_description *description = describe_enabling(output, event->record->enabling, fields);
    cursor->data = (dtrace_probedata_t){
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
static bool heed(struct output_cursor *cursor, int verdict)
{
    if (verdict == DTRACE_CONSUME_ABORT || verdict == DTRACE_CONSUME_ERROR)
        return error_set(cursor->err, "Abort explicitly directed by consumer");
    return verdict == DTRACE_CONSUME_THIS || verdict == DTRACE_CONSUME_NEXT ||
           error_set(cursor->err, "Invalid return value from callback");
}

/* The record callback is asked about an action's first field, unless the action is one of the library's own. */
static bool offer_action(struct output_cursor *cursor, const struct dif_recorded_action *action,
                         struct output_values values)
{
    const struct output_callbacks *callbacks = cursor->callbacks;
    dtrace_probedata_t data = cursor->data;
    const dtrace_recdesc_t *record = &data.dtpda_edesc->dtepd_rec[action->first_field];
    data.dtpda_data += record->dtrd_offset;
    if (callbacks->on_record && record->dtrd_action != DTRACEACT_LIBACT) {
        const int verdict = callbacks->on_record(&data, record, callbacks->arg);
        if (verdict != DTRACE_CONSUME_THIS)
            return heed(cursor, verdict);
    }
    const bool done = carry_out(cursor, action, values);
    sink_deliver(cursor->output, &data, record);
    return done;
}

/* Stops after an action that has made a request. */
static bool consume_actions(struct output_cursor *cursor)
{
    const struct dif_record_shape *shape = cursor->event.record->enabling->shape;
    while (cursor->next_action < shape->action_count && !cursor->request.command) {
        const struct dif_recorded_action *action = &shape->actions[cursor->next_action++];
        const size_t count = action->action->argument_count;
        const struct output_values values = {cursor->fields.items + action->first_field + action->field_count - count,
                                             count};
        if (!(cursor->callbacks ? offer_action : carry_out)(cursor, action, values))
            return false;
    }
    return true;
}

/* Carries out the record's remaining actions, unless an earlier one has failed, and then ends the record. */
static bool continue_record(struct output_cursor *cursor, bool well_so_far)
{
    struct output *output = cursor->output;
    const struct output_callbacks *callbacks = cursor->callbacks;
    const bool done = well_so_far && consume_actions(cursor);
    if (cursor->request.command)
        return true;
    FORMAT_CALL(output, end_record, &cursor->event);
    sink_relieve(output);
    if (done && callbacks && callbacks->on_record)
        callbacks->on_record(&cursor->data, NULL, callbacks->arg);
    return done;
}

static bool consume_record(struct output_cursor *cursor)
{
    struct output *output = cursor->output;
    const struct output_callbacks *callbacks = cursor->callbacks;
    cursor->fields = unpack_record(output, cursor->event.record);
    cursor->next_action = 0;
    if (callbacks || output->handlers.on_setopt)
        describe(cursor, cursor->fields);
    if (callbacks && callbacks->on_probe) {
        const int verdict = callbacks->on_probe(&cursor->data, callbacks->arg);
        if (verdict != DTRACE_CONSUME_THIS)
            return heed(cursor, verdict);
    }
    FORMAT_CALL(output, begin_record, &cursor->event);
    return continue_record(cursor, true);
}

/* ---- Batches ---- */

/* The first record from `index` on that is not a fault, or NULL. */
static const struct dif_record *next_traced(const struct dif_words *log, size_t index)
{
    while (index < log->count && dif_record_at(log, index)->is_fault)
        index += dif_record_words(dif_record_at(log, index));
    return index < log->count ? dif_record_at(log, index) : NULL;
}

static bool take_cpu_event(struct output *output, const struct output_event *event)
{
    const struct dif_program *const program = output->cpu_program;
    for (size_t i = 0; program && i < program->clause_count; i++) {
        if (event->record->enabling->shape->source == &program->clauses[i]) {
            FORMAT_CALL(output, cpu_event, event, (enum output_cpu_event)i);
            return true;
        }
    }
    return false;
}

static bool consume_log(struct output_cursor *cursor, const struct dif_words *log)
{
    struct output *output = cursor->output;
    while (cursor->next_record < log->count && !output->sink.failed && !cursor->request.command) {
        const struct dif_record *record = dif_record_at(log, cursor->next_record);
        cursor->next_record += dif_record_words(record);
        cursor->event = (struct output_event){
            .record = record,
            .probe = record->enabling->probe,
            .thread = record->has_thread ? (const void *)record->data : NULL,
            .flow = DTRACEFLOW_NONE,
            .flow_prefix = "| ",
            .with_columns = !cursor->callbacks,
        };
        if (record->is_fault) {
            if (!problem_report_fault(output, &cursor->event, cursor->err))
                return false;
            continue;
        }
        if (take_cpu_event(output, &cursor->event))
            continue;
        if (output->harvest && streq(cursor->event.probe->provider, "dtrace") &&
            streq(cursor->event.probe->name, "END"))
            continue;
        if (record->has_thread || output_option(output, OPT_FLOWINDENT))
            follow_flow(&cursor->event, cursor->previous, next_traced(log, cursor->next_record),
                        &output->indents[record->cpu]);
        if (!consume_record(cursor))
            return false;
        cursor->previous = record;
    }
    return true;
}

/* Prints on to the next request or the batch's end, unless something has failed, and ends the call. */
static bool continue_batch(struct output_cursor *cursor, bool well_so_far)
{
    struct output *output = cursor->output;
    bool consumed = well_so_far && (!cursor->batch || consume_log(cursor, &cursor->batch->log));
    if (cursor->request.command) {
        sink_flush(output);
        if (!output->sink.failed)
            return true;
        cursor->request.command = NULL;
        consumed = continue_record(cursor, false);
    }
    consumed = consumed && problem_report_drops(output, cursor->batch, cursor->err);
    dif_batch_free(cursor->batch);
    return sink_close(output, cursor->err) && consumed;
}

bool output_consume(struct output *output, struct dif_batch *batch, FILE *out, const struct output_callbacks *callbacks,
                    struct error *err)
{
    output->cursor = (struct output_cursor){
        .output = output,
        .batch = batch,
        .out = out,
        .callbacks = callbacks,
        .err = err,
        .command = output->cursor.command,
    };
    output_begin(output, out);
    return continue_batch(&output->cursor, true);
}

const struct output_request *output_request(const struct output *output)
{
    return output->cursor.request.command ? &output->cursor.request : NULL;
}

bool output_resume(struct output *output, const struct error *failure, struct error *err)
{
    struct output_cursor *cursor = &output->cursor;
    cursor->request.command = NULL;
    cursor->err = err;
    output_begin(output, cursor->out);
    return continue_batch(cursor, continue_record(cursor, !failure || fail_action(cursor, failure)));
}

/* ---- Batches that need nothing of the guest ---- */

static bool prints_plain_values(const struct dif_record_shape *shape)
{
    for (const struct dif_recorded_action *each = shape->actions; each < shape->actions + shape->action_count; each++) {
        if (each->action->kind != DIF_ACT_PRINTF && each->action->kind != DIF_ACT_TRACE)
            return false;
        for (size_t i = 0; i < each->format.count; i++)
            if (each->format.conversions[i].letter == 'a' || each->format.conversions[i].letter == 'A')
                return false;
    }
    for (size_t i = 0; i < shape->layout.count; i++)
        if (shape->layout.fields[i].type.kind > DIF_VALUE_BYTES)
            return false;
    return true;
}

static bool are_zero(const uint64_t *counts, size_t size)
{
    return !counts[0] && memcmp(counts, counts + 1, size - sizeof *counts) == 0;
}

bool output_needs_no_guest(const struct output *output, const struct dif_batch *batch)
{
    const struct dif_record_shape *plain = NULL;
    for (size_t index = 0; index < batch->log.count; index += dif_record_words(dif_record_at(&batch->log, index))) {
        const struct dif_record *const record = dif_record_at(&batch->log, index);
        if (record->is_fault || (record->enabling->shape != plain && !prints_plain_values(record->enabling->shape)))
            return false;
        plain = record->enabling->shape;
    }
    return output->format == &output_as_text && !output->is_part && are_zero(batch->drops, sizeof batch->drops) &&
           are_zero(batch->record_drops, sizeof batch->record_drops) &&
           are_zero(output->aggregation_drops, sizeof output->aggregation_drops);
}
