/*
 * The checks that let the interpreter and the consumer do without any: code ends, branches go forward and stay
 * inside, every name exists and is used as what it is, and every action has the arguments that it needs.
 */
#include <inttypes.h>

#include "dif/aggregator.h"
#include "dif/runtime/internal.h"

#define MOST_VALUE_BYTES (256 * MIB)
#define MOST_FRAMES UINT16_MAX

static bool verify_type(struct dif_value_type type, struct error *err)
{
    if (type.kind > DIF_VALUE_USTACK)
        return error_set(err, "invalid kind of value %u", type.kind);
    if (type.kind == DIF_VALUE_INTEGER && (type.size > sizeof(uint64_t) || __builtin_popcount(type.size) != 1))
        return error_set(err, "invalid size %u for an integer", type.size);
    if (dif_is_stack(type.kind) && type.size > MOST_FRAMES)
        return error_set(err, "a stack of %u frames is over the limit of %u", type.size, MOST_FRAMES);
    if (type.size > MOST_VALUE_BYTES)
        return error_set(err, "a value of %u bytes is over the limit of 256 MiB", type.size);
    return true;
}

bool dif_verify_variable(const struct dif_variable *variable, struct error *err)
{
    if (variable->id < DIF_VAR_USER || variable->scope > DIF_SCOPE_CLAUSE || variable->type.kind > DIF_VALUE_BYTES ||
        (variable->associative && variable->scope == DIF_SCOPE_CLAUSE))
        return error_set(err, "variable %s has an invalid id, scope or type", variable->name);
    return verify_type(variable->type, err) || error_prefix(err, "variable %s", variable->name);
}

bool dif_verify_aggregation(const struct dif_aggregation *aggregation, struct error *err)
{
    if (!dif_aggregator_is_valid(aggregation))
        return error_set(err, "@%s has an invalid function or parameters", aggregation->name);
    for (size_t i = 0; i < aggregation->key_count; i++)
        if (!verify_type(aggregation->keys[i], err))
            return error_prefix(err, "key #%zu of @%s", i + 1, aggregation->name);
    return true;
}

/* ---- Code ---- */

static bool suits_variable(enum dif_opcode op, const struct dif_variable *variable)
{
    const enum dif_scope scope = variable->scope;
    switch (op) {
    case DIF_OP_LDGS:
    case DIF_OP_STGS: return scope == DIF_SCOPE_GLOBAL && !variable->associative;
    case DIF_OP_LDTS:
    case DIF_OP_STTS: return scope == DIF_SCOPE_THREAD && !variable->associative;
    case DIF_OP_LDLS:
    case DIF_OP_STLS: return scope == DIF_SCOPE_CLAUSE;
    case DIF_OP_LDGAA:
    case DIF_OP_STGAA: return scope == DIF_SCOPE_GLOBAL && variable->associative;
    case DIF_OP_LDTAA:
    case DIF_OP_STTAA: return scope == DIF_SCOPE_THREAD && variable->associative;
    case DIF_OP_REF: return variable->type.kind != DIF_VALUE_INTEGER;
    default: return false;
    }
}

static bool verify_variable_use(const struct dif_runtime *runtime, const struct dif_instruction *in, struct error *err)
{
    const struct dif_dialect_builtin *of_dialect = dif_dialect_variable(runtime->dialect, in->imm);
    if (of_dialect)
        return in->op == DIF_OP_LDGS ||
               error_set(err, "%s cannot be used on %s", dif_opcodes[in->op].mnemonic, of_dialect->name);
    if (in->imm < DIF_BUILTIN_COUNT && dif_builtins[in->imm].kind != BUILTIN_DIALECT) {
        const struct dif_builtin_info *builtin = &dif_builtins[in->imm];
        return in->op == (builtin->kind == BUILTIN_ARRAY ? DIF_OP_LDGA : DIF_OP_LDGS) ||
               error_set(err, "%s cannot be used on %s", dif_opcodes[in->op].mnemonic, builtin->name);
    }
    const struct variable *variable = map_get(&runtime->variables, in->imm);
    if (!variable)
        return error_set(err, "invalid variable %" PRIu64, in->imm);
    return suits_variable(in->op, variable->source) ||
           error_set(err, "%s cannot be used on %s", dif_opcodes[in->op].mnemonic, variable->source->name);
}

