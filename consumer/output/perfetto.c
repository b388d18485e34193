/*
 * The perfetto format: one JSON document of trace events, written as they come. An entry opens a slice on its thread's
 * track and the like return closes it, with any that were left open inside. Every other record is an instant.
 * Each CPU has a track too, with a slice for each stay of a thread on it.
 */
#include <inttypes.h>

#include "consumer/output/json.h"

/* Every CPU's idle thread has the id 0, so each gets a track above the highest id of any other thread. */
#define FIRST_IDLE_TRACK DIF_TID_LIMIT
/* The CPUs' tracks are the threads of a process that has this id. */
#define FIRST_CPU_TRACK (FIRST_IDLE_TRACK + DIF_MOST_CPUS)
/* An entry that lies deeper is an instant. It bounds the search when a script traces no returns. */
#define MOST_DEPTH 512

struct track {
    int32_t pid, tid;
    char execname[sizeof((struct dif_thread){0}.execname)];
    VEC(const struct dif_probe_name *) open;
};

struct stay {
    bool is_open;
    uint64_t since;
    struct dif_thread thread;
};

struct timeline {
    struct map tracks;
    struct stay stays[DIF_MOST_CPUS];
    json_object *actions; /* of the record in the making */
    uint64_t latest;
    bool has_items; /* in the array that is being written */
};

static void write_item(struct output *output, json_object *item)
{
    struct timeline *timeline = output->format_state;
    text_puts(&output->text, timeline->has_items ? ",\n" : "\n");
    timeline->has_items = true;
    json_write(&output->text, item);
    sink_relieve(output);
}

/* The unit is the microsecond. The digits are spelled out, since a double would lose the nanoseconds. */
static json_object *json_of_time(uint64_t time)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%" PRIu64 ".%03" PRIu64, time / NS_PER_US, time % NS_PER_US);
    return json_object_new_double_s((double)time / NS_PER_US, digits);
}

static json_object *event_of(const char *phase, const struct track *track, uint64_t timestamp)
{
    json_object *event = json_tagged("ph", phase);
    json_put(event, "ts", json_of_time(timestamp));
    json_put_number(event, "pid", track ? track->pid : 0);
    json_put_number(event, "tid", track ? track->tid : 0);
    return event;
}

/* ---- Tracks ---- */

static void write_name(struct output *output, const struct track *track, const char *what)
{
    json_object *event = event_of("M", track, 0), *args = json_object_new_object();
    json_put(args, "name", json_of_name(track->execname));
    json_put(event, "name", json_object_new_string(what));
    json_put(event, "args", args);
    write_item(output, event);
}

static struct track *track_of(struct output *output, const struct output_event *event)
{
    struct timeline *timeline = output->format_state;
    const struct dif_thread *thread = event->thread;
    const int32_t tid = thread->tid ?: FIRST_IDLE_TRACK + event->record->cpu;
    const uint64_t key = (uint64_t)(uint32_t)thread->pid << 32 | (uint32_t)tid;
    struct track *track = map_get(&timeline->tracks, key);
    if (!track) {
        track = ARENA_NEW(&output->arena, struct track);
        *track = (struct track){.pid = thread->pid, .tid = tid};
        map_put(&timeline->tracks, key, track);
    }
    if (!streq(track->execname, thread->execname)) {
        memcpy(track->execname, thread->execname, sizeof track->execname);
        write_name(output, track, "thread_name");
        if (thread->pid == thread->tid)
            write_name(output, track, "process_name");
    }
    return track;
}

static void close_slices(struct output *output, struct track *track, size_t depth, uint64_t timestamp)
{
    for (; track->open.count > depth; track->open.count--)
        write_item(output, event_of("E", track, timestamp));
}

/* "entry" and "return", or "function-entry" and "function-return". */
static bool returns_from(const struct dif_probe_name *leaving, const struct dif_probe_name *entered)
{
    const size_t stem = strlen(entered->name) - strlen("entry");
    return streq(leaving->function, entered->function) && streq(leaving->provider, entered->provider) &&
           strncmp(leaving->name, entered->name, stem) == 0 && streq(leaving->name + stem, "return");
}

