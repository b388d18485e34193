/*
 * D libraries. Those of -L are compiled whole before the script, as a part of it.
 *
 * The system's are only skimmed, into an index of what each declaration defines, and a declaration is compiled when a
 * script first asks for that. So a script pays for what it uses, and one that needs no kernel type reads none. The
 * keys are "NAME" for an inline or an enumerator, "struct NAME", "typedef NAME", "extern NAME", and "translator struct
 * NAME" for those to NAME_t.
 */
#include <dirent.h>
#include <unistd.h>

#include "base/file.h"
#include "dcc/parse/syntax.h"

struct declaration {
    struct position position;
    bool is_taken;
};

struct index_entry {
    struct index_entry *next;
    struct declaration *declaration;
};

enum library_state {
    LIBRARY_LOADING,
    LIBRARY_LOADED,
    LIBRARY_SKIPPED, /* something that it depends on is missing */
};

struct library {
    const char *path;
    enum library_state state;
};

struct libraries {
    struct map index; /* struct index_entry */
    bool is_indexed;
    struct map loaded; /* struct library, by file name: the first folder that has a name wins */
};

struct viewpoint viewpoint_enter(struct dcc *dcc, struct position use, bool is_system)
{
    const struct viewpoint outer = {dcc->in_system_library, dcc->now.bindings, dcc->nodes};
    if (is_system && !dcc->in_system_library)
        dcc->now.use = use;
    dcc->in_system_library = is_system;
    dcc->now.bindings = NULL;
    return outer;
}

void viewpoint_restore(struct dcc *dcc, struct viewpoint outer)
{
    dcc->in_system_library = outer.in_system_library;
    dcc->now.bindings = outer.bindings;
    dcc->nodes = outer.nodes;
}

static struct libraries *libraries_of(struct dcc *dcc)
{
    if (!dcc->libraries)
        dcc->libraries = ARENA_NEW(&dcc->arena, struct libraries);
    return dcc->libraries;
}

void library_free_all(struct dcc *dcc)
{
    map_free(&libraries_of(dcc)->index);
    map_free(&libraries_of(dcc)->loaded);
}

/* ---- Files ---- */

