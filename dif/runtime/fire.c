/* One firing: each enabled clause in turn, and ERROR after a fault. */
#include "dif/runtime/internal.h"

#define STOPPED (DIF_EXITED | DIF_FILLED)

enum clause_outcome {
    CARRY_ON,
    PASS_OVER, /* the predicate does not hold */
    ABANDON,   /* the rest of the clause and its record, quietly */
    FAULT,
};

/* What a clause has decided so far. */
struct clause_run {
    const struct dif_loaded_clause *clause; /* the block that runs */
    bool holds_records;                     /* it has several blocks */
    uint32_t action;                        /* from 1; 0 is the predicate */
    uint64_t speculation;
    const struct dif_loaded_clause *exits; /* the first block to call exit(), which decides the status; or NULL */
    int status;
};

static enum clause_outcome unless_faulted(bool ok)
{
    return ok ? CARRY_ON : FAULT;
}

/* ---- Records: `staging` always starts with room for the header ---- */

static void begin_record(struct dif_runtime *runtime)
{
    runtime->firing.outgrown = false;
    runtime->staging.count = DIF_WORDS(sizeof(struct dif_record));
    if (runtime->config.record_threads)
        runtime->staging.count += DIF_WORDS(sizeof(struct dif_thread));
}

static struct dif_record *end_record(struct dif_runtime *runtime)
{
    struct dif_record *record = dif_record_at(&runtime->staging, 0);
    *record = (struct dif_record){
        .enabling = runtime->firing.enabling,
        .timestamp = dif_timestamp(runtime),
        .words = (uint32_t)(runtime->staging.count - DIF_WORDS(sizeof *record)),
        .firing = (uint16_t)runtime->statistics.firings,
        .cpu = (uint8_t)runtime->firing.cpu,
        .has_thread = runtime->config.record_threads,
        .outgrown = runtime->firing.outgrown,
    };
    if (record->has_thread)
        dif_describe_thread(runtime, (struct dif_thread *)(void *)record->data);
    return record;
}

static void keep_record(struct dif_runtime *runtime, const struct clause_run *run, const struct dif_record *record)
{
    struct speculation *speculation;
    if (!run->speculation) {
        if (unlikely(record->outgrown) && runtime->buffer.limited &&
            !dif_buffer_admits(runtime, dif_record_size(record)))
            return;
        dif_buffer_append(runtime, record);
        if (runtime->config.bufpolicy == DIF_BUFFER_SWITCH)
            runtime->firing.requests |= record->enabling->clause->requests;
    } else if (dif_speculation_find(runtime, run->speculation, &speculation) && speculation) {
        if (!record->outgrown || dif_speculation_admits(runtime, speculation, dif_record_size(record)))
            dif_speculation_append(runtime, speculation, record);
    }
}

static void hold_record(struct dif_runtime *runtime, const struct dif_record *record)
{
    const size_t words = dif_record_words(record);
    memcpy(dif_words_extend(&runtime->held, words), record, words * sizeof(uint64_t));
}

static void keep_held_records(struct dif_runtime *runtime, const struct clause_run *run)
{
    for (size_t index = 0; index < runtime->held.count;) {
        const struct dif_record *record = dif_record_at(&runtime->held, index);
        keep_record(runtime, run, record);
        index += dif_record_words(record);
    }
    runtime->held.count = 0;
}

/* ---- Actions ---- */

static enum clause_outcome record_operands(struct dif_runtime *runtime, const struct loaded_action *action)
{
    for (size_t i = 0; i < action->operand_count; i++)
        if (!dif_pack(runtime, &action->operands[i]))
            return FAULT;
    return CARRY_ON;
}

static enum clause_outcome exit_tracing(struct dif_runtime *runtime, const struct loaded_action *action,
                                        struct clause_run *run)
{
    if (!dif_pack(runtime, &action->operands[0]))
        return FAULT;
    run->exits = run->exits ?: run->clause;
    if (run->exits == run->clause)
        run->status = (int)VEC_LAST(&runtime->staging);
    runtime->firing.requests |= DIF_EXITED;
    return CARRY_ON;
}

