/*
 * Records and aggregation entries as dtrace.h has them: every value at a fixed offset, with a description. One that has
 * outgrown its layout gets another description, in which the room of each string and stack is doubled until all fit.
 */
#include "consumer/output/internal.h"

/* No string or stack of the runtime is larger. */
#define WIDEST_FIELD (16 * MIB)

static dtrace_actkind_t kind_of_value(enum dif_value_kind kind)
{
    switch (kind) {
    case DIF_VALUE_SYM: return DTRACEACT_SYM;
    case DIF_VALUE_MOD: return DTRACEACT_MOD;
    case DIF_VALUE_USYM: return DTRACEACT_USYM;
    case DIF_VALUE_UMOD: return DTRACEACT_UMOD;
    case DIF_VALUE_UADDR: return DTRACEACT_UADDR;
    case DIF_VALUE_STACK: return DTRACEACT_STACK;
    case DIF_VALUE_USTACK: return DTRACEACT_USTACK;
    default: return DTRACEACT_DIFEXPR;
    }
}

static dtrace_actkind_t kind_of_action(enum dif_action_kind kind, size_t index, enum dif_value_kind value)
{
    switch (kind) {
    case DIF_ACT_TRACE:
    case DIF_ACT_PRINT: return kind_of_value(value);
    case DIF_ACT_TRACEMEM: return index ? DTRACEACT_TRACEMEM_DYNSIZE : DTRACEACT_TRACEMEM;
    case DIF_ACT_PRINTF: return DTRACEACT_PRINTF;
    case DIF_ACT_SYSTEM: return DTRACEACT_SYSTEM;
    case DIF_ACT_FREOPEN: return DTRACEACT_FREOPEN;
    case DIF_ACT_PRINTA: return DTRACEACT_PRINTA;
    case DIF_ACT_EXIT: return DTRACEACT_EXIT;
    default: return DTRACEACT_LIBACT;
    }
}

static dtrace_recdesc_t describe_field(const struct dif_field *field, dtrace_actkind_t kind)
{
    return (dtrace_recdesc_t){
        .dtrd_action = kind,
        .dtrd_size = field->size,
        .dtrd_offset = field->offset,
        .dtrd_alignment = (uint16_t)field->alignment,
        .dtrd_arg = dif_is_stack(field->type.kind) ? field->type.size : 0,
    };
}

/* ---- Wider layouts ---- */

static bool may_outgrow(struct dif_value_type type)
{
    return type.size && (type.kind == DIF_VALUE_STRING || dif_is_stack(type.kind));
}

static uint32_t doublings_for(const struct dif_layout *layout, struct output_values values)
{
    uint32_t doublings = 0;
    for (size_t i = 0; i < values.count; i++) {
        const struct dif_value_type type = layout->fields[i].type;
        const size_t length = values.items[i].length;
        /* A string that has outgrown its field gets a terminator again. */
        const size_t needed = length + (type.kind == DIF_VALUE_STRING && length > type.size);
        while (may_outgrow(type) && (uint64_t)type.size << doublings < needed)
            doublings++;
    }
    return doublings;
}

static struct dif_layout widened(struct output *output, const struct dif_layout *layout, uint32_t doublings)
{
    if (!doublings)
        return *layout;
    struct dif_layout wide = {ARENA_ARRAY(&output->arena, struct dif_field, layout->count), 0,
                              layout->fields[0].offset};
    for (size_t i = 0; i < layout->count; i++) {
        struct dif_value_type type = layout->fields[i].type;
        if (may_outgrow(type))
            type.size = MAX(type.size, MIN((uint64_t)type.size << doublings,
                                           WIDEST_FIELD / (dif_is_stack(type.kind) ? sizeof(uint64_t) : 1)));
        dif_layout_add(&wide, type);
    }
    wide.size = align_up(wide.size, sizeof(uint32_t));
    return wide;
}

static uint64_t description_key(uint32_t id, uint32_t doublings)
{
    return (uint64_t)doublings << 32 | id;
}

/* ---- Images ---- */

