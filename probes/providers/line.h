/* What the line probes of the kernel and those of programs share. */
#pragma once

#include "probes/provider.h"
#include "symbols/dwarf/source.h"

/* Whether the pattern names a file, which a line probe's must: there are millions of lines. */
bool line_pattern_is_usable(const struct probe_pattern *pattern);
/* Whether the pattern's last two fields fit the probe, whose function is a path. */
bool line_pattern_matches(const struct probe_pattern *pattern, const struct probe_info *probe);

/* `name` is the line's number, as a probe has it. */
typedef void line_offer_fn(void *context, const char *path, uint32_t line, const char *name);

/* Visits each line that has code and fits the pattern, once. */
void line_visit_matching(struct source_file *file, const struct probe_pattern *pattern, line_offer_fn *offer,
                         void *context);
/* Why a pattern of the kernel's line provider matches nothing, or NULL if it is of another. */
const char *line_why_unmatched(struct probes *probes, const struct probe_pattern *pattern);
