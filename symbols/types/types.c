#include "symbols/types/types.h"

#include <errno.h>

#include "base/file.h"
#include "base/vec.h"
#include "symbols/name_hash.h"
#include "symbols/types/notes.h"

#define MAX_TYPE_DEPTH 64
#define MAX_MEMBERS_SEARCHED 100000

/*
 * The index is one block: this header, `count + 1` hash buckets, and `count` nodes. A named type has a node under
 * its name, and an enum has another under each enumerator's. Chains ascend.
 */
struct index_header {
    uint32_t count;
    uint32_t raw_size;
};

struct index_node {
    uint32_t id, next;
};

struct types {
    struct btf *btf;
    const struct types *base;
    uint32_t first_id;
    const struct index_header *index;
    bool owns_index;
};

static size_t index_size(uint32_t count)
{
    return sizeof(struct index_header) + (count + 1UL) * sizeof(uint32_t) + count * sizeof(struct index_node);
}

static uint32_t *index_buckets(const struct index_header *index)
{
    return (uint32_t *)(index + 1);
}

static struct index_node *index_nodes(const struct index_header *index)
{
    return (struct index_node *)(index_buckets(index) + index->count + 1);
}

static const char *name_at(const struct types *types, uint32_t offset)
{
    return btf__name_by_offset(types->btf, offset);
}

static uint32_t enumerator_name(const struct btf_type *type, int i)
{
    return btf_is_enum64(type) ? btf_enum64(type)[i].name_off : btf_enum(type)[i].name_off;
}

/* ---- Loading ---- */

static bool is_id(const struct types *types, uint32_t id)
{
    return id < btf__type_cnt(types->btf);
}

static bool is_item_sound(const struct types *types, const struct btf_type *type, int i)
{
    switch (btf_kind(type)) {
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
        return name_at(types, btf_members(type)[i].name_off) && is_id(types, btf_members(type)[i].type);
    case BTF_KIND_FUNC_PROTO:
        return name_at(types, btf_params(type)[i].name_off) && is_id(types, btf_params(type)[i].type);
    case BTF_KIND_ENUM:
    case BTF_KIND_ENUM64: return name_at(types, enumerator_name(type, i));
    case BTF_KIND_DATASEC: return is_id(types, btf_var_secinfos(type)[i].type);
    default: return true;
    }
}

static bool is_type_sound(const struct types *types, const struct btf_type *type)
{
    if (!name_at(types, type->name_off))
        return false;
    for (int i = 0; i < btf_vlen(type); i++)
        if (!is_item_sound(types, type, i))
            return false;

    switch (btf_kind(type)) {
    case BTF_KIND_ARRAY: return is_id(types, btf_array(type)->type) && is_id(types, btf_array(type)->index_type);
    case BTF_KIND_FUNC: return is_id(types, type->type) && btf_is_func_proto(btf__type_by_id(types->btf, type->type));
    case BTF_KIND_PTR:
    case BTF_KIND_TYPEDEF:
    case BTF_KIND_FUNC_PROTO:
    case BTF_KIND_VAR:
    case BTF_KIND_DECL_TAG: return is_id(types, type->type);
    default: return !btf_is_mod(type) || is_id(types, type->type);
    }
}

static bool check_types(const struct types *types, struct error *err)
{
    for (uint32_t id = types->first_id; is_id(types, id); id++)
        if (!is_type_sound(types, btf__type_by_id(types->btf, id)))
            return error_set(err, "damaged BTF: type %u refers to a name or a type that is not there", id);
    return true;
}

struct named {
    uint32_t id, name;
};

static void build_index(struct types *types, uint32_t raw_size)
{
    VEC(struct named) names = {0};
    for (uint32_t id = types->first_id; is_id(types, id); id++) {
        const struct btf_type *type = btf__type_by_id(types->btf, id);
        if (type->name_off && !btf_is_type_tag(type))
            VEC_PUSH(&names, (struct named){id, type->name_off});
        for (int i = 0; btf_is_any_enum(type) && i < btf_vlen(type); i++)
            VEC_PUSH(&names, (struct named){id, enumerator_name(type, i)});
    }

    struct index_header *index = must_malloc(index_size(names.count));
    *index = (struct index_header){names.count, raw_size};
    memset(index_buckets(index), 0xff, (index->count + 1UL) * sizeof(uint32_t));
    for (uint32_t i = names.count; i-- > 0;) {
        const char *const name = name_at(types, names.items[i].name);
        uint32_t *bucket = &index_buckets(index)[name_bucket(name, strlen(name), index->count + 1)];
        index_nodes(index)[i] = (struct index_node){names.items[i].id, *bucket};
        *bucket = i;
    }
    VEC_FREE(&names);
    types->index = index;
    types->owns_index = true;
}