/* As in DTrace, a string that fills its field has no terminator. One more byte keeps a consumer's strlen inside. */
static char *blank_image(struct dif_words *image, size_t size)
{
    VEC_RESERVE(image, DIF_WORDS(size + 1));
    return memset(image->items, 0, size + 1);
}

/* Offsets have 32 bits, so a value of an absurdly wide record may lie outside its image of `size` bytes. */
static void place(char *image, size_t size, const dtrace_recdesc_t *field, enum dif_value_kind kind,
                  const struct dif_value *value)
{
    char *at = image + field->dtrd_offset;
    size_t room = field->dtrd_size;
    if (!range_within(field->dtrd_offset, room, size))
        return;
    if (dif_is_user(kind)) {
        const uint64_t pid = (uint32_t)value->space;
        at = mempcpy(at, &pid, sizeof pid);
        room -= sizeof pid;
    }
    if (kind == DIF_VALUE_INTEGER || dif_is_symbol(kind)) {
        memcpy(at, &value->integer, room);
    } else if (dif_is_stack(kind)) {
        for (size_t i = 0; i < MIN(value->length, room / sizeof(uint64_t)); i++) {
            const uint64_t address = dif_frame_address(((const uint64_t *)value->data)[i]);
            at = mempcpy(at, &address, sizeof address);
        }
    } else {
        memcpy(at, value->data, MIN(value->length, room));
    }
}

/* ---- Records ---- */

static dtrace_eprobedesc_t *describe_shape(struct output *output, const struct dif_enabling *enabling,
                                           uint32_t doublings)
{
    const struct dif_record_shape *shape = enabling->shape;
    const struct dif_layout layout = widened(output, &shape->layout, doublings);
    dtrace_eprobedesc_t *description =
        arena_alloc(&output->arena, sizeof *description + layout.count * sizeof(dtrace_recdesc_t));
    description->dtepd_epid = enabling->epid;
    description->dtepd_probeid = enabling->probe->id;
    description->dtepd_size = (uint32_t)layout.size;
    description->dtepd_nrecs = (int)layout.count;
    for (size_t i = 0; i < shape->action_count; i++) {
        const struct dif_recorded_action *action = &shape->actions[i];
        for (size_t index = 0; index < action->field_count; index++) {
            const struct dif_field *field = &layout.fields[action->first_field + index];
            dtrace_recdesc_t *record = &description->dtepd_rec[action->first_field + index];
            *record = describe_field(field, kind_of_action(action->action->kind, index, field->type.kind));
            record->dtrd_format = action->action->format && index == 0;
            record->dtrd_uarg = i + 1;
        }
    }
    return description;
}

struct output_description *describe_enabling(struct output *output, const struct dif_enabling *enabling,
                                             struct output_values values)
{
    const uint32_t doublings = doublings_for(&enabling->shape->layout, values);
    const uint64_t key = description_key(enabling->epid, doublings);
    struct output_description *description = map_get(&output->descriptions, key);
    if (description)
        return description;
    description = ARENA_NEW(&output->arena, struct output_description);
    dtrace_probedesc_t *probe = &description->probe;
    probe->dtpd_id = enabling->probe->id;
    snprintf(probe->dtpd_provider, sizeof probe->dtpd_provider, "%s", enabling->probe->provider);
    snprintf(probe->dtpd_mod, sizeof probe->dtpd_mod, "%s", enabling->probe->module);
    snprintf(probe->dtpd_func, sizeof probe->dtpd_func, "%s", enabling->probe->function);
    snprintf(probe->dtpd_name, sizeof probe->dtpd_name, "%s", enabling->probe->name);
    description->enabling = describe_shape(output, enabling, doublings);
    map_put(&output->descriptions, key, description);
    return description;
}

char *describe_record(struct output *output, const struct output_description *description,
                      const struct dif_record *record, struct output_values values)
{
    const struct dif_layout *layout = &record->enabling->shape->layout;
    const uint32_t header[] = {record->enabling->epid, record->timestamp >> 32, (uint32_t)record->timestamp};
    const size_t size = MAX(description->enabling->dtepd_size, sizeof header);
    char *image = blank_image(&output->record_image, size);
    memcpy(image, header, sizeof header);
    for (size_t i = 0; i < values.count; i++)
        place(image, size, &description->enabling->dtepd_rec[i], layout->fields[i].type.kind, &values.items[i]);
    return image;
}

