/* A script's variables, but for static integers, which the interpreter reaches by itself. */
#include "dif/internal.h"

/* What DTrace spends on a dynamic variable and on each of its keys, beside their data. */
#define ENTRY_OVERHEAD 32
#define KEY_OVERHEAD 16

static bool copy_value(struct dif_runtime *runtime, const struct variable *variable, uint64_t destination,
                       uint64_t source)
{
    uint8_t *bytes = dif_memory_at(runtime, destination);
    if (variable->source->type.kind == DIF_VALUE_BYTES)
        return dif_read(runtime, source, bytes, variable->size);
    struct string string;
    if (!dif_read_string(runtime, source, variable->size - 1, &string))
        return false;
    memmove(bytes, string.text, string.length);
    bytes[string.length] = '\0';
    return true;
}

bool dif_store_static(struct dif_runtime *runtime, struct variable *variable, uint64_t source)
{
    if (source)
        return copy_value(runtime, variable, variable->word, source);
    memset(dif_memory_at(runtime, variable->word), 0, variable->size);
    return true;
}

/* ---- Dynamic variables ---- */

static uint64_t thread_key(struct dif_runtime *runtime)
{
    struct firing *firing = &runtime->firing;
    if (!firing->knows_thread_key) {
        firing->thread_key = runtime->guest.thread_key(firing->context);
        firing->knows_thread_key = true;
    }
    return firing->thread_key;
}

static bool pack_key(struct dif_runtime *runtime, const struct tuple_item *item)
{
    struct dif_words *key = &runtime->key;
    if (!item->by_reference) {
        VEC_PUSH(key, item->value);
        return true;
    }
    if (key->count * sizeof(uint64_t) + item->size > MIN(runtime->config.maxmem, GIB))
        return dif_raise(runtime, DIF_FAULT_TUPOFLOW, 0);
    if (item->size) {
        uint64_t *words = dif_words_extend(key, DIF_WORDS(item->size));
        VEC_LAST(key) = 0;
        return dif_read(runtime, item->value, words, item->size);
    }
    struct string string;
    if (!dif_read_string(runtime, item->value, runtime->config.strsize, &string))
        return false;
    dif_words_append(key, string.text, string.length, string.length + 1);
    return true;
}

static bool make_key(struct dif_runtime *runtime, const struct variable *variable, struct dif_key *key)
{
    runtime->key.count = 0;
    if (variable->source->scope == DIF_SCOPE_THREAD)
        VEC_PUSH(&runtime->key, thread_key(runtime));
    if (variable->source->associative)
        VEC_FOREACH (item, &runtime->tuple)
            if (!pack_key(runtime, item))
                return false;
    *key = dif_key_of(runtime->key.items, runtime->key.count);
    return true;
}

/* A dynvarsize is spent as in DTrace, where a string key takes all of strsize. maxmem is spent as the host does. */
static uint64_t charge_for(const struct dif_runtime *runtime, const struct variable *variable, struct dif_key key)
{
    if (runtime->config.dynvarsize == DIF_UNSET)
        return dif_entry_cost(key.count) + variable->size;
    uint64_t charge = ENTRY_OVERHEAD + KEY_OVERHEAD + MAX(variable->size, sizeof(uint64_t));
    if (variable->source->associative)
        VEC_FOREACH (item, &runtime->tuple)
            charge += KEY_OVERHEAD + (!item->by_reference ? 0 : item->size ? item->size : runtime->config.strsize);
    return charge;
}

/* 0 if there is no room. */
static uint64_t allocate_value(struct dif_runtime *runtime, struct variable *variable)
{
    if (variable->spare.count) {
        const uint64_t address = variable->spare.items[--variable->spare.count];
        memset(dif_memory_at(runtime, address), 0, variable->size);
        return address;
    }
    if (runtime->segments[SEGMENT_DYNAMIC].used + variable->size > runtime->config.maxmem)
        return 0;
    return dif_memory_grow(runtime, SEGMENT_DYNAMIC, variable->size);
}

/* NULL after a drop. */
static struct dif_entry *create_entry(struct dif_runtime *runtime, struct variable *variable, struct dif_key key)
{
    const struct dif_config *config = &runtime->config;
    const uint64_t limit = config->dynvarsize == DIF_UNSET ? config->maxmem : (uint64_t)config->dynvarsize;
    const uint64_t charge = charge_for(runtime, variable, key);
    const bool affordable = charge <= UINT32_MAX && runtime->dynamic_bytes + charge <= limit;
    const uint64_t address = affordable && variable->size ? allocate_value(runtime, variable) : 0;
    if (!affordable || (variable->size && !address)) {
        dif_count_drop(runtime, &runtime->drops[DIF_DROP_DYNAMIC]);
        return NULL;
    }
    struct dif_entry *entry = dif_entry_create(key, 0);
    entry->word = address;
    entry->mark = (uint32_t)charge;
    runtime->dynamic_bytes += charge;
    dif_table_insert(&variable->table, key.hash, entry);
    return entry;
}

static void delete_entry(struct dif_runtime *runtime, struct variable *variable, struct dif_entry *entry)
{
    if (variable->size)
        VEC_PUSH(&variable->spare, entry->word);
    runtime->dynamic_bytes -= entry->mark;
    dif_table_remove(&variable->table, entry);
}

bool dif_load_dynamic(struct dif_runtime *runtime, struct variable *variable, uint64_t *value)
{
    struct dif_key key;
    if (!make_key(runtime, variable, &key))
        return false;
    const struct dif_entry *entry = dif_table_find(&variable->table, key);
    if (entry)
        *value = entry->word;
    else
        *value = variable->source->type.kind == DIF_VALUE_STRING ? d_address(SEGMENT_STRINGS, 0) : 0;
    return true;
}

bool dif_store_dynamic(struct dif_runtime *runtime, struct variable *variable, uint64_t value)
{
    struct dif_key key;
    if (!make_key(runtime, variable, &key))
        return false;
    struct dif_entry *const old = dif_table_find(&variable->table, key);
    if (!value) {
        if (old)
            delete_entry(runtime, variable, old);
        return true;
    }
    struct dif_entry *entry = old ? old : create_entry(runtime, variable, key);
    if (!entry)
        return true;
    if (!variable->size) {
        entry->word = value;
        return true;
    }
    if (copy_value(runtime, variable, entry->word, value))
        return true;
    if (!old)
        delete_entry(runtime, variable, entry);
    return false;
}

bool dif_refer_dynamic(struct dif_runtime *runtime, struct variable *variable, uint64_t *address)
{
    struct dif_key key;
    if (!make_key(runtime, variable, &key))
        return false;
    const struct dif_entry *entry = dif_table_find(&variable->table, key);
    if (!entry)
        entry = create_entry(runtime, variable, key);
    if (entry) {
        *address = entry->word;
        return true;
    }
    /* A drop is not a fault: the assignment goes to scratch. */
    void *stand_in = dif_scratch(runtime, variable->size, address);
    if (stand_in)
        memset(stand_in, 0, variable->size);
    return stand_in;
}
