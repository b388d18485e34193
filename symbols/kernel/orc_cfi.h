/* An ORC table as DWARF's call frame information, so that gdb can walk the stacks of a kernel that has no DWARF. */
#pragma once

#include "base/text.h"
#include "symbols/kernel/orc.h"

/* Appends the contents of a .debug_frame section to an empty `out`. Its addresses are the table's less `slide`. */
void orc_to_debug_frame(const struct orc_table *table, uint64_t slide, struct text *out);
