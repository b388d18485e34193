#include "probes/firing/prototype.h"

#define MAX_NESTING 8

static const struct btf_type *resolved(const struct types *types, uint32_t type)
{
    return btf__type_by_id(types_btf(types), types_resolve(types, type));
}

struct width prototype_width(const struct types *types, uint32_t type)
{
    const struct btf_type *info = resolved(types, type);
    /* A struct such as kuid_t travels as its one member. */
    for (int depth = 0; depth < MAX_NESTING && btf_is_composite(info) && btf_vlen(info) == 1; depth++)
        info = resolved(types, btf_members(info)[0].type);
    if (!(btf_is_int(info) || btf_is_enum(info) || btf_is_composite(info)) || info->size >= sizeof(uint64_t))
        return (struct width){0};
    const bool is_signed = btf_is_int(info) ? btf_int_encoding(info) & BTF_INT_SIGNED : btf_is_enum(info);
    return (struct width){info->size * 8, is_signed};
}

/* ---- Finding a function ---- */

static const struct btf_type *prototype_at(const struct types *types, uint32_t function)
{
    return resolved(types, btf__type_by_id(types_btf(types), function)->type);
}

/* A weak function and the one that overrides it differ at most in the names of their parameters. */
static bool are_called_alike(const struct types *types, uint32_t first, uint32_t second)
{
    const struct btf_type *const a = prototype_at(types, first), *const b = prototype_at(types, second);
    bool alike = btf_vlen(a) == btf_vlen(b) && types_digest(types, a->type) == types_digest(types, b->type) &&
                 types_traits(types, first).flags == types_traits(types, second).flags;
    for (uint32_t i = 0; alike && i < btf_vlen(a); i++)
        alike = types_digest(types, btf_params(a)[i].type) == types_digest(types, btf_params(b)[i].type);
    return alike;
}

/* The FUNC of that name in `types` itself, not in its base. 0 if there is none, or several that differ. */
static uint32_t function_named(const struct types *types, const char *name)
{
    const struct btf *const base = btf__base_btf(types_btf(types));
    uint32_t found = 0;
    for (uint32_t id = types_find(types, name, BTF_KIND_FUNC); id; id = types_find_next(types, id)) {
        if (base && id < btf__type_cnt(base))
            break;
        if (found && !are_called_alike(types, found, id))
            return 0;
        found = found ?: id;
    }
    return found;
}

uint32_t prototype_of_function(const struct types *types, const char *name)
{
    const uint32_t function = function_named(types, name);
    return function ? btf__type_by_id(types_btf(types), function)->type : 0;
}

enum alteration prototype_alteration(const char *symbol)
{
    static const char *const renamings[] = {".lto_priv", ".llvm", ".__uniq", ".localalias"};
    enum alteration alteration = ALTERED_NOTHING;
    for (const char *dot = symbol; (dot = strchr(dot, '.')); dot++) {
        bool harmless = dot[1] >= '0' && dot[1] <= '9';
        for (size_t i = 0; i < ARRAY_LEN(renamings); i++)
            harmless |= starts_with(dot, renamings[i]);
        if (!harmless && !starts_with(dot, ".constprop"))
            return ALTERED_ALL;
        alteration = harmless ? alteration : ALTERED_ARGUMENTS;
    }
    return alteration;
}

/* Where one address has several names, as after identical functions were folded, the function's own name wins. */
struct described_function prototype_find_function(const struct types *types, struct function_identity identity)
{
    const struct btf *const btf = types_btf(types);
    AUTO_FREE char *name = must_strndup(identity.symbol, strcspn(identity.symbol, identity.is_go ? "" : "."));
    struct described_function function = types_function_at(types, identity.address, name);
    if (!identity.has_namesakes && !streq(btf__name_by_offset(btf, btf__type_by_id(btf, function.id)->name_off), name))
        function.id = function_named(types, name) ?: function.id;
    return function;
}

/* ---- Arguments ---- */

static const char *explained(struct probes *probes, const char *symbol, const char *why)
{
    AUTO_FREE char *text = must_asprintf("%s: %s", symbol, why);
    return probes_intern(probes, text);
}

