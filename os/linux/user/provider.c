/*
 * The provider of all probes in user programs. A pattern names its processes in the provider field: one by the
 * digits at its end, as in pid1000 and python1000, or all of them with a wildcard, as in python*.
 */
#include <ctype.h>
#include <xxhash.h>

#include "os/linux/providers/providers.h"
#include "os/linux/providers/solaris.h"
#include "os/linux/user/catalog.h"
#include "os/linux/user/generated.h"
#include "probes/providers/line.h"
#include "probes/source/locals.h"

#define NO_PROCESS 0
#define ANY_PROCESS UINT32_MAX
#define MAX_PID (4 * MIB)

static bool names_kernel_provider(const char *pattern)
{
    static const char *const names[] = {"dtrace", "syscall", "fbt", "kinst", "sdt", "rawtp", "profile", "watch"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (pattern_field_matches(pattern, names[i]))
            return true;
    return stable_has_provider(pattern);
}

static uint32_t pid_of_pattern(const struct probe_pattern *pattern)
{
    const char *provider = pattern->provider, *digits = provider + strlen(provider);
    while (digits > provider && isdigit((unsigned char)digits[-1]))
        digits--;
    if (pattern->id || digits == provider)
        return NO_PROCESS;
    if (!*digits)
        return pattern_field_is_literal(provider) || names_kernel_provider(provider) ? NO_PROCESS : ANY_PROCESS;
    const uint64_t pid = strtoull(digits, NULL, 10);
    return pid <= MAX_PID ? pid : NO_PROCESS;
}

static bool may_provide(__attribute__((unused)) struct probes *probes, const struct probe_pattern *pattern)
{
    return pid_of_pattern(pattern) != NO_PROCESS && !solaris_provider_advice(pattern->provider);
}

/* A probe under one of a function's lesser names does not match a pattern that a better name matches. */
static bool matches(const struct probe *probe, const struct probe_pattern *pattern)
{
    const struct user_probe *own = probe->data;
    if (!pattern_field_matches(pattern->provider, probe->info.provider) ||
        !pattern_field_matches(pattern->name, probe->info.name))
        return false;
    if (own->kind == BINDING_LINE)
        return starts_with(pattern->provider, "line") && line_pattern_matches(pattern, &probe->info) &&
               object_is_named(own->object, own->is_program, pattern->module);
    for (uint32_t i = 0; i < own->name_count; i++)
        if (own->names[i].symbol && catalog_name_matches(&own->names[i], pattern->function))
            return i == own->name_count - 1 && object_is_named(own->object, own->is_program, pattern->module);
    return false;
}

/* ---- Providing ---- */

bool user_view_of(struct user *user, uint32_t pid, struct guest_view *view)
{
    struct probes *probes = user->probes;
    uint64_t current;
    *view = view_of(&probes->guest, probes->cpu);
    if (linux_current_get(view, LINUX_TASK_TGID, &current) && current == pid)
        return true;
    const uint64_t task = linux_find_process(view, pid);
    if (task)
        *view = linux_view_as(view, task);
    return task;
}

static void offer_object(const struct offer *offer)
{
    if (!object_is_named(offer->object, offer->is_program, offer->pattern->module))
        return;
    pid_offer(offer);
    usdt_offer(offer);
    lines_offer(offer);
}

static void provide_expected(struct user *user, struct expected_command *command, const struct probe_pattern *pattern)
{
    user_resolve_command(user, command, pattern->module);
    for (size_t i = 0; i < command->objects.count; i++)
        offer_object(&(struct offer){user->probes, pattern, command->pid, command->objects.items[i], i == 0, NULL});
}

/* Whether the image has yet to be searched for this pattern. */
static bool first_offer(struct image *image, const struct probe_pattern *pattern)
{
    const char *const fields[] = {pattern->provider, pattern->module, pattern->function, pattern->name};
    uint64_t key = image->provided_version = image->at.object->version;
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        key = XXH3_64bits_withSeed(fields[i], strlen(fields[i]), key);
    if (map_get(&image->provided, key))
        return false;
    map_put(&image->provided, key, image);
    return true;
}

static void provide_mapped(struct user *user, struct process *process, const struct probe_pattern *pattern)
{
    if (process->waits_to_exec || (process->is_namesake && pid_of_pattern(pattern) != ANY_PROCESS))
        return;
    VEC_FOREACH (entry, &process->images) {
        struct image *image = *entry;
        if (!image->gone && first_offer(image, pattern))
            offer_object(
                &(struct offer){user->probes, pattern, process->pid, image->at.object, image->is_program, image});
    }
}

static void count_as_probed(struct user *user, struct process *process)
{
    if (!process->is_probed)
        VEC_PUSH(&user->probed, process);
    process->is_probed = true;
}

static struct process *look_through(struct user *user, struct guest_view *view)
{
    struct mm_view space;
    struct process *process = process_current(user, view, &space);
    if (process)
        count_as_probed(user, process);
    return process;
}

struct process *user_look_at_process(struct user *user, uint32_t pid)
{
    struct guest_view view;
    user_pages_watch(user);
    return user_view_of(user, pid, &view) ? look_through(user, &view) : NULL;
}

static void look_at_all_processes(struct user *user)
{
    struct guest_view view = view_of(&user->probes->guest, user->probes->cpu);
    uint64_t task = 0;
    user->has_seen_all = true;
    for (uint32_t i = 0; i < LINUX_MAX_PIDS && (task = linux_next_process(&view, task)); i++) {
        struct guest_view borrowed = linux_view_as(&view, task);
        look_through(user, &borrowed);
    }
}

/* A process that is running already may take no more page faults, so it is looked at now. */
static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    struct user *user = user_of(probes);
    const uint32_t pid = pid_of_pattern(pattern);
    if (pid == NO_PROCESS)
        return;
    if (user->changed_process) {
        if (pid == ANY_PROCESS || pid == user->changed_process->pid)
            provide_mapped(user, user->changed_process, pattern);
        return;
    }

    user->follows_all |= pid == ANY_PROCESS;
    map_put(&user->followed, pid, user);
    const bool foresees = !probes->vm || (probes->config.host && probes->first_armed_at == VM_NEVER);
    VEC_FOREACH (command, &user->commands)
        if (foresees && (pid == ANY_PROCESS || pid == command->pid))
            provide_expected(user, command, pattern);
    if (!probes->vm)
        return;
    user_pages_watch(user);
    if (pid != ANY_PROCESS)
        user_look_at_process(user, pid);
    else if (!user->has_seen_all && probes->init && (probes->config.host || probes->config.machine->has_helper))
        look_at_all_processes(user);
    VEC_FOREACH (process, &user->probed)
        if (pid == ANY_PROCESS || pid == (*process)->pid)
            provide_mapped(user, *process, pattern);
}