static enum clause_outcome use_speculation(struct dif_runtime *runtime, const struct loaded_action *action,
                                           struct clause_run *run)
{
    uint64_t id;
    struct speculation *speculation;
    if (!dif_evaluate(runtime, action->operands[0].code, &id))
        return FAULT;
    keep_held_records(runtime, run);
    const bool in_range = dif_speculation_find(runtime, id, &speculation);
    if (action->kind == DIF_ACT_SPECULATE) {
        const uint64_t size = MAX(run->clause->shape.layout.size, run->clause->room);
        run->speculation = id;
        return speculation && dif_speculation_admits(runtime, speculation, size) ? CARRY_ON : ABANDON;
    }
    if (speculation)
        (action->kind == DIF_ACT_COMMIT ? dif_speculation_commit : dif_speculation_discard)(runtime, speculation);
    return unless_faulted(in_range);
}

static enum clause_outcome act_on_guest(struct dif_runtime *runtime, const struct loaded_action *action)
{
    uint64_t argument = 0;
    if (action->operand_count && !dif_evaluate(runtime, action->operands[0].code, &argument))
        return FAULT;
    if (action->kind == DIF_ACT_CHILL)
        runtime->firing.knows_timestamp = false;
    return unless_faulted(
        runtime->guest.act(runtime->firing.context, action->kind, argument, dif_default_fault(runtime)));
}

static enum clause_outcome run_action(struct dif_runtime *runtime, const struct loaded_action *action,
                                      struct clause_run *run)
{
    uint64_t unused;
    switch (action->kind) {
    case DIF_ACT_EVALUATE:
        return unless_faulted(!action->operands[0].code || dif_evaluate(runtime, action->operands[0].code, &unused));
    case DIF_ACT_AGGREGATE: return unless_faulted(dif_aggregate(runtime, action));
    case DIF_ACT_TRACEMEM: return unless_faulted(dif_pack_tracemem(runtime, action));
    case DIF_ACT_EXIT: return exit_tracing(runtime, action, run);
    case DIF_ACT_SPECULATE:
    case DIF_ACT_COMMIT:
    case DIF_ACT_DISCARD: return use_speculation(runtime, action, run);
    case DIF_ACT_STOP:
    case DIF_ACT_RAISE:
    case DIF_ACT_CHILL:
    case DIF_ACT_PANIC:
    case DIF_ACT_BREAKPOINT: return act_on_guest(runtime, action);
    default: return record_operands(runtime, action);
    }
}

/* ---- Clauses ---- */

static enum clause_outcome run_block(struct dif_runtime *runtime, struct clause_run *run)
{
    const struct dif_loaded_clause *clause = run->clause;
    runtime->fault_offset = -1;
    if (clause->predicate) {
        uint64_t holds;
        if (!dif_evaluate(runtime, clause->predicate, &holds))
            return FAULT;
        if (!holds)
            return PASS_OVER;
    }
    begin_record(runtime);
    while (run->action < clause->action_count) {
        const enum clause_outcome outcome = run_action(runtime, &clause->actions[run->action++], run);
        if (outcome != CARRY_ON)
            return outcome;
    }
    if (clause->records && run->holds_records)
        hold_record(runtime, end_record(runtime));
    else if (clause->records)
        keep_record(runtime, run, end_record(runtime));
    return CARRY_ON;
}

/* Runs the clause that starts at `enabling`. After a fault, the firing's enabling is the block that had it. */
static enum clause_outcome run_clause(struct dif_runtime *runtime, const struct dif_enabling *enabling,
                                      struct clause_run *run)
{
    const struct dif_loaded_clause *first = enabling->clause;
    *run = (struct clause_run){.holds_records = first->further_blocks};
    runtime->firing.enabling = enabling;
    /* As in DTrace, a clause whose record would not fit does not run at all, whatever its predicate would say. */
    if (first->room && runtime->buffer.limited && !dif_buffer_admits(runtime, first->room))
        return ABANDON;
    for (size_t block = 0; block <= first->further_blocks && enabling; block++, enabling = enabling->next) {
        runtime->firing.enabling = enabling;
        run->clause = enabling->clause;
        run->action = 0;
        const enum clause_outcome outcome = run_block(runtime, run);
        if (outcome != CARRY_ON && (outcome != PASS_OVER || block == 0)) {
            runtime->held.count = 0;
            return outcome;
        }
    }
    if (run->holds_records)
        keep_held_records(runtime, run);
    if (run->exits)
        runtime->exit_status = run->status;
    return CARRY_ON;
}

