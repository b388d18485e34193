/* The seccomp allow-list. docs/security.md says what it is for. */
#pragma once

#include <vdtrace.h>

enum confinement {
    CONFINE_FOR_BOOT, /* may still start threads, open files to write and fill the cache */
    CONFINE_FOR_RUN,  /* only what the options call for */
};

/* Binds all threads, for good. Any other system call fails with EPERM. Says so if the host cannot do it. */
void confine(dtrace_hdl_t *dtp, enum confinement stage);
