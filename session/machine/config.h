/* What the options mean for a VM. Strings and lists go into the machine's arena. */
#pragma once

#include "session/machine/machine.h"

/* The folder of the default guest and the D libraries, found from where the program or the library is. */
const char *config_find_data_dir(struct arena *arena);
bool config_parse_forward(const char *text, struct vm_forward *forward, struct error *err);
/* The kernel that the options name, or the system image that holds it, or else the bundled one. */
const char *config_kernel_path(struct machine *machine);
/* How far the options ask for the open kernel to be moved from its link address. */
bool config_kernel_slide(const struct machine *machine, uint64_t *slide, struct error *err);
/* Fills the machine's `config`, but for the kernel and the engine. */
bool config_from_options(struct machine *machine, struct error *err);
