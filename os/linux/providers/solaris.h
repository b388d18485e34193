/* What Linux has in place of the things that scripts for Solaris name. Each function may return NULL. */
#pragma once

#include "probes/provider.h"

/* For a provider, whose name may end in a pid. */
const char *solaris_provider_advice(const char *provider);
/* For a pattern that matches no probe. The text lives as long as the probes. */
const char *solaris_advice(struct probes *probes, const struct probe_pattern *pattern);
/* This is os.successor. */
const char *solaris_successor(const struct probe_pattern *pattern);
