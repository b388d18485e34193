/* D's types: C's on LP64, and a few of its own. Qualifiers are dropped. Those of BTF are imported as they are met. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "dcc/dcc.h"

struct position;

enum type_kind {
    TYPE_VOID,
    TYPE_INTEGER,
    TYPE_ENUM,
    TYPE_FLOAT,
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_STRING,
    TYPE_STRUCT,
    TYPE_UNION,
    TYPE_FUNCTION,
    TYPE_TYPEDEF,
    TYPE_ASSOCIATIVE,
    TYPE_OPAQUE, /* a stack, a symbol or an aggregation: it can be recorded, but is no value */
};

/* A member of a struct or union. The same list holds an enum's enumerators, and parameters and keys. */
struct member {
    struct member *next;
    const char *name; /* may be NULL */
    struct type *type;
    uint64_t bit_offset;
    uint32_t bit_size; /* 0 but for a bit-field */
    int64_t value;
};

struct type {
    enum type_kind kind;
    const char *name; /* "struct file" has its keyword; NULL for an anonymous or a derived type */
    uint64_t size;
    uint32_t alignment;
    uint32_t depth; /* how deeply other types are nested in it */
    bool is_signed, is_char, is_bool;
    bool is_stack; /* the present one, or the number of one that the runtime keeps */
    bool incomplete;
    bool being_defined;
    struct type *target; /* what a pointer, an array, a function or a typedef leads to */
    uint64_t count;      /* of an array; 0 if it is not given */
    struct member *members;
    struct map member_index; /* has those of anonymous members too */
    struct type *pointer;    /* to this type, once it is made */
    /* An argument that is a struct of one word can be used as a number. That number's type names the struct here. */
    struct type *stands_for;
    bool is_wide_integer; /* an __int128, which is a struct of two words */
    struct dcc_btf_type origin;
    bool members_pending;             /* the members have not been read from `origin` yet */
    const struct dif_type *described; /* for print() */
};

/* X(id, name, kind, size, signed) */
#define BASIC_TYPES(X)                                                                                                 \
    X(VOID, "void", VOID, 0, false)                                                                                    \
    X(BOOL, "_Bool", INTEGER, 1, false)                                                                                \
    X(CHAR, "char", INTEGER, 1, true)                                                                                  \
    X(SCHAR, "signed char", INTEGER, 1, true)                                                                          \
    X(UCHAR, "unsigned char", INTEGER, 1, false)                                                                       \
    X(SHORT, "short", INTEGER, 2, true)                                                                                \
    X(USHORT, "unsigned short", INTEGER, 2, false)                                                                     \
    X(INT, "int", INTEGER, 4, true)                                                                                    \
    X(UINT, "unsigned int", INTEGER, 4, false)                                                                         \
    X(LONG, "long", INTEGER, 8, true)                                                                                  \
    X(ULONG, "unsigned long", INTEGER, 8, false)                                                                       \
    X(LLONG, "long long", INTEGER, 8, true)                                                                            \
    X(ULLONG, "unsigned long long", INTEGER, 8, false)                                                                 \
    X(FLOAT, "float", FLOAT, 4, true)                                                                                  \
    X(DOUBLE, "double", FLOAT, 8, true)                                                                                \
    X(LDOUBLE, "long double", FLOAT, 16, true)                                                                         \
    X(STRING, "string", STRING, 256, false)                                                                            \
    X(KEPT_STACK, "dt_stack_t", INTEGER, 8, false)                                                                     \
    X(KEPT_USER_STACK, "dt_ustack_t", INTEGER, 8, false)                                                               \
    X(STACK, "stack", OPAQUE, 0, false)                                                                                \
    X(SYMBOL, "_symaddr", OPAQUE, 0, false)                                                                            \
    X(USER_SYMBOL, "_usymaddr", OPAQUE, 0, false)                                                                      \
    X(DYNAMIC, "<DYN>", OPAQUE, 0, false)

