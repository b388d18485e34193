/* Aggregations as rows, in DTrace's orders. */
#include "consumer/output/internal.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* A histogram ranks by the sum of its samples, and then by how many of them are 0. */
static struct cell cell_of(struct total *total, struct dif_entry *entry)
{
    struct cell cell = {.total = total, .entry = entry};
    const struct dif_aggregation *source = total->source;
    const int64_t *value = cell_value(&cell);
    if (!dif_is_histogram(source)) {
        cell.rank = dif_aggregator_result(source, value, 1);
        return cell;
    }
    const size_t buckets = dif_aggregator_words(source);
    for (size_t i = 0; i < buckets; i++) {
        if (!value[i])
            continue;
        const bool overflows = source->function == DIF_AGG_LQUANTIZE && i == buckets - 1;
        const int64_t sample = dif_bucket_sample(source, i) + overflows;
        cell.rank += (long double)value[i] * sample;
        if (sample == 0)
            cell.tie = value[i];
    }
    return cell;
}

void rows_add(struct rows *rows, struct total *total)
{
    VEC_RESERVE(&rows->cells, rows->cells.count + total->table.count);
    DIF_TABLE_FOREACH (slot, &total->table)
        VEC_PUSH(&rows->cells, cell_of(total, slot->entry));
}

/* A key gets its row from the first aggregation that has it. */
struct rows rows_join(struct output *output, const struct dif_aggregation *const *sources, size_t count)
{
    struct rows rows = {.columns = count};
    for (size_t owner = 0; owner < count; owner++) {
        DIF_TABLE_FOREACH (slot, &total_of(output, sources[owner])->table) {
            const struct dif_key key = {slot->entry->data, slot->entry->key_words, slot->hash};
            const size_t start = rows.cells.count;
            for (size_t column = 0; column < count; column++) {
                struct total *total = total_of(output, sources[column]);
                struct dif_entry *entry = column == owner ? slot->entry : dif_table_find(&total->table, key);
                if (entry && column < owner) {
                    rows.cells.count = start;
                    break;
                }
                VEC_PUSH(&rows.cells, cell_of(total, entry));
            }
        }
    }
    return rows;
}

void rows_free(struct rows *rows)
{
    VEC_FREE(&rows->cells);
}

static bool is_zero(const struct cell *cell)
{
    const struct dif_aggregation *const source = cell->total->source;
    for (size_t i = 0; dif_is_histogram(source) && i < dif_aggregator_words(source); i++)
        if (cell_value(cell)[i])
            return false;
    return dif_is_histogram(source) || cell->rank == 0;
}

void rows_drop_zeros(const struct output *output, struct rows *rows)
{
    if (!output_option(output, OPT_AGGNOZERO))
        return;
    size_t kept = 0;
    ROWS_FOREACH (row, rows) {
        size_t zeros = 0;
        while (zeros < rows->columns && is_zero(&row[zeros]))
            zeros++;
        if (zeros == rows->columns)
            continue;
        memmove(rows->cells.items + kept, row, rows->columns * sizeof *row);
        kept += rows->columns;
    }
    rows->cells.count = kept;
}

/* The first cell of a row that has an entry. */
static const struct cell *row_owner(const struct cell *row)
{
    while (!row->entry)
        row++;
    return row;
}

struct output_values rows_keys_of(struct output *output, const struct cell *row)
{
    const struct cell *owner = row_owner(row);
    const struct dif_layout *layout = &owner->total->loaded->keys;
    const uint64_t *words = owner->entry->data;
    VEC_RESERVE(&output->keys, layout->count);
    for (size_t i = 0; i < layout->count; i++)
        words = dif_unpack(words, &layout->fields[i], &output->keys.items[i]);
    return (struct output_values){output->keys.items, layout->count};
}

/* ---- Orders ---- */

struct order {
    bool by_key, reverse;
    bool variable_last; /* so that the rows of several aggregations are mixed */
    size_t first_key, first_column, columns;
};

