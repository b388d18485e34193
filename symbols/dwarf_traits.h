/* What DWARF tells about calls that BTF has no room for. */
#pragma once

#include "symbols/die.h"

/* The TRAIT_ flags that every function of a unit has. */
uint32_t dwarf_unit_traits(struct die *unit);
bool dwarf_unit_is_c(struct die *unit);
/* Those of one function. `described` is its abstract instance, or else itself. */
uint32_t dwarf_function_traits(struct die *function, struct die *described, bool is_c);
struct entry_evidence dwarf_entry_evidence(struct dwarf *dwarf, struct die *function, struct die *described,
                                           uint64_t entry, uint32_t unit_traits);
/* Of a struct, a class or a union, leaving aside what its members' types have. */
struct type_traits dwarf_record_traits(struct dwarf *dwarf, struct die *record);
