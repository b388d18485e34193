/*
 * What the files of the runtime and of the built-ins share.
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
#include "dif/dialect.h"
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

/*
 * A script's variable. It is dynamic if it is thread-local or associative, and then has a table of entries; otherwise
 * it is static. A string's room starts as `size` and doubles until the string fits.
 */
struct variable {
    const struct dif_variable *source;
    uint32_t size;      /* of a value in D's memory; 0 for an integer */
    uint64_t word;      /* a static one's value or address */
    uint32_t doublings; /* of a static one's room */
    bool from_caller;   /* it may hold what caller or ucaller gave */
    /*
     * A dynamic variable's entries. An entry's `word` is its value or that value's address, and its `mark` is what it
     * takes of dynvarsize. For a string, dif_entry_value() holds how often its room has doubled.
     */
    struct dif_table table;
    struct dif_entry *recent;    /* the last that was found or made, or NULL */
    struct dif_entry *unused;    /* one that was deleted, to use again; or NULL */
    VEC(struct dif_words) spare; /* rooms of deleted values to use again, indexed by their doublings */
};

/* Opcodes that only the loader makes. */
enum {
    OP_GET_WORD = DIF_OP_COUNT,
    OP_SET_WORD,
    OP_SET_STATIC,
    OP_GET_DYNAMIC,
    OP_SET_DYNAMIC,
    OP_REF_DYNAMIC,
    OP_DIALECT_INTEGER, /* a variable of the dialect */
    OP_DIALECT_STRING,
    OP_CALL_DIALECT_INTEGER,
    OP_CALL_DIALECT_STRING,
    OP_LAST = OP_CALL_DIALECT_STRING,
};

/* The loader sends writes to %r0 here, so that %r0 stays 0. */
#define SINK_REGISTER DIF_MAX_REGISTERS

struct op {
    uint16_t code, rd, r1, r2;
    union {
        uint64_t imm;
        struct variable *variable;
        const struct dif_dialect_builtin *builtin;
    };
};

struct evaluation {
    uint64_t value;
    bool has_value; /* or else it has faulted */
};

struct loaded_code;
typedef struct evaluation evaluator(struct dif_runtime *runtime, struct loaded_code *expression);

struct loaded_code {
    evaluator *run; /* dif_warm_up at first, and then native code or dif_interpret */
    uint32_t length, runs;
    struct op ops[];
};

/* An argument of an action, ready to be evaluated. The present stack has no code. */
struct operand {
    struct dif_value_type type; /* with its size filled in */
    struct loaded_code *code;
    uint32_t most;   /* characters or frames */
    bool is_limit;   /* an option set `most`, so cutting a longer value is reported */
    bool is_made;    /* it is just a built-in string, so `made_length` is its length */
    bool with_space; /* as in struct dif_field */
};

struct interval_aggregation {
    struct dif_loaded_aggregation loaded;
    struct dif_table table;   /* since the last snap */
    size_t expected;          /* entries, going by the last snap */
    struct dif_entry *recent; /* the one that has had the last sample, or NULL */
};

#define WAITING_SAMPLES 4
#define WAITING_KEY_WORDS 32

/* A sample that is added to a large aggregation a few firings late, once its entry has been prefetched. */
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
    uint32_t memo; /* from 1, if it aggregates under keys that the probe alone decides; or else 0 */
};

struct dif_loaded_clause {
    const struct dif_clause *source;
    struct loaded_code *predicate;
    const struct loaded_action *actions;
    size_t action_count;
    struct dif_record_shape shape;
    uint32_t memo_count;
    bool records;
    bool is_quiet;         /* it is one block, and does nothing but evaluate and aggregate */
    uint32_t requests;     /* the enum dif_request bits that its record raises */
    bool continues;        /* see struct dif_clause */
    size_t further_blocks; /* of a first block: how many continue it */
    uint64_t room;         /* the most bytes that the records of this block and the later ones take */
};

