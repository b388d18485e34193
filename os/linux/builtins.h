/* D's built-in variables and subroutines that read Linux's structures. They are the members of struct os. */
#pragma once

#include "probes/provider.h"

bool linux_variable(struct firing *firing, enum dif_builtin which, uint64_t *value);
bool linux_string_variable(struct firing *firing, enum dif_builtin which, char *buffer, size_t size);
bool linux_call(struct firing *firing, enum dif_subroutine which, const uint64_t *arguments, size_t count,
                uint64_t *value, struct dif_fault *fault);
bool linux_string_call(struct firing *firing, enum dif_subroutine which, const uint64_t *arguments, size_t count,
                       char *buffer, size_t size, struct dif_fault *fault);