/* libbpf 1.1 declares btf__new_split but does not export it; it reads split BTF from a file only. */
static struct btf *parse_split(struct span raw, struct btf *base)
{
    AUTO_CLOSE const int fd = file_in_memory(raw);
    if (fd < 0)
        return NULL;
    AUTO_FREE char *path = must_asprintf("/proc/self/fd/%d", fd);
    return btf__parse_raw_split(path, base);
}

static struct types *parse(struct span raw, struct types *base, struct error *err)
{
    struct btf *btf = NULL;
    errno = EINVAL;
    if (raw.size >= sizeof(struct btf_header) && raw.size <= UINT32_MAX)
        btf = base ? parse_split(raw, base->btf) : btf__new(raw.data, raw.size);
    if (!btf) {
        error_format_errno(err, "libbpf cannot read this BTF");
        return NULL;
    }
    btf__set_pointer_size(btf, sizeof(uint64_t));
    struct types *types = must_malloc(sizeof *types);
    *types = (struct types){.btf = btf, .base = base, .first_id = base ? btf__type_cnt(base->btf) : 1};
    return types;
}

static struct types *check_and_index(struct types *types, struct span raw, struct error *err)
{
    if (!types || !check_types(types, err)) {
        types_free(types);
        return NULL;
    }
    build_index(types, raw.size);
    return types;
}

struct types *types_from_btf(struct span raw, struct types *base, struct error *err)
{
    return check_and_index(parse(raw, base, err), raw, err);
}

struct types *types_from_indexed_btf(struct span raw, struct span index, struct error *err)
{
    struct types *types = parse(raw, NULL, err);
    const struct index_header *header = (const void *)index.data;
    if (!types || index.size < sizeof *header || index.size != index_size(header->count) ||
        header->raw_size != raw.size)
        return check_and_index(types, raw, err);
    types->index = header;
    return types;
}

struct span types_index_bytes(const struct types *types)
{
    return (struct span){(const uint8_t *)types->index, index_size(types->index->count)};
}

void types_free(struct types *types)
{
    if (!types)
        return;
    if (types->owns_index)
        free((void *)types->index);
    btf__free(types->btf);
    free(types);
}

struct btf *types_btf(const struct types *types)
{
    return types->btf;
}

/* ---- By name ---- */

#define FOREACH_CANDIDATE(node, types, name)                                                                           \
    for (const struct index_node *node = node_at(                                                                      \
             types, index_buckets((types)->index)[name_bucket(name, strlen(name), (types)->index->count + 1)]);        \
         node; node = node_at(types, node->next))

static const struct index_node *node_at(const struct types *types, uint32_t position)
{
    const struct index_node *node = position < types->index->count ? &index_nodes(types->index)[position] : NULL;
    return node && is_id(types, node->id) ? node : NULL;
}

static uint32_t searched_kind(uint32_t kind)
{
    return kind == BTF_KIND_ENUM64 ? BTF_KIND_ENUM : kind;
}

/* A module's own types come before the kernel's. */
static uint32_t find_after(const struct types *types, const char *name, uint32_t kind, uint32_t previous)
{
    for (; types; types = types->base) {
        if (previous && previous < types->first_id)
            continue;
        FOREACH_CANDIDATE (node, types, name) {
            const struct btf_type *type = btf__type_by_id(types->btf, node->id);
            if (node->id > previous && searched_kind(btf_kind(type)) == searched_kind(kind) &&
                streq(name_at(types, type->name_off), name))
                return node->id;
        }
        previous = 0;
    }
    return 0;
}

uint32_t types_find(const struct types *types, const char *name, uint32_t kind)
{
    return find_after(types, name, kind, 0);
}

uint32_t types_find_next(const struct types *types, uint32_t previous)
{
    const struct btf_type *type = btf__type_by_id(types->btf, previous);
    return find_after(types, name_at(types, type->name_off), btf_kind(type), previous);
}

static int64_t enumerator_value(const struct btf_type *type, int i)
{
    if (btf_is_enum64(type))
        return (int64_t)btf_enum64_value(&btf_enum64(type)[i]);
    /* Before the flag for "signed" was there, every enum was. Taking them all so keeps an int's bits either way. */
    return btf_enum(type)[i].val;
}

uint32_t types_find_enumerator(const struct types *types, const char *name, int64_t *value)
{
    for (; types; types = types->base) {
        FOREACH_CANDIDATE (node, types, name) {
            const struct btf_type *type = btf__type_by_id(types->btf, node->id);
            for (int i = 0; btf_is_any_enum(type) && i < btf_vlen(type); i++) {
                if (streq(name_at(types, enumerator_name(type, i)), name)) {
                    *value = enumerator_value(type, i);
                    return node->id;
                }
            }
        }
    }
    return 0;
}

