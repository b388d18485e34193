/* The lines that a search adds to the json format. */
#include "consumer/output/json.h"

static json_object *json_of_scene(const struct output_scene *scene)
{
    json_object *const object = json_object_new_object(), *const stack = json_object_new_array();
    VEC_FOREACH (frame, &scene->frames)
        json_object_array_add(stack, json_of_name(*frame));
    json_put(object, "timestamp", json_object_new_uint64(scene->timestamp));
    json_put_number(object, "cpu", scene->cpu);
    json_put(object, "task", json_of_name(scene->task));
    json_put(object, "stack", stack);
    return object;
}

static json_object *json_of_delay(const struct output_delay *delay)
{
    static const char *const roles[ROLE_COUNT] = {"held", "other", "own"};
    AUTO_TEXT struct text text = {0};
    chaos_schedule_format(&(struct chaos_schedule){1, {delay->delay}}, &text);
    json_object *const object = json_tagged("delay", text.data);
    json_put(object, "nanoseconds", json_object_new_uint64(delay->delay.duration));
    if (delay->testimony.address)
        json_put(object, "address", json_object_new_uint64(delay->testimony.address));
    if (delay->variable)
        json_put(object, "variable", json_of_name(delay->variable));
    for (enum chaos_role role = 0; role < ROLE_COUNT; role++)
        if (delay->scenes[role].task)
            json_put(object, roles[role], json_of_scene(&delay->scenes[role]));
    return object;
}

static json_object *with_failure(json_object *object, const struct output_failure *failure)
{
    json_put(object, "seed", json_object_new_uint64(failure->seed));
    json_put(object, "title", json_of_name(failure->title));
    json_put_number(object, "status", failure->status);
    if (failure->schedule)
        json_put(object, "schedule", json_of_name(failure->schedule));
    if (failure->replay)
        json_put(object, "replay", json_of_name(failure->replay));
    return object;
}

static bool print_line(struct output *output, FILE *out, json_object *line, struct error *err)
{
    output_begin(output, out);
    json_write(&output->text, line);
    text_putc(&output->text, '\n');
    return sink_close(output, err);
}

bool output_print_failure(struct output *output, FILE *out, const struct output_failure *failure, struct error *err)
{
    if (output->format != &output_as_json)
        return true;
    json_object *const line = with_failure(json_tagged("type", "failure"), failure);
    json_object *const delays = failure->delays ? json_object_new_array() : NULL;
    for (size_t i = 0; delays && i < failure->delay_count; i++)
        json_object_array_add(delays, json_of_delay(&failure->delays[i]));
    if (delays)
        json_put(line, "delays", delays);
    return print_line(output, out, line, err);
}

bool output_print_search(struct output *output, FILE *out, uint64_t first_seed, uint64_t runs,
                         const struct output_failure *failures, size_t count, struct error *err)
{
    if (output->format != &output_as_json)
        return true;
    json_object *const line = json_tagged("type", "search"), *const list = json_object_new_array();
    for (size_t i = 0; i < count; i++) {
        json_object *const object = with_failure(json_object_new_object(), &failures[i]);
        json_put(object, "count", json_object_new_uint64(failures[i].count));
        json_object_array_add(list, object);
    }
    json_put(line, "first_seed", json_object_new_uint64(first_seed));
    json_put(line, "runs", json_object_new_uint64(runs));
    json_put(line, "failures", list);
    return print_line(output, out, line, err);
}
