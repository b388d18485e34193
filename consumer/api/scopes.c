#include "consumer/api/scopes.h"

#include <ctype.h>

#include "consumer/api/handle.h"

/* Scripts from other systems have their own names for the core kernel. */
static bool is_core_kernel(const dtrace_hdl_t *dtp, const char *scope)
{
    return !*scope || streq(scope, dtp->machine.os->core_name) || streq(scope, "kernel") || streq(scope, "genunix") ||
           streq(scope, "unix");
}

static struct types *kernel_scope_types(dtrace_hdl_t *dtp, const char *scope, struct error *err)
{
    if (!api_open_machine(dtp, err))
        return NULL;
    return is_core_kernel(dtp, scope) ? kernel_types(dtp->machine.kernel, err)
                                      : probes_module_types(dtp->machine.probes, scope, err);
}

struct user_scope {
    uint32_t pid;
    const char *module;
};

/* "pid123`libc", where the process is $target unless named, and the object its program. */
static bool parse_user_scope(dtrace_hdl_t *dtp, const char *text, struct user_scope *scope, struct error *err)
{
    *scope = (struct user_scope){dtp->session.processes.count ? dtp->session.processes.items[0]->pid : 0, text};
    if (starts_with(text, "pid") && isdigit((unsigned char)text[strlen("pid")])) {
        char *end;
        const uint32_t pid = strtoul(text + strlen("pid"), &end, 10);
        if (!*end || *end == '`')
            *scope = (struct user_scope){pid, end + (*end == '`')};
    }
    if (!*scope->module)
        scope->module = "a.out";
    return api_open_machine(dtp, err);
}

static struct types *scope_types(dtrace_hdl_t *dtp, const char *text, bool user, struct error *err)
{
    struct user_scope scope;
    if (!user)
        return kernel_scope_types(dtp, text, err);
    return parse_user_scope(dtp, text, &scope, err)
               ? probes_program_types(dtp->machine.probes, scope.pid, scope.module, err)
               : NULL;
}

static const struct symtab *scope_symbols(dtrace_hdl_t *dtp, const char *text, bool user, struct error *err)
{
    struct user_scope scope;
    if (user)
        return parse_user_scope(dtp, text, &scope, err)
                   ? probes_program_symbols(dtp->machine.probes, scope.pid, scope.module, err)
                   : NULL;
    return api_open_machine(dtp, err) && is_core_kernel(dtp, text) ? kernel_symbols(dtp->machine.kernel, err) : NULL;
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

bool api_scope_type(void *context, const char *scope, const char *name, enum dcc_type_kind kind, bool user,
                    struct dcc_btf_type *type, struct error *err)
{
    const struct types *const types = scope_types(context, scope, user, err);
    if (!types)
        return false;
    *type = (struct dcc_btf_type){types_btf(types), find_type(types, name, kind)};
    return type->id != 0;
}

const struct btf *api_scope_kernel_btf(void *context)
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

static bool module_symbol(dtrace_hdl_t *dtp, const char *module, const char *name, struct dcc_symbol *symbol,
                          struct error *err)
{
    struct probes_module_symbol found;
    if (!probes_module_symbol(dtp->machine.probes, module, name, &found, err))
        return false;
    *symbol = (struct dcc_symbol){
        .address = found.handle,
        .size = found.symbol.size,
        .type = symbol_type(found.types, name, symbol_is_text(&found.symbol)),
        .function = symbol_is_text(&found.symbol),
        .per_cpu = found.per_cpu,
        .late = true,
    };
    return true;
}

bool api_scope_symbol(void *context, const char *scope, const char *name, bool user, struct dcc_symbol *symbol,
                      struct error *err)
{
    dtrace_hdl_t *const dtp = context;
    const struct symtab *const symbols = scope_symbols(dtp, scope, user, err);
    struct symbol found;
    if (!symbols || !symtab_find(symbols, name, &found))
        return !user && dtp->machine.probes && (!*scope || !symbols) && module_symbol(dtp, scope, name, symbol, err);

    struct error untyped;
    *symbol = (struct dcc_symbol){
        .address = found.address,
        .size = found.size,
        .type = symbol_type(scope_types(dtp, scope, user, &untyped), name, symbol_is_text(&found)),
        .function = symbol_is_text(&found),
        .per_cpu = !user && probes_is_per_cpu(dtp->machine.probes, found.address),
    };
    return true;
}
