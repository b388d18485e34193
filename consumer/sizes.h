/* What the options for sizes and buffers mean to the compiler and the runtime. */
#pragma once

#include "consumer/handle.h"

struct dif_config runtime_config(const dtrace_hdl_t *dtp);
void set_compiler_sizes(const struct options *options, struct dcc_settings *settings);
