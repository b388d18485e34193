/* From a compiled program to the form that fires. */
#include "dif/aggregator.h"
#include "dif/runtime/internal.h"

/* The room of a stack in DTrace's layouts, if no option says. */
#define USUAL_FRAMES 100

static int64_t frames_option(const struct dif_runtime *runtime, enum dif_value_kind kind)
{
    return kind == DIF_VALUE_STACK ? runtime->config.stackframes : runtime->config.ustackframes;
}

static struct dif_value_type with_size(const struct dif_runtime *runtime, struct dif_value_type type)
{
    if (type.size)
        return type;
    if (dif_is_stack(type.kind))
        type.size = frames_option(runtime, type.kind) == DIF_UNSET ? USUAL_FRAMES : frames_option(runtime, type.kind);
    else /* The others are an empty struct and a symbol. */
        type.size = type.kind == DIF_VALUE_STRING ? runtime->string_room : 1;
    return type;
}

struct operand dif_operand_of(const struct dif_runtime *runtime, const struct dif_expression *source)
{
    const struct dif_value_type given = source->type;
    struct operand operand = {.type = with_size(runtime, given)};
    operand.most = operand.type.size;
    if (given.kind == DIF_VALUE_STRING) {
        operand.is_limit = !given.size;
        operand.most = given.size ? given.size - 1 : runtime->longest_string;
    } else if (dif_is_stack(given.kind)) {
        operand.is_limit = !given.size || source->size_is_limit;
        if (!given.size && frames_option(runtime, given.kind) == DIF_UNSET)
            operand.most = dif_longest_value(runtime) / sizeof(uint64_t);
    }
    return operand;
}

static bool fits_memory(const struct dif_runtime *runtime, uint64_t size)
{
    return size <= MIN(runtime->config.maxmem, GIB);
}

/* ---- Variables and aggregations ---- */

static bool load_variable(struct dif_runtime *runtime, const struct dif_variable *source, struct error *err)
{
    if (!dif_verify_variable(source, err))
        return false;
    if (map_get(&runtime->variables, source->id))
        return true;
    struct variable *variable = ARENA_NEW(&runtime->arena, struct variable);
    variable->source = source;
    if (source->type.kind != DIF_VALUE_INTEGER)
        variable->size = with_size(runtime, source->type).size + (source->type.kind == DIF_VALUE_STRING);
    if (variable->size && !dif_is_dynamic(source)) {
        variable->word = dif_memory_grow(runtime, SEGMENT_STATIC, variable->size);
        if (!variable->word)
            return error_set(err, "variable %s does not fit in %s", source->name,
                             runtime->budget.lowered ? "the host's memory" : "maxmem");
    }
    map_put(&runtime->variables, source->id, variable);
    return true;
}

static bool same_aggregation(const struct dif_aggregation *a, const struct dif_aggregation *b)
{
    if (a->function != b->function || a->key_count != b->key_count ||
        dif_aggregator_words(a) != dif_aggregator_words(b))
        return false;
    for (size_t i = 0; i < a->key_count; i++)
        if (a->keys[i].kind != b->keys[i].kind || a->keys[i].size != b->keys[i].size)
            return false;
    return true;
}

static bool load_aggregation(struct dif_runtime *runtime, const struct dif_aggregation *source, struct error *err)
{
    if (!dif_verify_aggregation(source, err))
        return false;
    struct interval_aggregation *aggregation = map_get(&runtime->aggregations, source->id);
    if (aggregation)
        return same_aggregation(aggregation->loaded.source, source) ||
               error_set(err, "@%s is described in two ways", source->name);

    struct dif_loaded_aggregation loaded = {
        .source = source,
        .keys = {.fields = ARENA_ARRAY(&runtime->arena, struct dif_field, source->key_count), .size = sizeof(uint64_t)},
        .value_words = dif_aggregator_words(source),
    };
    for (size_t i = 0; i < source->key_count; i++)
        dif_layout_add(&loaded.keys, with_size(runtime, source->keys[i]));
    if (!fits_memory(runtime, loaded.keys.size + loaded.value_words * sizeof(uint64_t)))
        return error_set(err, "one entry of @%s is larger than maxmem or 1 GiB", source->name);
    aggregation = ARENA_NEW(&runtime->arena, struct interval_aggregation);
    aggregation->loaded = loaded;
    map_put(&runtime->aggregations, source->id, aggregation);
    return true;
}

