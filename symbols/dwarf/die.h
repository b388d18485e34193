/* DWARF's tree of entries. */
#pragma once

#include <dwarf.h>

#include "symbols/dwarf/debuginfo.h"

struct dwarf;
struct die;

struct dwarf *die_reader_open(struct debug_source source, struct error *err);
/* False if any of the DWARF that was read was damaged. */
bool die_reader_close(struct dwarf *dwarf, struct error *err);

/* Each returns an entry, which the caller frees with die_free, or NULL. die_next frees the entry that it is given. */
struct die *die_next_unit(struct dwarf *dwarf);
struct die *die_at(struct dwarf *dwarf, uint64_t offset);
struct die *die_child(struct die *parent);
struct die *die_next(struct dwarf *dwarf, struct die *die);
void die_free(struct die *const *die);

#define AUTO_DIE __attribute__((cleanup(die_free)))
#define DIE_FOREACH(child, dwarf, parent)                                                                              \
    for (AUTO_DIE struct die *child = die_child(parent); child; child = die_next(dwarf, child))

uint32_t die_tag(struct die *die);
uint64_t die_offset(struct die *die);

/* `attribute` is a DW_AT_. Each is false, NULL or 0 if the entry does not have it. */
bool die_has(struct die *die, uint32_t attribute);
const char *die_string(struct die *die, uint32_t attribute);
uint64_t die_number(struct die *die, uint32_t attribute);
uint64_t die_reference(struct die *die, uint32_t attribute);
/* Returns the address at which the entry's code is entered. */
uint64_t die_entry_address(struct die *die);

#define DIE_NO_REGISTER (-1)

/*
 * Returns DWARF's number for the register that holds all of a variable, either throughout or in a range that starts at
 * `address`. Returns DIE_NO_REGISTER if there is none.
 */
int32_t die_register_at(struct die *die, uint64_t address);

/*
 * Returns the abstract instance that a concrete one stems from, or NULL. It follows the chains that link-time
 * optimization makes. The caller frees the entry.
 */
struct die *die_abstract_instance(struct dwarf *dwarf, struct die *die);

/* These also look in the declaration or the abstract instance that the entry completes. */
const char *die_symbol_name(struct dwarf *dwarf, struct die *die);
uint64_t die_inherited_reference(struct dwarf *dwarf, struct die *die, uint32_t attribute);
