/* What the session asks of the handle: the consumer's handlers, and what only the output knows. */
#include "consumer/api/handle.h"

static void pass_notice(void *context, vdtrace_notice_t kind, const char *message)
{
    const dtrace_hdl_t *const dtp = context;
    if (dtp->on_notice)
        dtp->on_notice(kind, message, dtp->notice_arg);
}

static void pass_process_exit(void *context, struct session_process *process)
{
    const dtrace_hdl_t *const dtp = context;
    if (dtp->on_process)
        dtp->on_process(CONTAINER_OF(process, struct ps_prochandle, process), NULL, dtp->process_arg);
}

static void name_frame(void *context, uint64_t frame, struct text *out)
{
    const dtrace_hdl_t *const dtp = context;
    output_kernel_frame(dtp->output, frame, out);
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
    const struct probes_stack *const stack = &incident->stack;
    output_note_incident(dtp->output, &(struct output_incident){
                                          incident->title, stack->task, incident->is_fatal, incident->timestamp,
                                          stack->is_blocked ? -1 : (int32_t)stack->cpu, stack->frames, stack->depth});
}

struct session_consumer api_session_consumer(dtrace_hdl_t *dtp)
{
    return (struct session_consumer){dtp, pass_notice, pass_process_exit, name_frame, count_problems, pass_incident};
}
