/*
 * What the files of the output share.
 *
 *   batch -> consume.c -> the dtrace.h callbacks, the consumer's actions, and a format
 *   snapshot -> totals.c -> rows.c (joined and sorted) -> a format
 *
 * A format appends to `text`, which sink.c passes on to a file or to the buffered handler.
 */
#pragma once

#include "base/map.h"
#include "consumer/output/output.h"
#include "dif/aggregator.h"
#include "dif/record.h"

/* ---- Aggregations ---- */

/* The bits of an entry's `mark`. */
enum mark {
    MARK_CLEARED = 1 << 0, /* clear() has zeroed it, and no sample has come since */
    MARK_SHOWN = 1 << 1,   /* printa() has shown it since it was last cleared; only the folded formats set this */
};

/*
 * A *total* is one aggregation as the consumer sees it: the sum of all snapshots so far. In its table, an entry's
 * `word` is the divisor that normalize() has set, or 0 if there is none.
 */
struct total {
    const struct dif_aggregation *source;
    const struct dif_loaded_aggregation *loaded; /* NULL until it has had an entry */
    struct dif_table table;
    int64_t *zero; /* the value of a key that it lacks */
    bool printed;
};

/* One aggregation's value for one key. */
struct cell {
    struct total *total;
    struct dif_entry *entry; /* NULL if this aggregation lacks the row's key */
    long double rank;        /* cells sort by this, and then by `tie` */
    int64_t tie;
};

/* A row is a key, with a cell for each aggregation that was asked for. */
struct rows {
    VEC(struct cell) cells;
    size_t columns;
};

static inline const int64_t *cell_value(const struct cell *cell)
{
    return cell->entry ? dif_entry_value(cell->entry) : cell->total->zero;
}

static inline int64_t cell_normal(const struct cell *cell)
{
    return cell->entry && cell->entry->word ? (int64_t)cell->entry->word : 1;
}

static inline int64_t cell_result(const struct cell *cell)
{
    return dif_aggregator_result(cell->total->source, cell_value(cell), cell_normal(cell));
}

#define ROWS_FOREACH(row, rows)                                                                                        \
    for (const struct cell *row = (rows)->cells.items; row && row < (rows)->cells.items + (rows)->cells.count;         \
         row += (rows)->columns)

/* ---- Formats ---- */

struct output_values {
    const struct dif_value *items;
    size_t count;
};

/* How many bytes a tracemem() prints. Its second value, if it has one, is the dynamic size. */
static inline size_t traced_size(struct output_values values)
{
    return values.count > 1 ? values.items[1].integer : values.items[0].length;
}

/* The record that is being consumed. */
struct output_event {
    const struct dif_record *record;
    const struct dif_probe_name *probe;
    const struct dif_thread *thread; /* if the format needs threads */
    dtrace_flowkind_t flow;          /* of all the records of one firing, only one enters or returns */
    const char *flow_prefix;
    int indent;
    bool with_columns;
};

/* A fault or a drop, as its handler is told of it. One of the two is NULL. */
struct problem {
    const dtrace_errdata_t *error;
    const dtrace_dropdata_t *drop;
};

/* The message ends with a newline. */
static inline const char *problem_message(struct problem problem)
{
    return problem.error ? problem.error->dteda_msg : problem.drop->dtdda_msg;
}

static inline bool fault_has_address(int fault)
{
    return fault == DTRACEFLT_BADADDR || fault == DTRACEFLT_BADALIGN || fault == DTRACEFLT_BADSTACK;
}

