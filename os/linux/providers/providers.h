/* Linux's own providers. That of user programs is in os/linux/user/. */
#pragma once

#include "probes/provider.h"

/* These lie in the gaps that probes/provider.h leaves. */
enum {
    FIRST_SYSCALL_ID = FIRST_OS_ID,
    FIRST_STABLE_ID = 5000,
    FIRST_SDT_ID = FIRST_HIGH_OS_ID,
};

extern const struct provider syscall_provider, stable_provider, sdt_provider;

/* Whether the pattern fits the name of one of the Guide's providers. */
bool stable_has_provider(const char *pattern);
/* Appends D's syscallargs. */
bool syscall_put_arguments(struct firing *firing, struct text *out);