static struct dif_value key_at(const struct cell *cell, size_t index)
{
    const uint64_t *words = cell->entry->data;
    struct dif_value value;
    for (size_t i = 0; i <= index; i++)
        words = dif_unpack(words, &cell->total->loaded->keys.fields[i], &value);
    return value;
}

/* As in DTrace, integers compare as unsigned, and stacks byte by byte. */
static int compare_key(struct dif_value a, struct dif_value b)
{
    if (a.type.kind != b.type.kind)
        return COMPARE(a.type.kind, b.type.kind);
    if (a.space != b.space)
        return COMPARE((uint32_t)a.space, (uint32_t)b.space) ?: COMPARE(a.space, b.space);
    if (a.type.kind == DIF_VALUE_INTEGER || dif_is_symbol(a.type.kind))
        return COMPARE(a.integer, b.integer);
    const size_t unit = dif_is_stack(a.type.kind) ? sizeof(uint64_t) : 1;
    return memcmp(a.data, b.data, MIN(a.length, b.length) * unit) ?: COMPARE(a.length, b.length);
}

static int compare_keys(const struct order *order, const struct cell *a, const struct cell *b)
{
    const size_t count = a->total->source->key_count, first = order->first_key < count ? order->first_key : 0;
    int result = COMPARE(count, b->total->source->key_count);
    for (size_t i = 0; i < count && !result; i++) {
        const size_t index = (first + i) % count;
        result = compare_key(key_at(row_owner(a), index), key_at(row_owner(b), index));
    }
    return result;
}

static int compare_values(const struct order *order, const struct cell *a, const struct cell *b)
{
    int result = 0;
    for (size_t i = 0, column = order->first_column; i < order->columns && !result; i++) {
        result = COMPARE(a[column].rank, b[column].rank) ?: COMPARE(a[column].tie, b[column].tie);
        column = column + 1 < order->columns ? column + 1 : 0;
    }
    return result;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct order *order = context;
    const struct cell *a = order->reverse ? right : left, *b = order->reverse ? left : right;
    const int variables = COMPARE(a->total->source->id, b->total->source->id);
    if (variables && !order->variable_last)
        return variables;
    return (order->by_key ? 0 : compare_values(order, a, b)) ?: compare_keys(order, a, b) ?: variables;
}

static struct order order_of_options(const struct output *output, size_t columns)
{
    const size_t first_column = (size_t)option_number(output->host.options, OPT_AGGSORTPOS, 0);
    return (struct order){
        .by_key = output_option(output, OPT_AGGSORTKEY),
        .reverse = output_option(output, OPT_AGGSORTREV),
        .first_key = (size_t)option_number(output->host.options, OPT_AGGSORTKEYPOS, 0),
        .first_column = first_column < columns ? first_column : 0,
    };
}

void rows_sort(const struct output *output, struct rows *rows, enum output_order name)
{
    static const struct order orders[] = {
        [ORDER_KEY] = {.by_key = true},
        [ORDER_VALUE] = {.by_key = false},
        [ORDER_KEY_VARIABLE] = {.by_key = true, .variable_last = true},
        [ORDER_VALUE_VARIABLE] = {.variable_last = true},
        [ORDER_KEY_REVERSE] = {.by_key = true, .reverse = true},
        [ORDER_VALUE_REVERSE] = {.reverse = true},
        [ORDER_KEY_VARIABLE_REVERSE] = {.by_key = true, .variable_last = true, .reverse = true},
        [ORDER_VALUE_VARIABLE_REVERSE] = {.variable_last = true, .reverse = true},
    };
    if (name == ORDER_NONE || !rows->cells.count)
        return;
    struct order order = name == ORDER_OPTIONS ? order_of_options(output, rows->columns) : orders[name];
    order.columns = rows->columns;
    qsort_r(rows->cells.items, rows->cells.count / rows->columns, rows->columns * sizeof(struct cell), compare_rows,
            &order);
}
