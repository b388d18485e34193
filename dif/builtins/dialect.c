/* Calls the functions of the guest's dialect. */
#include "dif/runtime/internal.h"

void dif_use_dialect(struct dif_runtime *runtime, const struct dif_dialect *dialect)
{
    runtime->dialect = dialect;
    runtime->identity.pid = dif_dialect_variable(dialect, DIF_VAR_PID);
    runtime->identity.tid = dif_dialect_variable(dialect, DIF_VAR_TID);
    runtime->identity.execname = dif_dialect_variable(dialect, DIF_VAR_EXECNAME);
}

static inline bool ask(struct dif_runtime *runtime, const struct op *op, bool is_string, const uint64_t *arguments,
                       size_t count)
{
    uint64_t *const result = &runtime->registers[op->rd];
    struct dif_query query = {runtime->firing.context, arguments, count, .fault = dif_default_fault(runtime)};
    if (is_string) {
        query.buffer = dif_scratch_offer(runtime, &query.size);
        return query.buffer && op->builtin->compute(&query) &&
               dif_scratch_accept(runtime, query.size, query.used, result);
    }
    const bool known = op->builtin->compute(&query);
    *result = query.value;
    return known;
}

bool dif_get_dialect_integer(struct dif_runtime *runtime, const struct op *op)
{
    return ask(runtime, op, false, NULL, 0);
}

bool dif_get_dialect_string(struct dif_runtime *runtime, const struct op *op)
{
    return ask(runtime, op, true, NULL, 0);
}

bool dif_call_dialect(struct dif_runtime *runtime, const struct op *op)
{
    uint64_t arguments[DIF_MOST_PARAMETERS] = {0};
    const size_t count = MIN(runtime->tuple.count, ARRAY_LEN(arguments));
    for (size_t i = 0; i < count; i++)
        arguments[i] = runtime->tuple.items[i].value;
    return ask(runtime, op, op->code == OP_CALL_DIALECT_STRING, arguments, count);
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
