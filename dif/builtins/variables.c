/* The built-in variables that are the same on every operating system. */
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

static bool own_string(struct dif_runtime *runtime, const char *text, uint64_t *address)
{
    return dif_scratch_string(runtime, (struct string){text, strlen(text)}, address);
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
    case DIF_VAR_SEED: *value = runtime->config.seed; return true;
    case DIF_VAR_CPU: *value = firing->cpu; return true;
    case DIF_VAR_TIMESTAMP: *value = dif_timestamp(runtime); return true;
    case DIF_VAR_PROBEPROV: return own_string(runtime, probe->provider, value);
    case DIF_VAR_PROBEMOD: return own_string(runtime, probe->module, value);
    case DIF_VAR_PROBEFUNC: return own_string(runtime, probe->function, value);
    case DIF_VAR_PROBENAME: return own_string(runtime, probe->name, value);
    case DIF_VAR_ZONENAME: return own_string(runtime, "global", value);
    case DIF_VAR_STACKDEPTH: *value = dif_stack_depth(runtime, DIF_VALUE_STACK); return true;
    case DIF_VAR_USTACKDEPTH: *value = dif_stack_depth(runtime, DIF_VALUE_USTACK); return true;
    case DIF_VAR_STACKHASH: *value = dif_stack_hash(runtime); return true;
    case DIF_VAR_CALLER:
    case DIF_VAR_UCALLER: return dif_caller(runtime, variable, value);
    default: break;
    }
    if (firing->error_arguments && is_argument(variable)) {
        const uint64_t number = variable == DIF_VAR_ARGS ? dif_argument_at(index).number : variable - DIF_VAR_ARG0;
        *value = number < ERROR_ARGUMENTS ? firing->error_arguments[number] : 0;
        return true;
    }
    return runtime->guest.variable(firing->context, variable, index, value, dif_default_fault(runtime));
}
