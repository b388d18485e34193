/* What the command does with its compiled programs. Each says what went wrong before it reports a failure. */
#pragma once

#include "consumer/cli/request.h"

/* Both return the exit status. The second leaves the work to a server, and uses the handle only to prepare for that. */
int cli_carry_out(dtrace_hdl_t *dtp, struct cli_request *request);
int cli_attach(dtrace_hdl_t *dtp, struct cli_request *request);

bool cli_apply_settings(dtrace_hdl_t *dtp, const struct cli_request *request);
/* Opens the file of -o, or with NULL gives stdout. */
FILE *cli_open_output(dtrace_hdl_t *dtp, const char *path);

/* Opens the script of -s: stdin, a file, or else the tool or example of that name. */
FILE *cli_open_script(dtrace_hdl_t *dtp, const char *name);
bool cli_compile_sources(dtrace_hdl_t *dtp, struct cli_request *request);
bool cli_enable_sources(dtrace_hdl_t *dtp, const struct cli_request *request, FILE *out);

bool cli_list_probes(dtrace_hdl_t *dtp, const struct cli_request *request, FILE *out);
void cli_print_attributes(FILE *out, const char *title, dtrace_attribute_t attributes);

bool cli_write_usdt_header(dtrace_hdl_t *dtp, const struct cli_request *request);
bool cli_write_usdt_object(const struct cli_request *request);

/* Runs the enabled programs to their end, and returns the exit status. */
int cli_trace(dtrace_hdl_t *dtp, const struct cli_request *request, FILE *out);

/* --check-kernel. The handle has the options, and is not run. Returns the exit status. */
int cli_check_kernel(dtrace_hdl_t *dtp, const struct cli_request *request);

/* Reports a failed write to the output. If a pipe's reader has merely left, it says nothing and returns true. */
bool cli_output_ended(const struct cli_request *request, int errnum);
