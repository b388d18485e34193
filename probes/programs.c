/* What probes.h answers about user programs, on a kernel that has them and on one that does not. */
#include "probes/provider.h"

static const char no_programs[] = "vdtrace knows no user programs under this kernel";

void probes_expect_command(struct probes *probes, uint32_t pid, const char *program)
{
    if (probes->guest.os->programs)
        probes->guest.os->programs->expect_command(probes, pid, program);
}

struct types *probes_program_types(struct probes *probes, uint32_t pid, const char *module, struct error *err)
{
    if (probes->guest.os->programs)
        return probes->guest.os->programs->types(probes, pid, module, err);
    error_format(err, "%s", no_programs);
    return NULL;
}

const struct symtab *probes_program_symbols(struct probes *probes, uint32_t pid, const char *module, struct error *err)
{
    if (probes->guest.os->programs)
        return probes->guest.os->programs->symbols(probes, pid, module, err);
    error_format(err, "%s", no_programs);
    return NULL;
}

struct probes_symbol probes_user_symbol(struct probes *probes, uint64_t space, uint64_t address)
{
    const struct os_programs *const programs = probes->guest.os->programs;
    return programs ? programs->symbol(probes, space, address) : (struct probes_symbol){0};
}

void probes_watch_process(struct probes *probes, uint32_t pid)
{
    if (probes->guest.os->programs)
        probes->guest.os->programs->watch(probes, pid);
    else
        probes_warn(probes, "the end of a process cannot be seen: %s", no_programs);
}

bool probes_process_exists(struct probes *probes, uint32_t pid)
{
    return probes->guest.os->programs && probes->guest.os->programs->exists(probes, pid);
}

bool probes_process_was_seen(struct probes *probes, uint32_t pid)
{
    return probes->guest.os->programs && probes->guest.os->programs->was_seen(probes, pid);
}

void probes_visit_shared_pages(struct probes *probes, probes_page_fn *visit, void *context)
{
    if (probes->guest.os->programs)
        probes->guest.os->programs->visit_shared_pages(probes, visit, context);
}

uint64_t probes_names_version(struct probes *probes)
{
    const struct os_programs *const programs = probes->guest.os->programs;
    return programs ? programs->names_version(probes) : 0;
}
