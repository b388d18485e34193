/*
 * Stacks and strings that must outlast their firing. Each is kept once, for the rest of the run. A variable holds a
 * stack as its number here, counting from 1.
 */
#include "dif/runtime/internal.h"

/* Takes `runtime->key`. NULL after a drop. */
static struct dif_entry *keep(struct dif_runtime *runtime)
{
    const struct dif_key key = dif_key_of(runtime->key.items, runtime->key.count);
    struct dif_entry *entry = dif_table_find(&runtime->kept, key);
    if (entry)
        return entry;
    if (!dif_budget_take(&runtime->budget, DIF_SHARE_LASTING, dif_entry_cost(key.count) + sizeof entry)) {
        dif_count_drop(runtime, &runtime->drops[DIF_DROP_DYNAMIC]);
        return NULL;
    }
    entry = dif_entry_create(key, 0);
    dif_table_insert(&runtime->kept, key.hash, entry);
    return entry;
}

uint64_t dif_keep_stack(struct dif_runtime *runtime, const struct dif_expression *source)
{
    const struct operand stack = dif_operand_of(runtime, source);
    runtime->key.count = 0;
    dif_pack_stack(runtime, &stack, &runtime->key);
    struct dif_entry *const entry = keep(runtime);
    if (entry && !entry->word) {
        VEC_PUSH(&runtime->kept_stacks, entry);
        entry->word = runtime->kept_stacks.count;
    }
    return entry ? entry->word : 0;
}

void dif_pack_kept_stack(struct dif_runtime *runtime, const struct operand *operand, uint64_t number)
{
    const uint64_t empty[] = {operand->type.kind, 0};
    const struct dif_entry *const entry =
        number - 1 < runtime->kept_stacks.count ? runtime->kept_stacks.items[number - 1] : NULL;
    const size_t count = entry ? entry->key_words : ARRAY_LEN(empty);
    memcpy(dif_words_extend(&runtime->staging, count), entry ? entry->data : empty, count * sizeof(uint64_t));
    runtime->firing.outgrown |= count - ARRAY_LEN(empty) > operand->type.size;
}

bool dif_keep_string(struct dif_runtime *runtime, uint64_t *address)
{
    struct string string;
    if (*address - d_offset(*address) != d_address(SEGMENT_SCRATCH, 0))
        return true;
    if (!dif_read_string(runtime, *address, runtime->longest_string, &string))
        return false;
    runtime->key.count = 0;
    VEC_PUSH(&runtime->key, DIF_VALUE_STRING);
    dif_words_append(&runtime->key, string.text, string.length, string.length + 1);
    struct dif_entry *const entry = keep(runtime);
    if (entry && !entry->word && (entry->word = dif_memory_grow(runtime, SEGMENT_STRINGS, string.length + 1)))
        memcpy(dif_memory_at(runtime, entry->word), entry->data + 1, string.length);
    if (entry && !entry->word)
        dif_count_drop(runtime, &runtime->drops[DIF_DROP_DYNAMIC]);
    *address = entry ? entry->word : 0;
    return true;
}
