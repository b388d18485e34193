/*
 * A dialect is what a guest's operating system adds to D: built-in variables and subroutines that read its structures.
 * Each is one row, from which the compiler takes the name and the types, and the runtime the function to call.
 */
#pragma once

#include "dif/guest.h"

#define DIF_MOST_PARAMETERS 6

/* One evaluation of a dialect's variable or subroutine. */
struct dif_query {
    void *context;             /* as it was passed to dif_fire() */
    const uint64_t *arguments; /* of a subroutine; those that were left out are 0 */
    size_t count;
    uint64_t value; /* the result, unless it is a string */
    char *buffer;   /* for a string result, to be cut to `size` bytes with its terminator */
    size_t size;
    size_t used;             /* how many of those the result takes, or 0 if that is yet to be counted */
    struct dif_fault *fault; /* an illegal operation, unless a function that fails changes it */
};

struct dif_dialect_builtin {
    const char *name;
    /*
     * A variable's type, or a subroutine's with its parameters: "int (char *, ?int)". A parameter with a "?" may be
     * left out, and "&" takes an address, as an integer or as any pointer.
     */
    const char *signature;
    /* The version of D that introduced it. With NULL it is not DTrace's, and a script may use the name for its own. */
    const char *version;
    /* Returning false ends the clause with the query's fault. */
    bool (*compute)(struct dif_query *query);
    bool is_evolving; /* its stability is Evolving, and not Stable */
};

/* The order of the rows decides their numbers in DIF, which -S shows. So add new rows at the end. */
struct dif_dialect {
    const struct dif_dialect_builtin *variables, *subroutines;
    size_t variable_count, subroutine_count;
    uint32_t af_inet6;     /* the address family by which inet_ntop() knows IPv6 */
    const char *cpp_macro; /* which -C defines as 1, or NULL */
};

/* Returns the number in DIF of variables[index]. A variable that dif.h lists has its number from there. */
uint32_t dif_dialect_variable_id(const struct dif_dialect *dialect, size_t index);
/* These return the row with that number in DIF, or NULL if there is none. `dialect` may be NULL. */
const struct dif_dialect_builtin *dif_dialect_variable(const struct dif_dialect *dialect, uint64_t id);
const struct dif_dialect_builtin *dif_dialect_subroutine(const struct dif_dialect *dialect, uint64_t id);

/* Whether the clause calls the dialect's subroutine of this name, or reads its variable. */
bool dif_clause_calls_dialect(const struct dif_clause *clause, const struct dif_dialect *dialect, const char *name);
bool dif_clause_reads_dialect(const struct dif_clause *clause, const struct dif_dialect *dialect, const char *name);

/* For a function that computes a string: copies it to the query's buffer, and returns true. */
static inline bool dif_answer_string(struct dif_query *query, const char *string)
{
    const size_t length = strnlen(string, query->size - 1);
    memcpy(query->buffer, string, length);
    query->buffer[length] = '\0';
    query->used = length + 1;
    return true;
}

#define DIF_NAME_SIZE 16

/* The same for a name in so many bytes, whose last is taken for a terminator. It is written as whole words. */
bool dif_answer_name(struct dif_query *query, const char name[DIF_NAME_SIZE]);
