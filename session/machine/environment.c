#include "session/machine/environment.h"

#include <unistd.h>

#include "base/text.h"

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* The commands run as root, so they also get those of root's folders that the user's PATH lacks. */
static const char *search_path(struct arena *arena, bool host_root)
{
    const char *const users = host_root ? getenv("PATH") : NULL;
    if (!users || !*users)
        return SYSTEM_PATH;
    AUTO_FREE char *const fenced = must_asprintf(":%s:", users);
    AUTO_TEXT struct text path = {0};
    char folders[] = SYSTEM_PATH;
    text_puts(&path, users);
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *const wanted = must_asprintf(":%s:", folder);
        if (!strstr(fenced, wanted))
            text_printf(&path, ":%s", folder);
    }
    return arena_strdup(arena, text_string(&path));
}

/* The list ends in NULL, and has room for one more. */
static void assign(const char **variables, const char *assignment)
{
    const size_t prefix = strcspn(assignment, "=") + 1;
    while (*variables && strncmp(*variables, assignment, prefix) != 0)
        variables++;
    *variables = assignment;
}

/* `defaults` ends in NULL. */
static const char *const *variables_of(struct arena *arena, const struct options *options, const char *const *defaults)
{
    const struct option_value *const option = &options->values[OPT_ENV];
    size_t count = 0;
    while (defaults[count])
        count++;
    const char **const variables = ARENA_ARRAY(arena, const char *, count + option->strings.count + 1);
    memcpy(variables, defaults, count * sizeof *defaults);
    VEC_FOREACH (setting, &option->strings) {
        const char *const inherited = getenv(*setting);
        if (strchr(*setting, '='))
            assign(variables, *setting);
        else if (inherited)
            assign(variables, arena_printf(arena, "%s=%s", *setting, inherited));
    }
    return variables;
}

/* A relative folder starts from the user's own, as that of --share does. */
static const char *working_dir_of(struct arena *arena, const struct options *options, struct error *err)
{
    const char *const named = option_string(options, OPT_WORKDIR);
    if (named ? named[0] == '/' : !option_is_set(options, OPT_HOST))
        return named ?: "/";
    AUTO_FREE char *const own = getcwd(NULL, 0);
    if (!own) {
        error_format_errno(err, "%s cannot find the working directory", named ? "--workdir" : "--host");
        return NULL;
    }
    return named ? arena_printf(arena, "%s/%s", own, named) : arena_strdup(arena, own);
}

bool environment_configure(struct arena *arena, const struct options *options, struct vm_config *config,
                           struct error *err)
{
    const char *const path = arena_printf(arena, "PATH=%s", search_path(arena, option_is_set(options, OPT_HOST)));
    config->environment = variables_of(arena, options, (const char *[]){path, "HOME=/root", "TERM=linux", NULL});
    config->working_dir = working_dir_of(arena, options, err);
    return config->working_dir != NULL;
}

bool environment_amend(struct arena *arena, const struct options *options, struct vm_config *config, struct error *err)
{
    config->environment = variables_of(arena, options, config->environment);
    return !option_is_set(options, OPT_WORKDIR) || (config->working_dir = working_dir_of(arena, options, err));
}
