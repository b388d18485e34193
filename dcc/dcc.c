#include <xxhash.h>

#include "dcc/generate/action.h"

#define DEFAULT_STRSIZE 256

/* A source whose options have been applied. Keeping its text spares a second run of the preprocessor. */
struct prepared {
    const char *text;
    size_t option_count;
};

struct dcc *dcc_create(const struct dcc_host *host)
{
    struct dcc *dcc = must_calloc(1, sizeof *dcc);
    dcc->host = *host;
    dcc->nodes = &dcc->arena;
    type_table_init(dcc);
    return dcc;
}

void dcc_destroy(struct dcc *dcc)
{
    if (!dcc)
        return;
    library_free_all(dcc);
    generator_free(dcc->generator);
    scope_free(&dcc->script);
    scope_free(&dcc->system);
    map_free(&dcc->thread_locals);
    map_free(&dcc->clause_locals);
    map_free(&dcc->aggregations);
    map_free(&dcc->builtins);
    map_free(&dcc->kernel_enumerators);
    map_free(&dcc->prepared);
    VEC_FREE(&dcc->variables);
    type_table_free(&dcc->types);
    arena_free(&dcc->arena);
    free(dcc);
}

void dcc_refresh_settings(struct dcc *dcc)
{
    struct dcc_settings *settings = &dcc->settings;
    *settings = (struct dcc_settings){0};
    dcc->host.settings(dcc->host.context, settings);
    dcc->flags = settings->flags | dcc->now.source->flags;
    dcc->has_minimum = settings->amin && dcc_parse_attributes(settings->amin, &dcc->minimum);
    if (!settings->version || !dcc_parse_version(settings->version, &dcc->version))
        dcc->version = D_VERSION_LATEST;
    BASIC(dcc, STRING)->size = settings->strsize ? settings->strsize : DEFAULT_STRSIZE;
}

static void begin_compilation(struct dcc *dcc, const struct dcc_source *source)
{
    dcc->now = (struct compilation){
        .source = source,
        .argument_used = must_calloc(MAX(source->argc, 1), sizeof(bool)),
        .attributes = ATTRIBUTES_STABLE,
        .description_attributes = ATTRIBUTES_STABLE,
    };
    dcc_refresh_settings(dcc);
}

static void end_compilation(struct dcc *dcc)
{
    free(dcc->now.argument_used);
    VEC_FREE(&dcc->now.clauses);
    VEC_FREE(&dcc->now.actions);
    arena_free(&dcc->now.checked);
    dcc->now = (struct compilation){0};
}

static uint64_t source_key(const struct dcc *dcc)
{
    const struct span text = dcc->now.source->text;
    return XXH64(text.data, text.size, dcc->flags & DTRACE_C_CPP);
}

void dcc_apply_options(struct dcc *dcc, const struct dcc_source *source)
{
    begin_compilation(dcc, source);
    const uint64_t key = source_key(dcc);
    struct error ignored;
    const char *text =
        map_get(&dcc->prepared, key) ? NULL : source_prepare(dcc, source->text, source->path, dcc->flags, &ignored);
    if (text) {
        struct prepared *prepared = ARENA_NEW(&dcc->arena, struct prepared);
        *prepared = (struct prepared){text, pragma_apply_options(dcc, text)};
        map_put(&dcc->prepared, key, prepared);
    }
    end_compilation(dcc);
}

const char *dcc_preprocess(struct dcc *dcc, const struct dcc_source *source, struct error *err)
{
    begin_compilation(dcc, source);
    const char *const text = source_prepare(dcc, source->text, source->path, dcc->flags, err);
    end_compilation(dcc);
    return text ? text + strlen("\n") : NULL;
}

static void require_last_argument_used(struct dcc *dcc)
{
    const int last = dcc->now.source->argc - 1;
    if (last > 0 && !dcc->now.argument_used[last] && !(dcc->flags & DTRACE_C_ARGREF))
        dcc_fail(dcc, (struct position){0}, "D_MACRO_UNUSED", "extraneous argument '%s' ($%d is not referenced)",
                 dcc->now.source->argv[last], last);
}

static void compile_text_of_program(struct dcc *dcc, void *text)
{
    library_load_all(dcc);
    struct lexer lexer = lexer_open(dcc, text, NULL);
    bool is_empty;
    const struct clause *clauses = parse_program(&lexer, &is_empty);
    if (is_empty && !(dcc->flags & DTRACE_C_EMPTY))
        dcc_fail(dcc, lexer.position, "D_EMPTY", "empty D program translation unit");
    require_last_argument_used(dcc);
    pragma_finish(dcc);
    for (const struct clause *clause = clauses; clause; clause = clause->next)
        compile_clause(dcc, clauses, clause);
}

static void *keep_items(struct dcc *dcc, const void *items, size_t size)
{
    return size ? arena_memdup(&dcc->arena, items, size) : NULL;
}

static struct dcc_result take_result(struct dcc *dcc)
{
    struct dif_program *program = ARENA_NEW(&dcc->arena, struct dif_program);
    *program = (struct dif_program){
        .dialect = builtin_dialect(dcc),
        .clauses = keep_items(dcc, dcc->now.clauses.items, dcc->now.clauses.count * sizeof(struct dif_clause)),
        .clause_count = dcc->now.clauses.count,
        .variables = keep_items(dcc, dcc->variables.items, dcc->variables.count * sizeof(struct dif_variable *)),
        .variable_count = dcc->variables.count,
    };
    return (struct dcc_result){program, dcc->now.description_attributes, dcc->now.attributes};
}

bool dcc_compile(struct dcc *dcc, const struct dcc_source *source, struct dcc_result *result, struct error *err)
{
    begin_compilation(dcc, source);
    dcc->program_count++;
    const struct prepared *prepared = map_remove(&dcc->prepared, source_key(dcc));
    const char *text = prepared ? prepared->text : source_prepare(dcc, source->text, source->path, dcc->flags, err);
    dcc->now.options_to_skip = prepared ? prepared->option_count : 0;

    const bool compiled = text && dcc_try(dcc, compile_text_of_program, (void *)text);
    if (compiled)
        *result = take_result(dcc);
    else if (text)
        dcc_describe_failure(dcc, err);
    end_compilation(dcc);
    return compiled;
}
