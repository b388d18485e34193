/* What the compiler asks of the handle: options, macro variables and probes. */
#include "consumer/api/handle.h"
#include "consumer/api/scopes.h"
#include "os/os.h"

static struct dcc_strings strings_of(const struct options *options, enum option option)
{
    return (struct dcc_strings){options->values[option].strings.items, options->values[option].strings.count};
}

static uint32_t flags_of(const struct options *options)
{
    static const uint32_t flag_of[OPT_COUNT] = {
        [OPT_ARGREF] = DTRACE_C_ARGREF, [OPT_CPP] = DTRACE_C_CPP,       [OPT_DEFAULTARGS] = DTRACE_C_DEFARG,
        [OPT_EMPTY] = DTRACE_C_EMPTY,   [OPT_ERRTAGS] = DTRACE_C_ETAGS, [OPT_NOLIBS] = DTRACE_C_NOLIBS,
        [OPT_PSPEC] = DTRACE_C_PSPEC,   [OPT_ZDEFS] = DTRACE_C_ZDEFS,   [OPT_AMIN] = DTRACE_C_EATTR,
    };
    uint32_t flags = 0;
    for (enum option option = 0; option < OPT_COUNT; option++)
        if (option_is_set(options, option))
            flags |= flag_of[option];
    return flags;
}

static void get_settings(void *context, struct dcc_settings *settings)
{
    dtrace_hdl_t *const dtp = context;
    const struct options *const options = &dtp->options;
    *settings = (struct dcc_settings){
        .flags = flags_of(options),
        .amin = option_string(options, OPT_AMIN),
        .version = option_string(options, OPT_VERSION),
        .cpp_path = option_string(options, OPT_CPPPATH),
        .cpp_headers = option_is_set(options, OPT_CPPHDRS),
        .defines = strings_of(options, OPT_DEFINE),
        .undefines = strings_of(options, OPT_UNDEF),
        .include_dirs = strings_of(options, OPT_INCDIR),
        .library_dirs = strings_of(options, OPT_LIBDIR),
        .system_library_dir = option_string(options, OPT_SYSLIBDIR) ?: dtp->bundled_libraries,
        .strsize = option_number(options, OPT_STRSIZE, 0),
        .jstackframes = option_number(options, OPT_JSTACKFRAMES, 0),
    };
}

static const struct dif_dialect *get_dialect(void *context)
{
    const dtrace_hdl_t *const dtp = context;
    return os_dialect(dtp->machine.kernel);
}

static bool set_option(void *context, const char *name, const char *value, struct error *err)
{
    return api_set_option(context, name, value, SET_BY_PRAGMA, err);
}

/* These speak of the tracer, which in the guest is its init or the helper. */
static bool get_macro(void *context, const char *name, int64_t *value)
{
    const dtrace_hdl_t *const dtp = context;
    static const char *const zeros[] = {"ppid", "pgid", "sid", "uid", "euid", "gid", "egid", "projid", "taskid"};
    *value = 0;
    if (streq(name, "target") && dtp->session.processes.count > 0)
        *value = dtp->session.processes.items[0]->pid;
    if (streq(name, "pid"))
        *value = machine_init_pid(&dtp->machine);
    for (size_t i = 0; i < ARRAY_LEN(zeros); i++)
        if (streq(name, zeros[i]))
            return true;
    return *value != 0 || streq(name, "target");
}

static struct probe_pattern pattern_of(const struct dcc_probe_desc *desc)
{
    return (struct probe_pattern){desc->id, desc->provider, desc->module, desc->function, desc->name};
}

static bool lower_attributes(void *context, const struct probe_info *probe)
{
    dtrace_attribute_t *const least = context;
    const dtrace_attribute_t own = api_name_attributes(probe->provider);
    least->dtat_name = MIN(least->dtat_name, own.dtat_name);
    least->dtat_data = MIN(least->dtat_data, own.dtat_data);
    least->dtat_class = MIN(least->dtat_class, own.dtat_class);
    return true;
}

