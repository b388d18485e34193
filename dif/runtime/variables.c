/* A script's variables, but for static integers, which the interpreter reaches by itself. */
#include "dif/runtime/internal.h"

/* What DTrace spends on a dynamic variable and on each of its keys, beside their data. */
#define ENTRY_OVERHEAD 32
#define KEY_OVERHEAD 16

static bool is_string(const struct variable *variable)
{
    return variable->source->type.kind == DIF_VALUE_STRING;
}

static size_t room_of(const struct variable *variable, uint32_t doublings)
{
    return (size_t)variable->size << doublings;
}

static bool read_text(struct dif_runtime *runtime, const struct variable *variable, uint64_t source,
                      struct string *string)
{
    return dif_read_string(runtime, source, variable->source->type.size ?: runtime->longest_string, string);
}

static uint32_t doublings_for(const struct variable *variable, struct string string)
{
    uint32_t doublings = 0;
    while (room_of(variable, doublings) <= string.length)
        doublings++;
    return doublings;
}

/* The string was read from `source`, whose segment may have moved since. */
static void put_text(struct dif_runtime *runtime, uint64_t destination, uint64_t source, struct string string)
{
    uint8_t *bytes = dif_memory_at(runtime, destination);
    memmove(bytes, dif_is_own(source) ? (const char *)dif_memory_at(runtime, source) : string.text, string.length);
    bytes[string.length] = '\0';
}

static bool store_static_string(struct dif_runtime *runtime, struct variable *variable, uint64_t source)
{
    struct string string;
    if (!read_text(runtime, variable, source, &string))
        return false;
    if (unlikely(string.length >= room_of(variable, variable->doublings))) {
        const uint32_t doublings = doublings_for(variable, string);
        const uint64_t address = dif_memory_grow(runtime, SEGMENT_STATIC, room_of(variable, doublings));
        if (address) {
            variable->word = address;
            variable->doublings = doublings;
        } else {
            string.length = room_of(variable, variable->doublings) - 1;
            dif_count_cut_string(runtime);
        }
    }
    put_text(runtime, variable->word, source, string);
    return true;
}

bool dif_store_static(struct dif_runtime *runtime, struct variable *variable, uint64_t source)
{
    if (!source) {
        memset(dif_memory_at(runtime, variable->word), 0, variable->size);
        return true;
    }
    return is_string(variable) ? store_static_string(runtime, variable, source)
                               : dif_read(runtime, source, dif_memory_at(runtime, variable->word), variable->size);
}

/* ---- Dynamic variables ---- */

