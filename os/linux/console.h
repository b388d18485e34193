/* What Linux says on its console, and how it is asked for a sync there. */
#pragma once

#include "probes/os.h"

extern const struct os_console linux_console;
