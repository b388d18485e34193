/* Control lines: the preprocessor's line marks, #error, and #pragma D. */
#include <ctype.h>

#include "dcc/parse/syntax.h"

#define MAX_WORDS 8

struct control_line {
    struct position position;
    const char *words[MAX_WORDS];
    size_t count; /* may be more than are kept */
    const char *end;
};

/* An attribute or a binding, for an identifier that may be declared after it. */
struct pending_pragma {
    struct pending_pragma *next;
    struct position position;
    const char *name;
    bool has_attributes;
    dtrace_attribute_t attributes;
};

/* ---- Words ---- */

/* Stops at a comment that goes on past the line's end, which is the lexer's to skip. */
static const char *skip_blanks(const char *at, const char *line_end)
{
    for (;;) {
        const char *close = starts_with(at, "/*") ? memmem(at + 2, line_end - at - 2, "*/", 2) : NULL;
        if (close)
            at = close + 2;
        else if (at < line_end && isspace((unsigned char)*at))
            at++;
        else
            return at;
    }
}

static bool ends_words(const char *at, const char *line_end)
{
    return at == line_end || starts_with(at, "/*") || starts_with(at, "//");
}

/* Quotes keep blanks in a word, and are dropped. */
static const char *read_word(struct dcc *dcc, const char **cursor, const char *line_end)
{
    const char *end = *cursor;
    for (bool quoted = false; end < line_end && (quoted || !(isspace((unsigned char)*end) || starts_with(end, "/*")));
         end++)
        quoted ^= *end == '"';
    char *word = arena_alloc(&dcc->arena, end - *cursor + 1), *out = word;
    for (; *cursor < end; ++*cursor) {
        if (**cursor != '"')
            *out++ = **cursor;
    }
    return word;
}

static struct control_line read_line(struct dcc *dcc, struct position position)
{
    struct control_line line = {.position = position};
    const char *line_end = strchrnul(position.at, '\n'), *at = skip_blanks(position.at + 1, line_end);
    for (; !ends_words(at, line_end); at = skip_blanks(at, line_end)) {
        const char *word = read_word(dcc, &at, line_end);
        if (line.count < MAX_WORDS)
            line.words[line.count] = word;
        line.count++;
    }
    line.end = at;
    return line;
}

static bool word_is(const struct control_line *line, size_t index, const char *word)
{
    return index < line->count && streq(line->words[index], word);
}

static _Noreturn void fail_malformed(struct dcc *dcc, const struct control_line *line, const char *usage)
{
    dcc_fail(dcc, line->position, "D_PRAGMA_MALFORM", "malformed #pragma %s %s", line->words[2], usage);
}

/* ---- #pragma D option ---- */

static bool is_option(const struct control_line *line)
{
    return word_is(line, 0, "pragma") && word_is(line, 1, "D") && word_is(line, 2, "option");
}

static bool set_option(struct dcc *dcc, const char *setting, struct error *err)
{
    const char *equals = strchr(setting, '=');
    const char *name = equals ? arena_strndup(&dcc->arena, setting, equals - setting) : setting;
    if (!dcc->host.set_option)
        return error_set(err, "Invalid option name");
    if (!dcc->host.set_option(dcc->host.context, name, equals ? equals + 1 : NULL, err))
        return false;
    dcc_refresh_settings(dcc);
    return true;
}

static void obey_option(struct dcc *dcc, const struct control_line *line)
{
    if (line->count != 4)
        fail_malformed(dcc, line, "<option>=<val>");
    struct error err;
    if (dcc->now.options_to_skip && !dcc->now.in_library)
        dcc->now.options_to_skip--;
    else if (!set_option(dcc, line->words[3], &err))
        dcc_fail(dcc, line->position, "D_PRAGMA_OPTSET", "%s", err.message);
}

/* Past a comment, a literal or one other byte. */
static const char *skip_element(const char *at)
{
    if (starts_with(at, "/*")) {
        const char *close = strstr(at + 2, "*/");
        return close ? close + 2 : strchr(at, '\0');
    }
    if (starts_with(at, "//"))
        return strchrnul(at, '\n');
    if (*at != '"' && *at != '\'')
        return at + 1;
    const char quote = *at++;
    for (; *at && *at != quote && *at != '\n'; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at == quote);
}

size_t pragma_apply_options(struct dcc *dcc, const char *text)
{
    size_t count = 0;
    for (const char *at = text; *at;) {
        const char *mark = *at == '\n' ? at + 1 + strspn(at + 1, " \t\f\v") : at;
        if (mark == at || *mark != '#') {
            at = skip_element(at);
            continue;
        }
        const struct control_line line = read_line(dcc, (struct position){.at = mark});
        struct error ignored;
        if (is_option(&line) && (line.count != 4 || !set_option(dcc, line.words[3], &ignored)))
            break;
        count += is_option(&line);
        at = line.end;
    }
    return count;
}

/* ---- The other pragmas ---- */

static struct pending_pragma *defer(struct dcc *dcc, const struct control_line *line)
{
    struct pending_pragma *pragma = ARENA_NEW(&dcc->arena, struct pending_pragma);
    *pragma =
        (struct pending_pragma){.next = dcc->now.pending_pragmas, .position = line->position, .name = line->words[4]};
    dcc->now.pending_pragmas = pragma;
    return pragma;
}