static uint64_t thread_key(struct dif_runtime *runtime)
{
    struct dif_firing *firing = &runtime->firing;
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
    if (!dif_read_string(runtime, item->value, runtime->longest_string, &string))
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

/* `*entry` is NULL if there is none. The key is made then, and for a string, which may need a new entry. */
static inline bool find_entry(struct dif_runtime *runtime, struct variable *variable, struct dif_key *key,
                              struct dif_entry **entry)
{
    if (!variable->source->associative && !is_string(variable) && variable->recent &&
        variable->recent->data[0] == thread_key(runtime)) {
        *entry = variable->recent;
        return true;
    }
    if (!make_key(runtime, variable, key))
        return false;
    *entry = variable->recent = dif_table_find(&variable->table, *key);
    return true;
}

/* A dynvarsize is spent as in DTrace, where a string key takes all of strsize. */
static uint64_t charge_for(const struct dif_runtime *runtime, const struct variable *variable, struct dif_key key,
                           uint32_t doublings)
{
    if (runtime->config.dynvarsize == DIF_UNSET)
        return 0;
    uint64_t keys = KEY_OVERHEAD;
    if (variable->source->associative)
        VEC_FOREACH (item, &runtime->tuple)
            keys += KEY_OVERHEAD + (!item->by_reference ? 0 : item->size ? item->size : runtime->string_room);
    return ENTRY_OVERHEAD + MAX(keys, key.count * sizeof(uint64_t)) +
           MAX(room_of(variable, doublings), sizeof(uint64_t));
}

static uint32_t doublings_of(const struct variable *variable, struct dif_entry *entry)
{
    return is_string(variable) ? (uint32_t)*dif_entry_value(entry) : 0;
}

/* 0 if there is no room. */
static uint64_t allocate_value(struct dif_runtime *runtime, struct variable *variable, uint32_t doublings)
{
    while (variable->spare.count <= doublings)
        VEC_PUSH(&variable->spare, (struct dif_words){0});
    struct dif_words *spare = &variable->spare.items[doublings];
    if (!spare->count)
        return dif_memory_grow(runtime, SEGMENT_DYNAMIC, room_of(variable, doublings));
    const uint64_t address = spare->items[--spare->count];
    memset(dif_memory_at(runtime, address), 0, room_of(variable, doublings));
    return address;
}

static size_t cost_of(const struct variable *variable, size_t key_words)
{
    return dif_entry_cost(key_words + is_string(variable));
}

/* Its value stays readable until another is allocated. */
static void delete_entry(struct dif_runtime *runtime, struct variable *variable, struct dif_entry *entry)
{
    if (variable->size)
        VEC_PUSH(&variable->spare.items[doublings_of(variable, entry)], entry->word);
    runtime->dynamic_bytes -= entry->mark;
    dif_budget_return(&runtime->budget, cost_of(variable, entry->key_words));
    dif_table_remove(&variable->table, entry);
    if (variable->unused)
        free(variable->unused);
    variable->unused = entry;
    variable->recent = NULL;
}

/* NULL after a drop. */
static struct dif_entry *create_entry(struct dif_runtime *runtime, struct variable *variable, struct dif_key key,
                                      uint32_t doublings)
{
    const uint64_t charge = charge_for(runtime, variable, key, doublings), cost = cost_of(variable, key.count);
    const bool within_size =
        !charge || (charge <= UINT32_MAX && runtime->dynamic_bytes + charge <= (uint64_t)runtime->config.dynvarsize);
    const bool affordable = within_size && dif_budget_take(&runtime->budget, DIF_SHARE_LASTING, cost);
    const uint64_t address = affordable && variable->size ? allocate_value(runtime, variable, doublings) : 0;
    if (!affordable || (variable->size && !address)) {
        dif_budget_return(&runtime->budget, affordable ? cost : 0);
        dif_count_drop(runtime, &runtime->drops[DIF_DROP_DYNAMIC]);
        return NULL;
    }
    const bool reuses = variable->unused && variable->unused->key_words == key.count;
    struct dif_entry *const entry = variable->recent = reuses
                                                           ? dif_entry_renew(variable->unused, key, is_string(variable))
                                                           : dif_entry_create(key, is_string(variable));
    variable->unused = reuses ? NULL : variable->unused;
    entry->word = address;
    entry->mark = (uint32_t)charge;
    if (is_string(variable))
        *dif_entry_value(entry) = doublings;
    runtime->dynamic_bytes += charge;
    dif_table_insert(&variable->table, key.hash, entry);
    return entry;
}

/* If a longer string is dropped, the old one goes too: it would pass for the new one. */
static bool store_dynamic_string(struct dif_runtime *runtime, struct variable *variable, struct dif_key key,
                                 struct dif_entry *entry, uint64_t source)
{
    struct string string;
    if (!read_text(runtime, variable, source, &string))
        return false;
    const uint32_t doublings = doublings_for(variable, string);
    if (entry && unlikely(doublings > doublings_of(variable, entry))) {
        delete_entry(runtime, variable, entry);
        entry = NULL;
    }
    entry = entry ?: create_entry(runtime, variable, key, doublings);
    if (entry)
        put_text(runtime, entry->word, source, string);
    return true;
}

bool dif_load_dynamic(struct dif_runtime *runtime, struct variable *variable, uint64_t *value)
{
    struct dif_key key = {0};
    struct dif_entry *entry;
    if (!find_entry(runtime, variable, &key, &entry))
        return false;
    if (entry)
        *value = entry->word;
    else
        *value = variable->source->type.kind == DIF_VALUE_STRING ? d_address(SEGMENT_STRINGS, 0) : 0;
    return true;
}

bool dif_store_dynamic(struct dif_runtime *runtime, struct variable *variable, uint64_t value)
{
    struct dif_key key = {0};
    struct dif_entry *old;
    if (!find_entry(runtime, variable, &key, &old))
        return false;
    if (!value) {
        if (old)
            delete_entry(runtime, variable, old);
        return true;
    }
    if (is_string(variable))
        return store_dynamic_string(runtime, variable, key, old, value);
    struct dif_entry *entry = old ? old : create_entry(runtime, variable, key, 0);
    if (!entry)
        return true;
    if (!variable->size) {
        entry->word = value;
        return true;
    }
    if (dif_read(runtime, value, dif_memory_at(runtime, entry->word), variable->size))
        return true;
    if (!old)
        delete_entry(runtime, variable, entry);
    return false;
}

bool dif_refer_dynamic(struct dif_runtime *runtime, struct variable *variable, uint64_t *address)
{
    struct dif_key key = {0};
    struct dif_entry *entry;
    if (!find_entry(runtime, variable, &key, &entry))
        return false;
    if (!entry)
        entry = create_entry(runtime, variable, key, 0);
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
