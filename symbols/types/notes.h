/*
 * Notes keep what DWARF says and BTF has no field for. A note is a BTF DECL_TAG record, under a name that no C program
 * has, so that the index by name finds it. In place of a component's number it holds a struct type_traits, or a struct
 * entry_evidence if it is about an address.
 */
#pragma once

#include <inttypes.h>
#include <stdio.h>

enum note_kind {
    NOTE_OF_TRAITS = '#',  /* by the type's id */
    NOTE_OF_ADDRESS = '@', /* by the function's entry, as linked */
};

struct note_name {
    char text[sizeof "@ffffffffffffffff"];
};

static inline struct note_name note_name(enum note_kind kind, uint64_t number)
{
    struct note_name name;
    snprintf(name.text, sizeof name.text, "%c%" PRIx64, kind, number);
    return name;
}
