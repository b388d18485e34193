/* What the json and perfetto formats share. Each function returns a new object. */
#pragma once

#include <json-c/json_object.h>

#include "consumer/output/internal.h"

json_object *json_of_name(const char *name);
json_object *json_of_probe(const struct dif_probe_name *probe);
json_object *json_of_action(struct output *output, const struct dif_recorded_action *recorded,
                            struct output_values values);
/* One aggregation's value for a row's key. */
json_object *json_of_cell(struct output *output, const struct cell *row, size_t column);
json_object *json_of_problem(const struct output_event *event, struct problem problem);

/* `key` is a literal, and new to the object, which takes `value`. */
static inline void json_put(json_object *object, const char *key, json_object *value)
{
    json_object_object_add_ex(object, key, value, JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT);
}

static inline void json_put_number(json_object *object, const char *key, int64_t number)
{
    json_put(object, key, json_object_new_int64(number));
}

static inline json_object *json_tagged(const char *key, const char *tag)
{
    json_object *object = json_object_new_object();
    json_put(object, key, json_object_new_string(tag));
    return object;
}

/* Appends the object on one line, with no newline, and frees it. */
void json_write(struct text *out, json_object *object);
json_object *json_of_stack(struct output *output, const struct dif_value *stack);
