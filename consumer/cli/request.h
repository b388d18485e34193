/* What the command line asks for. */
#pragma once

#include <vdtrace.h>

#include "base/arena.h"
#include "base/vec.h"

enum exit_status {
    STATUS_DONE = 0,
    STATUS_ERROR = 1,
    STATUS_USAGE = 2,
    STATUS_TIMED_OUT = 124,
    STATUS_CRASHED = 125,
};

enum mode {
    MODE_TRACE,
    MODE_LIST,
    MODE_HEADER,
    MODE_OBJECT,
    MODE_CHECK,
    MODE_VERSION,
    MODE_HELP,
};

/* The argument of -s, -n or their kin. */
struct cli_source {
    const char *argument;
    dtrace_probespec_t spec; /* DTRACE_PROBESPEC_NONE for a script file */
    const char *text;        /* what a client has read of it, or NULL */
    dtrace_prog_t *program;
};

/* An option to set. `value` is NULL for a flag. */
struct cli_setting {
    const char *name, *value;
};

struct wanted_process {
    const char *line; /* of -c, or NULL */
    char **command;   /* its words */
    pid_t pid;        /* of -p */
};

struct cli_request {
    struct arena arena;
    enum mode mode;
    bool compile_only, verbose, ilp32;
    uint_t compile_flags;
    const char *output_path;
    VEC(struct cli_source) sources;
    VEC(struct cli_setting) settings;
    VEC(struct wanted_process) processes; /* in the order given: the first is $target */
    VEC(char *) macro_arguments;          /* the first is $0 */

    struct watchdog *watchdog;
    FILE *client_out; /* where the records go, if this is a server's copy of a client's request; or else NULL */
};

/* Says what is wrong and returns false on wrong usage. The request is to be freed either way. */
bool request_parse(struct cli_request *request, int argc, char **argv);
void request_free(struct cli_request *request);

/* The last value that a flag or -x gives an option, "" if it has none, or NULL if it is not given. */
const char *request_setting(const struct cli_request *request, const char *name);
/* The socket of the server that is to run it, or NULL. */
const char *request_server(const struct cli_request *request);
/* Whether --NAME sets that option, followed by a word or not. */
bool request_has_long_flag(const char *option, bool with_value);
void request_print_help(FILE *out);
