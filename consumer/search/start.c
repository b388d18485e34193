#include <unistd.h>

#include "consumer/search/internal.h"
#include "dif/isa.h"

void search_notify(const struct search *search, vdtrace_notice_t kind, const char *format, ...)
{
    AUTO_TEXT struct text message = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    if (search->dtp->on_notice)
        search->dtp->on_notice(kind, text_string(&message), search->dtp->notice_arg);
}

struct search_job *search_own_job(struct search *search)
{
    return search->own_job = search->own_job ?: job_create(search, &search->dtp->session.interrupts);
}

/* ---- What the options ask for ---- */

/* A replay line's --seed outranks a search that its script asks for. */
static bool is_asked_for(const struct options *options, enum option option)
{
    const struct option_value *const seed = &options->values[OPT_SEED];
    return option_is_set(options, option) && !(seed->set && seed->first_setter < options->values[option].first_setter);
}

int vdtrace_is_search(dtrace_hdl_t *dtp)
{
    return is_asked_for(&dtp->options, OPT_SEEDS) || is_asked_for(&dtp->options, OPT_MINIMIZE);
}

static bool needs_survey(const struct options *options)
{
    return (option_is_set(options, OPT_CHAOS) || option_is_set(options, OPT_MINIMIZE)) &&
           !option_is_set(options, OPT_SCHEDULE);
}

static bool check_machine(const dtrace_hdl_t *dtp, const char *flag, struct error *err)
{
    const struct vm_config *const config = &dtp->machine.config;
    const char *writable = NULL;
    for (size_t i = 0; i < config->share_count; i++)
        writable = config->shares[i].writable ? config->shares[i].host_path : writable;
    for (size_t i = 0; i < config->disk_count; i++)
        writable = config->disks[i].writable ? config->disks[i].path : writable;
    if (writable)
        return error_set(err, "%s runs the guest many times, so %s cannot be :rw", flag, writable);
    const char *const live = config->console_shell      ? "--console"
                             : config->has_parties      ? "--serve"
                             : config->network.has_card ? "a network"
                                                        : NULL;
    if (live)
        return error_set(err, "%s runs the guest many times, so it does not go with %s", flag, live);
    return !machine_has_init(&dtp->machine) || dtp->machine.commands.count ||
           (dtp->session.programs.count && !needs_survey(&dtp->options)) ||
           error_set(err, "%s needs a run that ends: give a command with -c",
                     needs_survey(&dtp->options) ? "--chaos" : flag);
}

static bool check_programs(const dtrace_hdl_t *dtp, const char *flag, struct error *err)
{
    static const enum dif_action_kind refused[] = {DIF_ACT_BREAKPOINT, DIF_ACT_FREOPEN, DIF_ACT_FTRUNCATE};
    VEC_FOREACH (program, &dtp->session.programs)
        for (size_t i = 0; i < program->compiled->clause_count * ARRAY_LEN(refused); i++)
            if (dif_clause_has_action(&program->compiled->clauses[i / ARRAY_LEN(refused)],
                                      refused[i % ARRAY_LEN(refused)]))
                return error_set(err, "%s() needs a single run, so it does not go with %s",
                                 dif_action_name(refused[i % ARRAY_LEN(refused)]), flag);
    return true;
}

static const char *search_flag(const dtrace_hdl_t *dtp)
{
    return is_asked_for(&dtp->options, OPT_SEEDS) ? "--seeds" : "--minimize";
}

static bool check_options(const dtrace_hdl_t *dtp, struct error *err)
{
    const struct options *const options = &dtp->options;
    const bool has_range = is_asked_for(options, OPT_SEEDS);
    const char *const flag = search_flag(dtp);
    const char *const single = option_is_set(options, OPT_GDB)      ? "--gdb"
                               : option_is_set(options, OPT_REWIND) ? "--rewind"
                               : option_number(options, OPT_FORMAT, OUTPUT_TEXT) == OUTPUT_PERFETTO
                                   ? "--format perfetto"
                                   : NULL;
    if (single)
        return error_set(err, "%s needs a single run: add it to the replay line that %s prints", single, flag);
    if (has_range && option_is_set(options, OPT_SEED))
        return error_set(err, "only one of --seed and --seeds can be given");
    if (has_range && option_is_set(options, OPT_KASLR))
        return error_set(err,
                         "--kaslr moves the kernel by the seed, so it does not go with --seeds, which has one boot");
    return check_programs(dtp, flag, err);
}

