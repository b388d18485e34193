#include "consumer/cli/replay.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "consumer/cli/say.h"

/* ---- Words ---- */

static bool is_plain(const char *word)
{
    for (const char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_-+./:,=@", *at))
            return false;
    return *word;
}

static bool has_controls(const char *word)
{
    while (*word && !iscntrl((unsigned char)*word))
        word++;
    return *word;
}

/* A shell drops the newlines at the end of what printf gives, and its default IFS ends with one. */
static void put_word(struct text *line, const char *word)
{
    const bool is_printed = has_controls(word);
    text_puts(line, !line->length ? "" : " ");
    if (is_plain(word)) {
        text_puts(line, word);
        return;
    }
    text_puts(line, is_printed ? "\"$(printf %b '" : "'");
    for (const char *at = word; *at; at++) {
        if (*at == '\'')
            text_puts(line, "'\\''");
        else if (is_printed && (*at == '\\' || *at == '\n'))
            text_puts(line, *at == '\n' ? "\\n" : "\\\\");
        else
            text_printf(line, iscntrl((unsigned char)*at) ? "\\0%03o" : "%c", (unsigned char)*at);
    }
    text_puts(line, is_printed ? "')" : "'");
    for (size_t end = strlen(word); end && word[end - 1] == '\n'; end--)
        text_puts(line, "${IFS#??}");
    text_puts(line, is_printed ? "\"" : "");
}

static void put_flag(struct text *line, const char *flag, const char *value)
{
    put_word(line, flag);
    if (value)
        put_word(line, value);
}

static char *from_root(const char *path)
{
    AUTO_FREE char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
    return folder ? must_asprintf("%s/%s", folder, path + (starts_with(path, "./") ? 2 : 0)) : must_strdup(path);
}

/* The guest has a share at the folder's real path, unless another is named. */
static char *share_from_root(const char *share)
{
    const size_t mode = ends_with(share, ":rw") || ends_with(share, ":ro") ? strlen(":ro") : 0;
    AUTO_FREE char *folder = must_asprintf("%.*s", (int)(strlen(share) - mode), share);
    char *const real = share[0] == '/' ? NULL : realpath(folder, NULL);
    return real ?: from_root(share);
}

/* ---- Options ---- */

/* As the library does, it takes no notice of dashes and underscores. */
static bool is_among(const char *name, const char *names)
{
    AUTO_TEXT struct text fenced = {0};
    text_putc(&fenced, ' ');
    for (; *name; name++)
        if (!strchr("-_", *name))
            text_putc(&fenced, *name);
    text_putc(&fenced, ' ');
    return strstr(names, fenced.data);
}

static char *value_from_root(const struct cli_setting *setting)
{
    if (is_among(setting->name, " share "))
        return share_from_root(setting->value);
    const bool is_path =
        is_among(setting->name,
                 " consolelog core debuginfo disk image incdir initrd kernel libdir modules syslibdir workdir ") ||
        (is_among(setting->name, " cpppath ") && strchr(setting->value, '/'));
    return is_path ? from_root(setting->value) : must_strdup(setting->value);
}

static void put_setting(struct text *line, const struct cli_setting *setting)
{
    AUTO_FREE char *value = setting->value ? value_from_root(setting) : NULL;
    if (request_has_long_flag(setting->name, value)) {
        AUTO_FREE char *flag = must_asprintf("--%s", setting->name);
        put_flag(line, flag, value);
    } else if (streq(setting->name, "quiet") && !value) {
        put_word(line, "-q");
    } else if (streq(setting->name, "destructive") && !value) {
        put_word(line, "-w");
    } else {
        AUTO_FREE char *assignment = must_asprintf("%s%s%s", setting->name, value ? "=" : "", value ?: "");
        put_flag(line, "-x", assignment);
    }
}

/* Under --host the guest gets the user's folder and PATH. The value of --env NAME may be a secret, so it stays out. */
static void put_settings(struct text *line, dtrace_hdl_t *dtp, const struct cli_request *request)
{
    VEC_FOREACH (setting, &request->settings)
        if (!is_among(setting->name,
                      " anystatus chaos failonoops jobs keepgoing minimize schedule seed seeds timeout "))
            put_setting(line, setting);
    AUTO_FREE char *folder = getcwd(NULL, 0);
    if (option_on(dtp, "host") && !option_on(dtp, "workdir") && folder)
        put_flag(line, "--workdir", folder);
}

/* ---- The line ---- */

static void put_programs(struct text *line, const struct cli_request *request)
{
    static const char *const flags[] = {[DTRACE_PROBESPEC_PROVIDER] = "-P",
                                        [DTRACE_PROBESPEC_MOD] = "-m",
                                        [DTRACE_PROBESPEC_FUNC] = "-f",
                                        [DTRACE_PROBESPEC_NAME] = "-n"};
    if (request->compile_flags & DTRACE_C_CPP)
        put_word(line, "-C");
    if (request->compile_flags & DTRACE_C_ZDEFS)
        put_word(line, "-Z");
    VEC_FOREACH (source, &request->sources) {
        const bool is_script = source->spec == DTRACE_PROBESPEC_NONE;
        AUTO_FREE char *path = is_script ? from_root(source->argument) : NULL;
        put_flag(line, is_script ? "-s" : flags[source->spec], path ?: source->argument);
    }
    VEC_FOREACH (process, &request->processes) {
        AUTO_FREE char *pid = must_asprintf("%d", process->pid);
        put_flag(line, process->line ? "-c" : "-p", process->line ?: pid);
    }
}

static void put_macro_arguments(struct text *line, const struct cli_request *request)
{
    bool has_ended_flags = false;
    for (size_t i = 1; i < request->macro_arguments.count; i++) {
        if (request->macro_arguments.items[i][0] == '-' && !has_ended_flags) {
            put_word(line, "--");
            has_ended_flags = true;
        }
        put_word(line, request->macro_arguments.items[i]);
    }
}

static void put_input(struct text *line, const vdtrace_failure_t *failure)
{
    struct stat status;
    AUTO_FREE char *file =
        fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode) ? realpath("/proc/self/fd/0", NULL) : NULL;
    if (failure->input_size && !file) {
        say("the commands have read standard input, so give the replay the same");
    } else if (failure->asked_for_input) {
        text_puts(line, " <");
        put_word(line, failure->input_size ? file : "/dev/null");
    }
}

char *replay_command(dtrace_hdl_t *dtp, const struct cli_request *request, const vdtrace_failure_t *failure)
{
    const char *const name = request->macro_arguments.items[0], *const path = getenv("PATH");
    AUTO_FREE char *program = strchr(name, '/') ? from_root(name) : must_strdup(name);
    struct text line = {0};
    if (option_on(dtp, "host") && path) {
        AUTO_FREE char *assignment = must_asprintf("PATH=%s", path);
        put_flag(&line, "env", assignment);
    }
    put_word(&line, program);
    text_printf(&line, " --seed %" PRIu64, failure->seed);
    if (failure->schedule)
        text_printf(&line, " -x schedule=%s", failure->schedule);
    text_puts(&line, " --fail-on-oops -x any-status");
    put_settings(&line, dtp, request);
    put_programs(&line, request);
    put_macro_arguments(&line, request);
    put_input(&line, failure);
    return text_take(&line);
}