void process_provide(struct user *user, struct process *process)
{
    if (!process->changed)
        return;
    process->changed = false;
    count_as_probed(user, process);
    process_sweep(user, process);
    user->changed_process = process;
    probes_provide_enabled(user->probes, &user_provider);
    user->changed_process = NULL;
}

void user_attach(struct probes *probes)
{
    if (user_of(probes)->followed.count)
        probes_provide_enabled(probes, &user_provider);
    if (user_of(probes)->wants_anonymous)
        probes_provide_enabled(probes, &anonymous_provider);
}

bool user_follows_processes(struct probes *probes)
{
    return user_of(probes)->followed.count;
}

void user_go_back(struct probes *probes)
{
    struct user *const user = user_of(probes);
    MAP_FOREACH (entry, &user->processes) {
        struct process *const process = entry->value;
        process_exited(process);
        process_sweep(user, process);
        process->is_probed = process->is_namesake = false;
    }
    user->probed.count = 0;
    user->has_seen_all = false;
    map_free(&user->intrusions);
    user_attach(probes);
}

/* ---- Probes ---- */

static void argument_types(struct probe *probe, struct probe_args *args)
{
    const struct user_probe *own = probe->data;
    if (own->kind == BINDING_USDT)
        usdt_argument_types(own, args);
    else
        pid_argument_types(probe, args);
}

