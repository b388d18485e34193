/* args[] and locals, by the types that the host gives for the clause's probes. */
#include "dif/argument.h"
#include "dcc/check/expr.h"

#define MAX_WRAPPERS 8

static const char *description_text(struct dcc *dcc)
{
    const struct dcc_probe_desc *fields = &dcc->now.probe->description->fields;
    return arena_printf(dcc->nodes, "%s:%s:%s:%s", fields->provider, fields->module, fields->function, fields->name);
}

static _Noreturn void fail_refused(struct dcc *dcc, struct position at, const char *index, const char *why)
{
    dcc_hint(dcc, "arg0 to arg9 give the arguments as integers");
    dcc_fail(dcc, at, "D_ARGS_MULTI", "args[%s] may not be referenced for %s: %s", index, description_text(dcc), why);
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
    if (!dcc->host.probe_args(dcc->host.context, &probe->description->fields, &probe->args, cause))
        fail_refused(dcc, at, " ", cause->message);
    for (struct dcc_probe_arg *arg = probe->args.args; arg < probe->args.args + probe->args.count; arg++) {
        arg->native = arg->native ? arena_strdup(dcc->nodes, arg->native) : NULL;
        arg->translated = arg->translated ? arena_strdup(dcc->nodes, arg->translated) : NULL;
        arg->refusal = arg->refusal ? arena_strdup(dcc->nodes, arg->refusal) : NULL;
    }
    probe->has_args = true;
    return &probe->args;
}

/* ---- Small structs ---- */

/* Looks through structs that have a single member, and returns the first type that is no such wrapper. */
static struct type *unwrapped(struct dcc *dcc, struct type *type)
{
    for (int depth = 0; depth < MAX_WRAPPERS && type_is_record(type); depth++) {
        const struct member *only = type_complete(dcc, type)->members;
        if (!only || only->next || only->bit_size)
            break;
        type = only->type;
    }
    return type;
}

/* The number that stands for a struct of one word, or NULL if it only wraps a float. */
static struct type *scalar_for(struct dcc *dcc, struct type *record)
{
    struct type *scalar = unwrapped(dcc, record);
    if (type_is(scalar, TYPE_FLOAT) || !type_resolve(record)->origin.btf)
        return NULL;
    if (!type_is_scalar(scalar))
        scalar = type_standard(dcc, type_size(dcc, record) > sizeof(uint32_t) ? "uint64_t" : "uint32_t");
    struct type *type = type_new(dcc, TYPE_TYPEDEF, type_name(dcc, record), scalar);
    type->stands_for = record;
    return type;
}

struct expr *expr_as_record(struct dcc *dcc, struct expr *value)
{
    struct type *record = value->type->stands_for;
    if (!record)
        return value;
    struct expr *expr = expr_memory(dcc, expr_in_scratch(dcc, value, BASIC(dcc, ULONG), record), 0, record);
    expr->is_read_only = true;
    return expr;
}

/* ---- Values ---- */

/* `array` is DIF_VAR_ARGS or DIF_VAR_LOCALS. */
static struct expr *word_of(struct dcc *dcc, struct position at, enum dif_builtin array, struct dif_argument index)
{
    struct expr *expr = expr_new(dcc, EXPR_BUILTIN, at, BASIC(dcc, ULONG));
    expr->value = array;
    expr->left = expr_constant(dcc, at, BASIC(dcc, ULONG), dif_argument_index(index));
    return expr;
}

/* The address of a copy in scratch memory. */
static struct expr *gather(struct dcc *dcc, struct position at, enum dif_builtin array, struct dif_argument index,
                           uint64_t size)
{
    struct type *word = BASIC(dcc, ULONG);
    struct expr *scratch = expr_new(dcc, EXPR_SCRATCH, at, word);
    scratch->value = align_up(MAX(size, 1), word->size);
    struct expr *let = expr_let(dcc, scratch), *rest = expr_bound(dcc, let, word);
    for (uint64_t offset = 0; offset < size; offset += word->size) {
        struct expr *place = expr_memory(dcc, expr_bound(dcc, let, word), offset, word);
        index.word = offset / word->size;
        rest = expr_sequence(dcc, expr_assign(dcc, place, word_of(dcc, at, array, index)), rest);
    }
    return expr_let_in(let, rest);
}

static struct expr *as_scalar(struct dcc *dcc, struct expr *word, struct type *type)
{
    return type_resolve(type)->is_bool ? expr_retype(dcc, expr_narrow(dcc, word, BASIC(dcc, UCHAR)), type)
                                       : expr_narrow(dcc, word, type);
}

