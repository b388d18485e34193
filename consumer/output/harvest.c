/*
 * Aggregations that merge across the runs of a search. An address in a key may mean other code in another run, so a
 * harvest has the name of each. In the whole, the first address that had a name *stands in* for all that have it. Keys
 * whose stand-ins would clash are kept apart by the upper half of their address space.
 */
#include <inttypes.h>
#include <xxhash.h>

#include "consumer/output/folded.h"

struct named_address {
    const char *name; /* equal for all that are to merge */
    uint64_t word;    /* as the key has it */
    struct output_symbol symbol;
};

struct harvested_total {
    struct dif_loaded_aggregation loaded;
    struct dif_table table;
};

struct output_harvest {
    struct arena arena;
    VEC(struct harvested_total) totals;      /* by id; a gap has no source */
    VEC(const struct named_address *) names; /* in the order in which the tables have their addresses */
    VEC(struct folded_path) paths;
};

struct stand_ins {
    struct dif_budget budget;
    struct map by_name, by_place; /* of struct named_address */
    struct map no_callers;
};

/* ---- Keys ---- */

/* The addresses of one value of a key, as they are packed. */
struct key_addresses {
    struct dif_value value;
    uint64_t *space; /* NULL if it has none */
    uint64_t *words;
    size_t count;
};

static struct key_addresses next_value(uint64_t **cursor, const struct dif_field *field)
{
    uint64_t *const packed = *cursor;
    struct key_addresses found = {.words = packed + 2};
    *cursor += dif_unpack(packed, field, &found.value) - packed;
    found.count = dif_is_stack(found.value.type.kind) ? found.value.length : dif_is_symbol(found.value.type.kind);
    if (dif_is_stack(found.value.type.kind) || found.count || field->with_space)
        found.space = packed + 1;
    return found;
}

static uint64_t place_of(uint64_t space, uint64_t address)
{
    return XXH3_64bits_withSeed(&address, sizeof address, space);
}

static const struct named_address *copy_named(struct arena *arena, struct named_address named)
{
    struct output_symbol *const symbol = &named.symbol;
    struct source_frame *const frames = ARENA_ARRAY(arena, struct source_frame, symbol->place.depth);
    for (size_t i = 0; i < symbol->place.depth; i++) {
        const struct source_frame *const from = &symbol->place.frames[i];
        frames[i] = (struct source_frame){from->function ? arena_strdup(arena, from->function) : NULL,
                                          arena_strdup(arena, from->path), from->line};
    }
    symbol->place.frames = frames;
    symbol->module = symbol->module ? arena_strdup(arena, symbol->module) : NULL;
    symbol->name = symbol->name ? arena_strdup(arena, symbol->name) : NULL;
    named.name = arena_strdup(arena, named.name);
    return arena_memdup(arena, &named, sizeof named);
}

static struct dif_loaded_aggregation copy_loaded(struct arena *arena, struct dif_loaded_aggregation loaded)
{
    loaded.keys.fields = arena_memdup(arena, loaded.keys.fields, loaded.keys.count * sizeof *loaded.keys.fields);
    return loaded;
}

static struct dif_entry *copy_entry(struct dif_entry *entry, size_t value_words)
{
    struct dif_entry *const copy =
        dif_entry_create((struct dif_key){entry->data, .count = entry->key_words}, value_words);
    memcpy(dif_entry_value(copy), dif_entry_value(entry), value_words * sizeof(int64_t));
    copy->word = entry->word;
    return copy;
}

/* ---- A part ---- */

void output_make_part(struct output *output, const struct output_part *part)
{
    output->is_part = true;
    output->part = *part;
    output->harvest = part->is_shown ? NULL : must_calloc(1, sizeof *output->harvest);
}

