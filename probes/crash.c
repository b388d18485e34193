#include "probes/crash.h"

#include "probes/firing/stacks.h"
#include "probes/providers/dtrace.h"

void crash_free(struct crash *crash)
{
    VEC_FOREACH (site, &crash->sites)
        VEC_FREE(&site->frames);
    VEC_FREE(&crash->sites);
    text_free(&crash->title);
    *crash = (struct crash){0};
}

static void crash_copy(struct crash *to, const struct crash *from)
{
    crash_free(to);
    to->began = from->began;
    text_puts(&to->title, text_string(&from->title));
    VEC_FOREACH (site, &from->sites) {
        struct crash_site copy = {site->cpu, site->thread, site->is_blocked, site->regs,
                                  .has_all_regs = site->has_all_regs};
        VEC_FOREACH (frame, &site->frames)
            VEC_PUSH(&copy.frames, *frame);
        VEC_PUSH(&to->sites, copy);
    }
}

/* ---- Firing and telling ---- */

/* The culprit's thread becomes the current one. Only between runs do the other vCPUs stand still. */
static struct guest_view view_from(struct guest_view *view, const struct crash_site *site)
{
    const bool is_other = site && site->thread && site->thread != view_thread(view);
    return is_other ? view->guest->os->threads->view_as(view, site->thread) : *view;
}

static const struct crash_site *culprit_of(const struct crash *crash)
{
    return crash && crash->sites.count ? &crash->sites.items[0] : NULL;
}

static void fire(const struct firing *firing, enum dtrace_probe which, const char *title, const struct crash *crash)
{
    struct firing own = *firing;
    own.site = culprit_of(crash);
    own.place = own.site ? FIRING_IN_BODY : own.place;
    own.view = view_from(&own.view, own.site);
    dtrace_probe_fire(&own, which, title);
}

static void tell(struct probes *probes, enum probes_event event, const struct crash *crash)
{
    probes->told_crash = crash;
    probes_tell(probes, event, text_string(&crash->title));
    probes->told_crash = NULL;
}

void crash_tell_oops(struct firing *firing, const struct crash *crash)
{
    fire(firing, DTRACE_PROBE_OOPS, text_string(&crash->title), crash);
    tell(firing->probes, PROBES_OOPS, crash);
}

void crash_tell_panic(struct firing *firing, const struct crash *crash)
{
    if (firing->probes->panicked)
        return;
    firing->probes->panicked = true;
    fire(firing, DTRACE_PROBE_PANIC, text_string(&crash->title), crash);
    tell(firing->probes, PROBES_PANIC, crash);
}

void crash_tell_hang(struct probes *probes, const struct crash *crash)
{
    tell(probes, PROBES_HUNG, crash);
}

void crash_on_request(const struct firing *firing)
{
    const struct probe_info *const at = &firing->probe->info;
    struct crash crash = {.began = vm_now(firing->probes->vm)};
    text_printf(&crash.title, "panic action at probe %s:%s:%s:%s", at->provider, at->module, at->function, at->name);
    struct firing own = *firing;
    own.probes->panic_requested = false;
    crash_tell_panic(&own, &crash);
    crash_free(&crash);
}

/* ---- The crash that ends the run ---- */

void probes_keep_crash(struct probes *probes)
{
    probes->crash = probes->crash ?: ARENA_NEW(&probes->arena, struct crash);
    crash_copy(probes->crash, probes->told_crash);
}

static struct vcpu *crashed_cpu(struct probes *probes)
{
    const struct crash_site *const site = culprit_of(probes->crash);
    return site ? vm_cpu(probes->vm, site->cpu) : vm_stop_cpu(probes->vm);
}

void probes_fire_panic(struct probes *probes, const char *cause)
{
    if (probes->panicked)
        return;
    struct firing firing;
    firing_init(&firing, probes, crashed_cpu(probes));
    probes->panicked = probes->between_runs = true;
    fire(&firing, DTRACE_PROBE_PANIC, cause, probes->crash);
    probes->between_runs = false;
}

static void visit_stack(struct guest_view *view, struct probes_stack stack, probes_stack_fn *visit, void *context)
{
    AUTO_TEXT struct text task = {0};
    if (view->guest->os->threads)
        view->guest->os->threads->describe(view, &task);
    stack.task = text_string(&task);
    visit(context, &stack);
}

void probes_visit_culprits(struct probes *probes, probes_stack_fn *visit, void *context)
{
    const struct crash *const crash = probes->told_crash ?: probes->crash;
    struct guest_view here = view_of(&probes->guest, probes->told_crash ? probes->cpu : crashed_cpu(probes));
    for (size_t i = 0; crash && i < crash->sites.count; i++) {
        const struct crash_site *const site = &crash->sites.items[i];
        struct guest_view view = view_from(&here, site);
        visit_stack(&view,
                    (struct probes_stack){site->cpu, site->is_blocked, site->frames.items, .depth = site->frames.count},
                    visit, context);
    }
}

void probes_visit_cpu(struct probes *probes, uint32_t cpu, probes_stack_fn *visit, void *context)
{
    AUTO_FREE uint64_t *frames = must_calloc(CRASH_MAX_FRAMES, sizeof *frames);
    struct guest_view view = view_of(&probes->guest, vm_cpu(probes->vm, cpu));
    frames[0] = vcpu_register(view.cpu, VM_RIP);
    const size_t depth = view_stack(&view, UNWIND_FROM_RIP, frames, CRASH_MAX_FRAMES) ?: 1;
    visit_stack(&view, (struct probes_stack){cpu, .frames = frames, .depth = depth}, visit, context);
}

void probes_visit_thread(struct probes *probes, uint32_t cpu, probes_stack_fn *visit, void *context)
{
    const struct os_programs *const programs = probes->guest.os->programs;
    AUTO_FREE uint64_t *frames = must_calloc(2 * CRASH_MAX_FRAMES, sizeof *frames);
    struct probes_stack stack = {cpu, .frames = frames, .user_frames = frames + CRASH_MAX_FRAMES};
    struct firing firing = {0};
    firing_init(&firing, probes, vm_cpu(probes->vm, cpu));
    stack.depth = view_stack(&firing.view, UNWIND_FROM_RIP, frames, CRASH_MAX_FRAMES);
    if (programs) {
        stack.user_depth = programs->stack(&firing, frames + CRASH_MAX_FRAMES, CRASH_MAX_FRAMES);
        stack.space = programs->space(&firing);
    }
    visit_stack(&firing.view, stack, visit, context);
}

bool probes_write_core(struct probes *probes, const char *path, struct error *err)
{
    const struct crash_site *const site = culprit_of(probes->crash);
    struct guest_view here = view_of(&probes->guest, crashed_cpu(probes)), view = view_from(&here, site);
    struct vm_core core = {.cr3 = view_page_table(&view)};
    if (site && site->has_all_regs && !site->is_blocked)
        core.registers[site->cpu] = (struct span){(const uint8_t *)&site->regs, sizeof site->regs};
    if (probes->guest.os->describe_core)
        probes->guest.os->describe_core(&here, !site || !site->is_blocked, &core);
    return vm_write_core(probes->vm, &core, path, err);
}

void probes_unprinted_messages(struct probes *probes, struct text *out)
{
    if (!probes->vm || !probes->guest.os->console)
        return;
    struct guest_view view = view_of(&probes->guest, vm_stop_cpu(probes->vm));
    probes->guest.os->console->unprinted(&view, out);
}