static struct expr *native_argument(struct dcc *dcc, struct position at, const struct dcc_probe_arg *arg)
{
    struct type *type = arg->type.btf ? type_import(dcc, arg->type) : type_from_text(dcc, at, arg->native);
    const uint64_t size = type_size(dcc, type);
    if (type_is_record(type) && size > 0 && size <= sizeof(uint64_t))
        type = scalar_for(dcc, type) ?: type;

    const struct dif_argument index = {arg->mapping, 0, arg->shape};
    struct expr *word = word_of(dcc, at, DIF_VAR_ARGS, index);
    if (type_is_scalar(type))
        return as_scalar(dcc, word, type);
    /* An array that a provider spells out is a pointer, as in C. One from the types is a vector. */
    if (!type_is_by_reference(type) || type_is(type, TYPE_STRING) || (type_is(type, TYPE_ARRAY) && !arg->type.btf))
        return expr_retype(dcc, word, type);
    if (!arg->type.btf && size > sizeof(uint64_t))
        dcc_fail(dcc, at, "D_ARGS_TYPE", "args[%u] is of type %s, which is not passed in one register", arg->mapping,
                 type_name(dcc, type));
    return expr_memory(dcc, size > DIF_ARGUMENT_MAX_COPIED ? word : gather(dcc, at, DIF_VAR_ARGS, index, size), 0,
                       type);
}

struct expr *check_probe_argument(struct dcc *dcc, const struct node *node)
{
    const struct position at = node->position;
    const struct member signature = {.type = BASIC(dcc, INT)};
    const struct expr *index = check_list(dcc, node->list);
    check_keys(dcc, at, "args", &signature, index);
    if (!expr_is_integer_constant(index))
        check_fail_argument(dcc, "D_PROTO_ARG", "args[ ]", 1, "integer constant", index);
    const struct dcc_probe_args *args = probe_arguments(dcc, at);
    if (index->value >= args->count)
        dcc_fail(dcc, at, "D_ARGS_IDX", "index %lld is out of range for %s args[ ]", (long long)index->value,
                 description_text(dcc));

    const struct dcc_probe_arg *arg = &args->args[index->value];
    if (arg->refusal)
        fail_refused(dcc, at, arena_printf(dcc->nodes, "%u", (unsigned)index->value), arg->refusal);
    struct expr *expr = native_argument(dcc, at, arg);
    expr->is_read_only = true;
    if (!arg->translated)
        return expr;
    struct type *type = type_from_text(dcc, at, arg->translated);
    if (expr_is_assignable(type, expr))
        return expr_convert_assigned(dcc, type, expr);
    struct expr *translated = expr_translate(dcc, at, type, expr);
    if (!translated)
        dcc_fail(dcc, at, "D_ARGS_XLATOR", "translator for args[%llu] from %s to %s is not defined",
                 (unsigned long long)index->value, expr_type_name(dcc, expr), arg->translated);
    return translated;
}

/* ---- Local variables ---- */

bool check_names_local(struct dcc *dcc, const struct node *node)
{
    const struct node *const base = node->left;
    return node->kind == NODE_MEMBER && node->op != TOKEN_ARROW && base->kind == NODE_NAME &&
           base->op == TOKEN_IDENTIFIER && streq(base->text, "locals") && name_is_unknown(dcc, base);
}

struct expr *check_local(struct dcc *dcc, const struct node *node, bool in_memory)
{
    const struct position at = node->position;
    struct dcc_local local;
    if (!dcc->now.probe || !dcc->host.local)
        dcc_fail(dcc, at, "D_ARGS_NONE", "locals may not be referenced outside of a probe clause");
    if (!dcc->host.local(dcc->host.context, &dcc->now.probe->description->fields, node->text, &local,
                         &dcc->types.cause))
        dcc_fail(dcc, at, "D_IDENT_UNDEF", "locals.%s may not be referenced for %s: %s", node->text,
                 description_text(dcc), dcc->types.cause.message);

    struct type *const type = local.shape ? type_import(dcc, local.type) : type_standard(dcc, "int64_t");
    const uint64_t size = type_size(dcc, type);
    struct dif_argument index = {local.handle, 0, local.shape};
    struct expr *expr = word_of(dcc, at, DIF_VAR_LOCALS, index);
    if (in_memory || size > DIF_ARGUMENT_MAX_COPIED || !size) {
        index.word = DIF_LOCAL_ADDRESS;
        expr = expr_memory(dcc, word_of(dcc, at, DIF_VAR_LOCALS, index), 0, type);
    } else if (type_is_scalar(type)) {
        expr = as_scalar(dcc, expr, type);
    } else if (type_is_by_reference(type)) {
        expr = expr_memory(dcc, gather(dcc, at, DIF_VAR_LOCALS, index, size), 0, type);
    } else {
        expr = expr_retype(dcc, expr, type);
    }
    expr->is_read_only = true;
    return expr;
}