static struct probe_arg *add_argument(struct probes *probes, struct probe_args *args, const struct types *types,
                                      uint32_t type)
{
    AUTO_FREE char *spelling = types_spell(types, type);
    args->args[args->count] = (struct probe_arg){types, type, .native = probes_intern(probes, spelling)};
    return &args->args[args->count++];
}

static void set_place(struct probes *probes, struct probe_arg *arg, const char *symbol, struct abi_place place)
{
    arg->has_place = true;
    arg->place = place;
    arg->refusal = place.unknown ? explained(probes, symbol, place.unknown) : NULL;
}

static const char *why_not_typed(struct function_identity identity, uint32_t function, bool at_return)
{
    const enum alteration alteration = identity.is_go ? ALTERED_NOTHING : prototype_alteration(identity.symbol);
    if (alteration == ALTERED_ALL || (alteration == ALTERED_ARGUMENTS && !at_return))
        return at_return ? "the compiler may have dropped the result of this clone"
                         : "the compiler may have changed the arguments of this clone";
    if (function)
        return NULL;
    return identity.has_namesakes ? "several functions have this name, and the types do not describe each"
                                  : "the types have no prototype for it";
}

/* Clang drops unused parameters of a function that keeps its name, and GCC does not mention ms_abi. */
static void weigh_evidence(struct probes *probes, struct probe_args *args, struct function_identity identity,
                           struct entry_evidence evidence)
{
    const char *const symbol = identity.symbol;
    const bool contradicted = evidence.witness && evidence.witness <= args->count &&
                              (identity.is_go ? abi_contradicts_go : abi_contradicts)(
                                  &args->args[evidence.witness - 1].place, evidence.witness_register);
    bool may_have_moved = contradicted;
    for (uint32_t i = 0; i < args->count; i++) {
        const bool unpassed = i < EVIDENCE_MAX_PARAMETERS && evidence.unpassed >> i & 1;
        if (may_have_moved && !args->args[i].refusal)
            args->args[i].refusal = explained(probes, symbol, "the compiler has not kept to the calling convention");
        else if (unpassed && !args->args[i].refusal)
            args->args[i].refusal = explained(probes, symbol, "the compiler may pass nothing for an unused parameter");
        may_have_moved |= unpassed && i >= evidence.witness;
    }
}

void probe_args_of_function(struct probes *probes, struct probe_args *args, const struct types *types,
                            struct function_identity identity, bool at_return)
{
    const struct described_function described = prototype_find_function(types, identity);
    const uint32_t function = described.id;
    const char *const why = why_not_typed(identity, function, at_return);
    if (why) {
        args->why_untyped = explained(probes, identity.symbol, why);
        return;
    }

    const struct btf_type *const prototype = prototype_at(types, function);
    struct abi_call call;
    const struct abi_place result = abi_begin_call(&call, types, function);
    if (at_return) {
        args->args[args->count++] = (struct probe_arg){.native = "int"};
        if (types_resolve(types, prototype->type))
            set_place(probes, add_argument(probes, args, types, prototype->type), identity.symbol, result);
        return;
    }
    /* Type 0 stands for the dots of a variadic function. */
    const struct btf_param *const parameters = btf_params(prototype);
    for (uint32_t i = 0; i < MIN(btf_vlen(prototype), PROBE_MAX_TYPED_ARGS) && parameters[i].type; i++)
        set_place(probes, add_argument(probes, args, types, parameters[i].type), identity.symbol,
                  abi_next_argument(&call, parameters[i].type));
    weigh_evidence(probes, args, identity, described.evidence);
}

void probe_args_add_parameters(struct probes *probes, struct probe_args *args, const struct types *types,
                               uint32_t prototype, uint32_t first)
{
    const struct btf_type *const info = btf__type_by_id(types_btf(types), prototype);
    for (uint32_t i = first; i < btf_vlen(info) && args->count < PROBE_MAX_ARGS; i++) {
        const uint32_t type = btf_params(info)[i].type;
        const uint64_t size = types_size(types, type);
        if (size == 0 || size > sizeof(uint64_t) || btf_is_float(resolved(types, type)))
            break;
        add_argument(probes, args, types, type);
    }
}