void harvest_entry(struct output *output, const struct dif_loaded_aggregation *loaded, struct dif_key key,
                   struct dif_entry *entry)
{
    struct output_harvest *const harvest = output->harvest;
    while (harvest->totals.count <= loaded->source->id)
        VEC_PUSH(&harvest->totals, (struct harvested_total){0});
    struct harvested_total *const total = &harvest->totals.items[loaded->source->id];
    struct dif_entry *const known = dif_table_find(&total->table, key);
    if (!total->loaded.source)
        total->loaded = copy_loaded(&harvest->arena, *loaded);
    if (known) {
        dif_aggregator_merge(loaded->source, dif_entry_value(known), dif_entry_value(entry));
        known->word += entry->word;
    } else if (dif_budget_take(output->budget, DIF_SHARE_LASTING, dif_entry_cost(key.count + loaded->value_words))) {
        dif_table_insert(&total->table, key.hash, copy_entry(entry, loaded->value_words));
    } else {
        output_drop_samples(output, 0, entry->word);
    }
}

static const struct named_address *name_word(struct output *output, const struct key_addresses *of, size_t index)
{
    const enum dif_value_kind kind = of->value.type.kind;
    const uint64_t word = of->words[index], address = dif_is_stack(kind) ? dif_frame_address(word) : word;
    const struct output_symbol symbol = dif_is_stack(kind) ? name_frame(output, &of->value, index).symbol
                                                           : name_look_up(output, kind, &of->value, &(uint64_t){0});
    AUTO_TEXT struct text name = {0};
    text_printf(&name, "%d %d ", kind, address != word);
    if (dif_is_symbol(kind) && (symbol.start || kind == DIF_VALUE_MOD || kind == DIF_VALUE_UMOD)) {
        name_symbol(output, &of->value, &name);
    } else {
        text_printf(&name, "%s`%s+%" PRIx64, symbol.module ?: "", symbol.name ?: "",
                    address - (symbol.name ? symbol.start : symbol.bias));
        name_place(&symbol, &name);
    }
    return copy_named(&output->harvest->arena, (struct named_address){name.data, word, symbol});
}

static void name_addresses(struct output *output, const struct harvested_total *total, struct map *known)
{
    DIF_TABLE_FOREACH (slot, &total->table) {
        uint64_t *cursor = slot->entry->data;
        for (size_t field = 0; field < total->loaded.keys.count; field++) {
            const struct key_addresses of = next_value(&cursor, &total->loaded.keys.fields[field]);
            for (size_t i = 0; i < of.count; i++) {
                const uint64_t place = place_of(*of.space, of.words[i]) + 2 * of.value.type.kind + of.value.from_caller;
                const struct named_address *const named = map_get(known, place) ?: name_word(output, &of, i);
                map_put(known, place, (void *)named);
                VEC_PUSH(&output->harvest->names, named);
            }
        }
    }
}

static void finish_harvest(struct output *output)
{
    struct output_harvest *const harvest = output->harvest;
    const struct map *const paths = folded_so_far(output);
    struct map known = {0};
    VEC_FOREACH (total, &harvest->totals)
        name_addresses(output, total, &known);
    map_free(&known);
    if (!paths)
        return;
    MAP_FOREACH (entry, paths) {
        const struct folded_path *const path = entry->value;
        VEC_PUSH(&harvest->paths, (struct folded_path){arena_strdup(&harvest->arena, path->frames), path->weight});
    }
}

bool output_end_part(struct output *output, FILE *out, struct output_harvest **harvest, struct error *err)
{
    output_begin(output, out);
    const bool handled = problem_report_drops(output, NULL, err);
    if (output->pending.count)
        FORMAT_CALL(output, before_totals);
    if (output->harvest)
        finish_harvest(output);
    *harvest = output->harvest;
    output->harvest = NULL;
    return sink_close(output, err) && handled;
}

void output_harvest_free(struct output_harvest *harvest)
{
    if (!harvest)
        return;
    VEC_FOREACH (total, &harvest->totals)
        dif_table_free(&total->table);
    VEC_FREE(&harvest->totals);
    VEC_FREE(&harvest->names);
    VEC_FREE(&harvest->paths);
    arena_free(&harvest->arena);
    free(harvest);
}

/* ---- The whole ---- */

