/* The symbols of the kernel and of processes, which only the host knows. */
#include "dcc/check/expr.h"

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
    declared = name.user ? NULL : scope_find_extern(dcc, at, name.name);
    return declared ? declared : integer_of_size(dcc, symbol->size);
}

static struct expr *through_builtin(struct dcc *dcc, const char *name, struct expr *address)
{
    const struct builtin *const builtin = builtin_find(dcc, name);
    if (!builtin)
        return address;
    struct expr *call = expr_new(dcc, EXPR_CALL, address->position, BASIC(dcc, ULONG));
    call->value = builtin->id;
    call->list = address;
    return call;
}

static struct expr *symbol_address(struct dcc *dcc, struct position at, const struct dcc_symbol *symbol)
{
    struct expr *address = expr_constant(dcc, at, BASIC(dcc, ULONG), symbol->address);
    if (symbol->late)
        address = through_builtin(dcc, "__module_address", address);
    return symbol->per_cpu ? through_builtin(dcc, "percpu", address) : address;
}

struct identifier *symbol_stand_in(struct dcc *dcc, const struct node *node)
{
    const struct scoped_name name = scoped_name_split(dcc, node->text);
    struct identifier *const stand_in =
        name.user || *name.scope
            ? NULL
            : scope_find_global(dcc, node->position, arena_printf(dcc->nodes, "__absent_%s", name.name));
    return stand_in && dcc->host.symbol &&
                   !dcc->host.symbol(dcc->host.context, "", name.name, false, &(struct dcc_symbol){0},
                                     &dcc->types.cause)
               ? stand_in
               : NULL;
}

struct expr *check_symbol(struct dcc *dcc, const struct node *node, bool needs_type)
{
    const struct position at = node->position;
    const struct scoped_name name = scoped_name_split(dcc, node->text);
    const struct identifier *const stand_in = symbol_stand_in(dcc, node);
    if (stand_in && !stand_in->keys)
        return expand_inline(dcc, at, stand_in, NULL);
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
