/*
 * Runs clauses and keeps what they produce. Calls on one runtime never overlap: they are all made under the machine's
 * lock or with the machine stopped.
 *
 *   create -> load each program -> make probes, enable clauses -> start -> fire ... drain, snap ... -> destroy
 *
 * Programs may be loaded and clauses enabled after the start too. A drain or a snap takes constant time and hands
 * over a thing that any thread may then read, until the runtime is destroyed.
 */
#pragma once

#include "base/map.h"
#include "dif/budget.h"
#include "dif/guest.h"

#define DIF_UNSET (-1)
#define DIF_NEVER_NATIVE UINT32_MAX
#define DIF_DEFAULT_MAXMEM GIB

enum dif_buffer_policy {
    DIF_BUFFER_RING,
    DIF_BUFFER_FILL,
    DIF_BUFFER_SWITCH,
};

/* Each member holds the option of the same name. */
struct dif_config {
    uint32_t cpus;
    int32_t cpu; /* the only one to trace on, or DIF_UNSET */
    enum dif_buffer_policy bufpolicy;
    bool bufresize_manual;
    int64_t bufsize, aggsize, dynvarsize, specsize, nspec; /* or DIF_UNSET */
    int64_t strsize, stackframes, ustackframes;            /* likewise */
    uint64_t maxmem;
    uint64_t seed;
    bool destructive;
    bool record_threads;         /* every record also gets the pid, tid and execname: see output_needs_threads() */
    uint32_t runs_before_native; /* how often an expression is interpreted before it is compiled */
};

/* Returns a configuration with one CPU, the switch policy, the default maxmem, and no other size set. */
struct dif_config dif_default_config(void);

struct dif_runtime;
struct dif_probe;

/* The strings outlive the runtime. dtrace:::BEGIN, END and ERROR are known by their names. */
struct dif_probe_name {
    uint32_t id;
    const char *provider, *module, *function, *name;
};

struct dif_runtime *dif_runtime_create(const struct dif_config *config, const struct dif_guest *guest);
void dif_runtime_destroy(struct dif_runtime *runtime);

/* Verifies the program and makes room for its variables. */
bool dif_load(struct dif_runtime *runtime, const struct dif_program *program, struct error *err);

/* The runtime owns the probe. Make one for each probe id, when its first clause is enabled. */
struct dif_probe *dif_probe_create(struct dif_runtime *runtime, const struct dif_probe_name *name);
/* Enables a clause of a loaded program. A probe runs its clauses in the order in which they were enabled. */
void dif_enable(struct dif_runtime *runtime, struct dif_probe *probe, const struct dif_clause *clause);

/* Checks the buffer sizes against what is enabled, as DTrace does. Call it before the first firing. */
bool dif_start(struct dif_runtime *runtime, struct error *err);

/* What the runtime asks of its session, as a mask. */
enum dif_request {
    DIF_MUST_DRAIN = 1 << 0,  /* drain and snap before the guest goes on, or memory grows */
    DIF_WANTS_DRAIN = 1 << 1, /* a record has an action for the consumer: printa, clear, system and the like */
    DIF_EXITED = 1 << 2,      /* exit() was called: only END and ERROR run from now on */
    DIF_FILLED = 1 << 3,      /* a fill buffer is full: only END runs from now on */
};

/* Runs the probe's clauses, and ERROR's after a fault. Returns the requests that this firing raised: mostly 0. */
uint32_t dif_fire(struct dif_runtime *runtime, const struct dif_probe *probe, uint32_t cpu, void *context);

/* Returns the only CPU whose firings are traced, or DIF_UNSET if all are. */
int32_t dif_only_cpu(const struct dif_runtime *runtime);

/* Returns the mask of requests that are outstanding. A drain clears DIF_MUST_DRAIN and DIF_WANTS_DRAIN. */
uint32_t dif_requests(const struct dif_runtime *runtime);
/* Returns the argument of exit(), once DIF_EXITED is set. */
int dif_exit_status(const struct dif_runtime *runtime);

/* record.h defines these two. The output frees them. */
struct dif_batch;
struct dif_snapshot;

/*
 * Takes the records and the counts of drops, or returns NULL if there are none. Ring and fill buffers give their
 * records only if `final`, after END.
 */
struct dif_batch *dif_drain(struct dif_runtime *runtime, bool final);
void dif_batch_free(struct dif_batch *batch);
/* Takes what has been aggregated since the last snapshot, or returns NULL if nothing has. */
struct dif_snapshot *dif_snap(struct dif_runtime *runtime);
void dif_snapshot_free(struct dif_snapshot *snapshot);

/* Returns the account of maxmem, to which the output charges its totals too. */
struct dif_budget *dif_budget(struct dif_runtime *runtime);
/* Returns a map whose keys are the return addresses that `caller` and `ucaller` have given so far. */
const struct map *dif_callers(const struct dif_runtime *runtime);

struct dif_statistics {
    uint64_t firings, records, drops, faults;
};

struct dif_statistics dif_statistics(const struct dif_runtime *runtime);
