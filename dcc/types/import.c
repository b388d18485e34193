/* Types from BTF. A struct's members are read when one is asked for, so a script pays for the types that it uses. */
#include "dcc/compiler.h"
#include "symbols/types/types.h"

/* BTF may hold cycles that C cannot. */
#define MAX_DEPTH 100

static struct type *import(struct dcc *dcc, const struct btf *btf, uint32_t id, uint32_t depth);

static const char *name_at(const struct btf *btf, uint32_t offset)
{
    const char *name = btf__name_by_offset(btf, offset);
    return name && *name ? name : NULL;
}

/* A number that D cannot compute with is a struct of its parts, which are all of one type. `second` may be NULL. */
static struct type *number_in_parts(struct dcc *dcc, const char *name, struct type *part, const char *first,
                                    const char *second)
{
    struct type *type = type_new(dcc, TYPE_STRUCT, name, NULL);
    type->alignment = part->alignment;
    struct member **link = &type->members;
    for (const char *const *each = (const char *const[]){first, second, NULL}; *each; each++) {
        struct member *member = *link = ARENA_NEW(&dcc->arena, struct member);
        *member = (struct member){.name = *each, .type = part, .bit_offset = 8 * type->size};
        type_index_member(dcc, type, member);
        type->size += part->size;
        link = &member->next;
    }
    return type;
}

static struct type *import_float(struct dcc *dcc, const struct btf *btf, const struct btf_type *raw, const char *name)
{
    const struct float_format format = types_float_format(btf, raw);
    struct type *part = format.size == sizeof(float) ? BASIC(dcc, FLOAT) : BASIC(dcc, DOUBLE);
    if (format.kind == FLOAT_X87)
        part = BASIC(dcc, LDOUBLE);
    else if (format.kind == FLOAT_OTHER && format.size > sizeof(uint64_t))
        part = number_in_parts(dcc, name, BASIC(dcc, ULONG), "low", "high");
    else if (format.kind == FLOAT_OTHER)
        part = number_in_parts(dcc, name,
                               format.size == sizeof(uint64_t)   ? BASIC(dcc, ULONG)
                               : format.size == sizeof(uint32_t) ? BASIC(dcc, UINT)
                                                                 : BASIC(dcc, USHORT),
                               "bits", NULL);
    return format.is_complex ? number_in_parts(dcc, name, part, "real", "imag") : part;
}

static struct type *import_integer(struct dcc *dcc, const struct btf_type *raw, const char *name)
{
    if (raw->size == 2 * sizeof(uint64_t)) {
        const bool is_signed = btf_int_encoding(raw) & BTF_INT_SIGNED;
        struct type *wide =
            number_in_parts(dcc, is_signed ? "__int128" : "unsigned __int128", BASIC(dcc, ULONG), "low", "high");
        wide->is_wide_integer = true;
        return wide;
    }
    if (raw->size != 1 && raw->size != 2 && raw->size != 4 && raw->size != 8)
        return type_array_of(dcc, BASIC(dcc, ULONG), MAX(raw->size / sizeof(uint64_t), 1));
    if (btf_int_encoding(raw) & BTF_INT_BOOL)
        return BASIC(dcc, BOOL);
    /* Plain char is signed in D, however the kernel was built. */
    if (name && streq(name, "char") && raw->size == 1)
        return BASIC(dcc, CHAR);
    const bool is_signed = btf_int_encoding(raw) & BTF_INT_SIGNED;
    switch (raw->size) {
    case 1: return is_signed ? BASIC(dcc, SCHAR) : BASIC(dcc, UCHAR);
    case 2: return is_signed ? BASIC(dcc, SHORT) : BASIC(dcc, USHORT);
    case 4: return is_signed ? BASIC(dcc, INT) : BASIC(dcc, UINT);
    default:
        if (name && strstr(name, "long long"))
            return is_signed ? BASIC(dcc, LLONG) : BASIC(dcc, ULLONG);
        return is_signed ? BASIC(dcc, LONG) : BASIC(dcc, ULONG);
    }
}

