/* The probes that an object has for a pattern. */
#pragma once

#include "os/linux/user/traps.h"

struct offer {
    struct probes *probes;
    const struct probe_pattern *pattern;
    uint32_t pid;
    struct object *object;
    bool is_program;
    struct image *image; /* NULL for an object that a command is only expected to map */
};

/* ---- catalog.c ---- */

bool catalog_name_matches(const struct function_name *name, const char *pattern);
/* `own` is copied if the probe is new. */
struct probe *catalog_add_probe(const struct offer *offer, const char *provider, const char *name,
                                const struct user_probe *own);
void catalog_add_binding(const struct offer *offer, const struct user_binding *model);

/* ---- pid.c, usdt.c and lines.c ---- */

void pid_offer(const struct offer *offer);
bool pid_is_hexadecimal(const char *text);
void pid_argument_types(struct probe *probe, struct probe_args *args);
void pid_copy_argument_types(struct probe *probe, const struct probe_copy *copy, struct probe_args *args);
void usdt_offer(const struct offer *offer);
void usdt_argument_types(const struct user_probe *own, struct probe_args *args);
void lines_offer(const struct offer *offer);

/* ---- expect.c ---- */

/* Finds the command's program and libraries on the host, and `module` too if it is one that dlopen would find. */
void user_resolve_command(struct user *user, struct expected_command *command, const char *module);
