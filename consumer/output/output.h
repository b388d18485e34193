/*
 * Turns drained records and snapped aggregations into text or another format, calls the dtrace.h callbacks and
 * handlers, and carries out the actions that are the consumer's (printa, clear, trunc, ...). It never runs
 * the guest. It shares the runtime's memory budget, so the guest must stand still during each call.
 */
#pragma once

#include <dtrace.h>

#include "dif/runtime.h"
#include "session/options.h"
#include "symbols/dwarf/source.h"
#include "vmm/chaos.h"

/* What is known of an address. The strings need last only until the next look-up. */
struct output_symbol {
    const char *module;        /* NULL if the address is in none */
    const char *name;          /* NULL if it is in no symbol */
    uint64_t start;            /* of the symbol, or of a function that has none; or else 0 */
    uint64_t bias;             /* an address less this is the one in the module's file */
    struct source_place place; /* empty unless it is to be shown */
    bool is_generated;         /* then one function may have code in several places */
};

/* What the output asks of the one who has created it. */
struct output_host {
    void *context;
    dtrace_hdl_t *handle;          /* only passed on to the consumer's callbacks */
    const struct options *options; /* read at each use */

    /* `symbol` starts zeroed. `space` is from dif_guest's user_space; with a high half of 0, it may be a bare pid. */
    void (*kernel_symbol)(void *context, uint64_t address, struct output_symbol *symbol);
    void (*user_symbol)(void *context, uint64_t space, uint64_t address, struct output_symbol *symbol);
    /* Optional. It changes when addresses that had no names may have got some. */
    uint64_t (*names_version)(void *context);
    /* Optional. Appends what a picture of the run is to say about it. */
    void (*caption)(void *context, struct text *title, struct text *unit);

    /* The action setopt(). A failure is reported to the error handler, and tracing goes on. `value` may be NULL. */
    bool (*setopt)(void *context, const char *name, const char *value, struct error *err);

    /* Optional. These come around a write or a handler, which may block. The second gets what the first has returned.
     */
    uint32_t (*begin_wait)(void *context);
    void (*end_wait)(void *context, uint32_t begun);
};

/* What dtrace_handle_err() and its kin set. */
struct output_handlers {
    dtrace_handle_err_f *on_error;
    dtrace_handle_drop_f *on_drop;
    dtrace_handle_buffered_f *on_text;
    dtrace_handle_setopt_f *on_setopt;
    void *error_arg, *drop_arg, *text_arg, *setopt_arg;
};

struct output_callbacks {
    dtrace_consume_probe_f *on_probe;
    dtrace_consume_rec_f *on_record;
    void *arg;
};

enum output_order {
    ORDER_NONE,
    ORDER_OPTIONS, /* as the aggsort options say */
    ORDER_KEY,
    ORDER_VALUE,
    ORDER_KEY_VARIABLE,
    ORDER_VALUE_VARIABLE,
    ORDER_KEY_REVERSE,
    ORDER_VALUE_REVERSE,
    ORDER_KEY_VARIABLE_REVERSE,
    ORDER_VALUE_VARIABLE_REVERSE,
};

struct output;

/* `host` is copied. Destroy the output before the runtime whose batches it was given. */
struct output *output_create(const struct output_host *host);
void output_destroy(struct output *output);
/* Names the runtime from which the batches and snapshots will come. Call it before the first of them. */
void output_attach(struct output *output, struct dif_runtime *runtime);
struct output_handlers *output_handlers(struct output *output);

/* How many reports have gone to the error handler, and to the drop handler. */
struct output_problems {
    uint64_t errors, drops;
};

struct output_problems output_problems(const struct output *output);

/* How many samples were dropped for lack of memory while merging. The runtime's statistics do not count them. */
uint64_t output_own_drops(const struct output *output);

/* Whether the options' format prints each record's thread, which the runtime must then record. */
bool output_needs_threads(const struct options *options);

/* Whether the options' format draws who is on each CPU. */
bool output_draws_cpus(const struct options *options);
/* The records of this program are not printed. Those of its clause number `OUTPUT_ARRIVAL` and so on mean that. */
void output_follow_cpus(struct output *output, const struct dif_program *program);

enum output_cpu_event {
    OUTPUT_DEPARTURE, /* a thread leaves its CPU */
    OUTPUT_ARRIVAL,
    OUTPUT_END,
};

/* An oops or a crash of the guest. */
struct output_incident {
    const char *title, *task;
    bool is_fatal;
    uint64_t timestamp;
    int32_t cpu; /* -1 if the task was on none */
    const uint64_t *frames;
    size_t depth;
};

/* Keeps a copy for the formats that show incidents, which print it before the first record that is later. */
void output_note_incident(struct output *output, const struct output_incident *incident);

/* Adds a snapshot, which may be NULL, to the aggregations and frees it. The batch of the same moment comes next. */
void output_merge(struct output *output, struct dif_snapshot *snapshot);

