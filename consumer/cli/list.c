/* -l and -lv. */
#include "consumer/cli/modes.h"
#include "consumer/cli/say.h"

struct listing {
    FILE *out;
    bool verbose;
};

void cli_print_attributes(FILE *out, const char *title, dtrace_attribute_t attributes)
{
    fprintf(out, "\n\t%s\n\t\tIdentifier Names: %s\n\t\tData Semantics:   %s\n\t\tDependency Class: %s\n", title,
            dtrace_stability_name(attributes.dtat_name), dtrace_stability_name(attributes.dtat_data),
            dtrace_class_name(attributes.dtat_class));
}

static void print_details(FILE *out, const vdtrace_probeinfo_t *info)
{
    cli_print_attributes(out, "Probe Description Attributes", info->description_attributes);
    cli_print_attributes(out, "Argument Attributes", info->argument_attributes);
    fputs("\n\tArgument Types\n", out);
    for (int i = 0; i < info->argc; i++)
        fprintf(out, "\t\targs[%d]: %s\n", i, info->argument_types[i]);
    fputs(info->argc == 0 ? "\t\tNone\n\n" : "\n", out);
}

static int print_probe(dtrace_hdl_t *dtp, const dtrace_probedesc_t *probe, void *arg)
{
    const struct listing *const listing = arg;
    fprintf(listing->out, "%5u %10s %17s %33s %s\n", probe->dtpd_id, probe->dtpd_provider, probe->dtpd_mod,
            probe->dtpd_func, probe->dtpd_name);
    vdtrace_probeinfo_t info;
    if (listing->verbose && vdtrace_probe_info(dtp, probe, &info) == 0)
        print_details(listing->out, &info);
    return ferror(listing->out) != 0;
}

bool cli_list_probes(dtrace_hdl_t *dtp, const struct cli_request *request, FILE *out)
{
    struct listing listing = {out, request->verbose};
    fprintf(out, "%5s %10s %17s %33s %s\n", "ID", "PROVIDER", "MODULE", "FUNCTION", "NAME");
    if (request->sources.count == 0 && dtrace_probe_iter(dtp, NULL, print_probe, &listing) < 0)
        return say_failure(dtp, "failed to list probes");
    VEC_FOREACH (source, &request->sources)
        if (vdtrace_program_probe_iter(dtp, source->program, print_probe, &listing) < 0)
            return say_failure(dtp, "failed to match %s", source->argument);
    return true;
}
