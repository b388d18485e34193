/*
 * The runtime from within.
 *
 *   probe -> enabling -> enabling ...
 *               |
 *            loaded clause (shared by all its probes) -> predicate, actions -> operands -> ops
 *
 * Loading verifies a clause and settles all that does not change between firings: variables become pointers, strings
 * addresses, and sizes numbers. A firing builds each clause's record in `staging`, and appends it to a buffer only
 * once the clause has run to its end, so a fault leaves nothing behind.
 */
#pragma once

#include "base/map.h"
#include "dif/record.h"

/* ---- D's own memory ---- */

/*
 * An address is a tag, a segment and an offset. The segments hold data only, so a wild store can spoil a script's
 * variables but not the runtime, and no address depends on the host.
 */
#define D_TAG UINT64_C(0x0d1f000000000000)
#define SEGMENT_SHIFT 44

enum segment_id {
    SEGMENT_STRINGS, /* it starts with "" */
    SEGMENT_STATIC,
    SEGMENT_DYNAMIC,
    SEGMENT_SCRATCH,
    SEGMENT_COUNT,
};

struct segment {
    uint8_t *bytes;
    size_t used, capacity;
};

static inline uint64_t d_address(enum segment_id segment, uint64_t offset)
{
    return D_TAG + ((uint64_t)segment << SEGMENT_SHIFT) + offset;
}

static inline uint64_t d_offset(uint64_t address)
{
    return address & ((UINT64_C(1) << SEGMENT_SHIFT) - 1);
}

/* Text that need not be terminated. It lasts until the next store to a variable. */
struct string {
    const char *text;
    size_t length;
};

/* ---- Loaded programs ---- */

struct variable {
    const struct dif_variable *source;
    uint32_t
        size; /* in D's memory; 0 for an integer. A longer string moves to a room that is twice as large, or more. */
    uint64_t word;      /* a static one's value or address */
    uint32_t doublings; /* of a static one's room */
    bool from_caller;   /* it may hold what caller or ucaller gave */
    /*
     * A dynamic one's entries, each with its value or address as its word, and what it takes of dynvarsize as its mark.
     * A string's has the doublings of its room as its value.
     */
    struct dif_table table;
    VEC(struct dif_words) spare; /* the addresses of deleted values, by their doublings */
};

/* Opcodes that only the loader makes. */
enum {
    OP_GET_WORD = DIF_OP_COUNT,
    OP_SET_WORD,
    OP_SET_STATIC,
    OP_GET_DYNAMIC,
    OP_SET_DYNAMIC,
    OP_REF_DYNAMIC,
    OP_GUEST_INTEGER,
};

/* Writes to %r0 go here. */
#define SINK_REGISTER DIF_MAX_REGISTERS

struct op {
    uint16_t code, rd, r1, r2;
    union {
        uint64_t imm;
        struct variable *variable;
    };
};

struct operand {
    struct dif_value_type type; /* with its size filled in */
    const struct op *code;
    uint32_t most;   /* characters or frames */
    bool is_limit;   /* to go past `most` is a cut; else the script wants no more */
    bool with_space; /* as in struct dif_field */
};

struct interval_aggregation {
    struct dif_loaded_aggregation loaded;
    struct dif_table table; /* since the last snap */
    size_t expected;        /* entries, going by the last snap */
};

#define WAITING_SAMPLES 4
#define WAITING_KEY_WORDS 32

struct waiting_sample {
    struct interval_aggregation *aggregation; /* NULL if there is none */
    struct dif_key key;
    uint64_t numbers[2]; /* the sample and the increment */
    uint64_t words[WAITING_KEY_WORDS];
};

struct loaded_action {
    enum dif_action_kind kind;
    struct operand *operands;
    size_t operand_count;
    struct interval_aggregation *aggregation;
};

struct dif_loaded_clause {
    const struct dif_clause *source;
    const struct op *predicate;
    const struct loaded_action *actions;
    size_t action_count;
    struct dif_record_shape shape;
    bool records;
    uint32_t requests;     /* that its record raises */
    bool continues;        /* see struct dif_clause */
    size_t further_blocks; /* of a first block: how many continue it */
    uint64_t room;         /* that the records of this block and of those after it may take */
};

enum probe_role {
    PROBE_PLAIN,
    PROBE_BEGIN,
    PROBE_END,
    PROBE_ERROR,
};

struct dif_probe {
    struct dif_probe_name name;
    enum probe_role role;
    struct dif_enabling *first, *last;
};

/* ---- State ---- */

#define ERROR_ARGUMENTS 6

struct dif_firing {
    const struct dif_enabling *enabling;
    void *context;
    uint32_t cpu;
    bool knows_timestamp, knows_thread_key;
    uint64_t timestamp, thread_key;
    uint64_t next_token;             /* strtok's place */
    const uint64_t *error_arguments; /* while ERROR runs */
    bool outgrown;                   /* of the record in the making */
    uint32_t requests;
};

