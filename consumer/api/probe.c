/* The API's probes: listing and describing them, and naming addresses. */
#include <ctype.h>

#include "consumer/api/handle.h"

/* fbt, kinst, line and pid show the insides of a program, and tracepoints are the kernel's to change. */
static bool shows_internals(const char *provider)
{
    return streq(provider, "fbt") || streq(provider, "kinst") || streq(provider, "line") || streq(provider, "sdt") ||
           streq(provider, "rawtp") || isdigit((unsigned char)provider[strlen(provider) - 1]);
}

dtrace_attribute_t api_name_attributes(const char *provider)
{
    if (shows_internals(provider))
        return (dtrace_attribute_t){DTRACE_STABILITY_PRIVATE, DTRACE_STABILITY_PRIVATE, DTRACE_CLASS_UNKNOWN};
    if (streq(provider, "dtrace"))
        return (dtrace_attribute_t){DTRACE_STABILITY_STABLE, DTRACE_STABILITY_STABLE, DTRACE_CLASS_COMMON};
    return (dtrace_attribute_t){DTRACE_STABILITY_EVOLVING, DTRACE_STABILITY_EVOLVING,
                                streq(provider, "profile") ? DTRACE_CLASS_COMMON : DTRACE_CLASS_ISA};
}

static dtrace_attribute_t argument_attributes(const char *provider)
{
    if (shows_internals(provider) || streq(provider, "syscall"))
        return (dtrace_attribute_t){DTRACE_STABILITY_PRIVATE, DTRACE_STABILITY_PRIVATE, DTRACE_CLASS_ISA};
    return api_name_attributes(provider);
}

const char *dtrace_stability_name(dtrace_stability_t stability)
{
    static const char *const names[] = {"Internal", "Private",  "Obsolete", "External",
                                        "Unstable", "Evolving", "Stable",   "Standard"};
    return stability < ARRAY_LEN(names) ? names[stability] : NULL;
}

const char *dtrace_class_name(dtrace_class_t dependency)
{
    static const char *const names[] = {"Unknown", "CPU", "Platform", "Group", "ISA", "Common"};
    return dependency < ARRAY_LEN(names) ? names[dependency] : NULL;
}

static void describe(const struct probe_info *probe, dtrace_probedesc_t *desc)
{
    desc->dtpd_id = probe->id;
    snprintf(desc->dtpd_provider, sizeof desc->dtpd_provider, "%s", probe->provider);
    snprintf(desc->dtpd_mod, sizeof desc->dtpd_mod, "%s", probe->module);
    snprintf(desc->dtpd_func, sizeof desc->dtpd_func, "%s", probe->function);
    snprintf(desc->dtpd_name, sizeof desc->dtpd_name, "%s", probe->name);
}

struct iteration {
    dtrace_hdl_t *dtp;
    dtrace_probe_f *func;
    void *arg;
    int result;
};

static bool visit(void *context, const struct probe_info *probe)
{
    struct iteration *const iteration = context;
    dtrace_probedesc_t desc;
    describe(probe, &desc);
    SESSION_MAY_BLOCK(&iteration->dtp->session);
    iteration->result = iteration->func(iteration->dtp, &desc, iteration->arg);
    return iteration->result == 0;
}

int dtrace_probe_iter(dtrace_hdl_t *dtp, const dtrace_probedesc_t *pattern, dtrace_probe_f *func, void *arg)
{
    SESSION_HELD(&dtp->session);
    if (!api_open_machine(dtp, &dtp->error))
        return api_failed(dtp, API_GUEST);
    struct probe_pattern wanted = {0};
    if (pattern)
        wanted = (struct probe_pattern){pattern->dtpd_id, pattern->dtpd_provider, pattern->dtpd_mod, pattern->dtpd_func,
                                        pattern->dtpd_name};
    struct iteration iteration = {dtp, func, arg, 0};
    if (probes_match(dtp->machine.probes, &wanted, visit, &iteration) == 0 && iteration.result == 0)
        return api_fail(dtp, API_NO_PROBE, "No probe matches description");
    return iteration.result;
}

int vdtrace_program_probe_iter(dtrace_hdl_t *dtp, dtrace_prog_t *program, dtrace_probe_f *func, void *arg)
{
    SESSION_HELD(&dtp->session);
    if (!api_open_machine(dtp, &dtp->error))
        return api_failed(dtp, API_GUEST);
    const struct dif_program *const compiled = program->compiled.program;
    struct iteration iteration = {dtp, func, arg, 0};
    for (size_t i = 0; i < compiled->clause_count && iteration.result == 0; i++) {
        const struct probe_pattern pattern = session_clause_pattern(&compiled->clauses[i]);
        if (probes_match(dtp->machine.probes, &pattern, visit, &iteration) == 0 && !program->may_match_nothing)
            return api_fail(dtp, API_NO_PROBE, "No probe matches description %s:%s:%s:%s before the guest runs",
                            pattern.provider, pattern.module, pattern.function, pattern.name);
    }
    return iteration.result;
}

