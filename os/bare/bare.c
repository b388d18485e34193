/* Any ELF kernel of which nothing is known but its symbols and types. It has no threads, modules or user programs. */
#include "os/os.h"
#include "probes/provider.h"
#include "vmm/x86.h"

/* Scripts name the kernel as they do under Linux. */
#define CORE_NAME "vmlinux"

static void create(struct probes *probes)
{
    struct guest *const guest = &probes->guest;
    guest->core = ARENA_NEW(&probes->arena, struct guest_module);
    *guest->core = (struct guest_module){.name = CORE_NAME, .symbols = guest->symbols, .loaded = true};
    guest_module_add_segments(guest->core, kernel_elf(guest->kernel));
}

static const char *why_unmatched(__attribute__((unused)) struct probes *probes, const struct probe_pattern *pattern)
{
    if (streq(pattern->provider, "fbt") || streq(pattern->provider, "kinst"))
        return NULL;
    return "a kernel that is not Linux has only dtrace, profile, fbt, kinst, line and watch probes";
}

static uint64_t page_table(struct guest_view *view)
{
    return vcpu_register(view->cpu, VM_CR3) & PTE_ADDRESS;
}

/* By frame pointers: RBP points at the caller's RBP, and the return address lies above that. */
static void unwind(struct guest_view *view, enum unwind_start start, struct frames *frames)
{
    struct guest_regs regs = guest_regs_of(view->cpu);
    bool returns = start == UNWIND_FROM_RETURN;
    for (bool at_edge = start == UNWIND_FROM_CALLER; frames_add(frames, regs.ip, regs.sp, returns); at_edge = false) {
        const uint64_t frame = regs.bp, slot = at_edge ? regs.sp : frame + sizeof frame;
        if (!at_edge && (!frame || !view_read_u64(view, frame, &regs.bp) || regs.bp == frame))
            return;
        if (!view_read_u64(view, slot, &regs.ip) || !guest_module_with_code(view->guest, regs.ip - 1))
            return;
        regs.sp = slot + sizeof slot;
        returns = true;
    }
}

/* ---- D's built-ins ---- */

static bool refuse(struct dif_query *query)
{
    const struct firing *const firing = query->context;
    probes_warn(firing->probes, "pid, execname and the like need a Linux guest");
    return false;
}

/* The one thread has run since power-on. DTrace's vtimestamp is never 0. */
static bool vtimestamp(struct dif_query *query)
{
    const struct firing *const firing = query->context;
    query->value = firing_time(firing) + 1;
    return true;
}

static bool vinstrs(struct dif_query *query)
{
    return firing_instructions(query->context, &query->value);
}

/* A script that is written for any kernel compiles here too, and its other clauses run. */
static const struct dif_dialect_builtin variables[] = {
    {"vtimestamp", "uint64_t", "1.0", .compute = vtimestamp},
    {"curthread", "void *", "1.0", .compute = refuse},
    {"pid", "pid_t", "1.0", .compute = refuse},
    {"tid", "id_t", "1.0", .compute = refuse},
    {"ppid", "pid_t", "1.0", .compute = refuse},
    {"uid", "uid_t", "1.0", .compute = refuse},
    {"gid", "gid_t", "1.0", .compute = refuse},
    {"execname", "string", "1.0", .compute = refuse},
    {"execargs", "string", NULL, .compute = refuse},
    {"threadname", "string", NULL, .compute = refuse},
    {"cwd", "string", NULL, .compute = refuse},
    {"root", "string", NULL, .compute = refuse},
    {"vinstrs", "uint64_t", NULL, .compute = vinstrs},
};

static const struct dif_dialect_builtin subroutines[] = {
    {"getmajor", "uint32_t (uint64_t)", "1.0", .compute = refuse, .is_evolving = true},
    {"getminor", "uint32_t (uint64_t)", "1.0", .compute = refuse, .is_evolving = true},
    {"progenyof", "int (pid_t)", "1.0", .compute = refuse},
    {"getf", "void *(int)", "1.10", .compute = refuse},
    {"percpu", "void *(&, ?int)", NULL, .compute = refuse},
    {"mutex_owned", "int (&)", "1.0", .compute = refuse, .is_evolving = true},
    {"mutex_owner", "void *(&)", "1.0", .compute = refuse},
    {"mutex_type_adaptive", "int (&)", "1.0", .compute = refuse, .is_evolving = true},
    {"mutex_type_spin", "int (&)", "1.0", .compute = refuse, .is_evolving = true},
    {"rw_read_held", "int (&)", "1.0", .compute = refuse, .is_evolving = true},
    {"rw_write_held", "int (&)", "1.0", .compute = refuse, .is_evolving = true},
    {"rw_iswriter", "int (&)", "1.0", .compute = refuse, .is_evolving = true},
    {"psargc", "int (&)", NULL, .compute = refuse},
    {"d_path", "string (&)", NULL, .compute = refuse},
    {"psargs", "string (&)", NULL, .compute = refuse},
    {"dentry_path", "string (&, ?&)", NULL, .compute = refuse},
};

static const struct dif_dialect dialect = {
    .variables = variables,
    .variable_count = ARRAY_LEN(variables),
    .subroutines = subroutines,
    .subroutine_count = ARRAY_LEN(subroutines),
    .af_inet6 = 10, /* as the D libraries define it */
};

const struct os bare_os = {
    .core_name = CORE_NAME,
    .create = create,
    .providers = (const struct provider *const[]){&dtrace_provider, &fbt_provider, &profile_provider, &kinst_provider,
                                                  &line_provider, &watch_provider, NULL},
    .why_unmatched = why_unmatched,
    .page_table = page_table,
    .unwind = unwind,
    .dialect = &dialect,
};