struct output_symbol stand_in_symbol(const struct stand_ins *stand_ins, uint64_t space, uint64_t address)
{
    const struct named_address *const named = map_get(&stand_ins->by_place, place_of(space, address));
    return named ? named->symbol : (struct output_symbol){0};
}

void stand_ins_free(struct stand_ins *stand_ins)
{
    if (!stand_ins)
        return;
    map_free(&stand_ins->by_name);
    map_free(&stand_ins->by_place);
    free(stand_ins);
}

static const struct named_address *stand_in_for(struct output *output, const struct named_address *named)
{
    const struct named_address *first = map_get_name(&output->stand_ins->by_name, named->name);
    if (!first) {
        first = copy_named(&output->arena, *named);
        map_put_name(&output->stand_ins->by_name, first->name, (void *)first);
    }
    return first;
}

static uint64_t place_of_word(const struct key_addresses *of, size_t index)
{
    const uint64_t word = of->words[index];
    return place_of(*of->space,
                    dif_is_stack(of->value.type.kind) ? dif_frame_address(word) - dif_frame_returns(word) : word);
}

static bool clashes(struct output *output, const struct key_addresses *of, const struct named_address *const *names)
{
    for (size_t i = 0; i < of->count; i++) {
        const struct named_address *const there = map_get(&output->stand_ins->by_place, place_of_word(of, i));
        if (there && !streq(there->name, names[i]->name))
            return true;
    }
    return false;
}

static void replace_addresses(struct output *output, const struct key_addresses *of,
                              const struct named_address *const *names)
{
    for (size_t i = 0; i < of->count; i++)
        of->words[i] = stand_in_for(output, names[i])->word;
    for (*of->space = (uint32_t)*of->space; clashes(output, of, names);)
        *of->space += UINT64_C(1) << 32;
    for (size_t i = 0; i < of->count; i++)
        map_put(&output->stand_ins->by_place, place_of_word(of, i), (void *)stand_in_for(output, names[i]));
}

/* Returns how many of the names it has used. */
static size_t take_total(struct output *output, const struct harvested_total *from,
                         const struct output_harvest *harvest, size_t used)
{
    struct total *const total = total_of(output, from->loaded.source);
    if (!total->loaded) {
        const struct dif_loaded_aggregation loaded = copy_loaded(&output->arena, from->loaded);
        total->loaded = arena_memdup(&output->arena, &loaded, sizeof loaded);
    }
    dif_table_reserve(&total->table, from->table.count);
    DIF_TABLE_FOREACH (slot, &from->table) {
        struct dif_entry *const entry = copy_entry(slot->entry, from->loaded.value_words);
        uint64_t *cursor = entry->data;
        for (size_t field = 0; field < from->loaded.keys.count; field++) {
            const struct key_addresses of = next_value(&cursor, &from->loaded.keys.fields[field]);
            if (of.space)
                replace_addresses(output, &of, of.count ? &harvest->names.items[used] : NULL);
            used += of.count;
        }
        total_merge_entry(output, total, dif_key_of(entry->data, entry->key_words), entry);
    }
    return used;
}

static void take_harvest(struct output *output, const struct output_harvest *harvest)
{
    size_t used = 0;
    VEC_FOREACH (total, &harvest->totals)
        if (total->loaded.source)
            used = take_total(output, total, harvest, used);
    VEC_FOREACH (path, &harvest->paths)
        if (!folded_add(output, DIF_SHARE_LASTING, *path))
            output_drop_samples(output, 0, path->weight);
}

bool output_take_part(struct output *output, FILE *out, struct span printed, const struct output_harvest *harvest,
                      struct error *err)
{
    if (!output->stand_ins) {
        output->stand_ins = must_calloc(1, sizeof *output->stand_ins);
        output->stand_ins->budget.limit = option_number(output->host.options, OPT_MAXMEM, DIF_DEFAULT_MAXMEM);
        output->budget = &output->stand_ins->budget;
        output->callers = &output->stand_ins->no_callers;
    }
    output_begin(output, out);
    text_append(&output->text, printed.data, printed.size);
    if (harvest)
        take_harvest(output, harvest);
    return sink_close(output, err);
}