static struct type *import_tagged(struct dcc *dcc, struct dcc_btf_type origin, enum type_kind kind)
{
    const struct btf_type *raw = btf__type_by_id(origin.btf, origin.id);
    const char *tag = name_at(origin.btf, raw->name_off);
    const char *keyword = kind == TYPE_STRUCT ? "struct" : kind == TYPE_UNION ? "union" : "enum";
    struct type *type = type_new(dcc, kind, tag ? arena_printf(&dcc->arena, "%s %s", keyword, tag) : NULL, NULL);
    type->origin = origin;
    type->incomplete = btf_is_fwd(raw);
    type->members_pending = !type->incomplete;
    type->size = type->incomplete ? 0 : raw->size;
    if (kind == TYPE_ENUM) {
        if (type->size != 1 && type->size != 2 && type->size != 8)
            type->size = sizeof(int32_t);
        type->alignment = type->size;
        type->is_signed = type->size == sizeof(int32_t) || btf_kflag(raw);
    }
    return type;
}

static struct type *import_array(struct dcc *dcc, const struct btf *btf, const struct btf_type *raw, uint32_t depth)
{
    struct type *element = import(dcc, btf, btf_array(raw)->type, depth);
    struct type *array = type_new(dcc, TYPE_ARRAY, NULL, element);
    array->count = btf_array(raw)->nelems;
    array->size = MIN(array->count * type_resolve(element)->size, TYPE_MAX_SIZE);
    array->alignment = type_is_record(element) ? sizeof(uint64_t) : type_resolve(element)->alignment;
    return array;
}

static struct type *convert(struct dcc *dcc, struct dcc_btf_type origin, const struct btf_type *raw, uint32_t depth)
{
    const struct btf *btf = origin.btf;
    const char *name = name_at(btf, raw->name_off);
    switch (btf_kind(raw)) {
    case BTF_KIND_INT: return import_integer(dcc, raw, name);
    case BTF_KIND_FLOAT: return import_float(dcc, btf, raw, name);
    case BTF_KIND_PTR: return type_pointer_to(dcc, import(dcc, btf, raw->type, depth));
    case BTF_KIND_ARRAY: return import_array(dcc, btf, raw, depth);
    case BTF_KIND_STRUCT: return import_tagged(dcc, origin, TYPE_STRUCT);
    case BTF_KIND_UNION: return import_tagged(dcc, origin, TYPE_UNION);
    case BTF_KIND_FWD: return import_tagged(dcc, origin, btf_kflag(raw) ? TYPE_UNION : TYPE_STRUCT);
    case BTF_KIND_ENUM:
    case BTF_KIND_ENUM64: return import_tagged(dcc, origin, TYPE_ENUM);
    case BTF_KIND_FUNC_PROTO: return type_new(dcc, TYPE_FUNCTION, NULL, import(dcc, btf, raw->type, depth));
    case BTF_KIND_TYPEDEF: return type_new(dcc, TYPE_TYPEDEF, name ? name : "?", import(dcc, btf, raw->type, depth));
    case BTF_KIND_CONST:
    case BTF_KIND_VOLATILE:
    case BTF_KIND_RESTRICT:
    case BTF_KIND_TYPE_TAG:
    case BTF_KIND_FUNC:
    case BTF_KIND_VAR: return import(dcc, btf, raw->type, depth);
    default: return BASIC(dcc, VOID);
    }
}

static struct type *import(struct dcc *dcc, const struct btf *btf, uint32_t id, uint32_t depth)
{
    const struct btf_type *raw = id && depth < MAX_DEPTH ? btf__type_by_id(btf, id) : NULL;
    if (!raw)
        return BASIC(dcc, VOID);
    struct type *type = map_get(&dcc->types.imported, (uintptr_t)raw);
    if (!type) {
        type = convert(dcc, (struct dcc_btf_type){btf, id}, raw, depth + 1);
        if (type->depth > MAX_DEPTH)
            type = BASIC(dcc, VOID);
        map_put(&dcc->types.imported, (uintptr_t)raw, type);
    }
    return type;
}

