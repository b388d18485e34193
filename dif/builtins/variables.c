/* The built-in variables. */
#include "dif/argument.h"
#include "dif/runtime/internal.h"

uint64_t dif_timestamp(struct dif_runtime *runtime)
{
    struct dif_firing *firing = &runtime->firing;
    if (!firing->knows_timestamp) {
        struct dif_fault unused;
        runtime->guest.variable(firing->context, DIF_VAR_TIMESTAMP, 0, &firing->timestamp, &unused);
        firing->knows_timestamp = true;
    }
    return firing->timestamp;
}

/* What the guest cannot tell stays 0 or empty. */
void dif_describe_thread(struct dif_runtime *runtime, struct dif_thread *thread)
{
    const struct dif_guest *guest = &runtime->guest;
    void *context = runtime->firing.context;
    struct dif_fault unused;
    uint64_t id;
    *thread = (struct dif_thread){0};
    if (guest->variable(context, DIF_VAR_PID, 0, &id, &unused))
        thread->pid = (int32_t)id;
    if (guest->variable(context, DIF_VAR_TID, 0, &id, &unused))
        thread->tid = (int32_t)id;
    if (!guest->string_variable(context, DIF_VAR_EXECNAME, thread->execname, sizeof thread->execname, &unused))
        thread->execname[0] = '\0';
}

static bool own_string(struct dif_runtime *runtime, const char *text, uint64_t *address)
{
    return dif_scratch_string(runtime, (struct string){text, strlen(text)}, address);
}

static bool guest_string(struct dif_runtime *runtime, enum dif_builtin variable, uint64_t *address)
{
    size_t size;
    char *buffer = dif_scratch_offer(runtime, &size);
    return buffer &&
           runtime->guest.string_variable(runtime->firing.context, variable, buffer, size,
                                          dif_default_fault(runtime)) &&
           dif_scratch_accept(runtime, size, address);
}

static bool is_argument(enum dif_builtin variable)
{
    return variable == DIF_VAR_ARGS || (variable >= DIF_VAR_ARG0 && variable <= DIF_VAR_ARG9);
}

bool dif_builtin(struct dif_runtime *runtime, enum dif_builtin variable, uint64_t index, uint64_t *value)
{
    const struct dif_firing *firing = &runtime->firing;
    const struct dif_probe_name *probe = firing->enabling->probe;
    switch (variable) {
    case DIF_VAR_EPID: *value = firing->enabling->epid; return true;
    case DIF_VAR_ID: *value = probe->id; return true;
    case DIF_VAR_CPU: *value = firing->cpu; return true;
    case DIF_VAR_TIMESTAMP: *value = dif_timestamp(runtime); return true;
    case DIF_VAR_PROBEPROV: return own_string(runtime, probe->provider, value);
    case DIF_VAR_PROBEMOD: return own_string(runtime, probe->module, value);
    case DIF_VAR_PROBEFUNC: return own_string(runtime, probe->function, value);
    case DIF_VAR_PROBENAME: return own_string(runtime, probe->name, value);
    case DIF_VAR_STACKDEPTH: *value = dif_stack_depth(runtime, DIF_VALUE_STACK); return true;
    case DIF_VAR_USTACKDEPTH: *value = dif_stack_depth(runtime, DIF_VALUE_USTACK); return true;
    case DIF_VAR_CALLER:
    case DIF_VAR_UCALLER: return dif_caller(runtime, variable, value);
    default: break;
    }
    if (dif_builtins[variable].kind == BUILTIN_STRING)
        return guest_string(runtime, variable, value);
    if (firing->error_arguments && is_argument(variable)) {
        const uint64_t number = variable == DIF_VAR_ARGS ? dif_argument_at(index).number : variable - DIF_VAR_ARG0;
        *value = number < ERROR_ARGUMENTS ? firing->error_arguments[number] : 0;
        return true;
    }
    return runtime->guest.variable(firing->context, variable, index, value, dif_default_fault(runtime));
}
