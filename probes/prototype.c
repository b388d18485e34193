#include "probes/prototype.h"

#define MAX_NESTING 8
/* A larger result is stored through a hidden first argument. */
#define LARGEST_RESULT_IN_REGISTERS 16

static const struct btf_type *resolved(const struct types *types, uint32_t type)
{
    return btf__type_by_id(types_btf(types), types_resolve(types, type));
}

struct width width_of_type(const struct types *types, uint32_t type)
{
    const struct btf_type *const info = resolved(types, type);
    if (!(btf_is_int(info) || btf_is_enum(info) || btf_is_composite(info)) || info->size >= sizeof(uint64_t))
        return (struct width){0};
    const bool is_signed = btf_is_int(info) ? btf_int_encoding(info) & BTF_INT_SIGNED : btf_is_enum(info);
    return (struct width){info->size * 8, is_signed};
}

uint32_t prototype_of_function(const struct types *types, const char *name)
{
    const struct btf *const btf = types_btf(types), *const base = btf__base_btf(btf);
    for (uint32_t id = types_find(types, name, BTF_KIND_FUNC); id; id = types_find_next(types, id)) {
        const uint32_t prototype = btf__type_by_id(btf, id)->type;
        if ((!base || id >= btf__type_cnt(base)) && btf_is_func_proto(btf__type_by_id(btf, prototype)))
            return prototype;
    }
    return 0;
}

/* A struct such as kuid_t or pte_t travels as its one member. */
static uint32_t unwrapped(const struct types *types, uint32_t type)
{
    for (int depth = 0; depth < MAX_NESTING; depth++) {
        const struct btf_type *const info = resolved(types, type);
        if (!btf_is_composite(info) || btf_vlen(info) != 1)
            break;
        type = btf_members(info)[0].type;
    }
    return type;
}

bool probe_args_add(struct probes *probes, struct probe_args *args, const struct types *types, uint32_t type)
{
    type = unwrapped(types, type);
    const struct btf_type *const info = resolved(types, type);
    const uint64_t size = types_size(types, type);
    if (args->count == PROBE_MAX_ARGS || size == 0 || size > sizeof(uint64_t) || btf_is_float(info))
        return false;
    struct probe_arg *const arg = &args->args[args->count++];
    if (btf_is_composite(info) || btf_is_array(info)) {
        *arg = (struct probe_arg){.native = size > sizeof(uint32_t) ? "uint64_t" : "uint32_t"};
        return true;
    }
    AUTO_FREE char *spelling = types_spell(types, type);
    *arg = (struct probe_arg){types_btf(types), type, .native = probes_intern(probes, spelling)};
    return true;
}

void probe_args_add_parameters(struct probes *probes, struct probe_args *args, const struct types *types,
                               uint32_t prototype, uint32_t first)
{
    const struct btf_type *const info = btf__type_by_id(types_btf(types), prototype);
    if (types_size(types, info->type) > LARGEST_RESULT_IN_REGISTERS)
        return;
    for (uint32_t i = first; i < btf_vlen(info) && probe_args_add(probes, args, types, btf_params(info)[i].type);)
        i++;
}
