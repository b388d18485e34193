/* Values, actions, aggregations and problems as JSON. docs/output.md gives the schema. */
#include <inttypes.h>
#include <math.h>

#include "consumer/output/json.h"

void json_write(struct text *out, json_object *object)
{
    text_puts(out, json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(object);
}

static json_object *json_of_text(const char *bytes, size_t size)
{
    AUTO_TEXT struct text clean = {0};
    clean_text(&clean, bytes, size, KEEP_CONTROLS);
    return json_object_new_string_len(text_string(&clean), (int)clean.length);
}

json_object *json_of_name(const char *name)
{
    return json_of_text(name, strlen(name));
}

static json_object *json_of_integer(uint64_t integer, bool is_signed)
{
    return is_signed ? json_object_new_int64((int64_t)integer) : json_object_new_uint64(integer);
}

static json_object *json_of_bytes(const uint8_t *bytes, size_t size)
{
    AUTO_TEXT struct text digits = {0};
    for (size_t i = 0; i < size; i++)
        text_printf(&digits, "%02x", bytes[i]);
    return json_tagged("hex", text_string(&digits));
}

json_object *json_of_stack(struct output *output, const struct dif_value *stack)
{
    json_object *frames = json_object_new_array();
    AUTO_TEXT struct text name = {0};
    for (size_t frame = 0; frame < stack->length; frame++) {
        const struct output_frame named = name_frame(output, stack, frame);
        for (size_t line = 0; line < output_frame_lines(&named); line++) {
            text_truncate(&name, 0);
            output_put_frame_line(&named, line, true, &name);
            json_object_array_add(frames, json_object_new_string(name.data));
        }
    }
    return frames;
}

static json_object *json_of_value(struct output *output, const struct dif_value *value)
{
    AUTO_TEXT struct text name = {0};
    switch (value->type.kind) {
    case DIF_VALUE_INTEGER: return json_of_integer(value->integer, value->type.is_signed);
    case DIF_VALUE_STRING: return json_of_text(value->data, value->length);
    case DIF_VALUE_BYTES:
        return clean_is_text(value) ? json_of_text(value->data, strnlen(value->data, value->length))
                                    : json_of_bytes(value->data, value->length);
    case DIF_VALUE_STACK:
    case DIF_VALUE_USTACK: return json_of_stack(output, value);
    default: name_symbol(output, value, &name); return json_object_new_string(name.data);
    }
}

static json_object *json_of_values(struct output *output, struct output_values values)
{
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < values.count; i++)
        json_object_array_add(array, json_of_value(output, &values.items[i]));
    return array;
}

/* ---- print() ---- */

static json_object *json_of_typed(const struct dif_type *type, struct span bytes, uint64_t bit_offset,
                                  uint32_t bit_size);

/* As in C, the members of a nameless member belong to its parent. */
static void add_members(json_object *object, const struct dif_type *type, struct span bytes, uint64_t bit_offset)
{
    for (const struct dif_member *member = type->members; member < type->members + type->count; member++) {
        const uint64_t offset = bit_offset + member->bit_offset;
        AUTO_TEXT struct text name = {0};
        put_name(&name, member->name);
        if (name.length)
            json_object_object_add(object, name.data, json_of_typed(member->type, bytes, offset, member->bit_size));
        else if (typed_has_members(member->type))
            add_members(object, member->type, bytes, offset);
    }
}

static json_object *json_of_array(const struct dif_type *type, struct span bytes, uint64_t bit_offset)
{
    const char *string = typed_string(type, bytes, bit_offset / 8);
    if (string)
        return json_object_new_string(string);
    json_object *array = json_object_new_array();
    for (size_t i = 0, count = typed_elements(type, bytes, bit_offset / 8); i < count; i++)
        json_object_array_add(array, json_of_typed(type->element, bytes, bit_offset + i * type->element->size * 8, 0));
    return array;
}

static json_object *json_of_typed(const struct dif_type *type, struct span bytes, uint64_t bit_offset,
                                  uint32_t bit_size)
{
    if (typed_has_members(type)) {
        json_object *object = json_object_new_object();
        add_members(object, type, bytes, bit_offset);
        return object;
    }
    if (type->kind == DIF_TYPE_ARRAY)
        return json_of_array(type, bytes, bit_offset);
    if (type->kind == DIF_TYPE_FLOAT) {
        const double number = (double)typed_float(bytes, bit_offset / 8, type->size);
        return isfinite(number) ? json_object_new_double(number) : NULL;
    }
    const uint64_t integer = typed_scalar(type, bytes, bit_offset, bit_size);
    const char *name = type->kind == DIF_TYPE_ENUM ? typed_enumerator(type, integer) : NULL;
    return name ? json_of_name(name) : json_of_integer(integer, type->is_signed);
}

