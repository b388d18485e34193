/* What a dtrace_hdl_t is, and how a call of the API fails. */
#pragma once

#include <vdtrace.h>

#include "consumer/output/output.h"
#include "dcc/dcc.h"
#include "session/session.h"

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

struct ps_prochandle {
    struct session_process process;
    const char *title; /* its command, or its pid */
};

/* A handle has a machine of its own, and one session on it. */
struct dtrace_hdl {
    struct options options;
    struct arena arena;
    struct machine machine;
    struct session session;
    struct dcc *compiler;
    const char *bundled_libraries; /* the folder of the D libraries */
    VEC(const char *) ready_scripts;
    struct output *output;
    struct search *search; /* NULL unless there is one, or --chaos has surveyed the guest */

    /* The last error. */
    enum api_error error_kind;
    int error_code;
    struct error error;
    /* Why the machine could not be opened, if the last attempt failed. */
    bool open_failed;
    struct error open_failure;

    bool prints_columns;
    bool snap_owed; /* dtrace_consume has put off a snap of the aggregations until someone looks at them */

    vdtrace_handle_notice_f *on_notice;
    dtrace_handle_proc_f *on_process;
    void *notice_arg, *process_arg;

    /* These hold the texts that the API returns. */
    struct text statistics;
    struct arena argument_types;
};

/* Makes what a callee has left in dtp->error the last error, with its errno or else `code`. Returns -1. */
int api_failed(dtrace_hdl_t *dtp, enum api_error code);
/* Sets the last error, and returns -1. */
PRINTF_LIKE(3) int api_fail(dtrace_hdl_t *dtp, enum api_error code, const char *format, ...);

/* Gives a handle whose run is over a new session and a new output. It can still be closed if that fails. */
bool api_renew(dtrace_hdl_t *dtp, struct error *err);
/* Starts the session, and leaves the cause of a failure in `error`. */
bool api_start(dtrace_hdl_t *dtp);
/* Opens the machine if it is not open, and keeps the cause of a failure in `open_failure` too. */
bool api_open_machine(dtrace_hdl_t *dtp, struct error *err);
/* Sets an option by its name, after the checks that the table of options cannot make. */
bool api_set_option(dtrace_hdl_t *dtp, const char *name, const char *value, enum option_setter setter,
                    struct error *err);

/* How far the names of a provider's probes can be relied on. */
dtrace_attribute_t api_name_attributes(const char *provider);

/* This is output_host.caption. */
void api_caption(void *context, struct text *title, struct text *unit);

/* The tables through which the compiler, the output and the session reach the rest of the handle. */
struct dcc_host api_compiler_host(dtrace_hdl_t *dtp);
struct output_host api_output_host(dtrace_hdl_t *dtp);
struct session_consumer api_session_consumer(dtrace_hdl_t *dtp);
