/* The seccomp allow-list. docs/security.md says what it is for. */
#pragma once

#include <vdtrace.h>

enum confinement {
    CONFINE_FOR_BOOT, /* may still start threads, open files to write and fill the cache */
    CONFINE_FOR_RUN,  /* only what the options call for */
};

/*
 * Limits all threads, for good, to the system calls that the stage needs; any other fails with EPERM. Prints a warning
 * if the host refuses the filter.
 */
void cli_confine(dtrace_hdl_t *dtp, enum confinement stage);
