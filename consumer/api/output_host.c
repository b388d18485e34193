/* What the output asks of the handle: names for addresses, and the action setopt(). */
#include "consumer/api/handle.h"

static struct output_symbol convert(dtrace_hdl_t *dtp, struct probes_symbol found, uint64_t space, uint64_t address)
{
    return (struct output_symbol){
        .module = found.module,
        .name = found.name,
        .start = found.start,
        .bias = found.bias,
        .is_generated = found.is_generated,
        .place = found.module && option_is_set(&dtp->options, OPT_SRCLINES)
                     ? probes_source_place(dtp->machine.probes, space, address)
                     : (struct source_place){0},
    };
}

static void kernel_symbol(void *context, uint64_t address, struct output_symbol *symbol)
{
    dtrace_hdl_t *const dtp = context;
    struct error ignored;
    SESSION_HELD(&dtp->session);
    if (api_open_machine(dtp, &ignored))
        *symbol = convert(dtp, probes_kernel_symbol(dtp->machine.probes, address), 0, address);
}

static void user_symbol(void *context, uint64_t space, uint64_t address, struct output_symbol *symbol)
{
    dtrace_hdl_t *const dtp = context;
    SESSION_HELD(&dtp->session);
    if (dtp->machine.probes)
        *symbol = convert(dtp, probes_user_symbol(dtp->machine.probes, space, address), space, address);
}

static uint64_t names_version(void *context)
{
    dtrace_hdl_t *const dtp = context;
    SESSION_HELD(&dtp->session);
    return dtp->machine.probes ? probes_names_version(dtp->machine.probes) : 0;
}

static bool set_option(void *context, const char *name, const char *value, struct error *err)
{
    return api_set_option(context, name, value, SET_AT_RUN_TIME, err);
}

static uint32_t begin_wait(void *context)
{
    dtrace_hdl_t *const dtp = context;
    return dtp->session.host ? session_step_aside(&dtp->session) : 0;
}

static void end_wait(void *context, uint32_t begun)
{
    session_step_back(&((dtrace_hdl_t *)context)->session, begun);
}

struct output_host api_output_host(dtrace_hdl_t *dtp)
{
    return (struct output_host){
        .context = dtp,
        .handle = dtp,
        .options = &dtp->options,
        .kernel_symbol = kernel_symbol,
        .user_symbol = user_symbol,
        .names_version = names_version,
        .caption = api_caption,
        .setopt = set_option,
        .begin_wait = begin_wait,
        .end_wait = end_wait,
    };
}