static bool verify_instruction(const struct dif_runtime *runtime, const struct dif_object *object, size_t index,
                               struct error *err)
{
    const struct dif_instruction *in = &object->code[index];
    if (in->op >= DIF_OP_COUNT)
        return error_set(err, "invalid opcode %u", in->op);
    if (MAX(in->rd, MAX(in->r1, in->r2)) >= DIF_MAX_REGISTERS)
        return error_set(err, "invalid register");
    switch (dif_opcodes[in->op].operands) {
    case DIF_LABEL:
        if (in->imm <= index)
            return error_set(err, "backward branch to %" PRIu64, in->imm);
        return in->imm < object->length || error_set(err, "invalid branch target %" PRIu64, in->imm);
    case DIF_STRING: return in->imm < object->strings_size || error_set(err, "invalid string %" PRIu64, in->imm);
    case DIF_CALL:
        return in->imm < DIF_SUBR_COUNT || dif_dialect_subroutine(runtime->dialect, in->imm) ||
               error_set(err, "invalid subroutine %" PRIu64, in->imm);
    case DIF_PUSH: return in->imm <= MOST_VALUE_BYTES || error_set(err, "invalid key size %" PRIu64, in->imm);
    case DIF_GET_ARRAY:
    case DIF_GET:
    case DIF_SET: return verify_variable_use(runtime, in, err);
    default: return true;
    }
}

bool dif_verify_object(const struct dif_runtime *runtime, const struct dif_object *object, struct error *err)
{
    if (!object->length || object->length > INT32_MAX || object->code[object->length - 1].op != DIF_OP_RET)
        return error_set(err, "expected 'ret' as the last DIF instruction");
    if (object->strings_size && object->strings[object->strings_size - 1])
        return error_set(err, "the last string is not terminated");
    for (size_t i = 0; i < object->length; i++)
        if (!verify_instruction(runtime, object, i, err))
            return error_prefix(err, "DIF offset %zu", i);
    return true;
}

/* ---- Actions ---- */

#define ANY UINT8_MAX

/* `arguments` has a letter for each: integer, string, bytes or anything. With `*`, any number of anything. */
static const struct {
    const char *arguments;
    uint8_t fewest, aggregations;
    bool needs_format;
} signatures[DIF_ACT_COUNT] = {
    [DIF_ACT_EVALUATE] = {"a", 1, 0, false},   [DIF_ACT_AGGREGATE] = {"*", 0, 1, false},
    [DIF_ACT_TRACE] = {"a", 1, 0, false},      [DIF_ACT_TRACEMEM] = {"bi", 1, 0, false},
    [DIF_ACT_PRINT] = {"a", 1, 0, false},      [DIF_ACT_PRINTF] = {"*", 0, 0, true},
    [DIF_ACT_SYSTEM] = {"*", 0, 0, true},      [DIF_ACT_FREOPEN] = {"*", 0, 0, true},
    [DIF_ACT_PRINTA] = {"", 0, ANY, false},    [DIF_ACT_CLEAR] = {"", 0, 1, false},
    [DIF_ACT_TRUNC] = {"i", 0, 1, false},      [DIF_ACT_NORMALIZE] = {"i", 1, 1, false},
    [DIF_ACT_DENORMALIZE] = {"", 0, 1, false}, [DIF_ACT_SETOPT] = {"ss", 1, 0, false},
    [DIF_ACT_FTRUNCATE] = {"", 0, 0, false},   [DIF_ACT_EXIT] = {"i", 1, 0, false},
    [DIF_ACT_SPECULATE] = {"i", 1, 0, false},  [DIF_ACT_COMMIT] = {"i", 1, 0, false},
    [DIF_ACT_DISCARD] = {"i", 1, 0, false},    [DIF_ACT_STOP] = {"", 0, 0, false},
    [DIF_ACT_RAISE] = {"i", 1, 0, false},      [DIF_ACT_CHILL] = {"i", 1, 0, false},
    [DIF_ACT_PANIC] = {"", 0, 0, false},       [DIF_ACT_BREAKPOINT] = {"", 0, 0, false},
};

