/* The command line that runs one seed of a search again. */
#pragma once

#include "consumer/cli/request.h"

/* It is one line for a POSIX shell, and works in any folder. The caller frees it. */
char *replay_command(dtrace_hdl_t *dtp, const struct cli_request *request, const vdtrace_failure_t *failure);
