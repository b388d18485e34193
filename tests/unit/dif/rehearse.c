#include "tests/unit/dif/rehearse.h"

#include <inttypes.h>
#include <xxhash.h>

#include "consumer/output/output.h"
#include "dif/record.h"

#define ROUNDS 3
#define CPUS 2
#define MOST_STRSIZE 4096
#define READABLE_START 0x1000
#define READABLE_END 0x3000

/* ---- The guest. Its context counts the firings. ---- */

static size_t read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    static const char pattern[] = "/a/../b \"c\" <\x1b\xff%s\0{\"k\": [1, {\"j\": -2e3}]}\0\0\x10\0\0\0\0\0";
    (void)context;
    size_t done = 0;
    for (; done < size && address + done >= READABLE_START && address + done < READABLE_END; done++)
        ((char *)buffer)[done] = pattern[(address + done - READABLE_START) % sizeof pattern];
    return done;
}

static size_t write_memory(void *context, uint64_t address, const void *data, size_t size)
{
    (void)context, (void)data;
    return address == READABLE_START ? size : 0;
}

static uint64_t firings(void *context)
{
    return *(const uint64_t *)context;
}

static bool variable(void *context, enum dif_builtin which, uint64_t index, uint64_t *value, struct dif_fault *fault)
{
    (void)fault;
    *value = READABLE_START + firings(context) * which;
    return index < 6;
}

static bool any_number(struct dif_query *query)
{
    return variable(query->context, DIF_VAR_PID, query->count ? query->arguments[0] : 0, &query->value, query->fault);
}

static bool any_string(struct dif_query *query)
{
    snprintf(query->buffer, query->size, "name;%" PRIu64, firings(query->context) % 3);
    return !query->count || query->arguments[query->count - 1];
}

static const struct dif_dialect_builtin variables[] = {
    {"curthread", "struct thread *", "1.0", .compute = any_number},
    {"pid", "pid_t", "1.0", .compute = any_number},
    {"tid", "id_t", "1.0", .compute = any_number},
    {"execname", "string", "1.0", .compute = any_string},
    {"cwd", "string", NULL, .compute = any_string},
};

static const struct dif_dialect_builtin subroutines[] = {
    {"percpu", "void *(&, ?int)", NULL, .compute = any_number},
    {"d_path", "string (&)", NULL, .compute = any_string},
};

const struct dif_dialect rehearsal_dialect = {variables, subroutines, ARRAY_LEN(variables), ARRAY_LEN(subroutines),
                                              .af_inet6 = 10};

static uint64_t thread_key(void *context)
{
    return firings(context) / 8;
}

static size_t stack(void *context, uint64_t *frames, size_t most)
{
    const size_t count = MIN(most, firings(context) % 4);
    for (size_t i = 0; i < count; i++)
        frames[i] = READABLE_START + i;
    return count;
}

static bool act(void *context, enum dif_action_kind action, uint64_t argument, struct dif_fault *fault)
{
    (void)context, (void)action, (void)fault;
    return argument < 64;
}

static bool watch(void *context, uint64_t address, uint64_t size, struct dif_fault *fault)
{
    (void)context, (void)address, (void)fault;
    return size > 0;
}

static void unwatch(void *context, uint64_t address)
{
    (void)context, (void)address;
}

static bool change(void *context, const struct dif_change *wanted, struct dif_fault *fault)
{
    (void)context, (void)fault;
    return wanted->place < 64;
}

static const struct dif_guest guest = {
    .change = change,
    .watch = watch,
    .unwatch = unwatch,
    .read = read_memory,
    .write = write_memory,
    .variable = variable,
    .thread_key = thread_key,
    .stack = stack,
    .user_stack = stack,
    .user_space = thread_key,
    .act = act,
};

/* ---- The consumer ---- */

static void kernel_symbol(void *context, uint64_t address, struct output_symbol *symbol)
{
    (void)context;
    if (address % 3)
        *symbol = (struct output_symbol){.module = "module", .name = address % 2 ? "function<&>" : NULL};
}

static void user_symbol(void *context, uint64_t space, uint64_t address, struct output_symbol *symbol)
{
    kernel_symbol(context, space + address, symbol);
}

bool set_script_option(void *options, const char *name, const char *value, struct error *err)
{
    enum option option;
    return option_find(name, &option, err) && options_set(options, option, value, SET_BY_PRAGMA, err);
}

static int on_error(const dtrace_errdata_t *error, void *argument)
{
    (void)error, (void)argument;
    return DTRACE_HANDLE_OK;
}

static int on_drop(const dtrace_dropdata_t *drop, void *argument)
{
    (void)drop, (void)argument;
    return DTRACE_HANDLE_OK;
}

struct dif_config rehearsal_config(const struct options *options)
{
    struct dif_config config = dif_default_config();
    config.cpus = CPUS;
    config.bufpolicy = option_number(options, OPT_BUFPOLICY, config.bufpolicy);
    config.bufsize = option_number(options, OPT_BUFSIZE, DIF_UNSET);
    config.aggsize = option_number(options, OPT_AGGSIZE, DIF_UNSET);
    config.dynvarsize = option_number(options, OPT_DYNVARSIZE, DIF_UNSET);
    config.specsize = option_number(options, OPT_SPECSIZE, DIF_UNSET);
    config.nspec = MIN(option_number(options, OPT_NSPEC, DIF_UNSET), 1000);
    config.strsize = MIN(option_number(options, OPT_STRSIZE, config.strsize), MOST_STRSIZE);
    config.stackframes = option_number(options, OPT_STACKFRAMES, DIF_UNSET);
    config.maxmem = MIB;
    config.destructive = true;
    config.record_threads = output_needs_threads(options);
    return config;
}