static void survey(struct probe *probe, struct locals_survey *survey)
{
    const struct user_probe *own = probe->data;
    if (own->kind == BINDING_LINE)
        locals_survey_line(survey, object_source(own->object), probe->info.function, probe->number);
    else if (own->address)
        locals_survey_place(survey, object_source(own->object), own->address, VARIABLES_OF_ANY);
    for (const struct user_copy *code = own->copies; code; code = code->next)
        locals_survey_place(survey, object_source(code->object), code->copy.address, VARIABLES_OF_OUTERMOST);
}

/* What is written to a process needs a page of its own, which can be had only as the process maps it. */
static enum probe_lead lead(const struct probe *probe)
{
    const struct user_probe *own = probe->data;
    if (own->kind == BINDING_USDT || vm_breakpoints_visible(probe->probes->vm))
        return LEAD_CHANGES_GUEST;
    return own->kind == BINDING_EXIT ? LEAD_WHOLE_PAST : LEAD_NONE;
}

static void plant(struct probe *probe)
{
    const struct user_probe *own = probe->data;
    for (struct user_binding *binding = own->bindings; binding; binding = binding->next)
        binding_plant(binding);
}

/* Probes are unplanted all at once. */
static void unplant(struct probe *probe)
{
    const struct user_probe *own = probe->data;
    for (const struct user_binding *binding = own->bindings; binding; binding = binding->next) {
        if (binding->image && probe->probes->config.host)
            image_lower_semaphores(user_of(probe->probes), binding->image);
        if (binding->image)
            image_remove_traps(user_of(probe->probes), binding->image);
    }
}

static void report(struct probes *probes)
{
    VEC_FOREACH (probe, &probes->all) {
        const struct user_probe *own = (*probe)->data;
        if ((*probe)->provider == &user_provider && (*probe)->clauses && !own->was_mapped)
            probes_warn(probes, "the probes of %s:%s never fired: the process did not map that file",
                        (*probe)->info.provider, (*probe)->info.module);
    }
    VEC_FOREACH (object, &user_of(probes)->objects.all)
        if ((*object)->partial && (*object)->symbols && user_of(probes)->followed.count)
            probes_warn(probes,
                        "%s may lack probes: the guest has read only part of it, and its disk does not give the rest",
                        (*object)->name);
}

struct user *user_create(struct probes *probes)
{
    struct user *user = must_calloc(1, sizeof *user);
    user->probes = probes;
    user->objects.probes = probes;
    user->objects.config = &probes->config;
    user->objects.machine = probes->config.machine;
    return user;
}

void user_destroy(struct user *user)
{
    MAP_FOREACH (entry, &user->processes) {
        process_exited(entry->value);
        process_sweep(user, entry->value);
    }
    generated_free(user);
    processes_free(user);
    objects_free(&user->objects);
    VEC_FOREACH (command, &user->commands)
        VEC_FREE(&command->objects);
    VEC_FREE(&user->commands);
    VEC_FREE(&user->probed);
    map_free(&user->followed);
    map_free(&user->intrusions);
    map_free(&user->breakpoints);
    free(user);
}

const struct provider user_provider = {
    .provide = provide,
    .may_provide = may_provide,
    .matches = matches,
    .argument_types = argument_types,
    .copy_argument_types = pid_copy_argument_types,
    .survey = survey,
    .lead = lead,
    .override = user_override,
    .plant = plant,
    .unplant = unplant,
    .report = report,
};