static int is_library(const struct dirent *entry)
{
    return ends_with(entry->d_name, ".d") && entry->d_name[0] != '.';
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* Sorted, and ended by NULL. A folder that cannot be read has none. */
static const char **list_libraries(struct dcc *dcc, const char *folder)
{
    struct dirent **entries = NULL;
    const int found = scandir(folder, &entries, is_library, by_name), count = MAX(found, 0);
    const char **names = ARENA_ARRAY(&dcc->arena, const char *, count + 1);
    for (int i = 0; i < count; i++) {
        names[i] = arena_strdup(&dcc->arena, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return names;
}

static struct lexer open_library(struct dcc *dcc, const char *path)
{
    struct span contents;
    struct error err;
    const char *text = NULL;
    if (file_map(path, &contents, &err)) {
        text = source_prepare(dcc, contents, path, 0, &err);
        file_unmap(&contents);
    }
    if (!text)
        dcc_fail(dcc, (struct position){.file = path}, "D_UNKNOWN", "%s", err.message);
    return lexer_open(dcc, text, path);
}

/* ---- The system's libraries ---- */

static void add_key(struct dcc *dcc, const char *prefix, const char *name, struct declaration *declaration)
{
    struct map *index = &dcc->libraries->index;
    const char *key = arena_printf(&dcc->arena, "%s%s", prefix, name);
    struct index_entry *entry = ARENA_NEW(&dcc->arena, struct index_entry);
    *entry = (struct index_entry){map_get_name(index, key), declaration};
    map_put_name(index, key, entry);
}

/* The name that it declares is its last one outside brackets, before any '='. */
static void index_declaration(struct dcc *dcc, struct lexer *lexer)
{
    struct declaration *declaration = ARENA_NEW(&dcc->arena, struct declaration);
    const struct token first = *lexer_peek(lexer);
    declaration->position = first.position;
    struct token before = {0}, last = {0};
    const char *name = NULL, *output = NULL;
    bool is_defining = false, in_enum = false;
    for (int depth = 0; depth > 0 || last.kind != TOKEN_SEMICOLON;) {
        if (lexer_at(lexer, TOKEN_END))
            lexer_syntax_error(lexer);
        const struct token token = lexer_next(lexer);
        if (token.kind == TOKEN_OPEN_BRACE) {
            in_enum = last.kind == TOKEN_ENUM || before.kind == TOKEN_ENUM;
            if (before.kind >= TOKEN_STRUCT && before.kind <= TOKEN_ENUM)
                add_key(dcc, arena_printf(&dcc->arena, "%s ", before.text), last.text, declaration);
        }
        in_enum &= token.kind != TOKEN_CLOSE_BRACE;
        depth += token.kind == TOKEN_OPEN_BRACE || token.kind == TOKEN_OPEN_BRACKET;
        depth -= token.kind == TOKEN_CLOSE_BRACE || token.kind == TOKEN_CLOSE_BRACKET;
        is_defining |= depth == 0 && token.kind == TOKEN_ASSIGN;
        if (token.kind == TOKEN_IDENTIFIER && in_enum && (last.kind == TOKEN_OPEN_BRACE || last.kind == TOKEN_COMMA))
            add_key(dcc, "", token.text, declaration);
        if (token.kind == TOKEN_IDENTIFIER && depth == 0 && !is_defining)
            name = token.text;
        output = output ?: name;
        before = last;
        last = token;
    }
    if (first.kind == TOKEN_TRANSLATOR && output)
        add_key(dcc, "translator struct ",
                arena_strndup(&dcc->arena, output, strlen(output) - (ends_with(output, "_t") ? 2 : 0)), declaration);
    else if (name && (first.kind == TOKEN_INLINE || first.kind == TOKEN_TYPEDEF || first.kind == TOKEN_EXTERN))
        add_key(dcc,
                first.kind == TOKEN_INLINE    ? ""
                : first.kind == TOKEN_TYPEDEF ? "typedef "
                                              : "extern ",
                name, declaration);
}

static const struct map *system_index(struct dcc *dcc)
{
    struct libraries *libraries = libraries_of(dcc);
    const char *folder = dcc->settings.system_library_dir;
    if (libraries->is_indexed || !folder || (dcc->flags & DTRACE_C_NOLIBS))
        return &libraries->index;
    libraries->is_indexed = true;
    struct arena *const nodes = dcc->nodes;
    dcc->nodes = &dcc->arena;
    for (const char **name = list_libraries(dcc, folder); *name; name++) {
        struct lexer lexer = open_library(dcc, arena_printf(&dcc->arena, "%s/%s", folder, *name));
        lexer.skimming = true;
        while (!lexer_at(&lexer, TOKEN_END))
            index_declaration(dcc, &lexer);
    }
    dcc->nodes = nodes;
    return &libraries->index;
}

static void compile_declaration(struct dcc *dcc, struct position use, struct declaration *declaration)
{
    struct lexer lexer = {.dcc = dcc, .position = declaration->position, .skimming = true};
    const struct viewpoint outer = viewpoint_enter(dcc, use, true);
    dcc->nodes = &dcc->arena;
    declaration->is_taken = true;
    parse_definition(&lexer);
    viewpoint_restore(dcc, outer);
}

void library_require(struct dcc *dcc, struct position use, const char *prefix, const char *name)
{
    char key[128];
    if (snprintf(key, sizeof key, "%s%s", prefix, name) >= (int)sizeof key)
        return;
    for (const struct index_entry *entry = map_get_name(system_index(dcc), key); entry; entry = entry->next) {
        if (!entry->declaration->is_taken)
            compile_declaration(dcc, use, entry->declaration);
    }
}

void library_offer_names(struct dcc *dcc, struct suggestion *suggestion)
{
    MAP_FOREACH (entry, system_index(dcc)) {
        if (!strchr(entry->name, ' '))
            suggestion_offer(suggestion, entry->name);
    }
}

/* ---- The libraries of -L ---- */

static void compile_library(struct dcc *dcc, void *argument)
{
    const struct library *library = argument;
    struct lexer lexer = open_library(dcc, library->path);
    bool is_empty;
    const struct clause *clause = parse_program(&lexer, &is_empty);
    if (clause)
        dcc_fail(dcc, clause->descriptions->position, "D_SYNTAX", "a library may not contain probe clauses");
}

static const struct library *load_library(struct dcc *dcc, const char *folder, const char *name)
{
    struct library *library = map_get_name(&libraries_of(dcc)->loaded, name);
    if (library)
        return library;
    library = ARENA_NEW(&dcc->arena, struct library);
    library->path = arena_printf(&dcc->arena, "%s/%s", folder, name);
    map_put_name(&dcc->libraries->loaded, name, library);

    const bool was_in_library = dcc->now.in_library;
    struct pending_pragma *const pending = dcc->now.pending_pragmas;
    dcc->now.in_library = true;
    library->state = dcc_try(dcc, compile_library, library) ? LIBRARY_LOADED : LIBRARY_SKIPPED;
    dcc->now.in_library = was_in_library;
    if (library->state == LIBRARY_SKIPPED && !streq(dcc->diagnostic.tag, "D_PRAGMA_DEPEND"))
        dcc_rethrow(dcc);
    if (library->state == LIBRARY_SKIPPED)
        dcc->now.pending_pragmas = pending;
    return library;
}

void library_load_all(struct dcc *dcc)
{
    for (size_t i = 0; i < dcc->settings.library_dirs.count && !(dcc->flags & DTRACE_C_NOLIBS); i++) {
        const char *folder = dcc->settings.library_dirs.items[i];
        for (const char **name = list_libraries(dcc, folder); *name; name++)
            load_library(dcc, folder, *name);
    }
}

static bool folder_has(struct dcc *dcc, const char *folder, const char *name)
{
    return folder && !strchr(name, '/') && access(arena_printf(&dcc->arena, "%s/%s", folder, name), F_OK) == 0;
}

void library_depend(struct dcc *dcc, struct position at, const char *name)
{
    if (!dcc->now.in_library)
        dcc_fail(dcc, at, "D_PRAGMA_DEPEND", "main program may not explicitly depend on a library");
    const struct library *library = NULL;
    dcc_enter(dcc, at);
    for (size_t i = 0; !library && i < dcc->settings.library_dirs.count; i++) {
        if (folder_has(dcc, dcc->settings.library_dirs.items[i], name))
            library = load_library(dcc, dcc->settings.library_dirs.items[i], name);
    }
    dcc_leave(dcc);
    if (library && library->state == LIBRARY_LOADING)
        dcc_fail(dcc, at, "D_PRAGMA_INVAL", "library %s depends on itself", name);
    if (library ? library->state == LIBRARY_SKIPPED : !folder_has(dcc, dcc->settings.system_library_dir, name))
        dcc_fail(dcc, at, "D_PRAGMA_DEPEND", "program requires library %s", name);
}