enum basic_type {
#define X(id, ...) BASIC_##id,
    BASIC_TYPES(X)
#undef X
    BASIC_COUNT,
};

struct type_table {
    struct type basic[BASIC_COUNT];
    struct map standard;        /* the typedefs that every program has */
    struct map imported;        /* by the address of the struct btf_type */
    struct map spelt;           /* by the text that type_from_text was given */
    VEC(struct type *) indexed; /* those whose member_index is to be freed */
    struct error cause;         /* why the host last had no answer; it may be empty */
};

#define BASIC(dcc, id) (&(dcc)->types.basic[BASIC_##id])
#define TYPE_MAX_SIZE UINT32_MAX
#define LONGEST_PATH_SIZE 4096

void type_table_init(struct dcc *dcc);
void type_table_free(struct type_table *table);
/* One of the standard typedefs, such as "uint64_t", or NULL. */
struct type *type_standard(struct dcc *dcc, const char *name);

struct type *type_new(struct dcc *dcc, enum type_kind kind, const char *name, struct type *target);
struct type *type_pointer_to(struct dcc *dcc, struct type *target);
/*
 * Returns the type for a member or an element. A string there cannot grow as a variable does, so it gets a fixed size:
 * strsize, or if that is unset, room for any path. Other types are returned unchanged.
 */
struct type *type_with_fixed_size(struct dcc *dcc, struct type *type);
struct type *type_sized_string(struct dcc *dcc, uint64_t size);
struct type *type_array_of(struct dcc *dcc, struct type *element, uint64_t count);

/* Returns the type behind any typedefs. */
struct type *type_resolve(struct type *type);
/* Like type_resolve, but also reads the members of a struct or an enum, if the script or the guest defines it. */
struct type *type_complete(struct dcc *dcc, struct type *type);
uint64_t type_size(struct dcc *dcc, struct type *type);
/*
 * Returns NULL if there is no such member. It looks into anonymous members, and the offset is from the start of `type`.
 */
const struct member *type_find_member(struct dcc *dcc, struct type *type, const char *name);
/*
 * Adds a member, or those within an anonymous one, to the owner's index. Returns a name that is a duplicate, or NULL.
 */
const char *type_index_member(struct dcc *dcc, struct type *owner, struct member *member);

bool type_is(struct type *type, enum type_kind kind);
bool type_is_integer(struct type *type); /* an enum too */
bool type_is_stack(struct type *type);
bool type_is_scalar(struct type *type);
bool type_is_record(struct type *type);       /* a struct or a union */
bool type_is_by_reference(struct type *type); /* its value in DIF is its address */
bool type_is_char_array(struct type *type);
bool type_is_stringlike(struct type *type); /* a string, or an array of or a pointer to characters */
bool type_is_signed(struct type *type);
/* Returns what a pointer points to, or the element of an array or a string. NULL for any other type. */
struct type *type_element(struct dcc *dcc, struct type *type);
bool type_compatible(struct type *a, struct type *b);

/* C's integer promotion and usual arithmetic conversions. */
struct type *type_promote(struct dcc *dcc, struct type *type);
struct type *type_common(struct dcc *dcc, struct type *a, struct type *b);

/* Returns the type's name as a cast spells it. */
const char *type_name(struct dcc *dcc, struct type *type);

/* ---- import.c ---- */

struct type *type_import(struct dcc *dcc, struct dcc_btf_type origin);
void type_import_members(struct dcc *dcc, struct type *type);
/* Asks the host for a type of the guest's, and returns NULL if it has none. `scope` is as for dcc_host.type. */
struct type *type_from_host(struct dcc *dcc, const char *scope, const char *name, enum dcc_type_kind kind, bool user);
/* The kernel's enum that has this enumerator, or NULL. */
struct type *type_of_kernel_enumerator(struct dcc *dcc, const char *name, int64_t *value);
