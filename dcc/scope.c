/* Finding what a name stands for. */
#include <ctype.h>

#include "dcc/check/expr.h"

static bool names_process(const char *scope)
{
    if (!starts_with(scope, "pid"))
        return false;
    const char *end = scope + strlen("pid");
    while (isdigit((unsigned char)*end))
        end++;
    return *end == '\0' || *end == '`';
}

struct scoped_name scoped_name_split(struct dcc *dcc, const char *text)
{
    const char *mark = strrchr(text, '`');
    if (!mark)
        return (struct scoped_name){.name = text};
    const bool doubled = mark > text && mark[-1] == '`';
    const char *scope = arena_strndup(dcc->nodes, text, mark - text - doubled);
    if (streq(scope, "D") || streq(scope, "C"))
        return (struct scoped_name){.name = mark + 1};
    const bool user = doubled || names_process(scope);
    if (streq(scope, "pid") || starts_with(scope, "pid`")) /* with no number, $target */
        scope += strlen("pid") + (scope[strlen("pid")] == '`');
    return (struct scoped_name){scope, mark + 1, user};
}

struct scope *scope_current(struct dcc *dcc)
{
    return dcc->in_system_library ? &dcc->system : &dcc->script;
}

void scope_free(struct scope *scope)
{
    map_free(&scope->identifiers);
    map_free(&scope->typedefs);
    map_free(&scope->tags);
    map_free(&scope->externs);
    map_free(&scope->translators);
}

static void *find(struct dcc *dcc, struct position at, const struct map *script, const struct map *system,
                  const char *prefix, const char *name)
{
    void *found = dcc->in_system_library ? NULL : map_get_name(script, name);
    if (found)
        return found;
    library_require(dcc, at, prefix, name);
    return map_get_name(system, name);
}

struct identifier *scope_find_global(struct dcc *dcc, struct position at, const char *name)
{
    return find(dcc, at, &dcc->script.identifiers, &dcc->system.identifiers, "", name);
}

struct type *scope_find_extern(struct dcc *dcc, struct position at, const char *name)
{
    return find(dcc, at, &dcc->script.externs, &dcc->system.externs, "extern ", name);
}

struct type *scope_find_tag(struct dcc *dcc, struct position at, const char *name)
{
    struct type *type = find(dcc, at, &dcc->script.tags, &dcc->system.tags, "", name);
    /* What a library only mentions, the script is free to define. */
    const bool is_only_mentioned = type && !dcc->in_system_library && type == map_get_name(&dcc->system.tags, name) &&
                                   (type->incomplete || type->origin.btf);
    return is_only_mentioned ? NULL : type;
}

struct type *scope_find_declared_typedef(struct dcc *dcc, struct position at, const char *name)
{
    struct type *type = map_get_name(&scope_current(dcc)->typedefs, name);
    if (type || map_get_name(&scope_current(dcc)->identifiers, name))
        return type;
    type = type_standard(dcc, name);
    return type ? type : find(dcc, at, &dcc->script.typedefs, &dcc->system.typedefs, "typedef ", name);
}

struct type *scope_find_typedef(struct dcc *dcc, struct position at, const char *name)
{
    const struct scoped_name parts = scoped_name_split(dcc, name);
    dcc->types.cause.message[0] = '\0';
    if (parts.scope)
        return type_from_host(dcc, parts.scope, parts.name, DCC_TYPE_PLAIN, parts.user);
    for (size_t i = 0; parts.name != name && i <= BASIC_STRING; i++) {
        if (streq(dcc->types.basic[i].name, parts.name))
            return &dcc->types.basic[i];
    }
    struct type *type = scope_find_declared_typedef(dcc, at, parts.name);
    if (type || builtin_find(dcc, parts.name) || scope_find_global(dcc, at, parts.name))
        return type;
    return type_from_host(dcc, "", parts.name, DCC_TYPE_PLAIN, false);
}

static struct map *variables_of(struct dcc *dcc, enum token_kind scope)
{
    if (scope == TOKEN_SELF)
        return &dcc->thread_locals;
    return scope == TOKEN_THIS ? &dcc->clause_locals : &scope_current(dcc)->identifiers;
}

struct identifier *scope_find_variable(struct dcc *dcc, struct position at, enum token_kind scope, const char *name)
{
    if (scope == TOKEN_SELF || scope == TOKEN_THIS)
        return map_get_name(variables_of(dcc, scope), name);
    return scope_find_global(dcc, at, name);
}

const char *scope_prefix(enum token_kind scope)
{
    return scope == TOKEN_SELF ? "self->" : scope == TOKEN_THIS ? "this->" : "";
}

struct identifier *identifier_new(struct dcc *dcc, enum identifier_kind kind, const char *name, struct type *type)
{
    struct identifier *identifier = ARENA_NEW(&dcc->arena, struct identifier);
    *identifier = (struct identifier){.kind = kind,
                                      .name = arena_strdup(&dcc->arena, name),
                                      .type = type,
                                      .attributes = ATTRIBUTES_STABLE,
                                      .is_system = dcc->in_system_library};
    return identifier;
}

struct identifier *scope_add_variable(struct dcc *dcc, enum token_kind scope, const char *name, struct type *type,
                                      struct member *keys)
{
    struct identifier *identifier = identifier_new(dcc, IDENTIFIER_VARIABLE, name, type);
    identifier->keys = keys;
    identifier->variable = (struct dif_variable){
        .name = identifier->name,
        .id = DIF_VAR_USER + dcc->variables.count,
        .scope = scope == TOKEN_SELF   ? DIF_SCOPE_THREAD
                 : scope == TOKEN_THIS ? DIF_SCOPE_CLAUSE
                                       : DIF_SCOPE_GLOBAL,
        .associative = keys,
        .type = type_of_value(dcc, type),
    };
    VEC_PUSH(&dcc->variables, &identifier->variable);
    map_put_name(variables_of(dcc, scope), identifier->name, identifier);
    return identifier;
}

struct type *type_from_text(struct dcc *dcc, struct position use, const char *text)
{
    struct type *type = map_get_name(&dcc->types.spelt, text);
    if (type)
        return type;
    const char *source = arena_printf(&dcc->arena, "\n%s", text);
    const struct viewpoint outer = viewpoint_enter(dcc, use, true);
    dcc->nodes = &dcc->arena;
    struct lexer lexer = lexer_open(dcc, source, NULL);
    type = parse_type_name(&lexer);
    lexer_expect(&lexer, TOKEN_END);
    viewpoint_restore(dcc, outer);
    map_put_name(&dcc->types.spelt, source + 1, type);
    return type;
}