/* An output format. Any of its functions may be NULL, and their `event` is NULL outside a record. */
struct format {
    bool needs_threads;
    bool is_document; /* it is whole only once it is finished, so freopen() and ftruncate() would break it */
    bool sums_up;     /* at the end it wants the aggregations that printa() has printed too */
    void (*start)(struct output *output);
    void (*begin_record)(struct output *output, const struct output_event *event);
    /* Formats a trace(), tracemem(), print(), printf() or exit(). */
    void (*action)(struct output *output, const struct dif_recorded_action *action, struct output_values values);
    void (*end_record)(struct output *output, const struct output_event *event);
    void (*cpu_event)(struct output *output, const struct output_event *event, enum output_cpu_event kind);
    /* `printa` is NULL for the aggregations that are left at the end. */
    void (*rows)(struct output *output, const struct output_event *event, const struct dif_recorded_action *printa,
                 const struct rows *rows);
    /* Is called before a value is cleared or removed. */
    void (*forget)(struct output *output, const struct cell *cell);
    void (*problem)(struct output *output, const struct output_event *event, struct problem problem);
    /* This alone may be called before `start`, and between calls that print. */
    void (*incident)(struct output *output, const struct output_incident *incident);
    void (*before_totals)(struct output *output);
    void (*finish)(struct output *output);
    void (*destroy)(struct output *output);
};

extern const struct format output_as_text, output_as_json, output_as_folded, output_as_flamegraph, output_as_perfetto;

/* ---- State ---- */

/* A line that waits for its place among the records. */
struct pending_line {
    uint64_t timestamp;
    char *text;
};

struct sink {
    FILE *file;     /* the caller's, during a call; NULL for the buffered handler */
    FILE *redirect; /* the file that freopen() has opened in its place, or NULL */
    bool is_terminal;
    bool failed; /* a write has failed in this call, whose remaining text is thrown away */
    struct error failure;
};

/* How far the printing of a batch has got. It outlasts a call only at a system() action. */
struct output_cursor {
    struct output *output;
    struct dif_batch *batch;
    FILE *out;
    const struct output_callbacks *callbacks; /* NULL if no callback would look at `data` */
    struct error *err;                        /* of the present call */

    size_t next_record;                /* its index in the batch's log */
    const struct dif_record *previous; /* the last one printed that was no fault */
    struct output_event event;         /* the present record */
    struct output_values fields;       /* its values */
    dtrace_probedata_t data;           /* and the same for the callbacks */
    size_t next_action;

    struct text command;
    struct output_request request; /* its `command` is NULL unless printing has stopped for it */
};

struct output {
    struct output_host host;
    struct output_handlers handlers;
    struct dif_budget *budget; /* these two are the runtime's */
    const struct map *callers;
    const struct format *format;      /* NULL until the first output */
    VEC(struct pending_line) pending; /* the json format's incidents, oldest first */
    void *format_state;
    struct text text;
    struct sink sink;
    struct output_cursor cursor;
    struct arena arena;

    VEC(struct total *) totals;            /* by id, with gaps */
    struct map modules;                    /* the address that stands for each module in a key */
    uint64_t names_version;                /* by which the keys' symbols have been rounded */
    const struct dif_program *cpu_program; /* see output_follow_cpus */
    VEC(struct dif_value) values, keys;
    struct dif_words record_image,
        entry_image;               /* the last record and entry, laid out as libdtrace's callbacks expect */
    struct map descriptions;       /* of records, by epid and size: see describe.c */
    struct map total_descriptions; /* of entries, by the aggregation's id and size */

    bool is_part;
    struct output_part part;
    struct output_harvest *harvest; /* of a part that is not shown */
    struct stand_ins *stand_ins;    /* of the whole: see harvest.c */

    bool heading_printed;
    int indents[DIF_MOST_CPUS];
    uint64_t aggregation_drops[DIF_MOST_CPUS]; /* not yet reported */
    uint64_t drop_totals[DTRACEDROP_CUTSTACK + 1];
    uint64_t own_drops;
    struct output_problems problems;
};

static inline void output_drop_samples(struct output *output, uint32_t cpu, uint64_t count)
{
    output->aggregation_drops[cpu] += count;
    output->own_drops += count;
}

static inline bool output_option(const struct output *output, enum option option)
{
    return option_is_set(output->host.options, option);
}

