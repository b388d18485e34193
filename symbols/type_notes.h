/*
 * What BTF cannot say is kept in its DECL_TAG records, under names that no C program has, so that the index finds it.
 * In place of a component's number, a note holds a struct type_traits, or for an address a struct entry_evidence.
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
