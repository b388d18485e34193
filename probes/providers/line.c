/* line:MODULE:FILE:NUMBER fires whenever that line of the kernel or a module starts to run, in any copy. */
#include "probes/providers/line.h"

#include <inttypes.h>
#include <stdio.h>

#include "probes/code/function_code.h"
#include "probes/guest/units.h"
#include "probes/source/line_starts.h"
#include "probes/source/locals.h"
#include "probes/traps/traps.h"

/* ---- Patterns ---- */

bool line_pattern_is_usable(const struct probe_pattern *pattern)
{
    return *pattern->function;
}

bool line_pattern_matches(const struct probe_pattern *pattern, const struct probe_info *probe)
{
    AUTO_FREE char *own_end = must_asprintf("/%s", probe->function);
    return line_pattern_is_usable(pattern) && pattern_field_matches(pattern->name, probe->name) &&
           (source_path_ends_in(probe->function, pattern->function) || ends_with(pattern->function, own_end));
}

struct line_listing {
    const struct probe_pattern *pattern;
    line_offer_fn *offer;
    void *context;
    struct arena arena;
    struct map offered;
};

static void list_line(void *context, const char *path, uint32_t line)
{
    struct line_listing *const listing = context;
    char name[sizeof "4294967295"];
    snprintf(name, sizeof name, "%" PRIu32, line);
    if (!pattern_field_matches(listing->pattern->name, name))
        return;
    AUTO_FREE char *key = must_asprintf("%s:%s", path, name);
    if (map_get_name(&listing->offered, key))
        return;
    map_put_name(&listing->offered, arena_strdup(&listing->arena, key), listing);
    listing->offer(listing->context, path, line, name);
}

void line_visit_matching(struct source_file *file, const struct probe_pattern *pattern, line_offer_fn *offer,
                         void *context)
{
    struct line_listing listing = {pattern, offer, .context = context};
    source_visit_lines(file, pattern->function, list_line, &listing);
    map_free(&listing.offered);
    arena_free(&listing.arena);
}

/* ---- Providing ---- */

struct line_offer {
    struct probes *probes;
    const char *module;
    bool found;
};

static void offer_line(void *context, const char *path, uint32_t line, const char *name)
{
    struct line_offer *const offer = context;
    probe_add(offer->probes,
              &(struct probe){{0, "line", offer->module, path, name}, .provider = &line_provider, .number = line});
    offer->found = true;
}

static bool provide_unit(struct probes *probes, const struct code_unit *unit, const struct probe_pattern *pattern)
{
    struct line_offer offer = {probes, unit->name, false};
    struct named_source source;
    if (placed_source_named(probes, unit->name, true, &source))
        line_visit_matching(source.file, pattern, offer_line, &offer);
    return offer.found;
}

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    if (streq(pattern->provider, "line") && line_pattern_is_usable(pattern))
        units_provide(probes, pattern, NULL, provide_unit);
}

static bool matches(const struct probe *probe, const struct probe_pattern *pattern)
{
    return streq(pattern->provider, "line") && pattern_field_matches(pattern->module, probe->info.module) &&
           line_pattern_matches(pattern, &probe->info);
}

static void note_line(void *context, __attribute__((unused)) const char *path, __attribute__((unused)) uint32_t line)
{
    *(bool *)context = true;
}

const char *line_why_unmatched(struct probes *probes, const struct probe_pattern *pattern)
{
    struct named_source source;
    bool has_file = false;
    if (!streq(pattern->provider, "line"))
        return NULL;
    if (!line_pattern_is_usable(pattern))
        return "a line probe names its file: line:MODULE:FILE:NUMBER";
    if (!pattern_field_is_literal(pattern->module))
        return "no DWARF has a statement at that line: name the module to learn more";
    if (!placed_source_named(probes, pattern->module, true, &source))
        return "lines need DWARF: name the kernel's with --debuginfo, and a module that was built with -g with "
               "--modules";
    source_visit_lines(source.file, pattern->function, note_line, &has_file);
    return has_file ? "no statement starts at that line: -l lists a file's lines if the number is left out"
                    : "no code comes from a file of that name";
}

static void survey(struct probe *probe, struct locals_survey *survey)
{
    struct named_source source;
    if (placed_source_named(probe->probes, probe->info.module, true, &source))
        locals_survey_line(survey, source.file, probe->info.function, probe->number);
}

/* ---- Firing ---- */

struct line_site {
    struct probe *probe;
    uint32_t function_line;
};

TRAP(on_line)
{
    const struct line_site *const site = context;
    firing->pc = datum;
    firing->function_line = site->function_line;
    probe_fire(site->probe, firing);
}

static size_t read_code(void *context, uint64_t address, void *out, size_t size)
{
    return code_read(((struct probe *)context)->probes, address, out, size);
}

static void trap_start(void *context, uint64_t address, uint32_t function_line)
{
    struct probe *const probe = context;
    void *const site =
        arena_memdup(&probe->probes->arena, &(struct line_site){probe, function_line}, sizeof(struct line_site));
    trap_checked_instruction(probe->probes, address, (struct trap){on_line, site, .datum = address});
}

static void plant_in_module(struct probe *probe, struct guest_module *module)
{
    struct placed_source placed;
    if (!streq(module->name, probe->info.module))
        return;
    if (placed_source_of(probe->probes, module, true, &placed))
        line_starts_visit(
            &(struct line_start_request){&placed, probe->info.function, probe->number, read_code, trap_start, probe});
    else
        probes_warn(probe->probes, "the lines of %s are not traced: the guest has loaded another build of it",
                    module->name);
}

const struct provider line_provider = {
    .provide = provide,
    .matches = matches,
    .survey = survey,
    .plant = probe_plant_in_own_module,
    .plant_in_module = plant_in_module,
    .in_kernel_text = true,
};
