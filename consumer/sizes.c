#include "consumer/sizes.h"

struct dif_config runtime_config(const dtrace_hdl_t *dtp)
{
    const struct options *const options = &dtp->options;
    struct dif_config config = dif_default_config();
    config.cpus = dtp->guest.config.cpus;
    config.cpu = (int32_t)option_number(options, OPT_CPU, DIF_UNSET);
    config.bufpolicy = option_number(options, OPT_BUFPOLICY, config.bufpolicy);
    config.bufresize_manual = option_number(options, OPT_BUFRESIZE, 0) == DTRACEOPT_BUFRESIZE_MANUAL;
    config.bufsize = option_number(options, OPT_BUFSIZE, DIF_UNSET);
    config.aggsize = option_number(options, OPT_AGGSIZE, DIF_UNSET);
    config.dynvarsize = option_number(options, OPT_DYNVARSIZE, DIF_UNSET);
    config.specsize = option_number(options, OPT_SPECSIZE, DIF_UNSET);
    config.nspec = option_number(options, OPT_NSPEC, DIF_UNSET);
    config.maxmem = option_number(options, OPT_MAXMEM, (int64_t)config.maxmem);
    config.strsize = option_number(options, OPT_STRSIZE, DIF_UNSET);
    config.stackframes = option_number(options, OPT_STACKFRAMES, DIF_UNSET);
    config.ustackframes = option_number(options, OPT_USTACKFRAMES, DIF_UNSET);
    config.seed = dtp->guest.config.seed;
    config.destructive = option_is_set(options, OPT_DESTRUCTIVE);
    config.record_threads = output_needs_threads(options);
    return config;
}

void set_compiler_sizes(const struct options *options, struct dcc_settings *settings)
{
    settings->strsize = option_number(options, OPT_STRSIZE, 0);
    settings->stackframes = option_number(options, OPT_STACKFRAMES, 0);
    settings->ustackframes = option_number(options, OPT_USTACKFRAMES, 0);
    settings->jstackframes = option_number(options, OPT_JSTACKFRAMES, 0);
    settings->jstackstrsize = option_number(options, OPT_JSTACKSTRSIZE, 0);
}
