/* Types as the runtime and the consumer need to know them. */
#include "dcc/check/expr.h"

struct dif_value_type type_of_value(struct dcc *dcc, struct type *type)
{
    if (type_is(type, TYPE_STRING))
        return (struct dif_value_type){.kind = DIF_VALUE_STRING};
    const uint32_t size = type_size(dcc, type);
    if (type_is_by_reference(type))
        return (struct dif_value_type){.kind = DIF_VALUE_BYTES, .size = size};
    return (struct dif_value_type){DIF_VALUE_INTEGER, size ? size : sizeof(uint64_t),
                                   type_is_integer(type) && type_is_signed(type)};
}

static size_t count_members(const struct type *type)
{
    size_t count = 0;
    for (const struct member *member = type->members; member; member = member->next)
        count++;
    return count;
}

static void describe_members(struct dcc *dcc, struct position at, const struct type *record, struct dif_type *out)
{
    out->count = count_members(record);
    struct dif_member *next = ARENA_ARRAY(&dcc->arena, struct dif_member, out->count);
    out->members = next;
    for (const struct member *member = record->members; member; member = member->next)
        *next++ = (struct dif_member){member->name ? member->name : "", type_describe(dcc, at, member->type),
                                      member->bit_offset, member->bit_size};
}

static void describe_enumerators(struct dcc *dcc, const struct type *type, struct dif_type *out)
{
    out->count = count_members(type);
    struct dif_enumerator *next = ARENA_ARRAY(&dcc->arena, struct dif_enumerator, out->count);
    out->enumerators = next;
    for (const struct member *member = type->members; member; member = member->next)
        *next++ = (struct dif_enumerator){member->name ? member->name : "", member->value};
}

static enum dif_type_kind kind_of(const struct type *type)
{
    switch (type->kind) {
    case TYPE_ENUM: return DIF_TYPE_ENUM;
    case TYPE_FLOAT: return DIF_TYPE_FLOAT;
    case TYPE_POINTER: return DIF_TYPE_POINTER;
    case TYPE_ARRAY:
    case TYPE_STRING: return DIF_TYPE_ARRAY;
    case TYPE_STRUCT: return DIF_TYPE_STRUCT;
    case TYPE_UNION: return DIF_TYPE_UNION;
    default: return DIF_TYPE_INTEGER;
    }
}

const struct dif_type *type_describe(struct dcc *dcc, struct position at, struct type *type)
{
    const struct type *resolved = type_complete(dcc, type);
    if (type->described && type->described->size == resolved->size)
        return type->described;
    struct dif_type *out = ARENA_NEW(&dcc->arena, struct dif_type);
    *out = (struct dif_type){.name = type_name(dcc, type),
                             .kind = kind_of(resolved),
                             .size = resolved->size,
                             .is_signed = resolved->is_signed,
                             .is_char = resolved->is_char};
    dcc_enter(dcc, at);
    if (out->kind == DIF_TYPE_ARRAY) {
        out->element = type_describe(dcc, at, type_element(dcc, type));
        out->count = resolved->kind == TYPE_STRING ? resolved->size : resolved->count;
    } else if (out->kind == DIF_TYPE_ENUM) {
        describe_enumerators(dcc, resolved, out);
    } else if (type_is_record(type)) {
        describe_members(dcc, at, resolved, out);
    }
    dcc_leave(dcc);
    type->described = out;
    return out;
}
