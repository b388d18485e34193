/*
 * Where the kernel's probes come from. A unit is the core kernel, a module in the guest, or the file of a module that
 * is not loaded: a script can name a module's probes before there is a guest.
 */
#pragma once

#include "probes/provider.h"

struct unit {
    const char *name;
    const struct symtab *symbols;
    const struct elf_file *elf; /* NULL for a module in the guest */
};

static inline bool unit_is_core(const struct unit *unit)
{
    return streq(unit->name, LINUX_CORE_NAME);
}

struct module_files *module_files_create(void);
void module_files_destroy(struct module_files *files);
bool module_file_exists(struct probes *probes, const char *name);

/* Adds the unit's probes for the pattern, and returns whether it has any. */
typedef bool unit_provide_fn(struct probes *probes, const struct unit *unit, const struct probe_pattern *pattern);

/*
 * Calls `provide` for the units that the pattern names. If it names no module and nothing is found, the files are
 * searched for a symbol that fits the pattern `wanted`, unless that is NULL.
 */
void units_provide(struct probes *probes, const struct probe_pattern *pattern, const char *wanted,
                   unit_provide_fn *provide);

size_t unit_read(struct probes *probes, const struct unit *unit, uint64_t address, void *out, size_t size);
/* The pointer that is stored there once the unit is loaded, or 0. */
uint64_t unit_pointer(struct probes *probes, const struct unit *unit, uint64_t address);
