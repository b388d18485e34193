/* What a dtrace_hdl_t is, and how a call of the API fails. */
#pragma once

#include <vdtrace.h>

#include "consumer/guest.h"
#include "consumer/options.h"
#include "consumer/output/output.h"
#include "consumer/process.h"
#include "consumer/session.h"
#include "dcc/dcc.h"

/* X(name, its text when there is no handle to name the cause). dtrace_errno() gives one of these or an errno. */
/* clang-format off */
#define API_ERRORS(X) \
    X(VERSION,     "Client requested a version of the library that is not supported") \
    X(COMPILER,    "Error in D program compilation") \
    X(OPTION_NAME, "Invalid option name") \
    X(OPTION,      "Invalid value for specified option") \
    X(DESCRIPTION, "Invalid probe description") \
    X(NO_PROBE,    "No probe matches description") \
    X(ACTIVE,      "Operation illegal when tracing is active") \
    X(INACTIVE,    "Tracing has not been started") \
    X(DESTRUCTIVE, "Destructive actions not allowed") \
    X(DUPLICATE,   "A handler is already installed") \
    X(GUEST,       "The guest could not be set up or run") \
    X(ABORTED,     "Processing was aborted")

enum api_error {
    API_ERROR_BASE = 1000,
#define X(name, text) API_##name,
    API_ERRORS(X)
#undef X
};
/* clang-format on */

struct dtrace_prog {
    struct dcc_result compiled;
    bool may_match_nothing; /* -Z */
};

struct dtrace_hdl {
    struct options options;
    struct arena arena;
    enum api_error error_kind;
    int error_code;
    struct error error;

    struct guest guest;
    struct dcc *compiler;
    VEC(const struct dtrace_prog *) enabled;
    VEC(struct ps_prochandle *) processes;
    struct session session;
    struct output *output;
    bool prints_columns;

    vdtrace_handle_notice_f *on_notice;
    dtrace_handle_proc_f *on_process;
    void *notice_arg, *process_arg;

    /* Behind the texts that the API returns. */
    struct text statistics;
    struct arena argument_types;
};

/* Both are -1. The first takes the message that a callee has left in dtp->error, and its errno before `code`. */
int api_failed(dtrace_hdl_t *dtp, enum api_error code);
PRINTF_LIKE(3) int api_fail(dtrace_hdl_t *dtp, enum api_error code, const char *format, ...);

/* The tables through which the compiler and the output reach the rest of the handle. */
struct dcc_host compiler_host(dtrace_hdl_t *dtp);
struct output_host output_host(dtrace_hdl_t *dtp);

/* Checks the value with the folder that gives it its meaning, too. */
bool handle_set_option(dtrace_hdl_t *dtp, const char *name, const char *value, enum option_setter setter,
                       struct error *err);
