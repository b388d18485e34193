/*
 * USDT providers: their definitions, and the header that -h makes of them.
 *
 * The header stands alone. Each probe is a nop with a .note.stapsdt note, and each semaphore a weak hidden variable, so
 * any number of objects may include it and nothing is left for -G to add.
 */
#include <ctype.h>

#include "dcc/parse/syntax.h"

/* An asm statement takes at most 30 operands, and readers of the notes expect no more than 12. */
#define MAX_PROBE_PARAMETERS 12

/* ---- Definitions ---- */

static struct member *parse_prototype(struct lexer *lexer)
{
    lexer_expect(lexer, TOKEN_OPEN_PAREN);
    struct member *parameters = parse_parameters(lexer, PARAMETERS_OF_PROBE);
    lexer_expect(lexer, TOKEN_CLOSE_PAREN);
    return parameters;
}

static void check_parameters(struct dcc *dcc, const struct token *name, const struct member *parameter)
{
    for (size_t number = 1; parameter; parameter = parameter->next, number++) {
        if (number > MAX_PROBE_PARAMETERS)
            dcc_fail(dcc, name->position, "D_PROV_PRARGLEN", "probe %s has more than the limit of %d parameters",
                     name->text, MAX_PROBE_PARAMETERS);
        const struct type *type = type_resolve(parameter->type);
        if (type_is_record(parameter->type) || (type->kind == TYPE_FLOAT && type->size > sizeof(uint64_t)))
            dcc_fail(dcc, name->position, "D_PROV_PRARGTYPE",
                     "probe %s parameter #%zu must be a number or a pointer, not %s", name->text, number,
                     type_name(dcc, parameter->type));
    }
}

static void parse_probe(struct lexer *lexer, struct dcc_provider *provider)
{
    struct dcc *dcc = lexer->dcc;
    if (!lexer_at(lexer, TOKEN_IDENTIFIER) || !streq(lexer->token.text, "probe"))
        lexer_syntax_error(lexer);
    lexer_next(lexer);
    const struct token name = lexer_expect_word(lexer);
    if (!name_is_plain(name.text) || strlen(name.text) >= DTRACE_NAMELEN)
        dcc_fail(dcc, name.position, "D_PROV_BADNAME", "probe name must be an identifier of at most %d characters: %s",
                 DTRACE_NAMELEN - 1, name.text);
    struct provider_probe *probe = ARENA_NEW(&dcc->arena, struct provider_probe);
    *probe = (struct provider_probe){.name = name.text, .parameters = parse_prototype(lexer)};
    if (lexer_accept(lexer, TOKEN_COLON)) /* a note has no room for translated types */
        parse_prototype(lexer);
    lexer_expect(lexer, TOKEN_SEMICOLON);
    check_parameters(dcc, &name, probe->parameters);

    struct provider_probe **link = &provider->probes;
    for (; *link; link = &(*link)->next) {
        if (streq((*link)->name, probe->name))
            dcc_fail(dcc, name.position, "D_PROV_PRDUP", "probe %s:::%s is already defined", provider->name, name.text);
    }
    *link = probe;
}

void parse_provider(struct lexer *lexer)
{
    struct dcc *dcc = lexer->dcc;
    lexer_next(lexer);
    const struct token name = lexer_expect(lexer, TOKEN_IDENTIFIER);
    const size_t length = strlen(name.text);
    if (!name_is_plain(name.text) || length == 0 || length >= DTRACE_PROVNAMELEN)
        dcc_fail(dcc, name.position, "D_PROV_BADNAME",
                 "provider name must be an identifier of at most %d characters: %s", DTRACE_PROVNAMELEN - 1, name.text);
    if (isdigit((unsigned char)name.text[length - 1]))
        dcc_fail(dcc, name.position, "D_PROV_BADNAME", "provider name may not end with a digit: %s", name.text);

    struct dcc_provider **link = &dcc->providers;
    while (*link && !streq((*link)->name, name.text))
        link = &(*link)->next;
    if (!*link) {
        *link = ARENA_NEW(&dcc->arena, struct dcc_provider);
        (*link)->name = name.text;
    }
    lexer_expect(lexer, TOKEN_OPEN_BRACE);
    while (!lexer_accept(lexer, TOKEN_CLOSE_BRACE))
        parse_probe(lexer, *link);
    lexer_expect(lexer, TOKEN_SEMICOLON);
}

/* ---- The header ---- */

