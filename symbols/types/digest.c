/* Whether two types, perhaps of different files, are read in the same way. */
#include <xxhash.h>

#include "symbols/types/types.h"

#define MAX_NESTING 32
#define MAX_STEPS 100000

struct digester {
    const struct types *types;
    uint64_t digest;
    uint32_t steps;
};

static void add_number(struct digester *digester, uint64_t number)
{
    digester->digest = XXH3_64bits_withSeed(&number, sizeof number, digester->digest);
}

static void add_text(struct digester *digester, const char *text)
{
    digester->digest = XXH3_64bits_withSeed(text, strlen(text), digester->digest);
}

/* Compilers spell these differently, and some have char unsigned. */
static const char *integer_name(const struct btf_type *type, const char *name)
{
    static const char *const names[2][5] = {
        {"unsigned char", "unsigned short", "unsigned int", "unsigned long", "unsigned __int128"},
        {"signed char", "short", "int", "long", "__int128"},
    };
    const uint32_t order = type->size ? (uint32_t)__builtin_ctz(type->size) : UINT32_MAX;
    if (order >= ARRAY_LEN(names[0]) || streq(name, "char") || btf_int_encoding(type) & BTF_INT_BOOL)
        return name;
    return names[(btf_int_encoding(type) & BTF_INT_SIGNED) != 0][order];
}

/* A struct that a member points to counts by its name alone, which ends every cycle. */
static void add_type(struct digester *digester, uint32_t id, bool with_members, uint32_t depth, uint32_t records)
{
    const struct btf *const btf = types_btf(digester->types);
    const struct btf_type *type = btf__type_by_id(btf, types_resolve(digester->types, id));
    const char *const name = btf__name_by_offset(btf, type->name_off);
    if (depth == MAX_NESTING || ++digester->steps > MAX_STEPS)
        return;
    add_text(digester, btf_is_int(type) ? integer_name(type, name) : name);
    if (btf_is_fwd(type) && with_members)
        type =
            btf__type_by_id(btf, types_find(digester->types, name, btf_kflag(type) ? BTF_KIND_UNION : BTF_KIND_STRUCT));

    if (btf_is_ptr(type)) {
        add_text(digester, "*");
        add_type(digester, type->type, with_members && records == 0, depth + 1, records);
    } else if (btf_is_array(type)) {
        add_number(digester, btf_array(type)->nelems);
        add_type(digester, btf_array(type)->type, with_members, depth + 1, records);
    } else if (btf_is_any_enum(type) || btf_is_float(type)) {
        add_number(digester, type->size);
    } else if (btf_is_composite(type) && with_members) {
        add_number(digester, type->size);
        for (uint32_t i = 0; i < btf_vlen(type); i++) {
            add_text(digester, btf__name_by_offset(btf, btf_members(type)[i].name_off));
            add_number(digester, (uint64_t)btf_member_bit_offset(type, i) << 8 | btf_member_bitfield_size(type, i));
            add_type(digester, btf_members(type)[i].type, true, depth + 1, records + 1);
        }
    }
}

uint64_t types_digest(const struct types *types, uint32_t id)
{
    struct digester digester = {.types = types};
    add_type(&digester, id, true, 0, 0);
    return digester.digest;
}
