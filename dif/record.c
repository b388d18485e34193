#include "dif/record.h"

const uint64_t *dif_unpack(const uint64_t *words, const struct dif_field *field, struct dif_value *value)
{
    const struct dif_value_type type = field->type;
    *value = (struct dif_value){.type = type, .from_caller = field->from_caller, .data = words};
    switch (type.kind) {
    case DIF_VALUE_INTEGER:
        value->integer = words[0];
        /* An aggregation's key may be wider here than at its first use. */
        if (dif_narrow(value->integer, type) != value->integer)
            value->type.size = sizeof(uint64_t);
        value->space = field->with_space ? words[1] : 0;
        return words + 1 + field->with_space;
    case DIF_VALUE_STRING: value->length = strlen(value->data); return words + DIF_WORDS(value->length + 1);
    case DIF_VALUE_BYTES: value->length = type.size; return words + DIF_WORDS(type.size);
    case DIF_VALUE_STACK:
    case DIF_VALUE_USTACK:
        value->type.kind = (uint32_t)words[0];
        value->length = words[0] >> 32;
        value->space = words[1];
        value->data = words + 2;
        return words + 2 + value->length;
    default:
        value->type.kind = (uint32_t)words[0];
        value->space = words[1];
        value->from_caller &= !(words[0] & DIF_SYMBOL_ROUNDED);
        value->integer = words[2];
        return words + 3;
    }
}

void dif_layout_add(struct dif_layout *layout, struct dif_value_type type)
{
    struct dif_field field = {.type = type, .size = type.size, .alignment = sizeof(uint64_t)};
    if (dif_is_stack(type.kind) || dif_is_symbol(type.kind))
        field.size = ((dif_is_stack(type.kind) ? type.size : 1) + dif_is_user(type.kind)) * sizeof(uint64_t);
    else
        field.alignment = type.kind == DIF_VALUE_STRING ? 1 : MIN(type.size & -type.size, sizeof(uint64_t));
    const uint64_t offset = align_up(layout->size, field.alignment);
    field.offset = (uint32_t)offset;
    layout->fields[layout->count++] = field;
    layout->size = offset + field.size;
}

void dif_batch_free(struct dif_batch *batch)
{
    if (batch)
        VEC_FREE(&batch->log);
    free(batch);
}

void dif_snapshot_free(struct dif_snapshot *snapshot)
{
    if (!snapshot)
        return;
    VEC_FOREACH (increment, &snapshot->increments)
        dif_table_free(&increment->table);
    VEC_FREE(&snapshot->increments);
    free(snapshot);
}
