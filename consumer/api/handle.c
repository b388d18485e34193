/* The API's handles, errors, options and handlers. */
#include "consumer/api/handle.h"

#include <errno.h>

#include "consumer/search/search.h"
#include "session/machine/config.h"

const char *const _dtrace_version = "vdtrace " VDTRACE_VERSION;

static dtrace_hdl_t *open_failed(int *errp, int code)
{
    if (errp)
        *errp = code;
    return NULL;
}

dtrace_hdl_t *dtrace_open(int version, int flags, int *errp)
{
    if (version <= 0 || (flags & ~DTRACE_O_MASK) || (flags & DTRACE_O_ILP32))
        return open_failed(errp, EINVAL);
    if (version > DTRACE_VERSION)
        return open_failed(errp, API_VERSION);

    dtrace_hdl_t *const dtp = must_calloc(1, sizeof *dtp);
    const struct session_consumer consumer = api_session_consumer(dtp);
    machine_init(&dtp->machine, &dtp->options);
    if (!session_init(&dtp->session, &dtp->machine, &dtp->options, &consumer)) {
        const int cause = errno;
        machine_deinit(&dtp->machine);
        free(dtp);
        return open_failed(errp, cause);
    }
    const struct dcc_host compiler = api_compiler_host(dtp);
    const struct output_host output = api_output_host(dtp);
    dtp->bundled_libraries = arena_printf(&dtp->arena, "%s/dlib", dtp->machine.data_dir);
    dtp->compiler = dcc_create(&compiler);
    dtp->output = output_create(&output);
    return dtp;
}

dtrace_hdl_t *vdtrace_open_beside(dtrace_hdl_t *host, int *errp)
{
    dtrace_hdl_t *const dtp = dtrace_open(DTRACE_VERSION, 0, errp);
    if (!dtp || session_attach(&dtp->session, &host->session, &dtp->error))
        return dtp;
    dtrace_close(dtp);
    return open_failed(errp, ESRCH);
}

int vdtrace_open_guest(dtrace_hdl_t *dtp)
{
    SESSION_HELD(&dtp->session);
    return api_open_machine(dtp, &dtp->error) ? 0 : api_failed(dtp, API_GUEST);
}

bool api_renew(dtrace_hdl_t *dtp, struct error *err)
{
    const struct session_consumer consumer = api_session_consumer(dtp);
    const struct output_host output = api_output_host(dtp);
    output_destroy(dtp->output);
    session_deinit(&dtp->session);
    dtp->output = output_create(&output);
    return session_init(&dtp->session, &dtp->machine, &dtp->options, &consumer) ||
           error_errno(err, "cannot start a run");
}

static void flush_quietly(struct session *session)
{
    SESSION_HELD(session);
    session_flush(session);
}

void dtrace_close(dtrace_hdl_t *dtp)
{
    if (!dtp)
        return;
    /* All of an attached handle goes in one turn, which outlasts its session. */
    struct session *const host = dtp->session.host;
    if (host)
        session_hold(&dtp->session);
    flush_quietly(&dtp->session);
    output_destroy(dtp->output);
    session_deinit(&dtp->session);
    search_destroy(dtp->search);
    dcc_destroy(dtp->compiler);
    machine_deinit(&dtp->machine);
    if (host)
        handover_release(&host->handover);
    text_free(&dtp->statistics);
    VEC_FREE(&dtp->ready_scripts);
    arena_free(&dtp->argument_types);
    arena_free(&dtp->arena);
    options_free(&dtp->options);
    free(dtp);
}

int api_failed(dtrace_hdl_t *dtp, enum api_error code)
{
    dtp->error_kind = code;
    dtp->error_code = dtp->error.errnum ?: (int)code;
    return -1;
}

int api_fail(dtrace_hdl_t *dtp, enum api_error code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(dtp->error.message, sizeof dtp->error.message, format, args);
    va_end(args);
    dtp->error.errnum = 0;
    return api_failed(dtp, code);
}

int dtrace_errno(dtrace_hdl_t *dtp)
{
    return dtp->error_code;
}

int vdtrace_error_is_in_setup(dtrace_hdl_t *dtp)
{
    return dtp->error_kind == API_GUEST;
}

const char *dtrace_errmsg(dtrace_hdl_t *dtp, int error)
{
    if (dtp && error != 0 && error == dtp->error_code)
        return dtp->error.message;
    switch (error) {
#define X(name, text)                                                                                                  \
    case API_##name: return text;
        API_ERRORS(X)
#undef X
    default: return strerror(error);
    }
}

bool api_open_machine(dtrace_hdl_t *dtp, struct error *err)
{
    dtp->open_failed =
        !session_open_debugger(&dtp->session, &dtp->open_failure) || !machine_open(&dtp->machine, &dtp->open_failure);
    if (dtp->open_failed)
        *err = dtp->open_failure;
    return !dtp->open_failed;
}

