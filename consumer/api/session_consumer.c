/* What the session asks of the handle: the consumer's handlers, and what only the output knows. */
#include "consumer/api/handle.h"

static void pass_notice(void *context, vdtrace_notice_t kind, const char *message)
{
    dtrace_hdl_t *const dtp = context;
    SESSION_MAY_BLOCK(&dtp->session);
    if (dtp->on_notice)
        dtp->on_notice(kind, message, dtp->notice_arg);
}

static void pass_process_exit(void *context, struct session_process *process)
{
    dtrace_hdl_t *const dtp = context;
    SESSION_MAY_BLOCK(&dtp->session);
    if (dtp->on_process)
        dtp->on_process(CONTAINER_OF(process, struct ps_prochandle, process), NULL, dtp->process_arg);
}

static void name_address(struct probes_symbol symbol, struct source_place place, uint64_t address, const char *indent,
                         struct text *out)
{
    const struct output_frame frame = {{symbol.module, symbol.name, symbol.start, symbol.bias, .place = place},
                                       address};
    for (size_t line = 0; line < output_frame_lines(&frame); line++) {
        text_puts(out, indent);
        output_put_frame_line(&frame, line, true, out);
    }
}

static void count_problems(void *context, uint64_t *errors, uint64_t *drops)
{
    const dtrace_hdl_t *const dtp = context;
    const struct output_problems problems = output_problems(dtp->output);
    *errors = problems.errors;
    *drops = problems.drops;
}

static void pass_incident(void *context, const struct session_incident *incident)
{
    const dtrace_hdl_t *const dtp = context;
    output_note_incident(dtp->output, &(struct output_incident){incident->title, incident->task, incident->is_fatal,
                                                                incident->timestamp, incident->cpu, incident->frames,
                                                                incident->depth});
}

struct session_consumer api_session_consumer(dtrace_hdl_t *dtp)
{
    return (struct session_consumer){dtp, pass_notice, pass_process_exit, pass_incident, name_address, count_problems};
}
