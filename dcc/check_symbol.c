/* What only the host knows: symbols, and the types of a probe's arguments. */
#include "dcc/expr.h"

/* ---- Symbols ---- */

/* A kernel's BTF describes few of its variables. One that takes up just an integer's room is read as one. */
static struct type *integer_of_size(struct dcc *dcc, uint64_t size)
{
    switch (size) {
    case 1: return BASIC(dcc, UCHAR);
    case 2: return BASIC(dcc, USHORT);
    case 4: return BASIC(dcc, INT);
    case 8: return BASIC(dcc, LONG);
    default: return NULL;
    }
}

static struct type *symbol_type(struct dcc *dcc, struct position at, struct scoped_name name,
                                const struct dcc_symbol *symbol)
{
    struct type *declared = map_get_name(&scope_current(dcc)->externs, name.name);
    if (declared)
        return declared;
    if (symbol->function)
        return type_new(dcc, TYPE_FUNCTION, NULL, BASIC(dcc, INT));
    if (symbol->type.btf)
        return type_import(dcc, symbol->type);
    declared = name.user ? NULL : find_extern(dcc, at, name.name);
    return declared ? declared : integer_of_size(dcc, symbol->size);
}

static struct expr *symbol_address(struct dcc *dcc, struct position at, const struct dcc_symbol *symbol)
{
    struct expr *address = expr_constant(dcc, at, BASIC(dcc, ULONG), symbol->address);
    if (!symbol->per_cpu)
        return address;
    struct expr *call = expr_new(dcc, EXPR_CALL, at, BASIC(dcc, ULONG));
    call->value = DIF_SUBR_PERCPU;
    call->list = address;
    return call;
}

struct expr *check_symbol(struct dcc *dcc, const struct node *node, bool needs_type)
{
    const struct position at = node->position;
    const struct scoped_name name = scoped_name_split(dcc, node->text);
    struct dcc_symbol symbol = {0};
    struct error *cause = &dcc->types.cause;
    cause->message[0] = '\0';
    attributes_use(dcc, at, node->text, ATTRIBUTES_PRIVATE);
    if (!dcc->host.symbol || !dcc->host.symbol(dcc->host.context, name.scope, name.name, name.user, &symbol, cause)) {
        int64_t value = 0;
        struct type *type = *name.scope || name.user ? NULL : type_of_kernel_enumerator(dcc, name.name, &value);
        if (type)
            return expr_constant(dcc, at, type, value);
        dcc_fail(dcc, at, "D_IDENT_UNDEF", "failed to resolve %s: %s", node->text,
                 cause->message[0] ? cause->message : "Unknown symbol name");
    }

    struct type *type = symbol_type(dcc, at, name, &symbol);
    if (needs_type && (!type || type_is(type, TYPE_ASSOCIATIVE))) {
        dcc_hint(dcc, "declare it, as in 'extern long %s;', or cast its address", name.name);
        dcc_fail(dcc, at, "D_SYM_NOTYPES", "no symbolic type information is available for %s", node->text);
    }
    struct expr *expr = expr_memory(dcc, symbol_address(dcc, at, &symbol), 0, type ? type : BASIC(dcc, VOID));
    expr->is_read_only = true;
    return expr;
}

/* ---- args[] ---- */

static const char *description_text(struct dcc *dcc)
{
    const struct dcc_probe_desc *fields = &dcc->now.probe->description->fields;
    return arena_printf(dcc->nodes, "%s:%s:%s:%s", fields->provider, fields->module, fields->function, fields->name);
}

/* The host's strings last only until its next call. */
static const struct dcc_probe_args *probe_arguments(struct dcc *dcc, struct position at)
{
    struct probe_context *probe = dcc->now.probe;
    if (!probe)
        dcc_fail(dcc, at, "D_ARGS_NONE", "args[ ] may not be referenced outside of a probe clause");
    if (probe->has_args || !dcc->host.probe_args)
        return &probe->args;
    struct error *cause = &dcc->types.cause;
    if (!dcc->host.probe_args(dcc->host.context, &probe->description->fields, &probe->args, cause)) {
        dcc_hint(dcc, "arg0 to arg9 give the arguments as integers");
        dcc_fail(dcc, at, "D_ARGS_MULTI", "args[ ] may not be referenced for %s: %s", description_text(dcc),
                 cause->message);
    }
    for (struct dcc_probe_arg *arg = probe->args.args; arg < probe->args.args + probe->args.count; arg++) {
        arg->native = arg->native ? arena_strdup(dcc->nodes, arg->native) : NULL;
        arg->translated = arg->translated ? arena_strdup(dcc->nodes, arg->translated) : NULL;
    }
    probe->has_args = true;
    return &probe->args;
}

static struct expr *native_argument(struct dcc *dcc, struct position at, const struct dcc_probe_arg *arg)
{
    struct type *type = arg->type.btf ? type_import(dcc, arg->type) : type_from_text(dcc, at, arg->native);
    struct expr *word = expr_new(dcc, EXPR_BUILTIN, at, BASIC(dcc, ULONG));
    word->value = DIF_VAR_ARGS;
    word->left = expr_constant(dcc, at, BASIC(dcc, INT), arg->mapping);
    if (type_is_scalar(type))
        return expr_narrow(dcc, word, type_resolve(type)->is_bool ? BASIC(dcc, UCHAR) : type);
    if (type_is(type, TYPE_STRING) || type_is(type, TYPE_ARRAY))
        return expr_retype(dcc, word, type);
    if (!type_is_record(type) || type_size(dcc, type) > sizeof(uint64_t))
        dcc_fail(dcc, at, "D_ARGS_TYPE", "args[%u] is of type %s, which is not passed in one register", arg->mapping,
                 type_name(dcc, type));
    return expr_in_scratch(dcc, word, BASIC(dcc, ULONG), type);
}

struct expr *check_probe_argument(struct dcc *dcc, const struct node *node)
{
    const struct position at = node->position;
    const struct member signature = {.type = BASIC(dcc, INT)};
    const struct expr *index = check_list(dcc, node->list);
    match_signature(dcc, at, "args", &signature, index);
    if (!expr_is_integer_constant(index))
        fail_argument(dcc, "D_PROTO_ARG", "args[ ]", 1, "integer constant", index);
    const struct dcc_probe_args *args = probe_arguments(dcc, at);
    if (index->value >= args->count)
        dcc_fail(dcc, at, "D_ARGS_IDX", "index %lld is out of range for %s args[ ]", (long long)index->value,
                 description_text(dcc));

    const struct dcc_probe_arg *arg = &args->args[index->value];
    struct expr *expr = native_argument(dcc, at, arg);
    expr->is_read_only = true;
    if (!arg->translated)
        return expr;
    struct type *type = type_from_text(dcc, at, arg->translated);
    if (is_assignable(type, expr))
        return convert_assigned(dcc, type, expr);
    struct expr *translated = expr_translate(dcc, at, type, expr);
    if (!translated)
        dcc_fail(dcc, at, "D_ARGS_XLATOR", "translator for args[%llu] from %s to %s is not defined",
                 (unsigned long long)index->value, expr_type_name(dcc, expr), arg->translated);
    return translated;
}