static bool suits_letter(char letter, enum dif_value_kind kind)
{
    switch (letter) {
    case 'i': return kind == DIF_VALUE_INTEGER;
    case 's': return kind == DIF_VALUE_STRING;
    case 'b': return kind == DIF_VALUE_BYTES;
    default: return true;
    }
}

/* Integers, strings and bytes stand in for one another. */
static bool keys_are_compatible(struct dif_value_type a, struct dif_value_type b)
{
    return dif_is_stack(a.kind) == dif_is_stack(b.kind) && dif_is_symbol(a.kind) == dif_is_symbol(b.kind);
}

static bool verify_aggregate(const struct dif_action *action, struct error *err)
{
    const struct dif_aggregation *aggregation = action->aggregations[0];
    const size_t fewest = aggregation->key_count + (aggregation->function != DIF_AGG_COUNT);
    if (action->argument_count < fewest || action->argument_count > fewest + dif_is_histogram(aggregation))
        return error_set(err, "wrong number of arguments for @%s", aggregation->name);
    for (size_t i = 0; i < action->argument_count; i++) {
        const struct dif_value_type type = action->arguments[i].type;
        if (i < aggregation->key_count ? !keys_are_compatible(type, aggregation->keys[i])
                                       : type.kind != DIF_VALUE_INTEGER)
            return error_set(err, "argument #%zu does not suit @%s", i + 1, aggregation->name);
    }
    return true;
}

static bool verify_printa(const struct dif_action *action, struct error *err)
{
    const struct dif_aggregation *first = action->aggregations[0];
    for (size_t i = 1; i < action->aggregation_count; i++) {
        const struct dif_aggregation *other = action->aggregations[i];
        bool same = other->key_count == first->key_count;
        for (size_t key = 0; same && key < first->key_count; key++)
            same = keys_are_compatible(first->keys[key], other->keys[key]);
        if (!same)
            return error_set(err, "@%s and @%s have different keys", first->name, other->name);
    }
    return true;
}

static bool verify_arguments(const struct dif_action *action, struct error *err)
{
    const char *letters = signatures[action->kind].arguments;
    const bool variadic = streq(letters, "*");
    if (action->argument_count < signatures[action->kind].fewest ||
        (!variadic && action->argument_count > strlen(letters)))
        return error_set(err, "wrong number of arguments");
    for (size_t i = 0; i < action->argument_count; i++) {
        if (!verify_type(action->arguments[i].type, err))
            return false;
        if (!variadic && !suits_letter(letters[i], action->arguments[i].type.kind))
            return error_set(err, "argument #%zu is of the wrong kind", i + 1);
    }
    return true;
}

bool dif_verify_action(const struct dif_action *action, struct error *err)
{
    if (action->kind >= DIF_ACT_COUNT)
        return error_set(err, "invalid action %u", action->kind);
    const uint8_t aggregations = signatures[action->kind].aggregations;
    if (aggregations == ANY ? !action->aggregation_count : action->aggregation_count != aggregations)
        return error_set(err, "wrong number of aggregations");
    if ((signatures[action->kind].needs_format && !action->format) || (action->kind == DIF_ACT_PRINT && !action->type))
        return error_set(err, "its format or type is missing");
    if (!verify_arguments(action, err))
        return false;
    if (action->kind == DIF_ACT_AGGREGATE)
        return verify_aggregate(action, err);
    return action->kind != DIF_ACT_PRINTA || verify_printa(action, err);
}
