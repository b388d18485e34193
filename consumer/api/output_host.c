/* What the output asks of the handle: names for addresses, and the action setopt(). */
#include "consumer/api/handle.h"

static struct output_symbol convert(struct probes_symbol found)
{
    return (struct output_symbol){
        .module = found.module,
        .module_start = found.name ? 0 : found.start,
        .name = found.name,
        .start = found.start,
    };
}

static void kernel_symbol(void *context, uint64_t address, struct output_symbol *symbol)
{
    dtrace_hdl_t *const dtp = context;
    struct error ignored;
    SESSION_HELD(&dtp->session);
    if (api_open_machine(dtp, &ignored))
        *symbol = convert(probes_kernel_symbol(dtp->machine.probes, address));
}

static void user_symbol(void *context, uint64_t space, uint64_t address, struct output_symbol *symbol)
{
    dtrace_hdl_t *const dtp = context;
    SESSION_HELD(&dtp->session);
    if (dtp->machine.probes)
        *symbol = convert(probes_user_symbol(dtp->machine.probes, space, address));
}

static bool set_option(void *context, const char *name, const char *value, struct error *err)
{
    return api_set_option(context, name, value, SET_AT_RUN_TIME, err);
}

struct output_host api_output_host(dtrace_hdl_t *dtp)
{
    return (struct output_host){
        .context = dtp,
        .handle = dtp,
        .options = &dtp->options,
        .kernel_symbol = kernel_symbol,
        .user_symbol = user_symbol,
        .setopt = set_option,
    };
}