/* The same for a clause that is quiet, which most of those that fire often are. */
static inline bool run_quiet_clause(struct dif_runtime *runtime, const struct dif_enabling *enabling, uint32_t *number)
{
    const struct dif_loaded_clause *const clause = enabling->clause;
    uint64_t value = 1;
    runtime->firing.enabling = enabling;
    runtime->fault_offset = -1;
    *number = 0;
    if (clause->predicate && !dif_evaluate(runtime, clause->predicate, &value))
        return false;
    for (const struct loaded_action *action = clause->actions, *end = action + (value ? clause->action_count : 0);
         action < end; action++) {
        if (!(action->aggregation ? dif_aggregate(runtime, action)
                                  : dif_evaluate(runtime, action->operands->code, &value))) {
            *number = action - clause->actions + 1;
            return false;
        }
    }
    return true;
}

static void record_fault(struct dif_runtime *runtime, const struct dif_fault_report *report)
{
    begin_record(runtime);
    dif_words_append(&runtime->staging, report, sizeof *report, sizeof *report);
    struct dif_record *record = end_record(runtime);
    record->is_fault = true;
    if (!runtime->buffer.limited || dif_buffer_admits(runtime, dif_record_size(record)))
        dif_buffer_append(runtime, record);
}

static void fire_error(struct dif_runtime *runtime, const struct dif_fault_report *report)
{
    struct dif_firing *firing = &runtime->firing;
    const uint64_t arguments[ERROR_ARGUMENTS] = {
        0, firing->enabling->epid, report->action, (uint64_t)report->offset, report->fault.kind, report->fault.address,
    };
    firing->error_arguments = arguments;
    for (const struct dif_enabling *enabling = runtime->error_probe->first; enabling; enabling = enabling->next) {
        struct clause_run run;
        if (!enabling->clause->continues && run_clause(runtime, enabling, &run) == FAULT)
            dif_count_drop(runtime, &runtime->drops[DIF_DROP_DOUBLE_ERROR]);
    }
    firing->error_arguments = NULL;
}

__attribute__((cold)) static void report_fault(struct dif_runtime *runtime, uint32_t action)
{
    const struct dif_fault_report report = {action, runtime->fault_offset, runtime->fault};
    runtime->statistics.faults++;
    record_fault(runtime, &report);
    if (runtime->error_probe)
        fire_error(runtime, &report);
}

int32_t dif_only_cpu(const struct dif_runtime *runtime)
{
    return runtime->config.cpu;
}

static bool is_wanted(const struct dif_runtime *runtime, const struct dif_probe *probe, uint32_t cpu)
{
    return runtime->config.cpu == DIF_UNSET || (uint32_t)runtime->config.cpu == cpu || probe->role != PROBE_PLAIN;
}

uint32_t dif_fire(struct dif_runtime *runtime, const struct dif_probe *probe, uint32_t cpu, void *context)
{
    if (!is_wanted(runtime, probe, cpu))
        return 0;
    struct dif_firing *firing = &runtime->firing;
    *firing = (struct dif_firing){.context = context, .cpu = cpu};
    runtime->segments[SEGMENT_SCRATCH].used = 0;
    runtime->statistics.firings++;
    for (const struct dif_enabling *enabling = probe->first; enabling; enabling = enabling->next) {
        if (unlikely((runtime->requests | firing->requests) & STOPPED) && probe->role != PROBE_END)
            break;
        struct clause_run run;
        if (unlikely(enabling->clause->is_quiet
                         ? !run_quiet_clause(runtime, enabling, &run.action)
                         : !enabling->clause->continues && run_clause(runtime, enabling, &run) == FAULT))
            report_fault(runtime, run.action);
    }
    runtime->requests |= firing->requests;
    return firing->requests;
}
