/* A runtime's life, its probes and their enablings. */
#include "base/random.h"
#include "dif/runtime/internal.h"

#define RUNS_BEFORE_NATIVE 32

struct dif_config dif_default_config(void)
{
    return (struct dif_config){
        .cpus = 1,
        .cpu = DIF_UNSET,
        .bufpolicy = DIF_BUFFER_SWITCH,
        .bufsize = DIF_UNSET,
        .aggsize = DIF_UNSET,
        .dynvarsize = DIF_UNSET,
        .specsize = DIF_UNSET,
        .nspec = DIF_UNSET,
        .maxmem = DIF_DEFAULT_MAXMEM,
        .strsize = DIF_UNSET,
        .stackframes = DIF_UNSET,
        .ustackframes = DIF_UNSET,
        .runs_before_native = RUNS_BEFORE_NATIVE,
    };
}

struct dif_runtime *dif_runtime_create(const struct dif_config *config, const struct dif_guest *guest)
{
    struct dif_runtime *runtime = must_calloc(1, sizeof *runtime);
    runtime->config = *config;
    runtime->guest = *guest;
    runtime->budget.limit = config->maxmem;
    runtime->random = random_start(config->seed, RANDOM_SCRIPT);
    VEC_RESERVE(&runtime->staging, DIF_WORDS(sizeof(struct dif_record) + sizeof(struct dif_thread)));
    dif_memory_create(runtime);
    return runtime;
}

void dif_runtime_destroy(struct dif_runtime *runtime)
{
    if (!runtime)
        return;
    MAP_FOREACH (entry, &runtime->variables) {
        struct variable *variable = entry->value;
        dif_table_free(&variable->table);
        free(variable->unused);
        VEC_FOREACH (addresses, &variable->spare)
            VEC_FREE(addresses);
        VEC_FREE(&variable->spare);
    }
    dif_snapshot_free(dif_snap(runtime));
    VEC_FOREACH (speculation, &runtime->speculations.all)
        VEC_FREE(&speculation->log);
    VEC_FREE(&runtime->speculations.all);
    VEC_FREE(&runtime->speculations.idle);
    VEC_FREE(&runtime->buffer.log);
    VEC_FREE(&runtime->tuple);
    VEC_FREE(&runtime->key);
    VEC_FREE(&runtime->staging);
    VEC_FREE(&runtime->held);
    map_free(&runtime->variables);
    map_free(&runtime->aggregations);
    map_free(&runtime->clauses);
    map_free(&runtime->callers);
    dif_table_free(&runtime->kept);
    VEC_FREE(&runtime->kept_stacks);
    dif_memory_destroy(runtime);
    arena_free(&runtime->arena);
    dif_native_destroy(runtime);
    free(runtime);
}

static enum probe_role role_of(const struct dif_probe_name *name)
{
    if (!streq(name->provider, "dtrace"))
        return PROBE_PLAIN;
    return streq(name->name, "END") ? PROBE_END : streq(name->name, "ERROR") ? PROBE_ERROR : PROBE_BEGIN;
}

struct dif_probe *dif_probe_create(struct dif_runtime *runtime, const struct dif_probe_name *name)
{
    struct dif_probe *probe = ARENA_NEW(&runtime->arena, struct dif_probe);
    probe->name = *name;
    probe->role = role_of(name);
    if (probe->role == PROBE_ERROR)
        runtime->error_probe = probe;
    return probe;
}

void dif_enable(struct dif_runtime *runtime, struct dif_probe *probe, const struct dif_clause *clause)
{
    const struct dif_loaded_clause *loaded = map_get(&runtime->clauses, (uintptr_t)clause);
    struct loaded_enabling *const whole =
        arena_alloc(&runtime->arena, sizeof *whole + loaded->memo_count * sizeof *whole->memos);
    struct dif_enabling *const enabling = &whole->shown;
    *enabling = (struct dif_enabling){
        .epid = ++runtime->epids,
        .probe = &probe->name,
        .shape = &loaded->shape,
        .clause = loaded,
    };
    *(probe->last ? &probe->last->next : &probe->first) = enabling;
    probe->last = enabling;

    runtime->needs.records |= loaded->records;
    runtime->needs.aggregations |= dif_clause_has_action(clause, DIF_ACT_AGGREGATE);
    runtime->needs.speculations |= dif_clause_has_action(clause, DIF_ACT_SPECULATE);
    if (probe->role == PROBE_END && loaded->records)
        runtime->buffer.reserved += loaded->shape.layout.size;
}

bool dif_start(struct dif_runtime *runtime, struct error *err)
{
    const struct dif_config *config = &runtime->config;
    if (config->cpus > DIF_MOST_CPUS)
        return error_set(err, "%u CPUs are over the limit of %d", config->cpus, DIF_MOST_CPUS);
    if (config->cpu != DIF_UNSET && (uint32_t)config->cpu >= config->cpus)
        return error_set(err, "the option cpu is %d, but the guest has only %u", config->cpu, config->cpus);
    return dif_buffer_start(runtime, err);
}

uint32_t dif_requests(const struct dif_runtime *runtime)
{
    return runtime->requests;
}

int dif_exit_status(const struct dif_runtime *runtime)
{
    return runtime->exit_status;
}

struct dif_budget *dif_budget(struct dif_runtime *runtime)
{
    return &runtime->budget;
}

struct dif_statistics dif_statistics(const struct dif_runtime *runtime)
{
    return runtime->statistics;
}
