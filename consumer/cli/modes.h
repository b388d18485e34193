/* What the command does with its compiled programs. Each says what went wrong before it reports a failure. */
#pragma once

#include "consumer/cli/request.h"

bool compile_sources(dtrace_hdl_t *dtp, struct request *request);
bool enable_sources(dtrace_hdl_t *dtp, const struct request *request, FILE *out);

bool list_probes(dtrace_hdl_t *dtp, const struct request *request, FILE *out);
void print_attributes(FILE *out, const char *title, dtrace_attribute_t attributes);

bool write_usdt_header(dtrace_hdl_t *dtp, const struct request *request);
bool write_usdt_object(const struct request *request);

/* Returns the exit status. */
int trace(dtrace_hdl_t *dtp, const struct request *request, FILE *out);

/* For errno after a failed write to the output. Says nothing if a pipe's reader has merely left; then it is true. */
bool output_ended(const struct request *request, int errnum);