static const struct probe_info *find_by_id(dtrace_hdl_t *dtp, dtrace_id_t id)
{
    if (!api_open_machine(dtp, &dtp->error)) {
        api_failed(dtp, API_GUEST);
        return NULL;
    }
    if (id != DTRACE_IDNONE && !probes_by_id(dtp->machine.probes, id))
        probes_match(dtp->machine.probes, &(struct probe_pattern){.id = id}, NULL, NULL);
    const struct probe_info *const probe = probes_by_id(dtp->machine.probes, id);
    if (!probe)
        api_fail(dtp, API_NO_PROBE, "no probe has the id %u", id);
    return probe;
}

int dtrace_id2desc(dtrace_hdl_t *dtp, dtrace_id_t id, dtrace_probedesc_t *desc)
{
    SESSION_HELD(&dtp->session);
    const struct probe_info *const probe = find_by_id(dtp, id);
    if (probe)
        describe(probe, desc);
    return probe ? 0 : -1;
}

int vdtrace_probe_info(dtrace_hdl_t *dtp, const dtrace_probedesc_t *probe, vdtrace_probeinfo_t *info)
{
    SESSION_HELD(&dtp->session);
    const struct probe_info *const found = find_by_id(dtp, probe->dtpd_id);
    if (!found)
        return -1;
    struct probe_args arguments;
    probes_argument_types(dtp->machine.probes, found, &arguments);

    arena_free(&dtp->argument_types);
    const char **const types = ARENA_ARRAY(&dtp->argument_types, const char *, arguments.count);
    for (uint32_t i = 0; i < arguments.count; i++)
        types[i] = arena_strdup(&dtp->argument_types, arguments.args[i].translated ?: arguments.args[i].native);
    *info = (vdtrace_probeinfo_t){
        .description_attributes = api_name_attributes(found->provider),
        .argument_attributes = argument_attributes(found->provider),
        .argc = (int)arguments.count,
        .argument_types = types,
    };
    return 0;
}

int dtrace_str2desc(dtrace_hdl_t *dtp, dtrace_probespec_t spec, const char *string, dtrace_probedesc_t *desc)
{
    *desc = (dtrace_probedesc_t){0};
    char *const fields[] = {desc->dtpd_provider, desc->dtpd_mod, desc->dtpd_func, desc->dtpd_name};
    const size_t sizes[] = {DTRACE_PROVNAMELEN, DTRACE_MODNAMELEN, DTRACE_FUNCNAMELEN, DTRACE_NAMELEN};
    size_t end = strlen(string);
    for (int field = spec; field >= 0 && field <= DTRACE_PROBESPEC_NAME; field--) {
        const char *const colon = memrchr(string, ':', end), *const start = colon ? colon + 1 : string;
        if ((size_t)(string + end - start) >= sizes[field])
            return api_fail(dtp, API_DESCRIPTION, "a field of the probe description is too long");
        memcpy(fields[field], start, string + end - start);
        if (!colon)
            return 0;
        end = colon - string;
    }
    return api_fail(dtp, API_DESCRIPTION, "Overspecified probe description");
}

char *dtrace_desc2str(const dtrace_probedesc_t *desc, char *buffer, size_t size)
{
    if (desc->dtpd_id != DTRACE_IDNONE)
        snprintf(buffer, size, "%u", desc->dtpd_id);
    else
        snprintf(buffer, size, "%s:%s:%s:%s", desc->dtpd_provider, desc->dtpd_mod, desc->dtpd_func, desc->dtpd_name);
    return buffer;
}

int dtrace_addr2str(dtrace_hdl_t *dtp, uint64_t address, char *buffer, int size)
{
    AUTO_TEXT struct text name = {0};
    output_kernel_address(dtp->output, address, &name);
    return snprintf(buffer, MAX(size, 0), "%s", text_string(&name));
}

int dtrace_uaddr2str(dtrace_hdl_t *dtp, pid_t pid, uint64_t address, char *buffer, int size)
{
    AUTO_TEXT struct text name = {0};
    output_user_address(dtp->output, (uint32_t)pid, address, &name);
    return snprintf(buffer, MAX(size, 0), "%s", text_string(&name));
}
