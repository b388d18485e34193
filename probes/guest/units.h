/*
 * Where the kernel's probes come from. A unit is the core kernel, a module in the guest, or the file of a module that
 * is not loaded: a script can name a module's probes before there is a guest.
 */
#pragma once

#include "probes/provider.h"

struct code_unit {
    const char *name;
    const struct symtab *symbols;
    const struct elf_file *elf; /* NULL for a module in the guest */
    bool is_core;
};

struct code_unit unit_of(const struct probes *probes, const struct guest_module *module);

/* Adds the unit's probes for the pattern, and returns whether it has any. */
typedef bool unit_provide_fn(struct probes *probes, const struct code_unit *unit, const struct probe_pattern *pattern);

struct unit_request {
    struct probes *probes;
    const struct probe_pattern *pattern;
    unit_provide_fn *provide;
};

/*
 * Calls `provide` for the units that the pattern names. If it names no module and nothing is found, the files are
 * searched for a symbol that fits the pattern `wanted`. If that is NULL, all files that the user has added are tried.
 */
void units_provide(struct probes *probes, const struct probe_pattern *pattern, const char *wanted,
                   unit_provide_fn *provide);

/* Reads the unit's code or data. Returns how many bytes it read. */
size_t unit_read(struct probes *probes, const struct code_unit *unit, uint64_t address, void *out, size_t size);
