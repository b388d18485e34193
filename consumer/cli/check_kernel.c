/*
 * --check-kernel: traces a known workload, and compares what each feature shows with the known answer. The checks are
 * first tried together. One that fails is tried again alone, so that any warning is about that check.
 */
#include <fnmatch.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "consumer/cli/checks.h"
#include "consumer/cli/confine.h"
#include "consumer/cli/modes.h"
#include "consumer/cli/say.h"

#define WORKLOAD "/bin/workload"
#define DISK_SIZE MIB
#define RUN_TIMEOUT "600s"
#define PRINT_COUNT "\nEND /n[$1]/ { printf(\"<%d>%d\", $1, n[$1]); }"

struct checker {
    const struct cli_request *request;
    struct check_list list;
    const char *disk;      /* the path of one for the workload, or NULL if the kernel has no driver */
    const char *complaint; /* the first warning or error of the run under way */
};

static const char *first_line(struct checker *checker, const char *text)
{
    return arena_strndup(&checker->list.arena, text, strcspn(text, "\n"));
}

static void complain_of(struct checker *checker, const char *message)
{
    checker->complaint = checker->complaint ?: first_line(checker, message);
}

static void on_notice(vdtrace_notice_t kind, const char *message, void *arg)
{
    if (kind == VDTRACE_NOTICE_WARNING)
        complain_of(arg, message);
}

static int on_error(const dtrace_errdata_t *data, void *arg)
{
    complain_of(arg, data->dteda_msg);
    return DTRACE_HANDLE_OK;
}

static dtrace_prog_t *compile(dtrace_hdl_t *dtp, const char *program, size_t number)
{
    AUTO_FREE char *argument = must_asprintf("%zu", number);
    return dtrace_program_strcompile(dtp, program, DTRACE_PROBESPEC_NAME, DTRACE_C_ARGREF | DTRACE_C_EMPTY, 2,
                                     (char *const[]){"check", argument});
}

/* ---- Runs ---- */

/* The user's settings come after ours, and our disk is the first. */
static dtrace_hdl_t *open_handle(struct checker *checker, const char *run)
{
    static const char *const settings[][2] = {
        {"quiet", NULL}, {"destructive", NULL}, {"lockstep", "on"}, {"realtime", "off"}, {"timeout", RUN_TIMEOUT}};
    int error;
    dtrace_hdl_t *const dtp = dtrace_open(DTRACE_VERSION, 0, &error);
    if (!dtp) {
        say("failed to initialize: %s", dtrace_errmsg(NULL, error));
        return NULL;
    }
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        dtrace_setopt(dtp, settings[i][0], settings[i][1]);
    if (checker->disk)
        dtrace_setopt(dtp, "disk", checker->disk);
    VEC_FOREACH (setting, &checker->request->settings)
        dtrace_setopt(dtp, setting->name, setting->value);
    vdtrace_set_streams(dtp, -1, -1, -1);
    vdtrace_handle_notice(dtp, on_notice, checker);
    dtrace_handle_err(dtp, on_error, checker);
    dtrace_proc_create(dtp, WORKLOAD, (char *const[]){WORKLOAD, (char *)run, NULL});
    compile(dtp, checker->list.prelude, 0);
    return dtp;
}

static bool is_due(const struct check *check, const char *run)
{
    return !check->lacks && !check->fault && streq(check->run, run);
}

static void enable(struct checker *checker, dtrace_hdl_t *dtp, struct check *check)
{
    AUTO_FREE char *text = must_asprintf("%s%s", check->program, PRINT_COUNT);
    dtrace_prog_t *const program = compile(dtp, text, check - checker->list.checks.items);
    dtrace_proginfo_t info;
    text_truncate(&check->output, 0);
    if (!program || dtrace_program_exec(dtp, program, &info) != 0)
        check->fault = first_line(checker, last_error(dtp));
}

static bool trace(struct checker *checker, dtrace_hdl_t *dtp)
{
    if (dtrace_go(dtp) != 0)
        return complain("%s", vdtrace_crash_report(dtp) ?: last_error(dtp));
    AUTO_FREE char *printed = NULL;
    size_t size;
    FILE *const out = open_memstream(&printed, &size);
    if (!out)
        return complain("the host is out of memory");
    do
        dtrace_sleep(dtp);
    while (dtrace_work(dtp, out, NULL, NULL, NULL) == DTRACE_WORKSTATUS_OKAY);
    fclose(out);
    checks_take_output(&checker->list, printed);
    return true;
}

