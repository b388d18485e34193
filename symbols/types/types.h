/*
 * C types, as libbpf's BTF with an index by name. A type is an id in types_btf(); 0 is void and also "not found".
 *
 * Ids, kinds and string offsets are checked when the BTF is loaded, so that btf__type_by_id and btf__name_by_offset
 * are not NULL for anything that a type refers to. Cycles are not ruled out: bound every walk.
 */
#pragma once

#include <bpf/btf.h>

#include "base/error.h"

struct types;

/* Copies raw BTF. With a `base`, which must outlive it, this is split BTF, and look-ups go on into the base. */
struct types *types_from_btf(struct span raw, struct types *base, struct error *err);
void types_free(struct types *types);

/* Never add to this BTF, or to a split BTF on top of it: libbpf would move and rehash all of its strings. */
struct btf *types_btf(const struct types *types);

/* `kind` is a BTF_KIND_. BTF_KIND_ENUM finds an ENUM64 too. Types from DWARF have a VAR for every global variable. */
uint32_t types_find(const struct types *types, const char *name, uint32_t kind);
/* The next type after `previous` with the same name and kind. */
uint32_t types_find_next(const struct types *types, uint32_t previous);
/* Returns the enum that has this enumerator. */
uint32_t types_find_enumerator(const struct types *types, const char *name, int64_t *value);

/* Skips typedefs, qualifiers and tags. */
uint32_t types_resolve(const struct types *types, uint32_t id);
/* Returns the type's size in bytes, or 0 if it has none. */
uint64_t types_size(const struct types *types, uint32_t id);

struct type_member {
    uint32_t type;
    uint32_t offset, size;         /* in bytes; of a bit-field, the bytes that it touches */
    uint32_t bit_offset, bit_size; /* within those bytes; both 0 unless it is a bit-field */
};

/*
 * Finds a member of the struct or union called `name`. `path` is the member's name, or several joined by dots, as in
 * types_struct_member(types, "file", "f_path.dentry", &member). Members of anonymous structs and unions are found too.
 */
bool types_struct_member(const struct types *types, const char *name, const char *path, struct type_member *member);

/*
 * Returns a digest that is equal for two types whose values are read in the same way, even if they come from different
 * files. The digest of a basic integer is the XXH3 of its usual name.
 */
uint64_t types_digest(const struct types *types, uint32_t id);

/*
 * Properties that decide how a value is passed in a call. Only types from DWARF have them. The first two are of data
 * types, and the rest of functions.
 */
enum type_trait {
    TRAIT_VECTOR = 1 << 0,           /* an array that is one SIMD value */
    TRAIT_BY_REFERENCE = 1 << 1,     /* a C++ class that a copy of its bytes cannot pass */
    TRAIT_OTHER_CONVENTION = 1 << 2, /* it does not use C's calling convention */
    TRAIT_SCALARS_ONLY = 1 << 3,     /* only its numbers and pointers are passed as C passes them */
    TRAIT_UNPROTOTYPED = 1 << 4,     /* defined in the old style */
    TRAIT_SPLITS_INT128 = 1 << 5,    /* its compiler may split an __int128 between a register and the stack */
    TRAIT_DROPS_UNUSED = 1 << 6,     /* its compiler passes nothing for a parameter that it gives no location */
    TRAIT_GO = 1 << 7,               /* it uses Go's registers */
};

#define TRAIT_MAX_ALIGNMENT UINT16_C(0x8000)

struct type_traits {
    uint16_t flags;
    uint16_t alignment; /* what the source asks for, or 0 */
};

struct type_traits types_traits(const struct types *types, uint32_t id);

#define EVIDENCE_MAX_PARAMETERS 16

/* What DWARF says of one function's parameters at its entry. A compiler may change them and keep the name. */
struct entry_evidence {
    uint16_t unpassed;        /* bit n: callers may leave parameter n out */
    uint8_t witness;          /* the last parameter that DWARF puts in a register, counting from 1; or 0 */
    uint8_t witness_register; /* DWARF's number for that register */
};

struct described_function {
    uint32_t id; /* of its FUNC, or 0 */
    struct entry_evidence evidence;
};

/*
 * Finds the function whose entry is at this linked address. `name` chooses if there are several. Only types from DWARF
 * know addresses.
 */
struct described_function types_function_at(const struct types *types, uint64_t address, const char *name);

struct float_format {
    enum {
        FLOAT_BINARY, /* float or double */
        FLOAT_X87,
        FLOAT_OTHER, /* such as _Float128 or _Decimal64 */
    } kind;
    uint32_t size; /* of one part */
    bool is_complex;
};

struct float_format types_float_format(const struct btf *btf, const struct btf_type *type);

/* Returns the type as a cast would spell it, such as "const char *" or "int (*)(void)". The caller frees it. */
char *types_spell(const struct types *types, uint32_t id);

/*
 * The index by name is one block of bytes, so it can be cached. types_from_indexed_btf borrows `index`, and builds a
 * new one if it does not fit `raw`.
 */
struct span types_index_bytes(const struct types *types);
struct types *types_from_indexed_btf(struct span raw, struct span index, struct error *err);
