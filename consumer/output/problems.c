/* Faults, failed actions and drops, in DTrace's words. */
#include <inttypes.h>

#include "consumer/output/internal.h"

static const struct {
    const char *tag, *name, *noun, *remark;
} drops[] = {
    [DTRACEDROP_PRINCIPAL] = {"PRINCIPAL", "record", "drop", ""},
    [DTRACEDROP_AGGREGATION] = {"AGGREGATION", "aggregation", "aggregation drop", ""},
    [DTRACEDROP_DYNAMIC] = {"DYNAMIC", "variable", "dynamic variable drop", ""},
    [DTRACEDROP_SPEC] = {"SPEC", "speculative record", "speculative drop", ""},
    [DTRACEDROP_SPECUNAVAIL] = {"SPECUNAVAIL", "speculation", "failed speculation",
                                " (no speculative buffer available)"},
    [DTRACEDROP_DBLERROR] = {"DBLERROR", "error", "error", " in ERROR probe enabling"},
    [DTRACEDROP_CUTSTRING] = {"CUTSTRING", "string", "cut string", ""},
    [DTRACEDROP_CUTSTACK] = {"CUTSTACK", "stack", "cut stack", ""},
};

const char *problem_drop_name(dtrace_dropkind_t kind)
{
    return drops[kind].name;
}

const char *problem_fault_name(int fault)
{
    switch (fault) {
    case DTRACEFLT_BADADDR: return "invalid address";
    case DTRACEFLT_BADALIGN: return "invalid alignment";
    case DTRACEFLT_ILLOP: return "illegal operation";
    case DTRACEFLT_DIVZERO: return "divide-by-zero";
    case DTRACEFLT_NOSCRATCH: return "out of scratch space";
    case DTRACEFLT_KPRIV: return "invalid kernel access";
    case DTRACEFLT_UPRIV: return "invalid user access";
    case DTRACEFLT_TUPOFLOW: return "tuple stack overflow";
    case DTRACEFLT_BADSTACK: return "bad stack";
    case DTRACEFLT_LIBRARY: return "library-level fault";
    default: return "unknown fault";
    }
}

struct output_problems output_problems(const struct output *output)
{
    return output->problems;
}

/* What was traced before a problem is written before its handler runs. With no handler it ends the run. */
static bool report(struct output *output, const struct output_event *event, struct problem problem, struct error *err)
{
    const struct output_handlers *handlers = &output->handlers;
    if (problem.error)
        output->problems.errors++;
    else
        output->problems.drops++;
    FORMAT_CALL(output, problem, event, problem);
    sink_flush(output);
    OUTPUT_MAY_BLOCK(output);
    if (problem.error ? handlers->on_error && handlers->on_error(problem.error, handlers->error_arg) == DTRACE_HANDLE_OK
                      : handlers->on_drop && handlers->on_drop(problem.drop, handlers->drop_arg) == DTRACE_HANDLE_OK)
        return true;
    const char *message = problem_message(problem);
    return error_set(err, "Abort due to %s: %.*s", problem.error ? "error" : "drop", (int)strlen(message) - 1, message);
}

static bool report_error(struct output *output, const struct output_event *event, dtrace_errdata_t data,
                         const char *cause, struct error *err)
{
    const struct dif_probe_name *probe = event->probe;
    struct output_description *description =
        describe_enabling(output, event->record->enabling, (struct output_values){0});
    AUTO_FREE char *line =
        must_asprintf("error on enabled probe ID %u (ID %u: %s:%s:%s:%s): %s", event->record->enabling->epid, probe->id,
                      probe->provider, probe->module, probe->function, probe->name, cause);
    AUTO_TEXT struct text message = {0};
    clean_text(&message, line, strlen(line), KEEP_NO_CONTROLS);
    text_putc(&message, '\n');
    data.dteda_handle = output->host.handle;
    data.dteda_edesc = description->enabling;
    data.dteda_pdesc = &description->probe;
    data.dteda_cpu = event->record->cpu;
    data.dteda_msg = message.data;
    return report(output, event, (struct problem){.error = &data}, err);
}

