/* The variables and subroutines that Linux adds to D. */
#pragma once

#include "dif/dialect.h"

extern const struct dif_dialect linux_dialect;