/* Opens or closes a slice, and returns the phase of the record's own event. */
static const char *move(struct output *output, struct track *track, const struct output_event *event)
{
    if (event->flow == DTRACEFLOW_ENTRY && track->open.count < MOST_DEPTH) {
        VEC_PUSH(&track->open, event->probe);
        return "B";
    }
    for (size_t depth = track->open.count; event->flow == DTRACEFLOW_RETURN && depth > 0; depth--) {
        if (returns_from(event->probe, track->open.items[depth - 1])) {
            close_slices(output, track, depth, event->record->timestamp);
            track->open.count--;
            return "E";
        }
    }
    return "i";
}

/* ---- CPUs ---- */

static const struct track *cpu_track(struct output *output, uint32_t cpu)
{
    struct timeline *timeline = output->format_state;
    const uint64_t key = (uint64_t)FIRST_CPU_TRACK << 32 | (FIRST_CPU_TRACK + cpu);
    struct track *track = map_get(&timeline->tracks, key);
    if (!track) {
        track = ARENA_NEW(&output->arena, struct track);
        *track = (struct track){FIRST_CPU_TRACK, (int32_t)(FIRST_CPU_TRACK + cpu), .execname = "CPUs"};
        map_put(&timeline->tracks, key, track);
        write_name(output, track, "process_name");
        snprintf(track->execname, sizeof track->execname, "CPU %" PRIu32, cpu);
        write_name(output, track, "thread_name");
    }
    return track;
}

/* An idle thread leaves a gap. */
static void end_stay(struct output *output, uint32_t cpu, uint64_t timestamp)
{
    struct stay *const stay = &((struct timeline *)output->format_state)->stays[cpu];
    if (stay->is_open && stay->thread.tid) {
        json_object *item = event_of("X", cpu_track(output, cpu), stay->since), *args = json_object_new_object();
        json_put(item, "dur", json_of_time(timestamp - MIN(stay->since, timestamp)));
        json_put(item, "name", json_of_name(stay->thread.execname));
        json_put(item, "cat", json_object_new_string("cpu"));
        json_put_number(args, "pid", stay->thread.pid);
        json_put_number(args, "tid", stay->thread.tid);
        json_put(item, "args", args);
        write_item(output, item);
    }
    stay->is_open = false;
}

/* A thread that was there before tracing began stays from its first record on. */
static void note_stay(struct output *output, const struct output_event *event)
{
    struct stay *const stay = &((struct timeline *)output->format_state)->stays[event->record->cpu];
    if (!stay->is_open)
        *stay = (struct stay){true, event->record->timestamp, *event->thread};
    if (stay->thread.tid == event->thread->tid)
        stay->thread = *event->thread;
}

static void on_cpu_event(struct output *output, const struct output_event *event, enum output_cpu_event kind)
{
    struct timeline *timeline = output->format_state;
    const struct dif_record *const record = event->record;
    timeline->latest = MAX(timeline->latest, record->timestamp);
    if (kind == OUTPUT_END)
        return;
    cpu_track(output, record->cpu);
    if (kind == OUTPUT_ARRIVAL)
        timeline->stays[record->cpu].is_open = false;
    note_stay(output, event);
    if (kind == OUTPUT_DEPARTURE)
        end_stay(output, record->cpu, record->timestamp);
}

/* ---- The format ---- */