bool problem_report_fault(struct output *output, const struct output_event *event, struct error *err)
{
    struct dif_fault_report fault;
    memcpy(&fault, dif_record_body(event->record), sizeof fault);
    const dtrace_errdata_t data = {
        .dteda_action = (int)fault.action,
        .dteda_offset = fault.offset,
        .dteda_fault = (int)fault.fault.kind,
        .dteda_addr = fault.fault.address,
    };
    AUTO_TEXT struct text cause = {0};
    text_puts(&cause, problem_fault_name(data.dteda_fault));
    if (fault_has_address(data.dteda_fault))
        text_printf(&cause, " (0x%" PRIx64 ")", data.dteda_addr);
    if (fault.action)
        text_printf(&cause, " in action #%u", fault.action);
    else
        text_puts(&cause, " in predicate");
    if (fault.offset >= 0)
        text_printf(&cause, " at DIF offset %d", fault.offset);
    return report_error(output, event, data, cause.data, err);
}

bool problem_report_failed_action(struct output *output, const struct output_event *event, const char *message,
                                  struct error *err)
{
    const dtrace_errdata_t data = {.dteda_action = -1, .dteda_offset = -1, .dteda_fault = DTRACEFLT_LIBRARY};
    return report_error(output, event, data, message, err);
}

static bool report_drop(struct output *output, dtrace_dropkind_t kind, int cpu, uint64_t count, struct error *err)
{
    if (!count)
        return true;
    AUTO_TEXT struct text message = {0};
    if (output_option(output, OPT_DROPTAGS))
        text_printf(&message, "[DTRACEDROP_%s] ", drops[kind].tag);
    text_printf(&message, "%" PRIu64 " %s%s%s", count, drops[kind].noun, count > 1 ? "s" : "", drops[kind].remark);
    if (cpu != DTRACE_CPUALL)
        text_printf(&message, " on CPU %d", cpu);
    text_putc(&message, '\n');
    const dtrace_dropdata_t data = {
        .dtdda_handle = output->host.handle,
        .dtdda_cpu = cpu,
        .dtdda_kind = kind,
        .dtdda_drops = count,
        .dtdda_total = output->drop_totals[kind] += count,
        .dtdda_msg = message.data,
    };
    return report(output, NULL, (struct problem){.drop = &data}, err);
}

bool problem_report_drops(struct output *output, const struct dif_batch *batch, struct error *err)
{
    static const dtrace_dropkind_t kinds[DIF_DROP_COUNT] = {
        [DIF_DROP_DYNAMIC] = DTRACEDROP_DYNAMIC,
        [DIF_DROP_SPECULATIVE] = DTRACEDROP_SPEC,
        [DIF_DROP_NO_SPECULATION] = DTRACEDROP_SPECUNAVAIL,
        [DIF_DROP_DOUBLE_ERROR] = DTRACEDROP_DBLERROR,
        [DIF_DROP_CUT_STRING] = DTRACEDROP_CUTSTRING,
        [DIF_DROP_CUT_STACK] = DTRACEDROP_CUTSTACK,
    };
    for (int cpu = 0; cpu < DIF_MOST_CPUS; cpu++) {
        const uint64_t aggregation_drops = output->aggregation_drops[cpu];
        output->aggregation_drops[cpu] = 0;
        if (!report_drop(output, DTRACEDROP_PRINCIPAL, cpu, batch ? batch->record_drops[cpu] : 0, err) ||
            !report_drop(output, DTRACEDROP_AGGREGATION, cpu, aggregation_drops, err))
            return false;
    }
    for (size_t i = 0; batch && i < DIF_DROP_COUNT; i++)
        if (!report_drop(output, kinds[i], DTRACE_CPUALL, batch->drops[i], err))
            return false;
    return true;
}
