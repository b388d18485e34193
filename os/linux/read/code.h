/* What Linux's code has beyond a compiler's plain output: labels, patched starts of functions, and fixups of faults. */
#pragma once

#include "probes/os.h"

extern const struct os_code linux_code;
