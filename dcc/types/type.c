#include "dcc/compiler.h"

static const struct {
    const char *name;
    enum basic_type meaning;
} standard_typedefs[] = {
    {"int8_t", BASIC_CHAR},
    {"int16_t", BASIC_SHORT},
    {"int32_t", BASIC_INT},
    {"int64_t", BASIC_LONG},
    {"uint8_t", BASIC_UCHAR},
    {"uint16_t", BASIC_USHORT},
    {"uint32_t", BASIC_UINT},
    {"uint64_t", BASIC_ULONG},
    {"uchar_t", BASIC_UCHAR},
    {"ushort_t", BASIC_USHORT},
    {"uint_t", BASIC_UINT},
    {"ulong_t", BASIC_ULONG},
    {"intptr_t", BASIC_LONG},
    {"uintptr_t", BASIC_ULONG},
    {"longlong_t", BASIC_LLONG},
    {"u_longlong_t", BASIC_ULLONG},
    {"ssize_t", BASIC_LONG},
    {"size_t", BASIC_ULONG},
    {"ptrdiff_t", BASIC_LONG},
    {"id_t", BASIC_INT},
    {"pid_t", BASIC_INT},
    {"uid_t", BASIC_UINT},
    {"gid_t", BASIC_UINT},
    {"processorid_t", BASIC_INT},
    {"hrtime_t", BASIC_LLONG},
    {"ipaddr_t", BASIC_UINT},
    {"dt_stack_t", BASIC_KEPT_STACK},
    {"dt_ustack_t", BASIC_KEPT_USER_STACK},
};

