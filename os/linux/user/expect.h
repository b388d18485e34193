/* What is known of a -c command from its files on the host, before any guest runs. */
#pragma once

#include "base/error.h"

struct probes;
struct symtab;
struct types;

/* Names the program of a command, before a pattern that names its pid is matched. Once is enough. */
void user_expect_command(struct probes *probes, uint32_t pid, const char *program);

/* Of one of its objects, named as in a probe description. There are symbols only if that has a fixed address. */
struct types *user_module_types(struct probes *probes, uint32_t pid, const char *module, struct error *err);
const struct symtab *user_module_symbols(struct probes *probes, uint32_t pid, const char *module, struct error *err);
