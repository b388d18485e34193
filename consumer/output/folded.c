/*
 * Gathers weighted stacks, and prints them as the folded format. Every sample counts once: an aggregation is folded at
 * the end, but for what a script prints and then clears or truncates, which is folded as it goes.
 */
#include "consumer/output/folded.h"

#include <inttypes.h>

/* A path is kept, copied for sorting, and has its share of a map that is at least a quarter full. */
#define PATH_OVERHEAD (2 * sizeof(struct folded_path) + 4 * sizeof(struct map_entry))

struct gathering {
    struct map paths;   /* by their frames, of which the first names the source */
    const char *source; /* of the first path */
    bool has_many_sources;
    VEC(struct dif_value) stacks; /* of the record in the making */
};

static void put_frame(struct output *output, const struct dif_value *stack, size_t frame, struct text *path)
{
    const struct output_frame named = name_frame(output, stack, frame);
    for (size_t line = output_frame_lines(&named); line-- > 0;) {
        text_putc(path, FRAME_SEPARATOR);
        text_putc(path, dif_is_user(stack->type.kind) ? USER_MARK : KERNEL_MARK);
        output_put_frame_line(&named, line, false, path);
    }
}

static void put_key(struct output *output, const struct dif_value *key, struct text *path)
{
    text_putc(path, FRAME_SEPARATOR);
    if (dif_is_symbol(key->type.kind)) {
        text_putc(path, dif_is_user(key->type.kind) ? USER_MARK : KERNEL_MARK);
        name_symbol(output, key, path);
    } else if (key->type.kind == DIF_VALUE_INTEGER) {
        text_printf(path, key->type.is_signed ? "%" PRId64 : "%" PRIu64, key->integer);
    } else {
        clean_text(path, key->data, clean_is_text(key) ? strnlen(key->data, key->length) : key->length,
                   KEEP_NO_CONTROLS);
    }
}

/* Whatever their order in the script: the plain keys, then user frames, then kernel frames. */
static void put_path(struct output *output, struct output_values values, struct text *path)
{
    static const enum dif_value_kind stacks[] = {DIF_VALUE_USTACK, DIF_VALUE_STACK};
    for (size_t i = 0; i < values.count; i++)
        if (!dif_is_stack(values.items[i].type.kind))
            put_key(output, &values.items[i], path);
    for (size_t kind = 0; kind < ARRAY_LEN(stacks); kind++)
        for (const struct dif_value *value = values.items; value && value < values.items + values.count; value++)
            for (size_t frame = value->length; value->type.kind == stacks[kind] && frame > 0; frame--)
                put_frame(output, value, frame - 1, path);
}

bool folded_add(struct output *output, enum dif_share share, struct folded_path added)
{
    struct gathering *gathering = output->format_state;
    struct folded_path *path = map_get_name(&gathering->paths, added.frames);
    if (!path) {
        if (!dif_budget_take(output->budget, share, strlen(added.frames) + PATH_OVERHEAD))
            return false;
        AUTO_FREE char *source =
            must_asprintf("%.*s", (int)(strchrnul(added.frames, FRAME_SEPARATOR) - added.frames), added.frames);
        path = ARENA_NEW(&output->arena, struct folded_path);
        path->frames = arena_strdup(&output->arena, added.frames);
        map_put_name(&gathering->paths, path->frames, path);
        gathering->source = gathering->source ?: arena_strdup(&output->arena, source);
        gathering->has_many_sources |= !streq(gathering->source, source);
    }
    path->weight += added.weight;
    return true;
}

static bool gather(struct output *output, enum dif_share share, const char *source, struct output_values values,
                   uint64_t weight)
{
    AUTO_TEXT struct text frames = {0};
    put_name(&frames, source);
    const size_t source_length = frames.length;
    put_path(output, values, &frames);
    if (frames.length == source_length && values.count)
        text_printf(&frames, "%c[no stack]", FRAME_SEPARATOR);
    return folded_add(output, share, (struct folded_path){frames.data, weight});
}

const struct map *folded_so_far(const struct output *output)
{
    return output->format->start == folded_start ? &((const struct gathering *)output->format_state)->paths : NULL;
}

static void gather_cell(struct output *output, enum dif_share share, const struct cell *cell)
{
    const int64_t weight = cell_result(cell);
    AUTO_FREE char *source = must_asprintf("@%s", cell->total->source->name);
    if (weight > 0 && !gather(output, share, source, rows_keys_of(output, cell), (uint64_t)weight))
        output_drop_samples(output, 0, 1);
}

void folded_start(struct output *output)
{
    output->format_state = ARENA_NEW(&output->arena, struct gathering);
}

void folded_action(struct output *output, const struct dif_recorded_action *action, struct output_values values)
{
    struct gathering *gathering = output->format_state;
    if (action->action->kind == DIF_ACT_TRACE && dif_is_stack(values.items->type.kind))
        VEC_PUSH(&gathering->stacks, *values.items);
}

void folded_end_record(struct output *output, const struct output_event *event)
{
    struct gathering *gathering = output->format_state;
    const struct output_values stacks = {gathering->stacks.items, gathering->stacks.count};
    if (stacks.count && !gather(output, DIF_SHARE_LASTING, "records", stacks, 1))
        output_drop_samples(output, event->record->cpu, 1);
    gathering->stacks.count = 0;
}

void folded_rows(struct output *output, __attribute__((unused)) const struct output_event *event,
                 const struct dif_recorded_action *printa, const struct rows *rows)
{
    VEC_FOREACH (cell, &rows->cells) {
        if (!printa)
            gather_cell(output, DIF_SHARE_ENDING, cell);
        else if (cell->entry)
            cell->entry->mark |= MARK_SHOWN;
    }
}

void folded_forget(struct output *output, const struct cell *cell)
{
    /* A harvest has every sample already. */
    if (cell->entry->mark & MARK_SHOWN && !output->is_part)
        gather_cell(output, DIF_SHARE_LASTING, cell);
}

void folded_destroy(struct output *output)
{
    struct gathering *gathering = output->format_state;
    map_free(&gathering->paths);
    VEC_FREE(&gathering->stacks);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct folded_path *)a)->frames, ((const struct folded_path *)b)->frames);
}

/* A source is named only if there are several, or it has no keys. */
struct folded_paths folded_paths(struct output *output)
{
    const struct gathering *gathering = output->format_state;
    struct folded_paths paths = {ARENA_ARRAY(&output->arena, struct folded_path, gathering->paths.count), 0};
    MAP_FOREACH (entry, &gathering->paths) {
        struct folded_path path = *(const struct folded_path *)entry->value;
        const char *separator = strchr(path.frames, FRAME_SEPARATOR);
        if (separator && !gathering->has_many_sources)
            path.frames = separator + 1;
        paths.items[paths.count++] = path;
    }
    qsort(paths.items, paths.count, sizeof *paths.items, compare_paths);
    return paths;
}

static void print_folded(struct output *output)
{
    const struct folded_paths paths = folded_paths(output);
    for (const struct folded_path *path = paths.items; path < paths.items + paths.count; path++) {
        for (const char *next = path->frames; *next; next++) {
            if (*next == ';')
                text_printf(&output->text, "\\%03o", *next);
            else if (*next != KERNEL_MARK && *next != USER_MARK)
                text_putc(&output->text, *next == FRAME_SEPARATOR ? ';' : *next);
        }
        text_printf(&output->text, " %" PRIu64 "\n", path->weight);
        sink_relieve(output);
    }
}

const struct format output_as_folded = {FOLDED_GATHERING, .finish = print_folded};
