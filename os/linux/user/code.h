/* The machine code of a user function, read from its object. Addresses are as linked. */
#pragma once

#include "os/linux/user/object.h"
#include "probes/code/decode.h"

#define FUNCTION_MAX_PARTS 4

/* The compiler moves rarely run code to a part of its own, elsewhere. */
struct function {
    struct code_range {
        uint64_t start, size;
    } parts[FUNCTION_MAX_PARTS];
    uint32_t part_count;
};

struct instructions {
    VEC(struct instruction) list;
    bool incomplete; /* something could not be decoded */
};

bool user_code_holds(const struct function *function, uint64_t address);
bool object_has_code_at(const struct object *object, uint64_t address);

/* Each appends to `out`. */
void user_code_decode(const struct object *object, struct code_range range, struct instructions *out);
/*
 * The instructions that may leave the function, which arrives with its first part and gets the others. One that runs on
 * past its end is given as a jump, whose `freed` says how far above RSP the return address is.
 */
void user_code_find_exits(struct object *object, struct function *function, struct instructions *out);
/* The jumps back to the function's first instruction. */
void user_code_find_loops(struct object *object, struct code_range range, struct instructions *out);
/* The jumps with which its neighbors enter it past its start, as mempcpy enters memmove. */
void user_code_find_intrusions(struct object *object, const struct function *function, struct instructions *out);

typedef void implementation_visit_fn(void *context, struct code_range implementation);

/* The functions that an IFUNC's resolver chooses from: those whose addresses it takes. */
void user_code_visit_choices(struct object *object, struct code_range resolver, implementation_visit_fn *visit,
                             void *context);
