/* Runs a program with no machine: a made-up guest answers it, and what it prints is thrown away. */
#pragma once

#include "dif/dialect.h"
#include "dif/runtime.h"
#include "session/options.h"

extern const struct dif_dialect rehearsal_dialect;

/*
 * Fires each clause a few times and prints the results in the options' format. False if it is refused. It aborts if
 * native code gives other records or aggregations than the interpreter.
 */
bool rehearse(const struct dif_program *program, struct options *options, struct error *err);

/* What the options ask for, on two CPUs, with little memory and with destructive actions allowed. */
struct dif_config rehearsal_config(const struct options *options);

/* As a script may, by a pragma or by setopt(). */
bool set_script_option(void *options, const char *name, const char *value, struct error *err);
