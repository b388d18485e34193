/* The API's aggregations. */
#include "consumer/api/handle.h"

/* X(the walk's name, its order) */
/* clang-format off */
#define WALKS(X) \
    X(dtrace_aggregate_walk,                 ORDER_NONE) \
    X(dtrace_aggregate_walk_sorted,          ORDER_OPTIONS) \
    X(dtrace_aggregate_walk_keysorted,       ORDER_KEY) \
    X(dtrace_aggregate_walk_valsorted,       ORDER_VALUE) \
    X(dtrace_aggregate_walk_keyvarsorted,    ORDER_KEY_VARIABLE) \
    X(dtrace_aggregate_walk_valvarsorted,    ORDER_VALUE_VARIABLE) \
    X(dtrace_aggregate_walk_keyrevsorted,    ORDER_KEY_REVERSE) \
    X(dtrace_aggregate_walk_valrevsorted,    ORDER_VALUE_REVERSE) \
    X(dtrace_aggregate_walk_keyvarrevsorted, ORDER_KEY_VARIABLE_REVERSE) \
    X(dtrace_aggregate_walk_valvarrevsorted, ORDER_VALUE_VARIABLE_REVERSE)
/* clang-format on */

int dtrace_aggregate_snap(dtrace_hdl_t *dtp)
{
    struct session *const session = &dtp->session;
    if (!session->runtime)
        return api_fail(dtp, API_INACTIVE, "tracing has not been started");
    session_continue(session);
    SESSION_HELD(session);
    for (struct dif_snapshot *snapshot; (snapshot = delivery_queue_take_snapshot(&session->deliveries));)
        output_merge(dtp->output, snapshot);
    output_merge(dtp->output, dif_snap(session->runtime));
    dtp->snap_owed = false;
    return 0;
}

static void pay_snap(dtrace_hdl_t *dtp)
{
    if (dtp->snap_owed)
        dtrace_aggregate_snap(dtp);
}

static int walk_in_order(dtrace_hdl_t *dtp, enum output_order order, dtrace_aggregate_f *func, void *arg)
{
    SESSION_HELD(&dtp->session);
    pay_snap(dtp);
    return output_walk(dtp->output, order, func, arg, &dtp->error) ? 0 : api_failed(dtp, API_ABORTED);
}

#define X(name, order)                                                                                                 \
    int name(dtrace_hdl_t *dtp, dtrace_aggregate_f *func, void *arg)                                                   \
    {                                                                                                                  \
        return walk_in_order(dtp, order, func, arg);                                                                   \
    }
WALKS(X)
#undef X

static enum output_order order_of(dtrace_aggregate_walk_f *walk)
{
#define X(name, order)                                                                                                 \
    if (walk == (name))                                                                                                \
        return order;
    WALKS(X)
#undef X
    return ORDER_OPTIONS;
}

int dtrace_aggregate_print(dtrace_hdl_t *dtp, FILE *out, dtrace_aggregate_walk_f *walk)
{
    SESSION_HELD(&dtp->session);
    pay_snap(dtp);
    return output_print_aggregations(dtp->output, out, order_of(walk), &dtp->error) ? 0 : api_failed(dtp, API_ABORTED);
}

void dtrace_aggregate_clear(dtrace_hdl_t *dtp)
{
    SESSION_HELD(&dtp->session);
    pay_snap(dtp);
    output_clear(dtp->output);
}

int vdtrace_finish_output(dtrace_hdl_t *dtp, FILE *out)
{
    SESSION_HELD(&dtp->session);
    pay_snap(dtp);
    return output_finish(dtp->output, out, &dtp->error) ? 0 : api_failed(dtp, API_ABORTED);
}