void type_table_init(struct dcc *dcc)
{
#define X(id, spelling, type_kind, bytes, sign)                                                                        \
    *BASIC(dcc, id) = (struct type){                                                                                   \
        .kind = TYPE_##type_kind, .name = spelling, .size = bytes, .alignment = MAX(bytes, 1), .is_signed = sign};
    BASIC_TYPES(X)
#undef X
    BASIC(dcc, CHAR)->is_char = BASIC(dcc, SCHAR)->is_char = BASIC(dcc, UCHAR)->is_char = true;
    BASIC(dcc, BOOL)->is_bool = true;
    BASIC(dcc, STACK)->is_stack = BASIC(dcc, KEPT_STACK)->is_stack = BASIC(dcc, KEPT_USER_STACK)->is_stack = true;
    BASIC(dcc, STRING)->alignment = 1;
    for (size_t i = 0; i < ARRAY_LEN(standard_typedefs); i++) {
        const char *name = standard_typedefs[i].name;
        struct type *meaning = &dcc->types.basic[standard_typedefs[i].meaning];
        map_put_name(&dcc->types.standard, name, type_new(dcc, TYPE_TYPEDEF, name, meaning));
    }
}

void type_table_free(struct type_table *table)
{
    VEC_FOREACH (type, &table->indexed)
        map_free(&(*type)->member_index);
    VEC_FREE(&table->indexed);
    map_free(&table->standard);
    map_free(&table->imported);
    map_free(&table->spelt);
}

struct type *type_standard(struct dcc *dcc, const char *name)
{
    return map_get_name(&dcc->types.standard, name);
}

struct type *type_new(struct dcc *dcc, enum type_kind kind, const char *name, struct type *target)
{
    struct type *type = ARENA_NEW(&dcc->arena, struct type);
    *type = (struct type){.kind = kind, .name = name, .target = target, .alignment = 1};
    if (target)
        type->depth = target->depth + 1;
    return type;
}

struct type *type_pointer_to(struct dcc *dcc, struct type *target)
{
    if (!target->pointer) {
        target->pointer = type_new(dcc, TYPE_POINTER, NULL, target);
        target->pointer->size = target->pointer->alignment = sizeof(uint64_t);
    }
    return target->pointer;
}

struct type *type_with_fixed_size(struct dcc *dcc, struct type *type)
{
    if (type_resolve(type) != BASIC(dcc, STRING))
        return type;
    return type_sized_string(dcc, dcc->settings.strsize ?: LONGEST_PATH_SIZE);
}

struct type *type_sized_string(struct dcc *dcc, uint64_t size)
{
    struct type *string = type_new(dcc, TYPE_STRING, "string", NULL);
    string->size = size;
    return string;
}

struct type *type_array_of(struct dcc *dcc, struct type *element, uint64_t count)
{
    struct type *array = type_new(dcc, TYPE_ARRAY, NULL, element);
    array->count = count;
    array->size = count * type_size(dcc, element);
    array->alignment = type_complete(dcc, element)->alignment;
    return array;
}

struct type *type_resolve(struct type *type)
{
    while (type->kind == TYPE_TYPEDEF)
        type = type->target;
    return type;
}

/* A struct that a script or some BTF only mentions is the kernel's. */
static void find_definition(struct dcc *dcc, struct type *type)
{
    const enum dcc_type_kind kind = type->kind == TYPE_UNION ? DCC_TYPE_UNION : DCC_TYPE_STRUCT;
    const struct type *definition = type_from_host(dcc, "", strchr(type->name, ' ') + 1, kind, false);
    if (!definition || definition->incomplete || definition->kind != type->kind)
        return;
    type->origin = definition->origin;
    type->size = definition->size;
    type->incomplete = false;
    type->members_pending = true;
}

struct type *type_complete(struct dcc *dcc, struct type *type)
{
    type = type_resolve(type);
    if (type->incomplete && !type->being_defined && type->name && type_is_record(type))
        find_definition(dcc, type);
    if (type->members_pending)
        type_import_members(dcc, type);
    return type;
}

uint64_t type_size(struct dcc *dcc, struct type *type)
{
    type = type_resolve(type);
    return type->incomplete ? type_complete(dcc, type)->size : type->size;
}

const struct member *type_find_member(struct dcc *dcc, struct type *type, const char *name)
{
    return map_get_name(&type_complete(dcc, type)->member_index, name);
}

static bool index_name(struct dcc *dcc, struct type *owner, struct member *member)
{
    if (map_get_name(&owner->member_index, member->name))
        return false;
    if (owner->member_index.count == 0)
        VEC_PUSH(&dcc->types.indexed, owner);
    map_put_name(&owner->member_index, member->name, member);
    return true;
}

const char *type_index_member(struct dcc *dcc, struct type *owner, struct member *member)
{
    if (member->name)
        return index_name(dcc, owner, member) ? NULL : member->name;
    const struct type *inner = type_complete(dcc, member->type);
    if (inner == owner || !type_is_record(member->type))
        return NULL;
    MAP_FOREACH (entry, &inner->member_index) {
        struct member *lifted = arena_memdup(&dcc->arena, entry->value, sizeof *lifted);
        lifted->bit_offset += member->bit_offset;
        if (!index_name(dcc, owner, lifted))
            return lifted->name;
    }
    return NULL;
}

bool type_is(struct type *type, enum type_kind kind)
{
    return type_resolve(type)->kind == kind;
}

bool type_is_integer(struct type *type)
{
    return type_is(type, TYPE_INTEGER) || type_is(type, TYPE_ENUM);
}

bool type_is_stack(struct type *type)
{
    return type_resolve(type)->is_stack;
}

bool type_is_scalar(struct type *type)
{
    return type_is_integer(type) || type_is(type, TYPE_POINTER);
}

bool type_is_record(struct type *type)
{
    return type_is(type, TYPE_STRUCT) || type_is(type, TYPE_UNION);
}

bool type_is_by_reference(struct type *type)
{
    const struct type *resolved = type_resolve(type);
    return type_is_record(type) || resolved->kind == TYPE_ARRAY || resolved->kind == TYPE_STRING ||
           resolved->kind == TYPE_FUNCTION || resolved->size > sizeof(uint64_t);
}

bool type_is_char_array(struct type *type)
{
    return type_is(type, TYPE_ARRAY) && type_resolve(type_resolve(type)->target)->is_char;
}

bool type_is_stringlike(struct type *type)
{
    type = type_resolve(type);
    if (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY)
        return type_resolve(type->target)->is_char;
    return type->kind == TYPE_STRING;
}

bool type_is_signed(struct type *type)
{
    return type_resolve(type)->is_signed;
}

struct type *type_element(struct dcc *dcc, struct type *type)
{
    type = type_resolve(type);
    if (type->kind == TYPE_STRING)
        return BASIC(dcc, CHAR);
    return type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY ? type->target : NULL;
}

/* One struct may come from several sources: a script's forward declaration, the kernel, a module. */
static bool same_tag(const struct type *a, const struct type *b)
{
    if (!a->name || !b->name || !streq(a->name, b->name))
        return false;
    return a->incomplete || b->incomplete || a->size == b->size;
}

bool type_compatible(struct type *a, struct type *b)
{
    for (;; a = a->target, b = b->target) {
        a = type_resolve(a);
        b = type_resolve(b);
        if (a == b)
            return true;
        if (a->kind != b->kind)
            return false;
        switch (a->kind) {
        case TYPE_INTEGER:
        case TYPE_FLOAT: return a->size == b->size && (a->is_signed == b->is_signed || (a->is_char && b->is_char));
        case TYPE_ENUM:
        case TYPE_STRUCT:
        case TYPE_UNION: return same_tag(a, b);
        case TYPE_ARRAY:
            if (a->count != b->count)
                return false;
            break;
        case TYPE_STRING:
        case TYPE_FUNCTION: return true;
        case TYPE_POINTER:
        case TYPE_ASSOCIATIVE: break;
        default: return false;
        }
    }
}

struct type *type_promote(struct dcc *dcc, struct type *type)
{
    const struct type *resolved = type_resolve(type);
    if (resolved->size < sizeof(int32_t))
        return BASIC(dcc, INT);
    if (resolved->kind != TYPE_ENUM)
        return type;
    if (resolved->size == sizeof(int32_t))
        return resolved->is_signed ? BASIC(dcc, INT) : BASIC(dcc, UINT);
    return resolved->is_signed ? BASIC(dcc, LONG) : BASIC(dcc, ULONG);
}

struct type *type_common(struct dcc *dcc, struct type *a, struct type *b)
{
    a = type_promote(dcc, a);
    b = type_promote(dcc, b);
    const struct type *left = type_resolve(a), *right = type_resolve(b);
    if (left->size != right->size)
        return left->size > right->size ? a : b;
    return left->is_signed && !right->is_signed ? b : a;
}

static void prepend(struct text *text, const char *prefix)
{
    AUTO_FREE char *rest = text_take(text);
    text_printf(text, "%s%s", prefix, rest);
}

static const char *base_name(const struct type *type)
{
    if (type->name)
        return type->name;
    return type->kind == TYPE_STRUCT ? "struct" : type->kind == TYPE_UNION ? "union" : "enum";
}

const char *type_name(struct dcc *dcc, struct type *type)
{
    AUTO_TEXT struct text declarator = {0};
    for (; !type->name && type->target; type = type->target) {
        if (type->kind == TYPE_POINTER) {
            prepend(&declarator, "*");
            continue;
        }
        if (text_string(&declarator)[0] == '*') {
            prepend(&declarator, "(");
            text_putc(&declarator, ')');
        }
        if (type->kind == TYPE_FUNCTION)
            text_puts(&declarator, "()");
        else if (type->count)
            text_printf(&declarator, "[%llu]", (unsigned long long)type->count);
        else
            text_puts(&declarator, "[]");
    }
    if (declarator.length == 0)
        return base_name(type);
    return arena_printf(&dcc->arena, "%s %s", base_name(type), text_string(&declarator));
}