/* ---- Aggregations ---- */

/* The word in front of the buckets, or 0 if there is none. */
static uint64_t parameters_of(const struct dif_aggregation *source)
{
    if (source->function == DIF_AGG_LQUANTIZE)
        return (uint64_t)source->linear.step << 48 | (uint64_t)source->linear.levels << 32 |
               (uint32_t)source->linear.base;
    if (source->function == DIF_AGG_LLQUANTIZE)
        return (uint64_t)source->log_linear.factor << 48 | (uint64_t)source->log_linear.low << 32 |
               (uint64_t)source->log_linear.high << 16 | source->log_linear.steps;
    return 0;
}

static dtrace_aggdesc_t *describe_total(struct output *output, const struct total *total, uint32_t doublings)
{
    const struct dif_layout keys = widened(output, &total->loaded->keys, doublings);
    const struct dif_field id = {.size = sizeof(dtrace_aggvarid_t), .alignment = sizeof(uint64_t)};
    const struct dif_field value = {
        .offset = (uint32_t)align_up(keys.size, sizeof(uint64_t)),
        .size = (uint32_t)((total->loaded->value_words + !!parameters_of(total->source)) * sizeof(uint64_t)),
        .alignment = sizeof(uint64_t),
    };
    dtrace_aggdesc_t *description =
        arena_alloc(&output->arena, sizeof *description + (keys.count + 2) * sizeof(dtrace_recdesc_t));
    description->dtagd_name = arena_strdup(&output->arena, *total->source->name ? total->source->name : "_");
    description->dtagd_varid = description->dtagd_id = total->source->id;
    description->dtagd_size = value.offset + value.size;
    description->dtagd_nrecs = (int)keys.count + 2;
    dtrace_recdesc_t *record = description->dtagd_rec;
    *record++ = describe_field(&id, DTRACEACT_DIFEXPR);
    for (size_t i = 0; i < keys.count; i++)
        *record++ = describe_field(&keys.fields[i], kind_of_value(keys.fields[i].type.kind));
    *record = describe_field(&value, DTRACEAGG_COUNT + total->source->function);
    record->dtrd_arg = parameters_of(total->source);
    return description;
}

dtrace_aggdata_t describe_cell(struct output *output, const struct cell *cell)
{
    struct total *total = cell->total;
    const struct output_values keys = rows_keys_of(output, cell);
    const uint32_t doublings = doublings_for(&total->loaded->keys, keys);
    const uint64_t key = description_key(total->source->id, doublings);
    dtrace_aggdesc_t *description = map_get(&output->total_descriptions, key);
    if (!description) {
        description = describe_total(output, total, doublings);
        map_put(&output->total_descriptions, key, description);
    }
    description->dtagd_flags = total->printed ? DTRACE_AGD_PRINTED : 0;

    char *image = blank_image(&output->entry_image, description->dtagd_size);
    memcpy(image, &description->dtagd_varid, sizeof description->dtagd_varid);
    for (size_t i = 0; i < keys.count; i++)
        place(image, description->dtagd_size, &description->dtagd_rec[i + 1], total->loaded->keys.fields[i].type.kind,
              &keys.items[i]);
    const dtrace_recdesc_t *value = &description->dtagd_rec[keys.count + 1];
    char *at = mempcpy(image + value->dtrd_offset, &value->dtrd_arg, value->dtrd_arg ? sizeof value->dtrd_arg : 0);
    memcpy(at, cell_value(cell), total->loaded->value_words * sizeof(int64_t));
    return (dtrace_aggdata_t){
        .dtada_handle = output->host.handle,
        .dtada_desc = description,
        .dtada_data = image,
        .dtada_normal = (uint64_t)cell_normal(cell),
        .dtada_size = description->dtagd_size,
    };
}