/* ---- Performances: each fires every probe in a few rounds ---- */

struct stage {
    struct dif_runtime *runtime;
    VEC(struct dif_probe *) probes;
    uint64_t fired;
};

static void fire_round(struct stage *stage, uint32_t round)
{
    for (size_t i = 0; i < stage->probes.count; i++, stage->fired++)
        dif_fire(stage->runtime, stage->probes.items[i], round % CPUS, &stage->fired);
}

static uint64_t digest_batch(struct dif_batch *batch, uint64_t digest)
{
    for (size_t at = 0; batch && at < batch->log.count; at += dif_record_words(dif_record_at(&batch->log, at))) {
        const struct dif_record *const record = dif_record_at(&batch->log, at);
        const struct dif_fault_report *const report = (const void *)dif_record_body(record);
        digest += record->enabling->epid;
        if (record->is_fault) /* the report has padding */
            digest = XXH3_64bits_withSeed(report, offsetof(struct dif_fault_report, fault) + sizeof report->fault.kind,
                                          digest + report->fault.address);
        else
            digest = XXH3_64bits_withSeed(record->data, record->words * sizeof(uint64_t), digest);
    }
    dif_batch_free(batch);
    return digest;
}

static uint64_t digest_snapshot(struct dif_snapshot *snapshot, uint64_t digest)
{
    for (size_t i = 0; snapshot && i < snapshot->increments.count; i++) {
        const struct dif_increment *const increment = &snapshot->increments.items[i];
        DIF_TABLE_FOREACH (slot, &increment->table) {
            const size_t words = slot->entry->key_words + increment->aggregation->value_words;
            digest = XXH3_64bits_withSeed(slot->entry->data, words * sizeof(uint64_t), digest);
        }
    }
    dif_snapshot_free(snapshot);
    return digest;
}

static uint64_t fire_and_digest(struct stage *stage, struct options *options)
{
    uint64_t digest = 0;
    (void)options;
    for (uint32_t round = 1; round <= ROUNDS; round++) {
        fire_round(stage, round);
        digest = digest_snapshot(dif_snap(stage->runtime), digest);
        digest = digest_batch(dif_drain(stage->runtime, round == ROUNDS), digest);
    }
    return digest + dif_statistics(stage->runtime).drops;
}

static uint64_t fire_and_print(struct stage *stage, struct options *options)
{
    const struct output_host host = {options, NULL, options, kernel_symbol, user_symbol, .setopt = set_script_option};
    struct output *const output = output_create(&host);
    FILE *const out = fopen("/dev/null", "we");
    struct error ignored;
    struct dif_runtime *const runtime = stage->runtime;
    output_attach(output, runtime);
    *output_handlers(output) = (struct output_handlers){.on_error = on_error, .on_drop = on_drop};
    for (uint32_t round = 1; round <= ROUNDS; round++) {
        fire_round(stage, round);
        output_merge(output, dif_snap(runtime));
        output_consume(output, dif_drain(runtime, round == ROUNDS), out, NULL, &ignored);
        while (output_request(output))
            output_resume(output, NULL, &ignored);
    }
    output_finish(output, out, &ignored);
    output_destroy(output);
    fclose(out);
    return 0;
}

struct performance {
    uint64_t (*run)(struct stage *stage, struct options *options);
    uint32_t runs_before_native;
    uint64_t result;
};

static bool perform(const struct dif_program *program, struct options *options, struct performance *performance,
                    struct error *err)
{
    struct dif_config config = rehearsal_config(options);
    config.runs_before_native = performance->runs_before_native;
    struct stage stage = {.runtime = dif_runtime_create(&config, &guest)};
    const bool loaded = dif_load(stage.runtime, program, err);
    for (uint32_t i = 0; loaded && i < program->clause_count; i++) {
        const struct dif_probe_pattern *const pattern = &program->clauses[i].pattern;
        const struct dif_probe_name name = {i + 1, "dtrace", pattern->module, pattern->function, pattern->name};
        VEC_PUSH(&stage.probes, dif_probe_create(stage.runtime, &name));
        dif_enable(stage.runtime, VEC_LAST(&stage.probes), &program->clauses[i]);
    }
    const bool started = loaded && dif_start(stage.runtime, err);
    if (started)
        performance->result = performance->run(&stage, options);
    VEC_FREE(&stage.probes);
    dif_runtime_destroy(stage.runtime);
    return started;
}

bool rehearse(const struct dif_program *program, struct options *options, struct error *err)
{
    for (size_t i = 0; i < program->clause_count; i++)
        if (dif_clause_has_action(&program->clauses[i], DIF_ACT_FREOPEN))
            return error_set(err, "freopen() would write a file");

    /* Printing comes last, as it may set options. */
    struct performance interpreted = {fire_and_digest, DIF_NEVER_NATIVE, 0}, native = {fire_and_digest, 0, 0};
    if (!perform(program, options, &interpreted, err))
        return false;
    if (!perform(program, options, &native, err) || native.result != interpreted.result) {
        fputs("native code and the interpreter disagree\n", stderr);
        abort();
    }
    return perform(program, options, &(struct performance){fire_and_print, 1, 0}, err);
}