static void obey_attributes(struct dcc *dcc, const struct control_line *line)
{
    dtrace_attribute_t attributes;
    const bool of_provider = line->count == 7 && word_is(line, 4, "provider");
    if (line->count != 5 && !of_provider)
        fail_malformed(dcc, line, "<attributes> <ident>");
    if (!dcc_parse_attributes(line->words[3], &attributes))
        dcc_fail(dcc, line->position, "D_PRAGMA_INVAL", "invalid attributes specified by #pragma attributes");
    if (of_provider) /* a stapsdt note has no room for them */
        return;
    struct pending_pragma *pragma = defer(dcc, line);
    pragma->has_attributes = true;
    pragma->attributes = attributes;
}

static void obey_binding(struct dcc *dcc, const struct control_line *line)
{
    if (line->count != 5)
        fail_malformed(dcc, line, "\"version\" <ident>");
    if (!dcc_version_is_known(line->words[3]))
        dcc_fail(dcc, line->position, "D_PRAGMA_INVAL", "invalid version string specified by #pragma binding");
    defer(dcc, line);
}

static void obey_dependency(struct dcc *dcc, const struct control_line *line)
{
    if (line->count != 5)
        fail_malformed(dcc, line, "<class> <name>");
    const char *name = line->words[4];
    if (word_is(line, 3, "library")) {
        library_depend(dcc, line->position, name);
        return;
    }
    const bool on_provider = word_is(line, 3, "provider");
    if (!on_provider && !word_is(line, 3, "module"))
        dcc_fail(dcc, line->position, "D_PRAGMA_INVAL", "invalid class %s specified by #pragma depends_on",
                 line->words[3]);
    const struct dcc_probe_desc probes = {on_provider ? name : "", on_provider ? "" : name, "", "", 0};
    dtrace_attribute_t attributes = ATTRIBUTES_STABLE;
    struct error ignored = {0};
    if (!dcc->host.match || dcc->host.match(dcc->host.context, &probes, &attributes, &ignored) != DCC_MATCH_SOME)
        dcc_fail(dcc, line->position, "D_PRAGMA_DEPEND", "program requires %s %s", line->words[3], name);
}

static _Noreturn void obey_error(struct dcc *dcc, const struct control_line *line)
{
    const char *message = strstr(line->position.at, "error") + strlen("error");
    dcc_fail(dcc, line->position, "D_PRAGERR", "#error:%.*s", (int)(line->end - message), message);
}

static void obey_pragma(struct dcc *dcc, const struct control_line *line)
{
    if (is_option(line))
        obey_option(dcc, line);
    else if (word_is(line, 2, "attributes"))
        obey_attributes(dcc, line);
    else if (word_is(line, 2, "binding"))
        obey_binding(dcc, line);
    else if (word_is(line, 2, "depends_on"))
        obey_dependency(dcc, line);
    else if (word_is(line, 2, "error"))
        obey_error(dcc, line);
    else if (!word_is(line, 2, "ident") && !word_is(line, 2, "line"))
        dcc_fail(dcc, line->position, "D_PRAGMA_INVAL", "invalid D pragma: %s", line->count > 2 ? line->words[2] : "");
}

void pragma_finish(struct dcc *dcc)
{
    for (const struct pending_pragma *pragma = dcc->now.pending_pragmas; pragma; pragma = pragma->next) {
        struct identifier *identifier = map_get_name(&dcc->script.identifiers, pragma->name);
        if (!identifier)
            dcc_fail(dcc, pragma->position, "D_PRAGMA_UNUSED", "unused #pragma %s: %s is not declared",
                     pragma->has_attributes ? "attributes" : "binding", pragma->name);
        if (pragma->has_attributes)
            identifier->attributes = pragma->attributes;
    }
    dcc->now.pending_pragmas = NULL;
}

/* ---- Lines ---- */

/* The preprocessor reads the program itself as "<stdin>". */
static void obey_line_mark(struct lexer *lexer, const struct control_line *line, size_t first)
{
    if (first >= line->count || !isdigit((unsigned char)*line->words[first]))
        dcc_fail(lexer->dcc, line->position, "D_PRAGMA_MALFORM", "malformed #line <line> [ [\"file\"] state ]");
    lexer->position.line = strtoul(line->words[first], NULL, 10) - 1;
    if (first + 1 < line->count)
        lexer->position.file = streq(line->words[first + 1], "<stdin>") ? NULL : line->words[first + 1];
}

void pragma_obey(struct lexer *lexer)
{
    static const char *const for_cpp[] = {"define", "undef", "include", "if",   "ifdef",
                                          "ifndef", "elif",  "else",    "endif"};
    struct dcc *dcc = lexer->dcc;
    const struct control_line line = read_line(dcc, lexer->position);
    lexer->position.at = line.end;
    if (line.count == 0 || word_is(&line, 0, "ident"))
        return;
    if (word_is(&line, 0, "line") || isdigit((unsigned char)*line.words[0])) {
        obey_line_mark(lexer, &line, word_is(&line, 0, "line"));
    } else if (word_is(&line, 0, "error")) {
        obey_error(dcc, &line);
    } else if (!word_is(&line, 0, "pragma")) {
        for (size_t i = 0; i < ARRAY_LEN(for_cpp); i++) {
            if (word_is(&line, 0, for_cpp[i]))
                dcc_hint(dcc, "the flag -C runs the C preprocessor");
        }
        dcc_fail(dcc, line.position, "D_PRAGCTL_INVAL", "invalid control directive: #%s", line.words[0]);
    } else if (word_is(&line, 1, "D")) {
        obey_pragma(dcc, &line);
    }
}