/* ---- Records ---- */

json_object *json_of_probe(const struct dif_probe_name *probe)
{
    json_object *object = json_object_new_object();
    json_put_number(object, "id", probe->id);
    json_put(object, "provider", json_of_name(probe->provider));
    json_put(object, "module", json_of_name(probe->module));
    json_put(object, "function", json_of_name(probe->function));
    json_put(object, "name", json_of_name(probe->name));
    return object;
}

json_object *json_of_action(struct output *output, const struct dif_recorded_action *recorded,
                            struct output_values values)
{
    const struct dif_action *action = recorded->action;
    json_object *object = json_tagged("action", dif_action_name(action->kind));
    AUTO_TEXT struct text text = {0};
    switch (action->kind) {
    case DIF_ACT_PRINTF:
        output_print_formatted(output, &(struct printing){.out = &text, .action = recorded, .values = values});
        json_put(object, "text", json_of_text(text_string(&text), text.length));
        json_put(object, "values", json_of_values(output, values));
        break;
    case DIF_ACT_PRINT: {
        const struct dif_type type = typed_type(action, values.items);
        json_put(object, "type", json_of_name(action->type->name));
        json_put(object, "value", json_of_typed(&type, typed_bytes(values.items), 0, 0));
        break;
    }
    case DIF_ACT_TRACEMEM: json_put(object, "value", json_of_bytes(values.items->data, traced_size(values))); break;
    default: json_put(object, "value", json_of_value(output, values.items)); break;
    }
    return object;
}

/* ---- Aggregations ---- */

/* Both bounds are inclusive, and an open end is null. quantize() names a negative bucket by its greatest sample. */
static json_object *json_of_bucket(const struct dif_aggregation *source, size_t bucket, int64_t count)
{
    const int64_t sample = dif_bucket_sample(source, bucket);
    const bool is_last = bucket == dif_aggregator_words(source) - 1;
    const bool named_by_top = bucket == 0 || (source->function == DIF_AGG_QUANTIZE && sample < 0);
    json_object *object = json_object_new_object(), *least = NULL, *most = NULL;
    if (bucket)
        least = json_object_new_int64(named_by_top ? dif_bucket_sample(source, bucket - 1) + 1 : sample);
    if (!is_last)
        most = json_object_new_int64(named_by_top ? sample : dif_bucket_sample(source, bucket + 1) - 1);
    json_put(object, "min", least);
    json_put(object, "max", most);
    json_put_number(object, "count", count);
    return object;
}

json_object *json_of_cell(struct output *output, const struct cell *row, size_t column)
{
    const struct cell *cell = &row[column];
    const struct dif_aggregation *source = cell->total->source;
    json_object *object = json_tagged("type", "aggregation");
    json_put(object, "name", json_of_name(source->name));
    json_put(object, "function", json_object_new_string(dif_aggregator_name(source->function)));
    json_put(object, "keys", json_of_values(output, rows_keys_of(output, row)));
    json_put_number(object, "value", cell_result(cell));
    if (dif_is_histogram(source)) {
        const int64_t *counts = cell_value(cell);
        json_object *buckets = json_object_new_array();
        for (size_t i = 0, count = dif_aggregator_words(source); i < count; i++)
            if (counts[i])
                json_object_array_add(buckets, json_of_bucket(source, i, dif_divide(counts[i], cell_normal(cell))));
        json_put(object, "buckets", buckets);
    }
    return object;
}

/* ---- Problems ---- */

json_object *json_of_problem(const struct output_event *event, struct problem problem)
{
    json_object *object = json_tagged("type", problem.error ? "error" : "drop");
    if (problem.error) {
        const dtrace_errdata_t *error = problem.error;
        json_put(object, "timestamp", json_object_new_uint64(event->record->timestamp));
        json_put_number(object, "cpu", error->dteda_cpu);
        json_put(object, "probe", json_of_probe(event->probe));
        json_put(object, "fault", json_object_new_string(problem_fault_name(error->dteda_fault)));
        if (error->dteda_action >= 0)
            json_put_number(object, "action", error->dteda_action);
        if (fault_has_address(error->dteda_fault))
            json_put(object, "address", json_object_new_uint64(error->dteda_addr));
    } else {
        json_put(object, "kind", json_object_new_string(problem_drop_name(problem.drop->dtdda_kind)));
        if (problem.drop->dtdda_cpu != DTRACE_CPUALL)
            json_put_number(object, "cpu", problem.drop->dtdda_cpu);
        json_put(object, "count", json_object_new_uint64(problem.drop->dtdda_drops));
    }
    const char *message = problem_message(problem);
    json_put(object, "message", json_of_text(message, strlen(message) - 1));
    return object;
}
