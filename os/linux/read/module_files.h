/* The files of the kernel's modules on the host, from which a script gets a module's probes and types before it loads.
 */
#pragma once

#include "probes/guest/units.h"

extern const struct os_modules linux_module_files;

/* The symbols that the model's programs name keep their handles. It may be NULL. */
struct module_files *module_files_create(const struct probes *model);
void module_files_destroy(struct module_files *files);
/* Whether there is a file for the module of that name. */
bool module_files_include(struct probes *probes, const char *name);
/* That file, or NULL. */
struct module_file *module_files_open(struct probes *probes, const char *name);

/* The pointer that is stored at that address of the unit once it is loaded, or 0. */
uint64_t module_files_pointer(struct probes *probes, const struct code_unit *unit, uint64_t address);
/* Where a symbol from probes_module_symbol is now. If it is nowhere, the user is told why. */
bool module_files_address(struct probes *probes, uint64_t handle, uint64_t *address);
