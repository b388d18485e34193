/* The json format: JSON Lines. */
#include "consumer/output/json.h"

#define SCHEMA_VERSION 1

/* Those of the record in the making, or NULL. */
static json_object *actions_of(const struct output *output)
{
    return output->format_state;
}

static json_object *with_seed(const struct output *output, json_object *line)
{
    if (output->is_part)
        json_put(line, "seed", json_object_new_uint64(output->part.seed));
    return line;
}

static void write_line(struct output *output, json_object *line)
{
    json_write(&output->text, with_seed(output, line));
    text_putc(&output->text, '\n');
}

static void start(struct output *output)
{
    if (output->is_part)
        return;
    json_object *line = json_tagged("type", "start");
    json_put_number(line, "version", SCHEMA_VERSION);
    write_line(output, line);
}

static void note_incident(struct output *output, const struct output_incident *incident)
{
    json_object *line = json_tagged("type", incident->is_fatal ? "crash" : "oops");
    const struct dif_value stack = {.type.kind = DIF_VALUE_STACK, .data = incident->frames, .length = incident->depth};
    json_put(line, "timestamp", json_object_new_uint64(incident->timestamp));
    if (incident->cpu >= 0)
        json_put_number(line, "cpu", incident->cpu);
    json_put(line, "title", json_of_name(incident->title));
    json_put(line, "task", json_of_name(incident->task));
    json_put(line, "stack", json_of_stack(output, &stack));
    struct text text = {0};
    json_write(&text, with_seed(output, line));
    VEC_PUSH(&output->pending, (struct pending_line){incident->timestamp, text_take(&text)});
}

static void write_incidents(struct output *output, uint64_t before)
{
    size_t kept = 0;
    VEC_FOREACH (line, &output->pending) {
        if (line->timestamp >= before) {
            output->pending.items[kept++] = *line;
            continue;
        }
        text_printf(&output->text, "%s\n", line->text);
        free(line->text);
    }
    output->pending.count = kept;
}

static void write_last_incidents(struct output *output)
{
    write_incidents(output, UINT64_MAX);
}

static void begin_record(struct output *output, const struct output_event *event)
{
    write_incidents(output, event->record->timestamp);
    output->format_state = json_object_new_array();
}

static void add_action(struct output *output, const struct dif_recorded_action *action, struct output_values values)
{
    json_object_array_add(actions_of(output), json_of_action(output, action, values));
}

static void end_record(struct output *output, const struct output_event *event)
{
    json_object *line = json_tagged("type", "record");
    json_put(line, "timestamp", json_object_new_uint64(event->record->timestamp));
    json_put_number(line, "cpu", event->record->cpu);
    json_put_number(line, "pid", event->thread->pid);
    json_put_number(line, "tid", event->thread->tid);
    json_put(line, "execname", json_of_name(event->thread->execname));
    json_put(line, "probe", json_of_probe(event->probe));
    json_put(line, "actions", actions_of(output));
    output->format_state = NULL;
    write_line(output, line);
}

static void write_rows(struct output *output, const struct output_event *event,
                       __attribute__((unused)) const struct dif_recorded_action *printa, const struct rows *rows)
{
    ROWS_FOREACH (row, rows) {
        for (size_t column = 0; column < rows->columns; column++) {
            json_object *line = json_of_cell(output, row, column);
            if (event)
                json_put(line, "timestamp", json_object_new_uint64(event->record->timestamp));
            write_line(output, line);
        }
        sink_relieve(output);
    }
}

static void write_problem(struct output *output, const struct output_event *event, struct problem problem)
{
    write_line(output, json_of_problem(event, problem));
}

static void finish(struct output *output)
{
    write_line(output, json_tagged("type", "end"));
}

const struct format output_as_json = {
    .needs_threads = true,
    .start = start,
    .begin_record = begin_record,
    .action = add_action,
    .end_record = end_record,
    .rows = write_rows,
    .problem = write_problem,
    .incident = note_incident,
    .before_totals = write_last_incidents,
    .finish = finish,
};
