/*
 * Panics, and the reports after which the kernel goes on. A report is followed through the calls that print it: printk
 * shows its heading, and the function that dumps a stack shows which registers or which task it is about. That needs no
 * types, works at any console level, and cannot be forged by a write to /dev/kmsg.
 */
#include "os/linux/read/culprit.h"
#include "os/linux/watch/headings.h"
#include "os/linux/watch/watches.h"

#define MAX_FORMAT 128

struct crashes {
    bool only_panics; /* reports are noted, to explain a panic, but not told */
    bool follows_rule;

    /* The latest report, which is open until it has been told. */
    const struct report_heading *heading;
    bool is_open, has_dump;
    uint64_t number;   /* counts them, so that the end of one is not taken for that of the next */
    uint64_t reporter; /* the task that printed it */
    struct text kind;  /* its title, but for the function */
    uint64_t named;    /* the code that its heading names, or 0 */
    struct crash crash;
};

struct crashes *crashes_create(void)
{
    return must_calloc(1, sizeof(struct crashes));
}

void crashes_destroy(struct crashes *crashes)
{
    crash_free(&crashes->crash);
    text_free(&crashes->kind);
    free(crashes);
}

void crashes_go_back(struct crashes *crashes)
{
    crashes->heading = NULL;
    crashes->is_open = crashes->follows_rule = false;
}

static struct crashes *crashes_of(const struct firing *firing)
{
    return linux_of(firing->view.guest)->crashes;
}

/* ---- Reports ---- */

static const struct crash *with_title(struct probes *probes, struct crashes *crashes)
{
    struct crash *const crash = &crashes->crash;
    text_truncate(&crash->title, 0);
    text_puts(&crash->title, text_string(&crashes->kind));
    culprit_name(probes, &crash->sites.items[0], crashes->named, &crash->title);
    return crash;
}

static void close_report(struct firing *firing)
{
    struct crashes *const crashes = crashes_of(firing);
    const bool tells = crashes->is_open && !crashes->only_panics;
    crashes->is_open = false;
    if (tells)
        crash_tell_oops(firing, with_title(firing->probes, crashes));
}

TRAP(on_last_line_printed)
{
    if (datum == crashes_of(firing)->number)
        close_report(firing);
}

/* OOPS fires once the kernel has printed all, so that the console has the report by then. */
static void close_on_return(struct firing *firing)
{
    const struct crashes *const crashes = crashes_of(firing);
    if (crashes->only_panics ||
        !trap_return(firing, (struct trap){on_last_line_printed, .datum = crashes->number, .watch = true}))
        close_report(firing);
}

static void open_report(struct firing *firing, const struct report_heading *heading)
{
    struct crashes *const crashes = crashes_of(firing);
    struct guest_view *const view = &firing->view;
    close_report(firing);
    crashes->heading = heading;
    crashes->is_open = true;
    crashes->has_dump = false;
    crashes->number++;
    crashes->crash.began = vm_now(firing->probes->vm);
    crashes->reporter = linux_current(view);

    AUTO_TEXT struct text message = {0};
    crashes->named = linux_format_message(view, &message);
    text_truncate(&crashes->kind, 0);
    heading_put_title(heading, text_string(&message), &crashes->kind);

    if (crashes->crash.sites.count == 0)
        VEC_PUSH(&crashes->crash.sites, (struct crash_site){0});
    (heading->at_fault ? culprit_of_fault : culprit_of_call)(view, &crashes->crash.sites.items[0]);
    if (heading->end == END_AT_ONCE)
        close_on_return(firing);
}

TRAP(on_message)
{
    struct crashes *const crashes = crashes_of(firing);
    char format[MAX_FORMAT];
    if (!view_read_string(&firing->view, trap_argument(firing, 0), format, sizeof format))
        return;
    const struct report_heading *const heading = heading_find(format, crashes->follows_rule);
    crashes->follows_rule = heading_is_rule(format);
    if (heading && !(heading->is_weak && crashes->is_open && !crashes->has_dump))
        open_report(firing, heading);
    else if (crashes->is_open &&
             ((crashes->follows_rule && crashes->heading->end == END_AT_RULE) || heading_is_withdrawal(format)))
        close_on_return(firing);
}

/* Returns the site of the open report, if this is the first stack that it dumps. */
static struct crash_site *first_dump(struct firing *firing)
{
    struct crashes *const crashes = crashes_of(firing);
    if (!crashes->is_open || crashes->has_dump)
        return NULL;
    crashes->has_dump = true;
    return &crashes->crash.sites.items[0];
}