struct loaded_enabling {
    struct dif_enabling shown;
    /* The entry that an action has found for this probe. It holds until the next snap. */
    struct memo {
        struct dif_entry *entry;
        uint64_t snaps;
        size_t scratch; /* how much of that the keys take */
    } memos[];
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
    bool outgrown;                   /* a value of the record being built is larger than its field */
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
    size_t made_length; /* of the last string that dif_scratch_accept or dif_scratch_string has made */
    struct comparison {
        uint64_t left, right;
    } compared; /* last, by the expression that runs */
    VEC(struct tuple_item) tuple;
    struct dif_words key, staging;
    struct dif_words held; /* the records of a clause's blocks, until it has run to its end */
    struct segment segments[SEGMENT_COUNT];

    struct dif_guest guest;
    const struct dif_dialect *dialect; /* of the loaded programs, or NULL */
    struct {
        const struct dif_dialect_builtin *pid, *tid, *execname;
    } identity; /* its rows for a struct dif_thread; each may be NULL */
    struct dif_config config;
    struct dif_budget budget;
    uint32_t string_room;    /* a string's size in DTrace's layouts, and a string variable's first room */
    uint32_t longest_string; /* strsize, or else a share of scratch */
    struct map callers;
    struct dif_table kept; /* see kept.c */
    VEC(const struct dif_entry *) kept_stacks;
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
    uint64_t snaps;
    struct {
        uint8_t *memory;
        size_t used;
    } native;
    uint64_t registers[SINK_REGISTER + 1];
};

/* Notes a fault and returns false. Every function here that can fault returns false after calling it. */
static inline bool dif_raise(struct dif_runtime *runtime, enum dif_fault_kind kind, uint64_t address)
{
    runtime->fault = (struct dif_fault){kind, address};
    return false;
}

/* Returns the fault for a callback to fill in. It is an illegal operation unless the callback changes it. */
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

/* Returns the most bytes that a string or a stack may have when no option limits it. */
static inline uint32_t dif_longest_value(const struct dif_runtime *runtime)
{
    return (uint32_t)(runtime->segments[SEGMENT_SCRATCH].capacity / 8);
}

/* Appends `count` uninitialized words, and returns them. */
static inline uint64_t *dif_words_extend(struct dif_words *words, size_t count)
{
    VEC_RESERVE(words, words->count + count);
    words->count += count;
    return words->items + words->count - count;
}

/* Appends `size` bytes, padded with zeroes to `room` bytes and then to a whole word. `room` is not 0. */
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
/* Returns the host's pointer for an address that is known to be valid in D's own memory. */
uint8_t *dif_memory_at(struct dif_runtime *runtime, uint64_t address);
/*
 * Returns the host's pointer for a store. It faults and returns NULL unless the range is in variables or allocated
 * scratch.
 */
uint8_t *dif_writable(struct dif_runtime *runtime, uint64_t address, uint64_t size);
bool dif_read(struct dif_runtime *runtime, uint64_t address, void *buffer, size_t size);
/* Whether the address lies in D's own memory, and not in the guest's. */
bool dif_is_own(uint64_t address);
/* Reads a string. One of more than `limit` characters is cut, and counted as a drop. */
bool dif_read_string(struct dif_runtime *runtime, uint64_t address, size_t limit, struct string *string);
/* Reads at most `most` characters of a string that need not be terminated. */
bool dif_read_prefix(struct dif_runtime *runtime, uint64_t address, size_t most, struct string *string);
/* Allocates uninitialized scratch memory. It faults and returns NULL if there is no room. */
void *dif_scratch(struct dif_runtime *runtime, uint64_t size, uint64_t *address);
/* The first lends the free scratch memory to a callback for a string, and the second allocates what it has written. */
char *dif_scratch_offer(struct dif_runtime *runtime, size_t *size);
bool dif_scratch_accept(struct dif_runtime *runtime, size_t size, size_t used, uint64_t *address);
/* Copies a string into scratch memory with a terminator, cut to strsize. */
bool dif_scratch_string(struct dif_runtime *runtime, struct string string, uint64_t *address);

