/* Probes as the API and the compiler see them. */
#pragma once

#include <dtrace.h>

#include "dif/program.h"
#include "probes/probes.h"

static inline struct probe_pattern clause_pattern(const struct dif_clause *clause)
{
    const struct dif_probe_pattern *const from = &clause->pattern;
    return (struct probe_pattern){from->id, from->provider, from->module, from->function, from->name};
}

/* How far a provider's probe names, and its arguments, can be relied on. */
dtrace_attribute_t provider_name_attributes(const char *provider);
dtrace_attribute_t provider_argument_attributes(const char *provider);