static const char preamble[] =
    "#ifndef VDTRACE_PROBE\n"
    "#ifdef __LP64__\n"
    "#define VDTRACE_WORD \"8\"\n"
    "#else\n"
    "#define VDTRACE_WORD \"4\"\n"
    "#endif\n"
    "#define VDTRACE_SEMAPHORE __attribute__((weak, used, visibility(\"hidden\"), section(\".probes\")))\n"
    "#define VDTRACE_PROBE(provider, name, arguments) \\\n"
    "    \"990: nop\\n\" \\\n"
    "    \".pushsection .note.stapsdt, \\\"?\\\", \\\"note\\\"\\n\" \\\n"
    "    \".balign 4\\n\" \\\n"
    "    \".4byte 992f - 991f, 994f - 993f, 3\\n\" \\\n"
    "    \"991: .asciz \\\"stapsdt\\\"\\n\" \\\n"
    "    \"992: .balign 4\\n\" \\\n"
    "    \"993: .\" VDTRACE_WORD \"byte 990b, _.stapsdt.base, \" provider \"_\" name \"_semaphore\\n\" \\\n"
    "    \".asciz \\\"\" provider \"\\\", \\\"\" name \"\\\", \\\"\" arguments \"\\\"\\n\" \\\n"
    "    \"994: .balign 4\\n\" \\\n"
    "    \".popsection\\n\" \\\n"
    "    \".ifndef _.stapsdt.base\\n\" \\\n"
    "    \".pushsection .stapsdt.base, \\\"aG\\\", \\\"progbits\\\", .stapsdt.base, comdat\\n\" \\\n"
    "    \".weak _.stapsdt.base\\n\" \\\n"
    "    \".hidden _.stapsdt.base\\n\" \\\n"
    "    \"_.stapsdt.base: .space 1\\n\" \\\n"
    "    \".size _.stapsdt.base, 1\\n\" \\\n"
    "    \".popsection\\n\" \\\n"
    "    \".endif\\n\"\n"
    "#endif\n";

/* In capitals, with one underscore for two and for anything that a name cannot hold. */
static void put_macro_name(struct text *out, const char *name)
{
    for (; *name; name += starts_with(name, "__") ? 2 : 1)
        text_putc(out, isalnum((unsigned char)*name) ? toupper((unsigned char)*name) : '_');
}

static void put_definition(struct text *out, const struct dcc_provider *provider, const struct provider_probe *probe)
{
    text_puts(out, "#define ");
    put_macro_name(out, provider->name);
    text_putc(out, '_');
    put_macro_name(out, probe->name);
}

/* What an argument is cast to. The script's own type names may mean nothing where the header is included. */
static const char *c_type(const struct type *type)
{
    if (type->kind == TYPE_ENUM)
        return "int";
    if (type->kind != TYPE_INTEGER && type->kind != TYPE_FLOAT)
        return "unsigned long";
    return type->is_bool ? "unsigned char" : type->is_char && type->is_signed ? "signed char" : type->name;
}

static void put_operand_forms(struct text *out, const struct member *parameter)
{
    for (size_t i = 0; parameter; parameter = parameter->next, i++) {
        const struct type *type = type_resolve(parameter->type);
        const char *name = c_type(type);
        text_printf(out, "%s%s", i ? " " : "", type->is_signed && type->kind != TYPE_FLOAT ? "-" : "");
        if (streq(name, "long") || streq(name, "unsigned long"))
            text_printf(out, "\" VDTRACE_WORD \"@%%%zu", i);
        else
            text_printf(out, "%u%s@%%%zu", (unsigned)type->size, type->kind == TYPE_FLOAT ? "f" : "", i);
    }
}

static void put_probe(struct text *out, const struct dcc_provider *provider, const struct provider_probe *probe)
{
    text_printf(out, "\nextern volatile unsigned short %s_%s_semaphore;\n", provider->name, probe->name);
    text_printf(out, "VDTRACE_SEMAPHORE volatile unsigned short %s_%s_semaphore = 0;\n", provider->name, probe->name);
    put_definition(out, provider, probe);
    text_printf(out, "_ENABLED() __builtin_expect(%s_%s_semaphore != 0, 0)\n", provider->name, probe->name);

    put_definition(out, provider, probe);
    text_putc(out, '(');
    size_t i = 0;
    for (const struct member *parameter = probe->parameters; parameter; parameter = parameter->next, i++)
        text_printf(out, "%sarg%zu", i ? ", " : "", i);
    text_printf(out, ") __extension__({ \\\n    __asm__ __volatile__(VDTRACE_PROBE(\"%s\", \"%s\", \"", provider->name,
                probe->name);
    put_operand_forms(out, probe->parameters);
    text_puts(out, "\") \\\n        : :");
    i = 0;
    for (const struct member *parameter = probe->parameters; parameter; parameter = parameter->next, i++) {
        const struct type *type = type_resolve(parameter->type);
        text_printf(out, "%s \"%s\"((%s)(arg%zu))", i ? "," : "", type->kind == TYPE_FLOAT ? "r" : "nr", c_type(type),
                    i);
    }
    text_puts(out, " : \"memory\"); })\n");
}

void dcc_write_header(struct dcc *dcc, const char *name, struct text *out)
{
    AUTO_TEXT struct text guard = {0};
    const char *slash = name ? strrchr(name, '/') : NULL;
    text_puts(&guard, "VDTRACE_");
    for (const struct dcc_provider *provider = dcc->providers; provider; provider = provider->next) {
        put_macro_name(&guard, provider->name);
        text_putc(&guard, '_');
    }
    put_macro_name(&guard, slash ? slash + 1 : name ? name : "h");

    text_printf(out, "/* Generated by vdtrace -h. */\n#ifndef %s\n#define %s\n\n%s", guard.data, guard.data, preamble);
    text_puts(out, "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n");
    for (const struct dcc_provider *provider = dcc->providers; provider; provider = provider->next) {
        for (const struct provider_probe *probe = provider->probes; probe; probe = probe->next)
            put_probe(out, provider, probe);
    }
    text_puts(out, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}