/* verify.c */
bool dif_verify_variable(const struct dif_variable *variable, struct error *err);
bool dif_verify_aggregation(const struct dif_aggregation *aggregation, struct error *err);
bool dif_verify_object(const struct dif_runtime *runtime, const struct dif_object *object, struct error *err);
bool dif_verify_action(const struct dif_action *action, struct error *err);

/* load.c: all of an operand but its code. */
struct operand dif_operand_of(const struct dif_runtime *runtime, const struct dif_expression *source);

/* kept.c */
/* Returns the number of the present stack, or 0 after a drop. */
uint64_t dif_keep_stack(struct dif_runtime *runtime, const struct dif_expression *source);
/* Appends it to `staging`. A number that is no stack's stands for an empty one. */
void dif_pack_kept_stack(struct dif_runtime *runtime, const struct operand *operand, uint64_t number);
/* Moves a string out of scratch memory. Any other stays where it is. */
bool dif_keep_string(struct dif_runtime *runtime, uint64_t *address);

/* interpret.c and native.c */
evaluator dif_interpret, dif_warm_up;
void dif_native_destroy(struct dif_runtime *runtime);

static inline bool dif_evaluate(struct dif_runtime *runtime, struct loaded_code *expression, uint64_t *result)
{
    const struct evaluation evaluation = expression->run(runtime, expression);
    *result = evaluation.value;
    return evaluation.has_value;
}

/* operations.c; by opcode, and NULL for those that need no function. */
typedef bool dif_operation(struct dif_runtime *runtime, const struct op *op);
extern dif_operation *const dif_operations[OP_LAST + 1];

/* ../builtins/variables.c */
bool dif_builtin(struct dif_runtime *runtime, enum dif_builtin variable, uint64_t index, uint64_t *value);
uint64_t dif_timestamp(struct dif_runtime *runtime);

/* ../builtins/dialect.c */
void dif_use_dialect(struct dif_runtime *runtime, const struct dif_dialect *dialect);
dif_operation dif_get_dialect_integer, dif_get_dialect_string, dif_call_dialect;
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

/* ../builtins/ */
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

/* interval.c */
bool dif_aggregate(struct dif_runtime *runtime, const struct loaded_action *action);

/* pack.c; these append the operand's value to `staging`. */
bool dif_pack(struct dif_runtime *runtime, const struct operand *operand);
/* `type` is of the aggregation's key, which the operand's need only be compatible with. */
bool dif_pack_as(struct dif_runtime *runtime, const struct operand *operand, struct dif_value_type type);
bool dif_pack_tracemem(struct dif_runtime *runtime, const struct loaded_action *action);
void dif_pack_stack(struct dif_runtime *runtime, const struct operand *stack, struct dif_words *out);
/* Returns the number of frames in the whole stack, whatever the options say. */
uint64_t dif_stack_depth(struct dif_runtime *runtime, enum dif_value_kind kind);
/* Of the kernel's whole stack, likewise. */
uint64_t dif_stack_hash(struct dif_runtime *runtime);

/* buffer.c */
bool dif_buffer_start(struct dif_runtime *runtime, struct error *err);
/* Returns the bytes that a record takes of bufsize or specsize. */
uint64_t dif_record_size(const struct dif_record *record);
/* Whether this CPU's limited buffer has room. If not, that is a drop, or the end of a fill buffer. */
bool dif_buffer_admits(struct dif_runtime *runtime, uint64_t size);
void dif_buffer_append(struct dif_runtime *runtime, const struct dif_record *record);

/* speculation.c */
uint64_t dif_speculation_open(struct dif_runtime *runtime);
/*
 * Faults if the id is out of range. `*speculation` is NULL if the id is 0 or not open, and is valid until the next
 * open.
 */
bool dif_speculation_find(struct dif_runtime *runtime, uint64_t id, struct speculation **speculation);
bool dif_speculation_admits(struct dif_runtime *runtime, const struct speculation *speculation, uint64_t size);
void dif_speculation_append(struct dif_runtime *runtime, struct speculation *speculation,
                            const struct dif_record *record);
void dif_speculation_commit(struct dif_runtime *runtime, struct speculation *speculation);
void dif_speculation_discard(struct dif_runtime *runtime, struct speculation *speculation);
