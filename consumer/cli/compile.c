/* Compiles and enables the programs of the command line. */
#include <errno.h>

#include "base/text.h"
#include "consumer/cli/modes.h"
#include "consumer/cli/say.h"

static bool is_script(const struct cli_source *source)
{
    return source->spec == DTRACE_PROBESPEC_NONE;
}

FILE *cli_open_script(dtrace_hdl_t *dtp, const char *name)
{
    FILE *file = streq(name, "-") ? stdin : fopen(name, "re");
    const int cause = errno;
    AUTO_TEXT struct text known = {0};
    const char *path;
    for (size_t i = 0; !file && cause == ENOENT && !strchr(name, '/') && (path = vdtrace_ready_script(dtp, i)); i++) {
        AUTO_FREE char *stem = must_strndup(basename(path), strlen(basename(path)) - strlen(".d"));
        if (streq(name, stem) || streq(name, basename(path)))
            file = fopen(path, "re");
        text_printf(&known, " %s", stem);
    }
    if (!file)
        say("failed to open %s: %s", name, strerror(cause));
    if (!file && known.length)
        say("these scripts come with vdtrace:%s", known.data);
    return file;
}

static bool compile_script(dtrace_hdl_t *dtp, struct cli_request *request, struct cli_source *source, int argc)
{
    FILE *const file = source->text ? fmemopen((char *)source->text, strlen(source->text), "r")
                                    : cli_open_script(dtp, source->argument);
    if (!file)
        return source->text && complain("failed to read %s: %s", source->argument, strerror(errno));

    char **const argv = request->macro_arguments.items, *const command = argv[0];
    argv[0] = arena_strdup(&request->arena, source->argument);
    source->program = dtrace_program_fcompile(dtp, file, request->compile_flags, argc, argv);
    argv[0] = command;
    if (file != stdin)
        fclose(file);
    return source->program || say_failure(dtp, "failed to compile script %s", source->argument);
}

static bool compile_string(dtrace_hdl_t *dtp, const struct cli_request *request, struct cli_source *source, int argc)
{
    source->program =
        dtrace_program_strcompile(dtp, source->text ?: source->argument, source->spec,
                                  request->compile_flags | DTRACE_C_PSPEC, argc, request->macro_arguments.items);
    /* The message goes on to show the line at fault, so the first line of the program is enough to name it. */
    const char *const start = source->argument + strspn(source->argument, " \t\r\n");
    return source->program || say_failure(dtp, "invalid probe specifier %.*s", (int)strcspn(start, "\r\n"), start);
}

bool cli_compile_sources(dtrace_hdl_t *dtp, struct cli_request *request)
{
    if (request->mode == MODE_HEADER || request->mode == MODE_OBJECT)
        request->compile_flags |= DTRACE_C_ZDEFS;
    /* The operands of -G are object files. */
    const int argc = request->mode == MODE_OBJECT ? 1 : (int)request->macro_arguments.count;
    VEC_FOREACH (source, &request->sources)
        if (!(is_script(source) ? compile_script(dtp, request, source, argc)
                                : compile_string(dtp, request, source, argc)))
            return false;
    return true;
}

static bool enable_source(dtrace_hdl_t *dtp, const struct cli_request *request, const struct cli_source *source,
                          FILE *out)
{
    const char *const kind = is_script(source) ? "script" : "description";
    const int length = (int)strcspn(source->argument, is_script(source) ? "" : "{/");
    dtrace_proginfo_t info;
    if (request->compile_only)
        dtrace_program_info(dtp, source->program, &info);
    else if (dtrace_program_exec(dtp, source->program, &info) != 0)
        return say_failure(dtp, "failed to enable '%.*s'", length, source->argument);
    else if (!option_on(dtp, "quiet"))
        say("%s '%.*s' matched %u probe%s", kind, length, source->argument, info.dpi_matches,
            info.dpi_matches == 1 ? "" : "s");

    if (request->verbose) {
        fprintf(out, "\nStability attributes for %s %.*s:\n", kind, length, source->argument);
        cli_print_attributes(out, "Minimum Probe Description Attributes", info.dpi_descattr);
        cli_print_attributes(out, "Minimum Statement Attributes", info.dpi_stmtattr);
        fputc('\n', out);
    }
    return true;
}

bool cli_enable_sources(dtrace_hdl_t *dtp, const struct cli_request *request, FILE *out)
{
    VEC_FOREACH (source, &request->sources)
        if (!enable_source(dtp, request, source, out))
            return false;
    return true;
}
