/* Calls the functions of the guest's dialect. */
#include "dif/runtime/internal.h"

void dif_use_dialect(struct dif_runtime *runtime, const struct dif_dialect *dialect)
{
    runtime->dialect = dialect;
    runtime->identity.pid = dif_dialect_variable(dialect, DIF_VAR_PID);
    runtime->identity.tid = dif_dialect_variable(dialect, DIF_VAR_TID);
    runtime->identity.execname = dif_dialect_variable(dialect, DIF_VAR_EXECNAME);
}

bool dif_ask_dialect(struct dif_runtime *runtime, const struct op *op, uint64_t *result)
{
    uint64_t arguments[DIF_MOST_PARAMETERS];
    struct dif_query query = {.context = runtime->firing.context, .fault = dif_default_fault(runtime)};
    if (op->code == OP_CALL_DIALECT_INTEGER || op->code == OP_CALL_DIALECT_STRING) {
        query.arguments = arguments;
        query.count = MIN(runtime->tuple.count, ARRAY_LEN(arguments));
        for (size_t i = 0; i < ARRAY_LEN(arguments); i++)
            arguments[i] = i < query.count ? runtime->tuple.items[i].value : 0;
    }
    if (op->code == OP_DIALECT_STRING || op->code == OP_CALL_DIALECT_STRING) {
        query.buffer = dif_scratch_offer(runtime, &query.size);
        return query.buffer && op->builtin->compute(&query) && dif_scratch_accept(runtime, query.size, result);
    }
    const bool known = op->builtin->compute(&query);
    *result = query.value;
    return known;
}

/* What the dialect cannot tell stays 0 or empty. */
void dif_describe_thread(struct dif_runtime *runtime, struct dif_thread *thread)
{
    struct dif_fault unused;
    struct dif_query query = {.context = runtime->firing.context,
                              .buffer = thread->execname,
                              .size = sizeof thread->execname,
                              .fault = &unused};
    *thread = (struct dif_thread){0};
    if (runtime->identity.pid && runtime->identity.pid->compute(&query))
        thread->pid = (int32_t)query.value;
    if (runtime->identity.tid && runtime->identity.tid->compute(&query))
        thread->tid = (int32_t)query.value;
    if (runtime->identity.execname && !runtime->identity.execname->compute(&query))
        thread->execname[0] = '\0';
}