/* ---- Code ---- */

static bool writes_register(enum dif_operands operands)
{
    switch (operands) {
    case DIF_1D:
    case DIF_12D:
    case DIF_LOAD:
    case DIF_INTEGER:
    case DIF_STRING:
    case DIF_GET_ARRAY:
    case DIF_GET:
    case DIF_CALL: return true;
    default: return false;
    }
}

static void bind_variable(struct op *op, struct variable *variable)
{
    const bool stores = dif_opcodes[op->code].operands == DIF_SET;
    op->variable = variable;
    if (dif_is_dynamic(variable->source))
        op->code = stores ? OP_SET_DYNAMIC : op->code == DIF_OP_REF ? OP_REF_DYNAMIC : OP_GET_DYNAMIC;
    else
        op->code = !stores ? OP_GET_WORD : variable->size ? OP_SET_STATIC : OP_SET_WORD;
}

/* `builtin` is NULL for a built-in that is not the dialect's, whose instruction stays as it is. */
static void bind_dialect(struct op *op, const struct dif_dialect_builtin *builtin)
{
    if (!builtin)
        return;
    const bool is_string = streq(builtin->signature, "string") || starts_with(builtin->signature, "string (");
    op->builtin = builtin;
    if (op->code == DIF_OP_CALL)
        op->code = is_string ? OP_CALL_DIALECT_STRING : OP_CALL_DIALECT_INTEGER;
    else
        op->code = is_string ? OP_DIALECT_STRING : OP_DIALECT_INTEGER;
}

static struct op load_instruction(struct dif_runtime *runtime, const struct dif_instruction *in, uint64_t strings)
{
    const enum dif_operands operands = dif_opcodes[in->op].operands;
    struct op op = {.code = in->op, .rd = in->rd, .r1 = in->r1, .r2 = in->r2, .imm = in->imm};
    if (op.rd == 0 && writes_register(operands))
        op.rd = SINK_REGISTER;
    if (operands == DIF_STRING) {
        op.code = DIF_OP_SETX;
        op.imm += strings;
    } else if ((operands == DIF_GET || operands == DIF_SET) && in->imm >= DIF_VAR_USER) {
        bind_variable(&op, map_get(&runtime->variables, in->imm));
    } else if (operands == DIF_GET) {
        bind_dialect(&op, dif_dialect_variable(runtime->dialect, in->imm));
    } else if (operands == DIF_CALL) {
        bind_dialect(&op, dif_dialect_subroutine(runtime->dialect, in->imm));
    }
    return op;
}

static struct loaded_code *load_object(struct dif_runtime *runtime, const struct dif_object *object, struct error *err)
{
    if (!dif_verify_object(runtime, object, err))
        return NULL;
    uint64_t strings = 0;
    if (object->strings_size) {
        strings = dif_memory_grow(runtime, SEGMENT_STRINGS, object->strings_size);
        memcpy(dif_memory_at(runtime, strings), object->strings, object->strings_size);
    }
    struct loaded_code *const code = arena_alloc(&runtime->arena, sizeof *code + object->length * sizeof *code->ops);
    code->run = runtime->config.runs_before_native == DIF_NEVER_NATIVE ? dif_interpret : dif_warm_up;
    code->length = (uint32_t)object->length;
    size_t pushes = 0;
    for (size_t i = 0; i < object->length; i++) {
        code->ops[i] = load_instruction(runtime, &object->code[i], strings);
        pushes += dif_opcodes[object->code[i].op].operands == DIF_PUSH;
    }
    /* No instruction runs twice, so the tuple cannot overflow. */
    VEC_RESERVE(&runtime->tuple, pushes);
    return code;
}

/* ---- Clauses ---- */

/* The only instruction that gives the value, or NULL if there are more. */
static const struct op *only_op(const struct loaded_code *code)
{
    return code && code->length == 2 && code->ops[0].rd == code->ops[1].rd ? code->ops : NULL;
}