/*
 * Prints a batch, which may be NULL, reports its faults and drops, flushes `out` and frees the batch. With `out` NULL
 * the text goes to the buffered handler. A write error leaves its errno in err->errnum. freopen() and ftruncate() are
 * done here, and the first redirects whatever would go to `out`.
 *
 * With `callbacks` NULL it prints all that dtrace(1) prints: the CPU ID FUNCTION:NAME heading, each firing's columns or
 * flow indent, and its last newline. With callbacks, even null ones, it prints the records alone, as libdtrace does.
 */
bool output_consume(struct output *output, struct dif_batch *batch, FILE *out, const struct output_callbacks *callbacks,
                    struct error *err);

/* Whether output_consume would only format the batch and write it: no name is looked up, and no handler called. */
bool output_needs_no_guest(const struct output *output, const struct dif_batch *batch);

/* A system() action. Printing stops there, with all that came before it flushed, until output_resume. */
struct output_request {
    const char *command; /* for the guest's sh -c, with its values quoted */
    bool ends_batch;     /* no action and no record follows it */
};

/* The action at which output_consume or output_resume has stopped, or NULL if the batch is finished. */
const struct output_request *output_request(const struct output *output);
/*
 * Goes on after that action, with the file and the callbacks that output_consume was given. If the command could not
 * be run, `failure` says why, and is reported as an error of the action. Otherwise it is NULL.
 */
bool output_resume(struct output *output, const struct error *failure, struct error *err);

/* Calls `func` for each entry of each aggregation, as dtrace_aggregate_walk() does. */
bool output_walk(struct output *output, enum output_order order, dtrace_aggregate_f *func, void *arg,
                 struct error *err);
/* Zeroes every aggregation's values, and keeps their keys. */
void output_clear(struct output *output);
/* Prints the aggregations that no printa() has printed. */
bool output_print_aggregations(struct output *output, FILE *out, enum output_order order, struct error *err);

/*
 * The last call of a run, in place of output_print_aggregations(): prints what dtrace(1) prints at its end (a newline
 * and the aggregations), or closes the document of another format.
 */
bool output_finish(struct output *output, FILE *out, struct error *err);

/* ---- A search: each run has an output of its own, which prints a part of the document ---- */

/* What a run has aggregated, with names in place of its addresses. It needs nothing of that run. */
struct output_harvest;

struct output_part {
    uint64_t seed;
    bool is_shown;    /* or else END prints nothing, and there is a harvest */
    bool to_terminal; /* in the end, wherever it is written at first */
};

/* Before anything is printed. */
void output_make_part(struct output *output, const struct output_part *part);
/* The last call of a part. `harvest` becomes NULL if the part is shown. */
bool output_end_part(struct output *output, FILE *out, struct output_harvest **harvest, struct error *err);
void output_harvest_free(struct output_harvest *harvest);

/* For the output of the whole, which has no runtime. It prints what a part has printed, and adds its harvest. */
bool output_take_part(struct output *output, FILE *out, struct span printed, const struct output_harvest *harvest,
                      struct error *err);

/* One thread at one instruction. */
struct output_scene {
    char *task; /* NULL if there is no such scene */
    uint32_t cpu;
    uint64_t timestamp;
    VEC(char *) frames;
};

/* A delay that a failure needs. */
struct output_delay {
    struct chaos_delay delay;
    struct chaos_testimony testimony;
    char *variable; /* the name of the shared address, or NULL */
    struct output_scene scenes[ROLE_COUNT];
};

struct output_failure {
    uint64_t seed;
    const char *title;
    int status;
    /* These are only for the first of its title. */
    const char *replay, *schedule; /* each may be NULL */
    const struct output_delay *delays;
    size_t delay_count;
    uint64_t count; /* of the runs that have had that title, at the search's end */
};

/* These two print nothing but in the json format. */
bool output_print_failure(struct output *output, FILE *out, const struct output_failure *failure, struct error *err);
bool output_print_search(struct output *output, FILE *out, uint64_t first_seed, uint64_t runs,
                         const struct output_failure *failures, size_t count, struct error *err);

/* ---- Names ---- */

/*
 * A frame of a stack has a line for each call that is inlined there, the innermost first, and then one for the function
 * itself. Without a source place that is the only one: "module`function+0x1c".
 */
struct output_frame {
    struct output_symbol symbol;
    uint64_t address;
};

static inline size_t output_frame_lines(const struct output_frame *frame)
{
    return MAX(frame->symbol.place.depth, 1);
}

void output_put_frame_line(const struct output_frame *frame, size_t line, bool with_offset, struct text *text);

/* These append an address as %a and %A print it. */
void output_kernel_address(struct output *output, uint64_t address, struct text *text);
void output_user_address(struct output *output, uint64_t space, uint64_t address, struct text *text);
