#include "consumer/scopes.h"

#include "consumer/handle.h"

/* Scripts from other systems have their own names for the core kernel. */
static bool is_core_kernel(const char *scope)
{
    return !*scope || streq(scope, "vmlinux") || streq(scope, "kernel") || streq(scope, "genunix") ||
           streq(scope, "unix");
}

static struct types *kernel_scope_types(dtrace_hdl_t *dtp, const char *scope, struct error *err)
{
    if (!guest_open(dtp, err))
        return NULL;
    return is_core_kernel(scope) ? kernel_types(dtp->guest.kernel, err)
                                 : probes_module_types(dtp->guest.probes, scope, err);
}

static uint32_t find_type(const struct types *types, const char *name, enum dcc_type_kind kind)
{
    switch (kind) {
    case DCC_TYPE_STRUCT: return types_find(types, name, BTF_KIND_STRUCT) ?: types_find(types, name, BTF_KIND_FWD);
    case DCC_TYPE_UNION: return types_find(types, name, BTF_KIND_UNION) ?: types_find(types, name, BTF_KIND_FWD);
    case DCC_TYPE_ENUM: return types_find(types, name, BTF_KIND_ENUM);
    default: return types_find(types, name, BTF_KIND_TYPEDEF) ?: types_find(types, name, BTF_KIND_INT);
    }
}

bool scope_type(void *context, const char *scope, const char *name, enum dcc_type_kind kind, bool user,
                struct dcc_btf_type *type, struct error *err)
{
    if (user)
        return error_set(err, "a process's types cannot be named");
    const struct types *const types = kernel_scope_types(context, scope, err);
    if (!types)
        return false;
    *type = (struct dcc_btf_type){types_btf(types), find_type(types, name, kind)};
    return type->id != 0;
}

const struct btf *scope_kernel_btf(void *context)
{
    struct error ignored;
    const struct types *const types = kernel_scope_types(context, "", &ignored);
    return types ? types_btf(types) : NULL;
}

/* Of a variable, or a function's prototype. */
static struct dcc_btf_type symbol_type(const struct types *types, const char *name, bool function)
{
    const uint32_t id = types ? types_find(types, name, function ? BTF_KIND_FUNC : BTF_KIND_VAR) : 0;
    return id ? (struct dcc_btf_type){types_btf(types), btf__type_by_id(types_btf(types), id)->type}
              : (struct dcc_btf_type){0};
}

static bool is_per_cpu(const struct symtab *symbols, uint64_t address)
{
    return address >= symtab_address(symbols, "__per_cpu_start") && address < symtab_address(symbols, "__per_cpu_end");
}

bool scope_symbol(void *context, const char *scope, const char *name, bool user, struct dcc_symbol *symbol,
                  struct error *err)
{
    dtrace_hdl_t *const dtp = context;
    if (user || !is_core_kernel(scope))
        return error_set(err, "only the core kernel's addresses are known before the guest runs");
    const struct symtab *const symbols = guest_open(dtp, err) ? kernel_symbols(dtp->guest.kernel, err) : NULL;
    struct symbol found;
    if (!symbols || !symtab_find(symbols, name, &found))
        return false;

    struct error untyped;
    *symbol = (struct dcc_symbol){
        .address = found.address,
        .size = found.size,
        .type = symbol_type(kernel_types(dtp->guest.kernel, &untyped), name, symbol_is_text(&found)),
        .function = symbol_is_text(&found),
        .per_cpu = is_per_cpu(symbols, found.address),
    };
    return true;
}