static bool is_name_of_probe(const struct op *op)
{
    return op && op->code == DIF_OP_LDGS && op->imm >= DIF_VAR_PROBEPROV && op->imm <= DIF_VAR_PROBENAME;
}

static bool load_action(struct dif_runtime *runtime, const struct dif_action *source, struct loaded_action *action,
                        struct error *err)
{
    if (!dif_verify_action(source, err))
        return false;
    for (size_t i = 0; i < source->aggregation_count; i++)
        if (!load_aggregation(runtime, source->aggregations[i], err))
            return false;
    struct operand *operands = ARENA_ARRAY(&runtime->arena, struct operand, source->argument_count);
    for (size_t i = 0; i < source->argument_count; i++) {
        const struct dif_expression *argument = &source->arguments[i];
        operands[i] = dif_operand_of(runtime, argument);
        if (dif_is_stack(argument->type.kind) && !argument->object.length)
            continue;
        operands[i].code = load_object(runtime, &argument->object, err);
        if (!operands[i].code)
            return false;
        const struct op *const op = only_op(operands[i].code);
        operands[i].is_made = operands[i].is_limit && (is_name_of_probe(op) || (op && op->code == OP_DIALECT_STRING));
    }
    *action =
        (struct loaded_action){.kind = source->kind, .operands = operands, .operand_count = source->argument_count};
    if (source->kind == DIF_ACT_AGGREGATE)
        action->aggregation = map_get(&runtime->aggregations, source->aggregations[0]->id);
    return true;
}

static bool has_keys_of_probe(const struct loaded_action *action)
{
    const struct dif_layout *const keys = action->aggregation ? &action->aggregation->loaded.keys : NULL;
    for (size_t i = 0; keys && i < keys->count; i++)
        if (!is_name_of_probe(only_op(action->operands[i].code)) || keys->fields[i].type.kind != DIF_VALUE_STRING)
            return false;
    return keys;
}

static bool is_recorded(enum dif_action_kind kind)
{
    return kind >= DIF_ACT_TRACE && kind <= DIF_ACT_EXIT;
}

static bool is_for_consumer(enum dif_action_kind kind)
{
    return kind >= DIF_ACT_SYSTEM && kind <= DIF_ACT_FTRUNCATE;
}

static size_t count_fields(const struct dif_action *action)
{
    return MAX(action->aggregation_count + action->argument_count, 1);
}

/* An integer for %A can be named only in the address space that it was taken from. */
static void mark_user_addresses(const struct dif_recorded_action *recorded, struct operand *operands,
                                struct dif_field *fields)
{
    size_t index = 0;
    for (size_t i = 0; i < recorded->format.count; i++, index++) {
        const struct dif_conversion *conversion = &recorded->format.conversions[i];
        index += !!(conversion->flags & DIF_FORMAT_STAR_WIDTH) + !!(conversion->flags & DIF_FORMAT_STAR_PRECISION);
        if (conversion->letter == 'A' && index < recorded->action->argument_count &&
            fields[index].type.kind == DIF_VALUE_INTEGER)
            operands[index].with_space = fields[index].with_space = true;
    }
}

static bool shape_action(struct dif_runtime *runtime, const struct dif_action *action, struct operand *operands,
                         struct dif_record_shape *shape, struct error *err)
{
    struct dif_recorded_action *recorded = &shape->actions[shape->action_count++];
    *recorded = (struct dif_recorded_action){
        .action = action,
        .first_field = shape->layout.count,
        .field_count = count_fields(action),
    };
    for (size_t i = action->argument_count; i < recorded->field_count; i++)
        dif_layout_add(&shape->layout, (struct dif_value_type){DIF_VALUE_INTEGER, sizeof(uint64_t), true});
    for (size_t i = 0; i < action->argument_count; i++)
        dif_layout_add(&shape->layout, with_size(runtime, action->arguments[i].type));
    if (action->format && !dif_format_parse(&runtime->arena, action->format, &recorded->format, err))
        return false;
    mark_user_addresses(recorded, operands, shape->layout.fields + shape->layout.count - action->argument_count);
    return true;
}