bool api_set_option(dtrace_hdl_t *dtp, const char *name, const char *value, enum option_setter setter,
                    struct error *err)
{
    enum option option;
    dtrace_attribute_t attributes;
    if (!option_find(name, &option, err))
        return false;
    if (value && option == OPT_AMIN && !dcc_parse_attributes(value, &attributes))
        return error_set(err, "Invalid value for specified option: amin takes the form Stable/Stable/Common");
    if (value && option == OPT_VERSION && !dcc_version_is_known(value))
        return error_set(err, "Requested version is not supported by compiler");
    if (value && option == OPT_SCHEDULE && !chaos_schedule_parse(value, &(struct chaos_schedule){0}, err))
        return error_prefix(err, "Invalid value for specified option");
    if (value && option == OPT_FORWARD && !config_parse_forward(value, &(struct vm_forward){0}, err))
        return error_prefix(err, "Invalid value for specified option");
    if (dtp->session.host && option_is_of_machine(option))
        return option_has_value(dtp->session.host->options, option, value) ||
               error_set(err, "%s is the server's to set: a script that attaches takes the guest as it is", name);
    if (dtp->machine.party && (option == OPT_ENV || option == OPT_WORKDIR))
        return error_set(err, "the commands have been forked, so %s must be on the command line", name);
    if (value && option == OPT_ENV && value[0] == '=')
        return error_set(err, "Invalid value for specified option: env takes NAME or NAME=VALUE, not '%s'", value);
    if (value && option == OPT_ENV && !strchr(value, '=') && setter != SET_BY_USER)
        return error_set(err, "env without a value reads the host's environment, so only the command line can do that");
    return options_set(&dtp->options, option, value, setter, err);
}

int dtrace_setopt(dtrace_hdl_t *dtp, const char *option, const char *value)
{
    enum option known;
    if (!option_find(option ?: "", &known, &dtp->error))
        return api_failed(dtp, API_OPTION_NAME);
    SESSION_HELD(&dtp->session);
    const enum option_setter setter = dtp->session.state == SESSION_NEW ? SET_BY_USER : SET_AT_RUN_TIME;
    return api_set_option(dtp, option, value, setter, &dtp->error) ? 0 : api_failed(dtp, API_OPTION);
}

int dtrace_getopt(dtrace_hdl_t *dtp, const char *option, dtrace_optval_t *value)
{
    enum option known;
    if (!option_find(option ?: "", &known, &dtp->error))
        return api_failed(dtp, API_OPTION_NAME);
    *value = option_number(&dtp->options, known, DTRACEOPT_UNSET);
    return 0;
}

const char *vdtrace_getopt_string(dtrace_hdl_t *dtp, const char *option, size_t index)
{
    enum option known;
    if (!option_find(option ?: "", &known, &dtp->error)) {
        api_failed(dtp, API_OPTION_NAME);
        return NULL;
    }
    const struct option_value *const value = &dtp->options.values[known];
    return index < value->strings.count ? value->strings.items[index] : NULL;
}

/* As in libdtrace, a handler cannot be replaced. */
#define INSTALL(slot, argument_slot)                                                                                   \
    ((slot) ? api_fail(dtp, API_DUPLICATE, "a handler is already installed")                                           \
            : ((slot) = handler, (argument_slot) = arg, 0))

int dtrace_handle_err(dtrace_hdl_t *dtp, dtrace_handle_err_f *handler, void *arg)
{
    struct output_handlers *const handlers = output_handlers(dtp->output);
    return INSTALL(handlers->on_error, handlers->error_arg);
}

int dtrace_handle_drop(dtrace_hdl_t *dtp, dtrace_handle_drop_f *handler, void *arg)
{
    struct output_handlers *const handlers = output_handlers(dtp->output);
    return INSTALL(handlers->on_drop, handlers->drop_arg);
}

int dtrace_handle_buffered(dtrace_hdl_t *dtp, dtrace_handle_buffered_f *handler, void *arg)
{
    struct output_handlers *const handlers = output_handlers(dtp->output);
    return INSTALL(handlers->on_text, handlers->text_arg);
}

int dtrace_handle_setopt(dtrace_hdl_t *dtp, dtrace_handle_setopt_f *handler, void *arg)
{
    struct output_handlers *const handlers = output_handlers(dtp->output);
    return INSTALL(handlers->on_setopt, handlers->setopt_arg);
}

int dtrace_handle_proc(dtrace_hdl_t *dtp, dtrace_handle_proc_f *handler, void *arg)
{
    return INSTALL(dtp->on_process, dtp->process_arg);
}

int vdtrace_handle_notice(dtrace_hdl_t *dtp, vdtrace_handle_notice_f *handler, void *arg)
{
    return INSTALL(dtp->on_notice, dtp->notice_arg);
}