struct tuple_item {
    uint64_t value;
    uint32_t size; /* if by reference; 0 is a string */
    bool by_reference;
};

/* One log for all CPUs keeps records in order. A limit holds for each CPU, counted in DTrace's layout. */
struct buffer {
    struct dif_words log;
    bool limited;
    uint64_t limit;
    uint64_t reserved; /* of a fill buffer, for END */
    uint64_t used[DIF_MOST_CPUS];
    size_t oldest[DIF_MOST_CPUS]; /* of a ring: no live record of this CPU lies before it */
    size_t overwritten_words;
    uint64_t drops[DIF_MOST_CPUS];
};

struct speculation {
    bool active;
    uint64_t used;
    struct dif_words log;
};

struct dif_runtime {
    struct dif_firing firing;
    struct dif_fault fault;
    int32_t fault_offset;
    uint64_t *registers;
    VEC(struct tuple_item) tuple;
    struct dif_words key, staging;
    struct dif_words held; /* the records of a clause's blocks, until it has run to its end */
    struct segment segments[SEGMENT_COUNT];

    struct dif_guest guest;
    struct dif_config config;
    struct dif_budget budget;
    uint32_t string_room;    /* in DTrace's layouts, and for a variable at first */
    uint32_t longest_string; /* strsize, or else a share of scratch */
    struct map callers;
    uint32_t requests;
    int exit_status;
    uint64_t random;
    struct dif_statistics statistics;
    uint64_t drops[DIF_DROP_COUNT];
    bool drops_pending;

    struct arena arena;
    struct map variables, aggregations, clauses; /* by id, by id, and by the address of the source */
    const struct dif_probe *error_probe;
    uint32_t epids;
    struct {
        bool records, aggregations, speculations;
    } needs;

    struct buffer buffer;
    uint64_t dynamic_bytes;
    struct {
        VEC(struct interval_aggregation *) touched;
        uint64_t bytes, used[DIF_MOST_CPUS], drops[DIF_MOST_CPUS];
    } interval; /* since the last snap */
    struct {
        struct waiting_sample samples[WAITING_SAMPLES];
        size_t turn;
    } waiting;
    struct {
        VEC(struct speculation) all;
        struct dif_words idle; /* ids */
    } speculations;
};

/* Whatever can fault returns false, having called this. */
static inline bool dif_raise(struct dif_runtime *runtime, enum dif_fault_kind kind, uint64_t address)
{
    runtime->fault = (struct dif_fault){kind, address};
    return false;
}

/* For a guest callback, which may leave it as it is. */
static inline struct dif_fault *dif_default_fault(struct dif_runtime *runtime)
{
    dif_raise(runtime, DIF_FAULT_ILLOP, 0);
    return &runtime->fault;
}

static inline void dif_count_drop(struct dif_runtime *runtime, uint64_t *counter)
{
    ++*counter;
    runtime->statistics.drops++;
    runtime->drops_pending = true;
}

static inline void dif_count_cut_string(struct dif_runtime *runtime)
{
    dif_count_drop(runtime, &runtime->drops[DIF_DROP_CUT_STRING]);
}

/* A stack's frames are as many bytes as the longest string that strsize does not limit. */
static inline uint32_t dif_longest_value(const struct dif_runtime *runtime)
{
    return (uint32_t)(runtime->segments[SEGMENT_SCRATCH].capacity / 8);
}

/* Returns `count` more words, with no value yet. */
static inline uint64_t *dif_words_extend(struct dif_words *words, size_t count)
{
    VEC_RESERVE(words, words->count + count);
    words->count += count;
    return words->items + words->count - count;
}

/* Appends `size` bytes, and zeroes up to `room` bytes, which is not 0, and on to the end of a word. */
static inline void dif_words_append(struct dif_words *words, const void *bytes, size_t size, size_t room)
{
    uint64_t *added = dif_words_extend(words, DIF_WORDS(room));
    for (size_t i = size / sizeof *added; i < DIF_WORDS(room); i++)
        added[i] = 0;
    memcpy(added, bytes, size);
}