/* Calls one of the format's functions, if it has that one. */
#define FORMAT_CALL(output, function, ...)                                                                             \
    ((output)->format->function ? (output)->format->function(output, ##__VA_ARGS__) : (void)0)

/* A call that prints starts with this, and ends with sink_close(). */
void output_begin(struct output *output, FILE *out);

/* sink.c */
void sink_open(struct output *output, FILE *out);
bool sink_close(struct output *output, struct error *err);
/* Writes the text if there is much of it. */
void sink_relieve(struct output *output);
void sink_flush(struct output *output);
/* Gives the text to the buffered handler, if that is where it goes. */
void sink_deliver(struct output *output, dtrace_probedata_t *probe, const dtrace_recdesc_t *record);
/* Appends later text to the file at `path`, or with NULL goes back to the caller's file. */
bool sink_redirect(struct output *output, const char *path, struct error *err);
void sink_truncate(struct output *output);

/* problems.c: each returns false if the run is to be aborted. */
bool problem_report_fault(struct output *output, const struct output_event *event, struct error *err);
bool problem_report_failed_action(struct output *output, const struct output_event *event, const char *message,
                                  struct error *err);
/* Reports the aggregations' drops, and those of the batch unless that is NULL. */
bool problem_report_drops(struct output *output, const struct dif_batch *batch, struct error *err);
const char *problem_fault_name(int fault);
const char *problem_drop_name(dtrace_dropkind_t kind);

/* describe.c: records and entries in libdtrace's structs and layout. The bytes of each last until the next is made. */
struct output_description {
    dtrace_probedesc_t probe;
    dtrace_eprobedesc_t *enabling;
};

/* Describes a clause's record with fields that are large enough for `values`, which may be empty. */
struct output_description *describe_enabling(struct output *output, const struct dif_enabling *enabling,
                                             struct output_values values);
char *describe_record(struct output *output, const struct output_description *description,
                      const struct dif_record *record, struct output_values values);
dtrace_aggdata_t describe_cell(struct output *output, const struct cell *cell);

/* totals.c */
struct total *total_of(struct output *output, const struct dif_aggregation *source);
void total_clear_cell(struct output *output, const struct cell *cell);
void total_remove_cell(struct output *output, const struct cell *cell);
void total_clear(struct output *output, struct total *total);
void total_normalize(struct total *total, int64_t normal);
/* Keeps the `count` entries with the greatest values, or with a negative count those with the least. */
void total_truncate(struct output *output, struct total *total, int64_t count);
void totals_free(struct output *output);

/* Takes an entry whose symbols are rounded. */
void total_merge_entry(struct output *output, struct total *total, struct dif_key key, struct dif_entry *entry);

/* harvest.c */
/* Adds a copy of an entry whose symbols are rounded. */
void harvest_entry(struct output *output, const struct dif_loaded_aggregation *loaded, struct dif_key key,
                   struct dif_entry *entry);
struct output_symbol stand_in_symbol(const struct stand_ins *stand_ins, uint64_t space, uint64_t address);
void stand_ins_free(struct stand_ins *stand_ins);

/* rows.c */
void rows_add(struct rows *rows, struct total *total);
struct rows rows_join(struct output *output, const struct dif_aggregation *const *sources, size_t count);
/* With the option aggnozero, takes out the rows in which all values are 0. */
void rows_drop_zeros(const struct output *output, struct rows *rows);
void rows_sort(const struct output *output, struct rows *rows, enum output_order name);
void rows_free(struct rows *rows);
#define AUTO_ROWS __attribute__((cleanup(rows_free)))
/* Unpacks a row's keys, which last until the next call. */
struct output_values rows_keys_of(struct output *output, const struct cell *row);

/* names.c */
/*
 * Finds the symbol of an address in the kernel or a process, as `kind` says. A return address is named by the call
 * before it, so `inside` gets the address that was looked up.
 */
struct output_symbol name_look_up(struct output *output, enum dif_value_kind kind, const struct dif_value *value,
                                  uint64_t *inside);
/* Appends an integer as %a or %A prints it. */
void name_integer(struct output *output, enum dif_value_kind kind, const struct dif_value *value, struct text *out);
/* Appends the name for a value of sym(), mod(), usym(), umod() or uaddr(). */
void name_symbol(struct output *output, const struct dif_value *value, struct text *out);
/* Looks up one frame of a stack. Frame 0 is the innermost. */
struct output_frame name_frame(struct output *output, const struct dif_value *stack, size_t frame);
/* Appends where in the source the symbol's address lies, if that is shown. */
void name_place(const struct output_symbol *symbol, struct text *out);

/* clean.c */
/* Which control characters pass unchanged. */
enum cleaning {
    KEEP_NO_CONTROLS,
    KEEP_LAYOUT,   /* tabs and line ends stay */
    KEEP_CONTROLS, /* all below the space stay, for a writer that escapes them itself */
};

/* Appends valid UTF-8: any other byte, and a control character, becomes a backslash and three octal digits. */
void clean_text(struct text *out, const char *bytes, size_t size, enum cleaning cleaning);
static inline void put_name(struct text *out, const char *name)
{
    clean_text(out, name, strlen(name), KEEP_NO_CONTROLS);
}

/* Whether a string or bytes hold printable text, with nothing but zeroes behind it. */
bool clean_is_text(const struct dif_value *value);

/* printf.c */
typedef void conversion_filter(void *context, struct text *out, size_t start);

/* An action's format string, with the values to put into it. */
struct printing {
    struct text *out;
    const struct dif_recorded_action *action;
    struct output_values values; /* the arguments, or a row's keys */
    const struct cell *row;      /* for printa */
    size_t columns;
    bool guards_terminal; /* control characters that do not come from the script are spelled out */
    /* Is called after each conversion, whose text starts at `start`. */
    conversion_filter *filter;
    void *context;
};

void output_print_formatted(struct output *output, const struct printing *printing);

/* shell.c */
/* Appends the shell code of a system(), in which the values stay text. */
void output_print_command(struct output *output, const struct dif_recorded_action *action, struct output_values values,
                          struct text *out);

/* text.c */
/* Appends a newline, and then a line for each frame. */
void output_print_stack(struct output *output, const struct dif_value *stack, int indent, int width, struct text *out);

/* histogram.c */
void histogram_print(const struct output *output, const struct cell *cell, struct text *out);

/* What agghist and aggpack need to know of all the rows of one aggregation. */
struct overview {
    const struct total *total;
    enum {
        STYLE_PLAIN,
        STYLE_BARS,
        STYLE_PACKED
    } style;
    struct scale {
        long double whole;
        bool positives, negatives;
    } scale;
    size_t first_bucket, last_bucket;
};

struct overview histogram_survey(const struct output *output, const struct total *total);
void histogram_print_overview_heading(const struct overview *overview, int key_width, struct text *out);
void histogram_print_overview_value(const struct output *output, const struct overview *overview,
                                    const struct cell *cell, struct text *out);

/* typed.c */
static inline bool typed_has_members(const struct dif_type *type)
{
    return type->kind == DIF_TYPE_STRUCT || type->kind == DIF_TYPE_UNION;
}

/* The type by which print() shows its value. A string is an array as long as its text. */
struct dif_type typed_type(const struct dif_action *print, const struct dif_value *value);
/* The value's bytes; for an integer, its low ones. */
struct span typed_bytes(const struct dif_value *value);
/* An integer, pointer or enum at a bit offset, extended as its type says. 0 if it lies outside `bytes`. */
uint64_t typed_scalar(const struct dif_type *type, struct span bytes, uint64_t bit_offset, uint32_t bit_size);
long double typed_float(struct span bytes, uint64_t offset, uint32_t size);
const char *typed_enumerator(const struct dif_type *type, uint64_t value);
/* The text of an array of char that holds a printable string, or NULL. */
const char *typed_string(const struct dif_type *type, struct span bytes, uint64_t offset);
/* How many elements of an array lie inside `bytes`. */
size_t typed_elements(const struct dif_type *type, struct span bytes, uint64_t offset);
void typed_print(const struct dif_type *type, struct span bytes, struct text *out);

struct output_wait {
    const struct output_host *host;
    uint32_t begun;
};

static inline void output_end_wait(const struct output_wait *wait)
{
    if (wait->begun)
        wait->host->end_wait(wait->host->context, wait->begun);
}

/* What follows in the scope may block. */
#define OUTPUT_MAY_BLOCK(output)                                                                                       \
    __attribute__((cleanup(output_end_wait), unused)) const struct output_wait wait_ = {                               \
        &(output)->host, (output)->host.begin_wait ? (output)->host.begin_wait((output)->host.context) : 0}
