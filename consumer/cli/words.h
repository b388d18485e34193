/* A line split into words by the shell's quoting rules. Unlike wordexp(3), it expands nothing from the host. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct words {
    char **items; /* ends in NULL */
    size_t count;
    const char *shell_operator; /* the first unquoted word that a shell would take for a pipe or the like, or NULL */
};

bool words_split(struct arena *arena, const char *line, struct words *words, struct error *err);
