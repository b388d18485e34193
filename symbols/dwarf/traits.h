/* What DWARF says about how values are passed in calls, beyond what BTF can hold. */
#pragma once

#include "symbols/dwarf/die.h"

/* Returns the TRAIT_ flags that every function of a compilation unit has. */
uint32_t dwarf_unit_traits(struct die *unit);
bool dwarf_unit_is_c(struct die *unit);
/* Returns the TRAIT_ flags of one function. `described` is its abstract instance, or `function` if it has none. */
uint32_t dwarf_function_traits(struct die *function, struct die *described, bool is_c);
struct entry_evidence dwarf_entry_evidence(struct dwarf *dwarf, struct die *function, struct die *described,
                                           uint64_t entry, uint32_t unit_traits);
/* Returns the traits of a struct, class or union itself, without those of its members' types. */
struct type_traits dwarf_record_traits(struct dwarf *dwarf, struct die *record);

/* Go lists a function's results among its parameters. */
static inline bool dwarf_is_result(struct die *parameter)
{
    return die_number(parameter, DW_AT_variable_parameter);
}