/* ---- Notes ---- */

struct type_traits types_traits(const struct types *types, uint32_t id)
{
    const uint32_t note = types_find(types, note_name(NOTE_OF_TRAITS, id).text, BTF_KIND_DECL_TAG);
    struct type_traits traits = {0};
    if (note)
        memcpy(&traits, btf_decl_tag(btf__type_by_id(types->btf, note)), sizeof traits);
    return traits;
}

struct described_function types_function_at(const struct types *types, uint64_t address, const char *name)
{
    struct described_function found = {0};
    for (uint32_t id = types_find(types, note_name(NOTE_OF_ADDRESS, address).text, BTF_KIND_DECL_TAG); id;
         id = types_find_next(types, id)) {
        const struct btf_type *note = btf__type_by_id(types->btf, id);
        const struct btf_type *function = btf__type_by_id(types->btf, note->type);
        if (btf_is_func(function) && (!found.id || streq(name_at(types, function->name_off), name))) {
            found.id = note->type;
            memcpy(&found.evidence, btf_decl_tag(note), sizeof found.evidence);
        }
    }
    return found;
}

/* ---- Layout ---- */

/* BTF has only a name and a size for it. Clang calls every complex type "complex". */
struct float_format types_float_format(const struct btf *btf, const struct btf_type *type)
{
    const char *name = btf__name_by_offset(btf, type->name_off) ?: "";
    const bool is_complex = starts_with(name, "complex");
    struct float_format format = {FLOAT_OTHER, type->size >> is_complex, is_complex};
    if (strstr(name, "Decimal") || strstr(name, "128"))
        return format;
    if (format.size == sizeof(float) || format.size == sizeof(double))
        format.kind = FLOAT_BINARY;
    else if (format.size == sizeof(long double))
        format.kind = FLOAT_X87;
    return format;
}

uint32_t types_resolve(const struct types *types, uint32_t id)
{
    for (int depth = 0; depth < MAX_TYPE_DEPTH && is_id(types, id); depth++) {
        const struct btf_type *type = btf__type_by_id(types->btf, id);
        if (!btf_is_mod(type) && !btf_is_typedef(type))
            return id;
        id = type->type;
    }
    return 0;
}

uint64_t types_size(const struct types *types, uint32_t id)
{
    const int64_t size = is_id(types, id) ? btf__resolve_size(types->btf, id) : 0;
    return size > 0 ? size : 0;
}

struct member_search {
    const struct types *types;
    const char *name;
    size_t length;
    uint32_t budget;
    uint32_t type, bit_size;
    uint64_t bit_offset;
};

static bool search_members(struct member_search *search, uint32_t id, int depth)
{
    const struct btf_type *type = btf__type_by_id(search->types->btf, types_resolve(search->types, id));
    if (!btf_is_composite(type) || depth > MAX_TYPE_DEPTH)
        return false;
    for (int i = 0; i < btf_vlen(type) && search->budget; i++) {
        const struct btf_member *member = &btf_members(type)[i];
        const char *name = name_at(search->types, member->name_off);
        search->budget--;
        if (*name && strncmp(name, search->name, search->length) == 0 && !name[search->length]) {
            search->type = member->type;
            search->bit_size = btf_member_bitfield_size(type, i);
        } else if (*name || !search_members(search, member->type, depth + 1)) {
            continue;
        }
        search->bit_offset += btf_member_bit_offset(type, i);
        return true;
    }
    return false;
}

static bool member_by_path(const struct types *types, uint32_t id, const char *path, struct type_member *member)
{
    struct member_search search = {.types = types, .name = path, .budget = MAX_MEMBERS_SEARCHED, .type = id};
    for (;; search.name += search.length + 1) {
        search.length = strcspn(search.name, ".");
        if (!search_members(&search, search.type, 0))
            return false;
        if (!search.name[search.length])
            break;
    }
    *member = (struct type_member){.type = search.type, .offset = search.bit_offset / 8, .bit_size = search.bit_size};
    member->bit_offset = search.bit_size ? search.bit_offset % 8 : 0;
    member->size = search.bit_size ? (member->bit_offset + search.bit_size + 7) / 8 : types_size(types, search.type);
    return true;
}

bool types_struct_member(const struct types *types, const char *name, const char *path, struct type_member *member)
{
    const uint32_t first = types_find(types, name, BTF_KIND_STRUCT) ?: types_find(types, name, BTF_KIND_UNION);
    for (uint32_t id = first; id; id = types_find_next(types, id))
        if (member_by_path(types, id, path, member))
            return true;
    return false;
}
