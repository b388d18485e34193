/* What the guest's commands start with: their working directory and their environment. */
#pragma once

#include "base/arena.h"
#include "session/options.h"
#include "vmm/vm.h"

/* Sets `working_dir` and `environment`, in the arena. */
bool environment_configure(struct arena *arena, const struct options *options, struct vm_config *config,
                           struct error *err);
/* Changes of those two only what the options name. */
bool environment_amend(struct arena *arena, const struct options *options, struct vm_config *config, struct error *err);