/* Tries the checks of that run, or only the one that is given. False if the guest cannot be run at all. */
static bool try_checks(struct checker *checker, const char *run, struct check *only)
{
    dtrace_hdl_t *const dtp = open_handle(checker, run);
    if (!dtp)
        return false;
    checker->complaint = NULL;
    VEC_FOREACH (check, &checker->list.checks)
        if (is_due(check, run) && (!only || check == only))
            enable(checker, dtp, check);
    const bool traced = trace(checker, dtp);
    dtrace_close(dtp);
    return traced;
}

static bool is_right(const struct check *check)
{
    return fnmatch(check->answer, text_string(&check->output), 0) == 0;
}

/* A warning with no wrong answer beside it may be any check's, so then each is tried alone. */
static bool try_run(struct checker *checker, const char *run)
{
    if (!try_checks(checker, run, NULL))
        return false;
    bool suspects_all = checker->complaint;
    VEC_FOREACH (check, &checker->list.checks)
        suspects_all &= !is_due(check, run) || is_right(check);

    VEC_FOREACH (check, &checker->list.checks) {
        if (!is_due(check, run) || (is_right(check) && !suspects_all))
            continue;
        const char *const wrong = is_right(check) ? NULL
                                                  : arena_printf(&checker->list.arena, "it shows '%s', not '%s'",
                                                                 text_string(&check->output), check->answer);
        if (!try_checks(checker, run, check))
            return false;
        check->fault = checker->complaint ?: wrong;
    }
    return true;
}

/* ---- The whole ---- */

static bool any_line_compiles(dtrace_hdl_t *dtp, const char *program)
{
    AUTO_FREE char *lines = must_strdup(program);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        if (*line && compile(dtp, line, 0))
            return true;
    return false;
}

static bool is_first_of_its_run(const struct check_list *list, const struct check *check)
{
    for (const struct check *earlier = list->checks.items; earlier < check; earlier++)
        if (!earlier->lacks && streq(earlier->run, check->run))
            return false;
    return !check->lacks;
}

static int print_results(const struct check_list *list)
{
    int width = 0, status = STATUS_DONE;
    VEC_FOREACH (check, &list->checks)
        width = MAX(width, (int)strlen(check->title));
    VEC_FOREACH (check, &list->checks) {
        printf("%-*s  %s%s\n", width, check->title, check->lacks ? "needs " : check->fault ? "broken: " : "works",
               check->lacks ?: check->fault ?: "");
        status = check->fault ? STATUS_ERROR : status;
    }
    return fflush(stdout) == 0 ? status : STATUS_ERROR;
}

int cli_check_kernel(dtrace_hdl_t *dtp, const struct cli_request *request)
{
    const char *const text = vdtrace_kernel_checks(dtp);
    if (!text) {
        say("%s", last_error(dtp));
        return STATUS_ERROR;
    }
    struct checker checker = {.request = request};
    struct check_list *const list = &checker.list;
    checks_parse(list, text);
    VEC_FOREACH (need, &list->needs)
        need->is_met = any_line_compiles(dtp, need->program);
    VEC_FOREACH (check, &list->checks)
        check->lacks = checks_first_lack(list, check->needs);

    AUTO_CLOSE const int disk = memfd_create("disk", MFD_CLOEXEC);
    bool ran = (disk >= 0 && ftruncate(disk, DISK_SIZE) == 0) || complain("cannot make a disk for the workload: %m");
    if (!checks_first_lack(list, "disk"))
        checker.disk = arena_printf(&list->arena, "/proc/self/fd/%d", disk);
    cli_confine(dtp, CONFINE_FOR_BOOT);
    VEC_FOREACH (check, &list->checks)
        ran = ran && (!is_first_of_its_run(list, check) || try_run(&checker, check->run));

    const int status = ran ? print_results(list) : STATUS_ERROR;
    checks_free(list);
    return status;
}