static void end_after_dump(struct firing *firing)
{
    if (crashes_of(firing)->heading->end == END_AFTER_DUMP)
        close_on_return(firing);
}

static bool is_called_from(struct firing *firing, enum linux_fact function)
{
    uint64_t back;
    const char *const caller = view_read_u64(&firing->view, firing->view.cpu->gpr[VM_RSP], &back)
                                   ? probes_kernel_symbol(firing->probes, back - 1).name
                                   : NULL;
    return caller && linux_name_in(function, caller);
}

/* Before the kernel has handlers for exceptions, it answers one by dumping the registers and halting. */
static void panic_early(struct firing *firing)
{
    struct crash crash = {.began = vm_now(firing->probes->vm)};
    VEC_PUSH(&crash.sites, (struct crash_site){0});
    culprit_of_saved_regs(&firing->view, trap_argument(firing, 0), crash.sites.items);
    text_puts(&crash.title, "kernel panic: early exception");
    culprit_name(firing->probes, crash.sites.items, 0, &crash.title);
    crash_tell_panic(firing, &crash);
    crash_free(&crash);
}

TRAP(on_registers_dump)
{
    struct crash_site *const site = first_dump(firing);
    if (site) {
        culprit_of_saved_regs(&firing->view, trap_argument(firing, 0), site);
        end_after_dump(firing);
    } else if (is_called_from(firing, LINUX_FN_EARLY_FIXUP)) {
        panic_early(firing);
    }
}

TRAP(on_task_dump)
{
    struct crash_site *const site = first_dump(firing);
    const uint64_t task = trap_argument(firing, 0);
    if (!site)
        return;
    if (task != linux_current(&firing->view))
        culprit_of_blocked(&firing->view, task, site);
    end_after_dump(firing);
}

/* The heading was printed from the same stack, so the site stays. */
TRAP(on_stack_dump)
{
    if (first_dump(firing))
        end_after_dump(firing);
}

TRAP(on_oops_end)
{
    close_report(firing);
}

/* ---- Panics ---- */

/* A task that an oops kills takes the kernel with it if it is init or the idle task. */
static bool follows_from_report(struct firing *firing, const char *format)
{
    const struct crashes *const crashes = crashes_of(firing);
    if (!crashes->heading || crashes->reporter != linux_current(&firing->view))
        return false;
    return crashes->is_open || heading_is_echo(format) ||
           (crashes->heading->end == END_OF_OOPS && starts_with(format, "Attempted to kill"));
}

TRAP(on_panic)
{
    struct guest_view *const view = &firing->view;
    char format[MAX_FORMAT];
    view_read_string(view, trap_argument(firing, 0), format, sizeof format);
    if (follows_from_report(firing, format)) {
        crashes_of(firing)->is_open = false;
        crash_tell_panic(firing, with_title(firing->probes, crashes_of(firing)));
        return;
    }
    struct crash crash = {.began = vm_now(firing->probes->vm)};
    text_puts(&crash.title, "kernel panic: ");
    linux_format_message(view, &crash.title);
    VEC_PUSH(&crash.sites, (struct crash_site){0});
    culprit_of_call(view, crash.sites.items);
    crash.sites.items[0].regs = guest_regs_of(view->cpu);
    crash.sites.items[0].has_all_regs = true;
    crash_tell_panic(firing, &crash);
    crash_free(&crash);
}

void crashes_attach(struct probes *probes, enum probes_stage stage)
{
    static const struct {
        enum linux_fact function;
        trap_fn *run;
    } hooks[] = {
        {LINUX_FN_PANIC, on_panic},
        {LINUX_FN_PRINT, on_message},
        {LINUX_FN_DUMP_REGISTERS, on_registers_dump},
        {LINUX_FN_DUMP_TASK, on_task_dump},
        {LINUX_FN_DUMP_STACK, on_stack_dump},
        {LINUX_FN_OOPS_END, on_oops_end},
    };
    linux_of(&probes->guest)->crashes->only_panics = stage == PROBES_BEFORE_INIT;
    for (size_t i = 0; i < ARRAY_LEN(hooks); i++)
        linux_trap(probes, hooks[i].function, (struct trap){hooks[i].run, .watch = true});
}

void crashes_report(struct probes *probes)
{
    struct crashes *const crashes = linux_of(&probes->guest)->crashes;
    if (crashes->is_open)
        probes_warn(probes, "the kernel had begun a report: %s", with_title(probes, crashes)->title.data);
}
