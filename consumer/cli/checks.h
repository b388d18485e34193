/* The list of checks for --check-kernel, as the library gives it. Its own first comment describes the format. */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "base/vec.h"

/* An option of the kernel's configuration. */
struct check_need {
    const char *name, *option;
    const char *program; /* the kernel has the option if any line of it compiles */
    bool is_met;
};

struct check {
    const char *title, *program;
    const char *needs;  /* names, with spaces between */
    const char *answer; /* a shell pattern */
    const char *run;    /* the checks of one run are tried together */

    const char *lacks;  /* the option without which it cannot be tried, or NULL */
    const char *fault;  /* why it is broken, or NULL */
    struct text output; /* what its program has printed */
};

/* A zeroed list is empty. */
struct check_list {
    struct arena arena;
    const char *prelude;
    VEC(struct check_need) needs;
    VEC(struct check) checks;
};

void checks_parse(struct check_list *list, const char *text);
void checks_free(struct check_list *list);

/* Returns the option of the first of these needs that is not met, or NULL. */
const char *checks_first_lack(const struct check_list *list, const char *needs);
/* Gives each check its part of what a run has printed, with single spaces between the words. */
void checks_take_output(struct check_list *list, const char *printed);
