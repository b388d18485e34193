/* D's locals.NAME: its type when a clause is compiled, and its value at a firing. */
#pragma once

#include "probes/provider.h"
#include "symbols/dwarf/variables.h"

/* Gives each name the handle that it has in the model. */
void locals_inherit(struct probes *probes, const struct probes *model);
void locals_free(struct locals *locals);

/* For a provider's `survey`: one place at which the probe fires. `file` is NULL if that code has no DWARF. */
void locals_survey_place(struct locals_survey *survey, struct source_file *file, uint64_t linked, uint32_t whose);
/* The same for each place at which a line starts. */
void locals_survey_line(struct locals_survey *survey, struct source_file *file, const char *path, uint32_t line);

/* One word of it, by an index of dif/argument.h. */
bool locals_read(struct firing *firing, uint64_t index, uint64_t *value, struct dif_fault *fault);