struct type *type_import(struct dcc *dcc, struct dcc_btf_type origin)
{
    return import(dcc, origin.btf, origin.id, 0);
}

static void read_enumerator(const struct btf *btf, const struct btf_type *raw, uint32_t index, struct member *member)
{
    if (btf_is_enum64(raw)) {
        member->name = name_at(btf, btf_enum64(raw)[index].name_off);
        member->value = (int64_t)btf_enum64_value(&btf_enum64(raw)[index]);
    } else {
        member->name = name_at(btf, btf_enum(raw)[index].name_off);
        member->value = btf_enum(raw)[index].val;
    }
}

static void read_member(struct dcc *dcc, struct type *owner, const struct btf_type *raw, uint32_t index,
                        struct member *member)
{
    const struct btf *btf = owner->origin.btf;
    member->name = name_at(btf, btf_members(raw)[index].name_off);
    member->type = import(dcc, btf, btf_members(raw)[index].type, 0);
    member->bit_offset = btf_member_bit_offset(raw, index);
    if (type_is_integer(member->type))
        member->bit_size = MIN(btf_member_bitfield_size(raw, index), 64);

    /* BTF keeps no alignment. */
    const uint32_t alignment = type_is_record(member->type) ? sizeof(uint64_t) : type_resolve(member->type)->alignment;
    if (owner->size % alignment == 0)
        owner->alignment = MAX(owner->alignment, alignment);
    if (member->name || dcc->now.nesting < DCC_MAX_NESTING) {
        dcc->now.nesting++;
        type_index_member(dcc, owner, member);
        dcc->now.nesting--;
    }
}

void type_import_members(struct dcc *dcc, struct type *type)
{
    const struct btf_type *raw = btf__type_by_id(type->origin.btf, type->origin.id);
    type->members_pending = false;
    struct member **link = &type->members;
    for (uint32_t i = 0; i < btf_vlen(raw); i++) {
        struct member *member = ARENA_NEW(&dcc->arena, struct member);
        if (type->kind == TYPE_ENUM)
            read_enumerator(type->origin.btf, raw, i, member);
        else
            read_member(dcc, type, raw, i, member);
        *link = member;
        link = &member->next;
    }
}

struct type *type_from_host(struct dcc *dcc, const char *scope, const char *name, enum dcc_type_kind kind, bool user)
{
    struct error *err = &dcc->types.cause;
    struct dcc_btf_type origin;
    err->message[0] = '\0';
    if (!dcc->host.type || !dcc->host.type(dcc->host.context, scope, name, kind, user, &origin, err))
        return NULL;
    return type_import(dcc, origin);
}

static void index_enumerators(struct dcc *dcc, const struct btf *btf)
{
    for (uint32_t id = btf__type_cnt(btf) - 1; id > 0; id--) {
        const struct btf_type *raw = btf__type_by_id(btf, id);
        if (!btf_is_any_enum(raw))
            continue;
        struct type *type = import(dcc, btf, id, 0);
        for (uint32_t i = 0; i < btf_vlen(raw); i++) {
            struct member member;
            read_enumerator(btf, raw, i, &member);
            if (member.name)
                map_put_name(&dcc->kernel_enumerators, member.name, type);
        }
    }
}

struct type *type_of_kernel_enumerator(struct dcc *dcc, const char *name, int64_t *value)
{
    const struct btf *btf = dcc->host.kernel_btf ? dcc->host.kernel_btf(dcc->host.context) : NULL;
    if (btf && dcc->kernel_enumerators.count == 0)
        index_enumerators(dcc, btf);
    struct type *type = map_get_name(&dcc->kernel_enumerators, name);
    for (const struct member *member = type ? type_complete(dcc, type)->members : NULL; member; member = member->next) {
        if (member->name && streq(member->name, name))
            *value = member->value;
    }
    return type;
}
