/* User programs under Linux. From user_read on, these functions are the members of struct os_programs. */
#pragma once

#include "probes/provider.h"

/* The provider of the pid, USDT and line probes of programs. */
extern const struct provider user_provider;
/* That of the pid probes in memory that is no object's. */
extern const struct provider anonymous_provider;

struct user *user_create(struct probes *probes);
void user_destroy(struct user *user);
void user_attach(struct probes *probes);
/* Whether a pattern names a process. */
bool user_follows_processes(struct probes *probes);
void user_go_back(struct probes *probes);

size_t user_read(struct firing *firing, uint64_t address, void *out, size_t size);
size_t user_stack(struct firing *firing, uint64_t *frames, size_t most);
uint64_t user_space(struct firing *firing);
bool user_source(struct probes *probes, uint64_t key, uint64_t address, struct placed_source *out);
void user_trap_space_ends(struct probes *probes, const struct trap *trap);
struct probes_symbol user_symbol(struct probes *probes, uint64_t key, uint64_t address);
uint64_t user_names_version(struct probes *probes);

void user_visit_shared_pages(struct probes *probes, probes_page_fn *visit, void *context);

void user_expect_command(struct probes *probes, uint32_t pid, const char *program);
struct types *user_module_types(struct probes *probes, uint32_t pid, const char *module, struct error *err);
const struct symtab *user_module_symbols(struct probes *probes, uint32_t pid, const char *module, struct error *err);
