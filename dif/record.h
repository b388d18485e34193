/*
 * What the runtime hands to consumer/output/: batches of records, and snapshots of aggregations.
 *
 * Values are packed into 64-bit words, in records and in keys alike, and take only the room that they need:
 *
 *   integer   the value, extended as its type says, and then the address space if its field is `with_space`
 *   string    the text and its terminator, padded with zeroes
 *   bytes     the bytes, padded with zeroes
 *   symbol    the kind and above it DIF_SYMBOL_ROUNDED, the address space, the address
 *   stack     the kind and above it the depth, the address space, the frames
 *
 * DTrace gives every value a fixed size and place instead. That layout is worked out too, as `fields`: it is what a
 * record counts for against bufsize and specsize, and what dtrace.h's callbacks see. A string or a
 * stack whose size is not set has DTrace's default size there, and may outgrow it.
 */
#pragma once

#include "base/vec.h"
#include "dif/format.h"
#include "dif/isa.h"
#include "dif/runtime.h"
#include "dif/table.h"

#define DIF_WORDS(bytes) (((bytes) + sizeof(uint64_t) - 1) / sizeof(uint64_t))

/* ---- Values ---- */

/* Marks a packed symbol whose address has been rounded down to the start of its function or module. */
#define DIF_SYMBOL_ROUNDED (UINT64_C(1) << 32)

struct dif_value {
    struct dif_value_type type;
    bool from_caller; /* `integer` is a return address if it is a key of dif_callers() */
    uint64_t integer; /* or a symbol's address */
    uint64_t space;
    const void *data; /* a terminated string, bytes or frames */
    size_t length;    /* how many characters, bytes or frames */
};

static inline uint64_t dif_narrow(uint64_t integer, struct dif_value_type type)
{
    const uint32_t spare_bits = 64 - 8 * type.size;
    return type.is_signed ? (uint64_t)sign_extend(integer, 8 * type.size) : integer << spare_bits >> spare_bits;
}

/* ---- Layouts ---- */

#define DIF_RECORD_HEADER_SIZE 12

/*
 * A value's place in DTrace's layout of a record or a key. The type's size is never 0 here: the options have filled it
 * in.
 */
struct dif_field {
    struct dif_value_type type;
    uint32_t offset, size, alignment;
    bool from_caller; /* its value may be one that caller or ucaller gave */
    bool with_space;  /* an integer that is printed as a user address */
};

/* Reads one packed value, which points into `words`. Returns the words that follow it. */
const uint64_t *dif_unpack(const uint64_t *words, const struct dif_field *field, struct dif_value *value);

struct dif_layout {
    struct dif_field *fields;
    size_t count;
    uint64_t size;
};

/* Appends a field. The caller has allocated room for it in `fields`. */
void dif_layout_add(struct dif_layout *layout, struct dif_value_type type);

/*
 * An action that leaves data in a record. Its arguments are its last fields. As in DTrace, a field for each aggregation
 * that it names comes first, and an action with neither has one unused field.
 */
struct dif_recorded_action {
    const struct dif_action *action;
    struct dif_format format;
    size_t first_field, field_count;
};

struct dif_record_shape {
    const struct dif_clause *source;
    struct dif_recorded_action *actions;
    size_t action_count;
    struct dif_layout layout;
};

/* ---- Records ---- */

/* One clause enabled on one probe. Its number, the EPID, identifies both in a record. */
struct dif_enabling {
    uint32_t epid;
    const struct dif_probe_name *probe;
    const struct dif_record_shape *shape;
    const struct dif_loaded_clause *clause;
    struct dif_enabling *next; /* the probe's next enabling; only the runtime may read it */
};

struct dif_thread {
    int32_t pid, tid;
    char execname[16];
};

struct dif_fault_report {
    uint32_t action; /* from 1; 0 is the predicate */
    int32_t offset;  /* of the instruction, or -1 */
    struct dif_fault fault;
};

/* The data is a dif_thread if `has_thread`, and then a dif_fault_report or the values of the actions' arguments. */
struct dif_record {
    const struct dif_enabling *enabling;
    uint64_t timestamp;
    uint32_t words;  /* of data */
    uint16_t firing; /* neighbours have the same number if one firing made them */
    uint8_t cpu;
    bool has_thread : 1, is_fault : 1, overwritten : 1;
    bool outgrown : 1; /* a value is larger than its field */
    uint64_t data[];
};

static inline size_t dif_record_words(const struct dif_record *record)
{
    return DIF_WORDS(sizeof *record) + record->words;
}

static inline const uint64_t *dif_record_body(const struct dif_record *record)
{
    return record->data + (record->has_thread ? DIF_WORDS(sizeof(struct dif_thread)) : 0);
}

/* An array of words that grows like a VEC. */
struct dif_words {
    uint64_t *items;
    size_t count, capacity;
};

static inline struct dif_record *dif_record_at(const struct dif_words *log, size_t index)
{
    return (struct dif_record *)(void *)(log->items + index);
}

/* ---- Batches and snapshots ---- */

#define DIF_MOST_CPUS 64

enum dif_drop {
    DIF_DROP_DYNAMIC,
    DIF_DROP_SPECULATIVE,
    DIF_DROP_NO_SPECULATION,
    DIF_DROP_DOUBLE_ERROR,
    DIF_DROP_CUT_STRING,
    DIF_DROP_CUT_STACK,
    DIF_DROP_COUNT,
};

/* The records, and the counts of drops, that one drain takes from the runtime. */
struct dif_batch {
    struct dif_words log; /* records, end to end, in the order of their firing or commit */
    uint64_t record_drops[DIF_MOST_CPUS];
    uint64_t drops[DIF_DROP_COUNT];
};

struct dif_loaded_aggregation {
    const struct dif_aggregation *source;
    struct dif_layout keys; /* they follow a word for the id */
    size_t value_words;
};

/* What one aggregation has gained since the last snapshot. */
struct dif_increment {
    const struct dif_loaded_aggregation *aggregation;
    struct dif_table table;
};

struct dif_snapshot {
    VEC(struct dif_increment) increments;
    uint64_t drops[DIF_MOST_CPUS];
};