static void start(struct output *output)
{
    output->format_state = ARENA_NEW(&output->arena, struct timeline);
    text_puts(&output->text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
}

static void begin_record(struct output *output, const struct output_event *event)
{
    struct timeline *timeline = output->format_state;
    timeline->actions = json_object_new_array();
    timeline->latest = MAX(timeline->latest, event->record->timestamp);
}

static void add_action(struct output *output, const struct dif_recorded_action *action, struct output_values values)
{
    const struct timeline *timeline = output->format_state;
    json_object_array_add(timeline->actions, json_of_action(output, action, values));
}

static void end_record(struct output *output, const struct output_event *event)
{
    const struct timeline *timeline = output->format_state;
    const struct dif_probe_name *probe = event->probe;
    struct track *track = track_of(output, event);
    const char *phase = move(output, track, event);
    const bool is_instant = streq(phase, "i");
    if (output->cpu_program && !streq(probe->provider, "dtrace"))
        note_stay(output, event);
    AUTO_FREE char *name = must_asprintf("%s%s%s", probe->function, is_instant && *probe->function ? ":" : "",
                                         is_instant || !*probe->function ? probe->name : "");

    json_object *item = event_of(phase, track, event->record->timestamp), *args = json_object_new_object();
    json_put(item, "name", json_of_name(name));
    json_put(item, "cat", json_of_name(probe->provider));
    if (is_instant)
        json_put(item, "s", json_object_new_string("t"));
    json_put_number(args, "cpu", event->record->cpu);
    /* A viewer merges the arguments of a slice's two ends, so they have different names. */
    if (json_object_array_length(timeline->actions))
        json_put(args, streq(phase, "E") ? "return" : "actions", timeline->actions);
    else
        json_object_put(timeline->actions);
    json_put(item, "args", args);
    write_item(output, item);
}

static void write_counter(struct output *output, const struct cell *row, size_t column, uint64_t timestamp)
{
    json_object *cell = json_of_cell(output, row, column), *args = json_object_new_object();
    json_object *keys = json_object_object_get(cell, "keys"), *event = event_of("C", NULL, timestamp);
    AUTO_TEXT struct text name = {0};
    text_printf(&name, "@%s", row[column].total->source->name);
    if (json_object_array_length(keys))
        json_write(&name, json_object_get(keys));
    json_put_number(args, "value", cell_result(&row[column]));
    json_put(event, "name", json_of_name(name.data));
    json_put(event, "args", args);
    json_object_put(cell);
    write_item(output, event);
}

static void write_rows(struct output *output, const struct output_event *event,
                       __attribute__((unused)) const struct dif_recorded_action *printa, const struct rows *rows)
{
    ROWS_FOREACH (row, rows) {
        for (size_t column = 0; column < rows->columns; column++) {
            if (event)
                write_counter(output, row, column, event->record->timestamp);
            else
                write_item(output, json_of_cell(output, row, column));
        }
    }
}

static void write_problem(struct output *output, const struct output_event *event, struct problem problem)
{
    const struct timeline *timeline = output->format_state;
    json_object *item = event ? event_of("i", track_of(output, event), event->record->timestamp)
                              : event_of("i", NULL, timeline->latest);
    json_put(item, "name", json_object_new_string(problem.error ? "error" : "drop"));
    json_put(item, "cat", json_object_new_string("vdtrace"));
    json_put(item, "s", json_object_new_string(event ? "t" : "g"));
    json_put(item, "args", json_of_problem(event, problem));
    write_item(output, item);
}

static void before_totals(struct output *output)
{
    struct timeline *timeline = output->format_state;
    for (uint32_t cpu = 0; cpu < DIF_MOST_CPUS; cpu++)
        end_stay(output, cpu, timeline->latest);
    MAP_FOREACH (entry, &timeline->tracks)
        close_slices(output, entry->value, 0, timeline->latest);
    text_puts(&output->text, "\n],\"aggregations\":[");
    timeline->has_items = false;
}

static void finish(struct output *output)
{
    text_puts(&output->text, "\n]}\n");
}

static void destroy(struct output *output)
{
    struct timeline *timeline = output->format_state;
    MAP_FOREACH (entry, &timeline->tracks)
        VEC_FREE(&((struct track *)entry->value)->open);
    map_free(&timeline->tracks);
}

const struct format output_as_perfetto = {
    .needs_threads = true,
    .is_document = true,
    .start = start,
    .begin_record = begin_record,
    .action = add_action,
    .end_record = end_record,
    .cpu_event = on_cpu_event,
    .rows = write_rows,
    .problem = write_problem,
    .before_totals = before_totals,
    .finish = finish,
    .destroy = destroy,
};
