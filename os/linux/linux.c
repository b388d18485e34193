/* Linux's entry in the table of operating systems, and the life cycle of what this folder keeps about a guest. */
#include "os/linux/linux.h"

#include "dif/program.h"
#include "os/linux/builtins.h"
#include "os/linux/console.h"
#include "os/linux/providers/providers.h"
#include "os/linux/providers/solaris.h"
#include "os/linux/read/code.h"
#include "os/linux/read/module.h"
#include "os/linux/read/module_files.h"
#include "os/linux/read/module_images.h"
#include "os/linux/read/system_calls.h"
#include "os/linux/user/user.h"
#include "os/linux/watch/attempts.h"
#include "os/linux/watch/tracepoints.h"
#include "os/linux/watch/watches.h"
#include "os/os.h"

static bool recognizes(const struct kernel_image *kernel)
{
    return kernel_info(kernel)->release != NULL;
}

static void create(struct probes *probes)
{
    struct linux_state *const state = probes->guest.os_state = must_calloc(1, sizeof *state);
    state->probes = probes;
    linux_modules_init(&probes->guest);
    state->module_files = module_files_create(probes->config.model);
    state->tracepoints = tracepoints_create();
    state->patching = patching_create();
    state->run_times = run_times_create();
    state->lives = lives_create();
    state->attempts = attempts_create();
    state->crashes = crashes_create();
    state->user = user_create(probes);
}

static void destroy(struct probes *probes)
{
    struct linux_state *const state = linux_of(&probes->guest);
    user_destroy(state->user);
    hangs_destroy(state->hangs);
    crashes_destroy(state->crashes);
    attempts_destroy(state->attempts);
    lives_destroy(state->lives);
    run_times_destroy(state->run_times);
    patching_destroy(state->patching);
    tracepoints_destroy(state->tracepoints);
    module_files_destroy(state->module_files);
    module_images_free(state->module_images);
    linux_modules_free(&probes->guest);
    VEC_FREE(&state->removed_programs);
    VEC_FREE(&state->ended_pids);
    VEC_FREE(&state->watched_pids);
    free(state);
}

static void attach(struct probes *probes, enum probes_stage stage)
{
    crashes_attach(probes, stage);
    if (stage == PROBES_BEFORE_INIT)
        return;
    modules_attach(probes, stage);
    if (!probes->config.host)
        patching_attach(probes, stage);
    bpf_attach(probes);
    lives_attach(probes);
    process_ends_attach(probes);
    user_attach(probes);
    run_times_attach(probes);
}

static bool needs_whole_past(struct probes *probes)
{
    return user_follows_processes(probes) || lives_follow_ancestry(probes) || run_times_count_instructions(probes);
}

static void go_back(struct probes *probes, bool into_boot)
{
    struct linux_state *const state = linux_of(&probes->guest);
    memset(state->cpus, 0, sizeof state->cpus);
    if (into_boot)
        patching_attach(probes, PROBES_AT_RESET);
    crashes_go_back(state->crashes);
    hangs_go_back(state->hangs);
    lives_go_back(probes);
    run_times_go_back(probes);
    process_ends_go_back(probes);
    user_go_back(probes);
}

static void prepare_clause(struct probes *probes, const struct dif_clause *clause)
{
    if (dif_clause_calls_dialect(clause, &linux_dialect, "progenyof"))
        lives_need_ancestry(probes);
    if (dif_clause_reads_dialect(clause, &linux_dialect, "vinstrs"))
        run_times_need_instructions(probes);
}

static const char *why_unmatched(struct probes *probes, const struct probe_pattern *pattern)
{
    const bool is_sdt = streq(pattern->provider, "sdt");
    if ((is_sdt || streq(pattern->provider, "rawtp")) && !linux_has(&probes->guest, LINUX_TRACEPOINT_LIST))
        return "sdt needs a kernel with CONFIG_TRACEPOINTS and CONFIG_KALLSYMS_ALL";
    if (((is_sdt && *pattern->function) || streq(pattern->provider, "fbt") || streq(pattern->provider, "kinst")) &&
        pattern_field_is_literal(pattern->module) && !streq(pattern->module, LINUX_CORE_NAME) &&
        !module_files_include(probes, pattern->module))
        return "no module of that name is known: the core kernel is vmlinux, and -Z waits for a module of your own";
    return NULL;
}

static void report(struct probes *probes)
{
    tracepoints_report(probes);
    crashes_report(probes);
}

static void trap_thread_ends(struct probes *probes, const struct trap *trap)
{
    linux_trap(probes, LINUX_FN_TASK_DEAD, *trap);
}

static bool is_user_address(uint64_t address)
{
    return !is_kernel_address(address);
}

static const struct provider *const providers[] = {
    &dtrace_provider, &syscall_provider, &stable_provider, &sdt_provider,  &fbt_provider,       &profile_provider,
    &kinst_provider,  &line_provider,    &watch_provider,  &user_provider, &anonymous_provider, NULL,
};

static const struct os_threads threads = {
    .current = linux_current,
    .view_as = linux_view_as,
    .identity = lives_thread_key,
    .describe = linux_describe_current,
    .in_interrupt = linux_in_interrupt,
    .trap_ends = trap_thread_ends,
    .raise = linux_raise,
};

static const struct os_programs programs = {
    .is_user_address = is_user_address,
    .read = user_read,
    .regs = linux_user_regs,
    .set_saved_register = linux_set_user_register,
    .stack = user_stack,
    .space = user_space,
    .source = user_source,
    .trap_space_ends = user_trap_space_ends,
    .symbol = user_symbol,
    .names_version = user_names_version,
    .expect_command = user_expect_command,
    .types = user_module_types,
    .symbols = user_module_symbols,
    .watch = process_ends_watch,
    .exists = process_ends_exists,
    .was_seen = process_ends_was_seen,
    .visit_shared_pages = user_visit_shared_pages,
};

_Static_assert(LINUX_MAX_PIDS <= DIF_TID_LIMIT, "the output has ids of its own from there on");

const struct os linux_os = {
    .name = "Linux",
    .runs_bundled_init = true,
    .checks = "checks/linux.d",
    .recognizes = recognizes,
    .core_name = LINUX_CORE_NAME,
    .create = create,
    .providers = providers,
    .why_unmatched = why_unmatched,
    .page_table = linux_page_table,
    .unwind = linux_unwind,
    .dialect = &linux_dialect,
    .destroy = destroy,
    .foreign_advice = solaris_advice,
    .successor = solaris_successor,
    .generated_symbol = bpf_symbol,
    .switch_probes = "sched:::off-cpu, sched:::on-cpu",
    .lasting_page_table = linux_lasting_page_table,
    .needs_whole_past = needs_whole_past,
    .go_back = go_back,
    .is_per_cpu = linux_is_per_cpu,
    .attach = attach,
    .prepare_clause = prepare_clause,
    .traps_removed = attempts_unwatch,
    .report = report,
    .watch_for_hang = hangs_watch,
    .describe_core = linux_describe_core,
    .code = &linux_code,
    .console = &linux_console,
    .modules = &linux_module_files,
    .threads = &threads,
    .programs = &programs,
};
