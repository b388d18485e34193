/*
 * caller and ucaller are plain integers to a script, but must be named by the call before them. An address is taken for
 * one if the value may have come from them, and they have in fact given that address.
 */
#include "dif/runtime/internal.h"

bool dif_caller(struct dif_runtime *runtime, enum dif_builtin variable, uint64_t *address)
{
    uint64_t frame;
    if (!runtime->guest.variable(runtime->firing.context, variable, 0, &frame, dif_default_fault(runtime)))
        return false;
    *address = dif_frame_address(frame);
    if (dif_frame_returns(frame))
        map_put(&runtime->callers, *address, runtime);
    return true;
}

const struct map *dif_callers(const struct dif_runtime *runtime)
{
    return &runtime->callers;
}

static struct variable *variable_in(const struct dif_runtime *runtime, const struct dif_instruction *in)
{
    const enum dif_operands operands = dif_opcodes[in->op].operands;
    return operands == DIF_GET || operands == DIF_SET ? map_get(&runtime->variables, in->imm) : NULL;
}

static bool reads_caller(const struct dif_runtime *runtime, const struct dif_object *object)
{
    for (const struct dif_instruction *in = object->code; in < object->code + object->length; in++) {
        const struct variable *variable = variable_in(runtime, in);
        if (dif_opcodes[in->op].operands == DIF_GET &&
            (variable ? variable->from_caller : in->imm == DIF_VAR_CALLER || in->imm == DIF_VAR_UCALLER))
            return true;
    }
    return false;
}

/* Returns whether that is news of any variable that the code stores to. */
static bool mark_stores(const struct dif_runtime *runtime, const struct dif_object *object)
{
    bool news = false;
    for (const struct dif_instruction *in = object->code; in < object->code + object->length; in++) {
        struct variable *variable = variable_in(runtime, in);
        if (variable && (dif_opcodes[in->op].operands == DIF_SET || in->op == DIF_OP_REF)) {
            news |= !variable->from_caller;
            variable->from_caller = true;
        }
    }
    return news;
}

static bool mark_clause(const struct dif_runtime *runtime, const struct dif_loaded_clause *clause)
{
    const struct dif_clause *source = clause->source;
    bool news =
        source->predicate && reads_caller(runtime, source->predicate) && mark_stores(runtime, source->predicate);
    size_t recorded = 0;
    for (size_t i = 0; i < source->action_count; i++) {
        const struct dif_action *action = &source->actions[i];
        struct dif_field *fields = NULL;
        size_t field_count = 0;
        if (clause->actions[i].aggregation) {
            fields = clause->actions[i].aggregation->loaded.keys.fields;
            field_count = clause->actions[i].aggregation->loaded.keys.count;
        } else if (recorded < clause->shape.action_count && clause->shape.actions[recorded].action == action) {
            const struct dif_recorded_action *shape = &clause->shape.actions[recorded++];
            field_count = action->argument_count;
            fields = clause->shape.layout.fields + shape->first_field + shape->field_count - field_count;
        }
        for (size_t index = 0; index < action->argument_count; index++) {
            const struct dif_expression *argument = &action->arguments[index];
            if (dif_is_stack(argument->type.kind) || !reads_caller(runtime, &argument->object))
                continue;
            news |= mark_stores(runtime, &argument->object);
            if (index < field_count)
                fields[index].from_caller = true;
        }
    }
    return news;
}

void dif_follow_callers(struct dif_runtime *runtime)
{
    for (bool news = true; news;) {
        news = false;
        MAP_FOREACH (entry, &runtime->clauses)
            news |= mark_clause(runtime, entry->value);
    }
}