/* ---- Starting ---- */

/* What is typed cannot be had again by a replay. */
static void create_search(dtrace_hdl_t *dtp)
{
    const struct option_value *const range = &dtp->options.values[OPT_SEEDS];
    const int input = dtp->session.streams.input;
    const bool has_range = is_asked_for(&dtp->options, OPT_SEEDS);
    dtp->search = must_malloc(sizeof *dtp->search);
    *dtp->search = (struct search){
        .dtp = dtp,
        .input = {PTHREAD_MUTEX_INITIALIZER, .fd = isatty(input) ? -1 : input},
        .schedule = dtp->machine.schedule,
        .first_seed = has_range ? (uint64_t)range->first : dtp->machine.config.seed,
        .last_seed = has_range ? (uint64_t)range->number : dtp->machine.config.seed,
        .status = EXIT_FAILURE,
    };
}

static bool take_survey(struct search *search, struct error *err)
{
    struct chaos_schedule schedule;
    struct run_order order = {.is_survey = true};
    enum run_end end = RUN_PASSED;
    search->survey = chaos_survey_create();
    search_notify(search, VDTRACE_NOTICE_PROGRESS, "looking for accesses that conflict");
    while (end <= RUN_FAILED && chaos_survey_next_run(search->survey, &schedule, &order.variation)) {
        struct run_result *const result = job_run(search->own_job, &order);
        end = result->end == RUN_INTERRUPTED && !search->dtp->session.interrupts ? RUN_PASSED : result->end;
        error_format(err, "%s",
                     end == RUN_BROKEN ? text_string(&result->title) : "the survey for --chaos was cut short");
        run_result_free(result);
    }
    search_notify(search, VDTRACE_NOTICE_PROGRESS, "%s", "");
    return end <= RUN_FAILED;
}

static bool boot_and_survey(dtrace_hdl_t *dtp, struct error *err)
{
    create_search(dtp);
    struct search *const search = dtp->search;
    if (job_boot(search_own_job(search), err) && (!needs_survey(&dtp->options) || take_survey(search, err)))
        return true;
    const dtrace_hdl_t *const job = job_handle(search->own_job);
    if (job && (job->session.outcome == VDTRACE_TIMED_OUT || job->session.outcome == VDTRACE_CRASHED))
        dtp->session.outcome = job->session.outcome;
    search->status = session_exit_status(&dtp->session);
    return false;
}

int vdtrace_search_start(dtrace_hdl_t *dtp)
{
    if (dtp->session.state != SESSION_NEW || dtp->search)
        return api_fail(dtp, API_ACTIVE, "the handle has been started already");
    if (!vdtrace_is_search(dtp))
        return api_fail(dtp, API_OPTION, "a search needs the option seeds or minimize");
    if (!check_options(dtp, &dtp->error) || !machine_configure(&dtp->machine, &dtp->error) ||
        !check_machine(dtp, search_flag(dtp), &dtp->error) || !boot_and_survey(dtp, &dtp->error))
        return api_failed(dtp, API_GUEST);
    dtp->search->is_ready = true;
    return 0;
}

bool search_plan_one(dtrace_hdl_t *dtp, struct error *err)
{
    struct chaos_schedule schedule;
    AUTO_TEXT struct text text = {0};
    if (!needs_survey(&dtp->options))
        return true;
    if (!machine_configure(&dtp->machine, err) || !check_machine(dtp, "--chaos", err) || !boot_and_survey(dtp, err))
        return false;
    struct search *const search = dtp->search;
    job_destroy(search->own_job);
    search->own_job = NULL;
    if (!isatty(dtp->session.streams.input))
        dtp->session.streams.shared = &search->input;
    chaos_plan(search->survey, dtp->machine.config.seed, &schedule);
    chaos_schedule_format(&schedule, &text);
    return options_set(&dtp->options, OPT_SCHEDULE, text.data, SET_BY_USER, err);
}

int search_exit_status(const struct search *search)
{
    return search->status;
}

void search_destroy(struct search *search)
{
    if (!search)
        return;
    job_destroy(search->own_job);
    chaos_survey_destroy(search->survey);
    text_free(&search->input.bytes);
    free(search);
}
