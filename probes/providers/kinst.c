/* Any instruction of a function, by its offset in decimal. They are listed from the image, and planted in live text. */
#include <stdio.h>

#include "probes/code/decode.h"
#include "probes/code/functions.h"
#include "probes/guest/units.h"
#include "probes/source/locals.h"
#include "probes/source/placed.h"
#include "vmm/x86.h"

#define MAX_FUNCTION_SIZE MIB
#define MAX_INSTRUCTION_PROBES 1000000

/* A name may also give the offset in hexadecimal, as a stack trace does. */
static bool offset_matches(const char *pattern, const struct probe *probe)
{
    char *end;
    if (starts_with(pattern, "0x") && pattern_field_is_literal(pattern))
        return strtoull(pattern, &end, 16) == probe->number && !*end;
    return pattern_field_matches(pattern, probe->info.name);
}

static bool matches(const struct probe *probe, const struct probe_pattern *pattern)
{
    return streq(pattern->provider, "kinst") && pattern_field_matches(pattern->module, probe->info.module) &&
           pattern_field_matches(pattern->function, probe->info.function) && offset_matches(pattern->name, probe);
}

static bool offer_function(struct probes *probes, const struct code_unit *unit, const struct probe_pattern *pattern,
                           const struct symbol *function)
{
    if (!symbol_is_text(function) || function->size == 0 ||
        function_symbol_role(probes, function->name) == SYMBOL_PADDING)
        return false;
    const size_t wanted = MIN(function->size, MAX_FUNCTION_SIZE);
    AUTO_FREE uint8_t *bytes = must_malloc(wanted);
    const size_t size = unit_read(probes, unit, function->address, bytes, wanted);

    struct instruction insn;
    for (size_t at = 0; at < size && decode_instruction((struct span){bytes + at, size - at}, at, &insn);
         at += insn.size) {
        char name[sizeof "18446744073709551615"];
        snprintf(name, sizeof name, "%zu", at);
        const struct probe model = {
            {0, "kinst", unit->name, function->name, name}, .provider = &kinst_provider, .number = at};
        if (probes->dynamic_ids >= MAX_INSTRUCTION_PROBES) {
            probes_warn(probes, "kinst stops at %d probes: name fewer functions", MAX_INSTRUCTION_PROBES);
            break;
        }
        if (bytes[at] != X86_INT3 && offset_matches(pattern->name, &model))
            probe_add(probes, &model);
    }
    return true;
}

static bool provide_unit(struct probes *probes, const struct code_unit *unit, const struct probe_pattern *pattern)
{
    bool found = false;
    for (uint32_t i = 0; i < symtab_count(unit->symbols); i++) {
        const struct symbol symbol = symtab_get(unit->symbols, i);
        if (pattern_field_matches(pattern->function, symbol.name))
            found |= offer_function(probes, unit, pattern, &symbol);
    }
    return found;
}

/* There are millions, so a pattern has to ask for them by name. */
static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    if (streq(pattern->provider, "kinst") && *pattern->function)
        units_provide(probes, pattern, pattern->function, provide_unit);
}

static void survey(struct probe *probe, struct locals_survey *survey)
{
    struct named_source source;
    struct symbol copy;
    if (!placed_source_named(probe->probes, probe->info.module, false, &source)) {
        locals_survey_place(survey, NULL, 0, 0);
        return;
    }
    for (bool more = symtab_find(source.symbols, probe->info.function, &copy); more;
         more = symtab_find_next(source.symbols, &copy))
        locals_survey_place(survey, source.file, copy.address + probe->number - source.bias, VARIABLES_OF_ANY);
}

TRAP(on_instruction)
{
    firing->pc = datum;
    probe_fire(context, firing);
}

static void plant_in_module(struct probe *probe, struct guest_module *module)
{
    struct symbol copy;
    if (!streq(module->name, probe->info.module))
        return;
    for (bool more = symtab_find(module->symbols, probe->info.function, &copy); more;
         more = symtab_find_next(module->symbols, &copy)) {
        const uint64_t address = copy.address + probe->number;
        if (symbol_is_text(&copy) && probe->number < copy.size)
            trap_checked_instruction(probe->probes, address, (struct trap){on_instruction, probe, .datum = address});
    }
}

const struct provider kinst_provider = {
    .provide = provide,
    .matches = matches,
    .survey = survey,
    .plant = probe_plant_in_own_module,
    .plant_in_module = plant_in_module,
    .in_kernel_text = true,
};