static enum dcc_match match(void *context, const struct dcc_probe_desc *desc, dtrace_attribute_t *attributes,
                            struct error *err)
{
    dtrace_hdl_t *const dtp = context;
    const struct probe_pattern pattern = pattern_of(desc);
    if (streq(desc->provider, "pid0")) {
        error_format(err, "pid0 names no process: $target needs -c or -p");
        return DCC_MATCH_BAD_PID;
    }
    if (!api_open_machine(dtp, err))
        return DCC_MATCH_FAILED;
    if (probes_match(dtp->machine.probes, &pattern, lower_attributes, attributes) > 0 ||
        probes_may_match_later(dtp->machine.probes, &pattern))
        return DCC_MATCH_SOME;

    AUTO_TEXT struct text hint = {0};
    probes_suggest(dtp->machine.probes, &pattern, &hint);
    error_format(err, "%s", text_string(&hint));
    return DCC_MATCH_NONE;
}

static const char *get_successor(void *context, const struct dcc_probe_desc *desc)
{
    const struct probe_pattern pattern = pattern_of(desc);
    return probes_successor(((dtrace_hdl_t *)context)->machine.probes, &pattern);
}

static void passed_over(void *context, const struct dcc_probe_desc *desc)
{
    const struct probe_pattern pattern = pattern_of(desc);
    probes_pass_over(((dtrace_hdl_t *)context)->machine.probes, &pattern);
}

/* The arguments on which all probes of a description agree. */
struct agreement {
    struct probes *probes;
    char *first; /* the name of the first probe */
    struct probe_args common;
};

static bool agree(void *context, const struct probe_info *probe)
{
    struct agreement *const agreement = context;
    struct probe_args own;
    probes_argument_types(agreement->probes, probe, &own);
    AUTO_FREE char *name = must_asprintf("%s:%s:%s", probe->module, probe->function, probe->name);
    if (agreement->first)
        return probe_args_intersect(agreement->probes, &agreement->common, agreement->first, &own, name);
    agreement->first = must_strdup(name);
    agreement->common = own;
    return true;
}

static bool get_probe_args(void *context, const struct dcc_probe_desc *desc, struct dcc_probe_args *args,
                           struct error *err)
{
    dtrace_hdl_t *const dtp = context;
    if (!api_open_machine(dtp, err))
        return false;
    const struct probe_pattern pattern = pattern_of(desc);
    struct agreement found = {.probes = dtp->machine.probes};
    probes_match(found.probes, &pattern, agree, &found);
    free(found.first);
    if (found.common.count == 0 && found.common.why_untyped)
        return error_set(err, "%s", found.common.why_untyped);

    args->count = found.common.count;
    for (uint32_t i = 0; i < args->count; i++) {
        const struct probe_arg *const from = &found.common.args[i];
        args->args[i] = (struct dcc_probe_arg){
            .mapping = i,
            .type = {from->types ? types_btf(from->types) : NULL, from->type},
            .native = from->native,
            .translated = from->translated,
            .shape = probe_arg_shape(from),
            .refusal = from->refusal,
        };
    }
    return true;
}

static bool get_local(void *context, const struct dcc_probe_desc *desc, const char *name, struct dcc_local *local,
                      struct error *err)
{
    dtrace_hdl_t *const dtp = context;
    const struct probe_pattern pattern = pattern_of(desc);
    struct probes_local found;
    if (!api_open_machine(dtp, err) || !probes_local(dtp->machine.probes, &pattern, name, &found, err))
        return false;
    *local = (struct dcc_local){found.handle, found.shape, {found.types ? types_btf(found.types) : NULL, found.type}};
    return true;
}

struct dcc_host api_compiler_host(dtrace_hdl_t *dtp)
{
    return (struct dcc_host){
        .context = dtp,
        .settings = get_settings,
        .dialect = get_dialect,
        .set_option = set_option,
        .macro = get_macro,
        .match = match,
        .successor = get_successor,
        .passed_over = passed_over,
        .probe_args = get_probe_args,
        .local = get_local,
        .symbol = api_scope_symbol,
        .type = api_scope_type,
        .kernel_btf = api_scope_kernel_btf,
    };
}
