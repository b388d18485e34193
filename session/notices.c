/* What a session has to tell its consumer beside the records: notices, and the exits of processes. */
#include <inttypes.h>

#include "session/internal.h"

static void add_notice(struct session *session, vdtrace_notice_t kind, const char *format, va_list args)
{
    struct text message = {0};
    if (session->host && session->notices.count > MAX_NOTICES)
        return;
    if (session->host && session->notices.count == MAX_NOTICES)
        text_puts(&message, "further messages are left out, since these have not been read");
    else
        text_vprintf(&message, format, args);
    VEC_PUSH(&session->notices, (struct session_notice){kind, text_take(&message), session->deliveries.next_number});
}

void session_notify(struct session *session, vdtrace_notice_t kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_notice(session, kind, format, args);
    va_end(args);
}

void session_warn(struct session *session, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_notice(session, VDTRACE_NOTICE_WARNING, format, args);
    va_end(args);
    session->verdict = MAX(session->verdict, VERDICT_WARNED);
}

void session_reject(struct session *session, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_notice(session, VDTRACE_NOTICE_WARNING, format, args);
    va_end(args);
    if (session->verdict != VERDICT_REJECTED)
        text_puts(&session->rejection, VEC_LAST(&session->notices).message);
    session->verdict = VERDICT_REJECTED;
}

bool session_has_notices(const struct session *session)
{
    VEC_FOREACH (process, &session->processes)
        if ((*process)->exited && !(*process)->reported)
            return true;
    return session->notices.count > 0;
}

/* DTrace's messages for drops would send the user to a size that is not the cause. */
static void explain_drops(struct session *session)
{
    const struct dif_budget *const budget = session->runtime ? dif_budget(session->runtime) : NULL;
    if (!budget || !budget->exhausted || session->told_of_maxmem)
        return;
    session->told_of_maxmem = true;
    session_notify(session, VDTRACE_NOTICE_WARNING, "%s %" PRIu64 " MiB: what does not fit is dropped",
                   budget->lowered ? "the host is short of memory, and has lowered maxmem to"
                                   : "tracing has used up maxmem,",
                   budget->limit / MIB);
}

void session_tell_before(struct session *session, uint64_t delivery)
{
    while (session->notices.count > 0 && session->notices.items[0].follows < delivery) {
        const struct session_notice notice = session->notices.items[0];
        memmove(session->notices.items, session->notices.items + 1, --session->notices.count * sizeof notice);
        session->consumer.notice(session->consumer.context, notice.kind, notice.message);
        free(notice.message);
    }
}

void session_tell(struct session *session)
{
    const struct session_consumer *const consumer = &session->consumer;
    explain_drops(session);
    session_tell_before(session, UINT64_MAX);
    VEC_FOREACH (process, &session->processes) {
        if ((*process)->exited && !(*process)->reported) {
            (*process)->reported = true;
            consumer->process_exited(consumer->context, *process);
        }
    }
}
