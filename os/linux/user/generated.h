/* The names of the code that a process generates, from its /tmp/perf-PID.map. */
#pragma once

#include "os/linux/user/process.h"

/* The process has executable memory that is no object's. */
void generated_follow(struct user *user, struct process *process);
bool generated_symbol(struct user *user, struct generated_code *code, uint64_t address, struct probes_symbol *symbol);
void generated_free(struct user *user);
