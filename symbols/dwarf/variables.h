/* Parameters and local variables, by DWARF. Addresses of code are as linked. */
#pragma once

#include "symbols/dwarf/evaluator.h"
#include "symbols/dwarf/source.h"

/* Where an instruction lies in inlined code, this says whose variables are meant. Others are a function's line. */
#define VARIABLES_OF_ANY 0 /* the innermost function that has the name */
#define VARIABLES_OF_OUTERMOST UINT32_MAX

struct variable_query {
    const char *name;
    uint64_t address;      /* of the instruction whose scope counts */
    uint64_t next_address; /* of the one that runs next */
    uint32_t whose;
};

struct dwarf_variable {
    uint64_t type;  /* for variables_type */
    uint64_t shape; /* equal for types that are read in the same way, in any unit */
    uint64_t size;
    bool is_word, is_signed; /* an integer or a pointer */
    bool is_array;
    const char *refusal; /* why it has no value there, or NULL */
    int32_t parameter;   /* its number among the function's, if the prologue has yet to put it in its place; else -1 */
    const struct variable_location *location;
};

/* False if no variable of that name is in scope. What it points to belongs to the file. */
bool variables_find(struct source_file *file, const struct variable_query *query, struct dwarf_variable *out);
/* The result belongs to the file. */
const struct types *variables_type(struct source_file *file, const struct dwarf_variable *variable, uint32_t *id,
                                   struct error *err);

/* A thread that stands at the query's `next_address`. */
struct variable_frame {
    uint64_t registers[CFI_REGISTER_COUNT];
    uint64_t red_zone; /* how far below RSP the stack is safe from interrupts */
    void *context;
    bool (*read)(void *context, uint64_t address, void *out, size_t size);
    /* The 16 bytes of a register from DWARF's 17 on. */
    bool (*read_register)(void *context, uint64_t number, uint8_t *out);
    /* Where that which was linked at an address is now. */
    bool (*relocate)(void *context, uint64_t linked, uint64_t *address);
};

/* Each returns NULL, or else why it cannot be known. */
const char *variables_read(const struct dwarf_variable *variable, const struct variable_frame *frame, uint64_t offset,
                           void *out, size_t size);
const char *variables_address(const struct dwarf_variable *variable, const struct variable_frame *frame,
                              uint64_t *address);