static bool shape_record(struct dif_runtime *runtime, const struct dif_clause *source, struct dif_loaded_clause *clause,
                         struct error *err)
{
    size_t fields = 0;
    for (size_t i = 0; i < source->action_count; i++)
        fields += is_recorded(source->actions[i].kind) ? count_fields(&source->actions[i]) : 0;
    struct dif_record_shape *shape = &clause->shape;
    shape->source = source;
    shape->actions = ARENA_ARRAY(&runtime->arena, struct dif_recorded_action, source->action_count);
    shape->layout.fields = ARENA_ARRAY(&runtime->arena, struct dif_field, fields);
    shape->layout.size = DIF_RECORD_HEADER_SIZE;
    for (size_t i = 0; i < source->action_count; i++) {
        const struct dif_action *action = &source->actions[i];
        if (is_recorded(action->kind) && !shape_action(runtime, action, clause->actions[i].operands, shape, err))
            return false;
        if (is_for_consumer(action->kind))
            clause->requests |= DIF_WANTS_DRAIN;
    }
    shape->layout.size = align_up(shape->layout.size, sizeof(uint32_t));
    /* speculate() alone is the default action, speculated. */
    clause->records = shape->action_count || !source->action_count ||
                      (source->action_count == 1 && source->actions[0].kind == DIF_ACT_SPECULATE);
    return fits_memory(runtime, shape->layout.size) || error_set(err, "its record is larger than maxmem or 1 GiB");
}

static bool load_clause(struct dif_runtime *runtime, const struct dif_clause *source, struct error *err)
{
    struct dif_loaded_clause *clause = ARENA_NEW(&runtime->arena, struct dif_loaded_clause);
    if (source->predicate) {
        clause->predicate = load_object(runtime, source->predicate, err);
        if (!clause->predicate)
            return error_prefix(err, "predicate");
    }
    struct loaded_action *actions = ARENA_ARRAY(&runtime->arena, struct loaded_action, source->action_count);
    for (size_t i = 0; i < source->action_count; i++)
        if (!load_action(runtime, &source->actions[i], &actions[i], err))
            return error_prefix(err, "action #%zu", i + 1);
    for (size_t i = 0; i < source->action_count; i++)
        actions[i].memo = has_keys_of_probe(&actions[i]) ? ++clause->memo_count : 0;
    clause->source = source;
    clause->actions = actions;
    clause->action_count = source->action_count;
    if (!shape_record(runtime, source, clause, err))
        return false;
    map_put(&runtime->clauses, (uintptr_t)source, clause);
    return true;
}

static bool is_quiet(const struct dif_loaded_clause *clause)
{
    for (const struct loaded_action *action = clause->actions; action < clause->actions + clause->action_count;
         action++)
        if (!action->aggregation && !(action->kind == DIF_ACT_EVALUATE && action->operands->code))
            return false;
    return !clause->records && !clause->continues && !clause->further_blocks;
}

static void join_blocks(struct dif_runtime *runtime, const struct dif_program *program)
{
    const struct dif_loaded_clause *next = NULL;
    for (size_t i = program->clause_count; i-- > 0;) {
        struct dif_loaded_clause *clause = map_get(&runtime->clauses, (uintptr_t)&program->clauses[i]);
        clause->continues = program->clauses[i].continues;
        clause->further_blocks = next ? next->further_blocks + 1 : 0;
        clause->room = (clause->records ? clause->shape.layout.size : 0) + (next ? next->room : 0);
        clause->is_quiet = is_quiet(clause);
        next = clause->continues ? clause : NULL;
    }
}

bool dif_load(struct dif_runtime *runtime, const struct dif_program *program, struct error *err)
{
    if (program->clause_count)
        dif_use_dialect(runtime, program->dialect);
    for (size_t i = 0; i < program->variable_count; i++)
        if (!load_variable(runtime, program->variables[i], err))
            return false;
    for (size_t i = 0; i < program->clause_count; i++) {
        const struct dif_clause *clause = &program->clauses[i];
        if (!load_clause(runtime, clause, err))
            return error_prefix(err, "clause #%zu", i + 1);
        if (!runtime->config.destructive && dif_clause_is_destructive(clause))
            return error_set(err, "destructive actions not allowed");
    }
    join_blocks(runtime, program);
    dif_follow_callers(runtime);
    return true;
}