/* memory.c */
void dif_memory_create(struct dif_runtime *runtime);
void dif_memory_destroy(struct dif_runtime *runtime);
/* Adds zeroes to any segment but scratch, which may move it, and returns their address. 0 if maxmem has no room. */
uint64_t dif_memory_grow(struct dif_runtime *runtime, enum segment_id id, size_t size);
/* For an address that came from dif_memory_grow(). */
uint8_t *dif_memory_at(struct dif_runtime *runtime, uint64_t address);
/* NULL unless it is a variable or allocated scratch. */
uint8_t *dif_writable(struct dif_runtime *runtime, uint64_t address, uint64_t size);
bool dif_read(struct dif_runtime *runtime, uint64_t address, void *buffer, size_t size);
/* Whether it lies in D's own memory. */
bool dif_is_own(uint64_t address);
/* The whole string. If it has more than `limit` characters, it is cut there, and that is counted. */
bool dif_read_string(struct dif_runtime *runtime, uint64_t address, size_t limit, struct string *string);
/* At most `most` characters, of a string that need not end. */
bool dif_read_prefix(struct dif_runtime *runtime, uint64_t address, size_t most, struct string *string);
/* NULL if there is no room. The bytes have no value yet. */
void *dif_scratch(struct dif_runtime *runtime, uint64_t size, uint64_t *address);
/* Room in free scratch for a guest callback to put a string in, and then the string that it has put there. */
char *dif_scratch_offer(struct dif_runtime *runtime, size_t *size);
bool dif_scratch_accept(struct dif_runtime *runtime, size_t size, uint64_t *address);
/* A terminated copy, cut to strsize. */
bool dif_scratch_string(struct dif_runtime *runtime, struct string string, uint64_t *address);

/* verify.c */
bool dif_verify_variable(const struct dif_variable *variable, struct error *err);
bool dif_verify_aggregation(const struct dif_aggregation *aggregation, struct error *err);
bool dif_verify_object(const struct dif_runtime *runtime, const struct dif_object *object, struct error *err);
bool dif_verify_action(const struct dif_action *action, struct error *err);

/* interpret.c */
bool dif_evaluate(struct dif_runtime *runtime, const struct op *code, uint64_t *result);

/* builtins.c */
bool dif_builtin(struct dif_runtime *runtime, enum dif_builtin variable, uint64_t index, uint64_t *value);
uint64_t dif_timestamp(struct dif_runtime *runtime);
void dif_describe_thread(struct dif_runtime *runtime, struct dif_thread *thread);

/* callers.c */
bool dif_caller(struct dif_runtime *runtime, enum dif_builtin variable, uint64_t *address);
/* Marks the variables and fields of all loaded clauses that may get the value of caller or ucaller. */
void dif_follow_callers(struct dif_runtime *runtime);

/* variables.c; those of a dynamic variable use the tuple. */
static inline bool dif_is_dynamic(const struct dif_variable *variable)
{
    return variable->associative || variable->scope == DIF_SCOPE_THREAD;
}

bool dif_store_static(struct dif_runtime *runtime, struct variable *variable, uint64_t source);
bool dif_load_dynamic(struct dif_runtime *runtime, struct variable *variable, uint64_t *value);
bool dif_store_dynamic(struct dif_runtime *runtime, struct variable *variable, uint64_t value);
bool dif_refer_dynamic(struct dif_runtime *runtime, struct variable *variable, uint64_t *address);

/* subroutines.c, strings.c and json.c */
struct dif_call {
    struct dif_runtime *runtime;
    enum dif_subroutine subroutine;
    uint64_t arguments[DIF_MOST_ARGUMENTS];
    size_t count;
    uint64_t result;
};

bool dif_call(struct dif_runtime *runtime, enum dif_subroutine subroutine, uint64_t *result);
bool dif_call_string_subroutine(struct dif_call *call);
/* Whether the document has the element. `found` lies inside it. */
bool dif_json_find(struct string document, struct string selector, struct string *found);

/* aggregate.c */
bool dif_aggregate(struct dif_runtime *runtime, const struct loaded_action *action);

/* pack.c; these append the operand's value to `staging`. */
bool dif_pack(struct dif_runtime *runtime, const struct operand *operand);
/* `type` is of the aggregation's key, which the operand's need only be compatible with. */
bool dif_pack_as(struct dif_runtime *runtime, const struct operand *operand, struct dif_value_type type);
bool dif_pack_tracemem(struct dif_runtime *runtime, const struct loaded_action *action);
/* Of the whole stack, whatever the options. */
uint64_t dif_stack_depth(struct dif_runtime *runtime, enum dif_value_kind kind);

/* buffer.c */
bool dif_buffer_start(struct dif_runtime *runtime, struct error *err);
/* What it counts for against a limit. */
uint64_t dif_record_size(const struct dif_record *record);
/* Whether this CPU's limited buffer has room. If not, that is a drop, or the end of a fill buffer. */
bool dif_buffer_admits(struct dif_runtime *runtime, uint64_t size);
void dif_buffer_append(struct dif_runtime *runtime, const struct dif_record *record);

/* speculation.c */
uint64_t dif_speculation_open(struct dif_runtime *runtime);
/* `speculation` is NULL if the id is 0 or not open. It lasts until another is opened. */
bool dif_speculation_find(struct dif_runtime *runtime, uint64_t id, struct speculation **speculation);
bool dif_speculation_admits(struct dif_runtime *runtime, const struct speculation *speculation, uint64_t size);
void dif_speculation_append(struct dif_runtime *runtime, struct speculation *speculation,
                            const struct dif_record *record);
void dif_speculation_commit(struct dif_runtime *runtime, struct speculation *speculation);
void dif_speculation_discard(struct dif_runtime *runtime, struct speculation *speculation);
