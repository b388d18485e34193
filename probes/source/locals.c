#include "probes/source/locals.h"

#include <xxhash.h>

#include "dif/argument.h"
#include "probes/crash.h"
#include "probes/source/placed.h"

#define USER_RED_ZONE 128
#define FIRST_XMM 17
#define FIRST_X87 33

struct locals {
    VEC(const char *) names; /* by handle */
    struct map found;        /* by a hash of the query: a struct dwarf_variable, or `names` if there is none */
};

void locals_free(struct locals *locals)
{
    if (!locals)
        return;
    VEC_FREE(&locals->names);
    map_free(&locals->found);
    free(locals);
}

/* ---- Types ---- */

struct locals_survey {
    struct probes *probes;
    const char *name;
    bool has_places, has_dwarf;
    bool has_other_probes;    /* which may fire anywhere */
    struct source_file *file; /* of `first`; NULL until the name has been found */
    struct dwarf_variable first;
    bool all_agree, all_are_words;
};

void locals_survey_place(struct locals_survey *survey, struct source_file *file, uint64_t linked, uint32_t whose)
{
    struct dwarf_variable found;
    survey->has_places = true;
    survey->has_dwarf |= file != NULL;
    if (!file || !variables_find(file, &(struct variable_query){survey->name, linked, linked, whose}, &found))
        return;
    if (!survey->file) {
        survey->file = file;
        survey->first = found;
    }
    survey->all_agree &= found.shape == survey->first.shape;
    survey->all_are_words &= found.is_word;
}

struct line_survey {
    struct locals_survey *survey;
    struct source_file *file;
};

static void survey_occurrence(void *context, const struct source_occurrence *occurrence)
{
    const struct line_survey *const line = context;
    VEC_FOREACH (mark, &occurrence->marks)
        if (mark->copy)
            locals_survey_place(line->survey, line->file, mark->address, occurrence->function_line);
}

void locals_survey_line(struct locals_survey *survey, struct source_file *file, const char *path, uint32_t line)
{
    source_visit_occurrences(file, path, line, survey_occurrence, &(struct line_survey){survey, file});
}

static bool survey_probe(void *context, const struct probe_info *info)
{
    struct probe *const probe = CONTAINER_OF(info, struct probe, info);
    if (probe->provider->survey)
        probe->provider->survey(probe, context);
    else
        ((struct locals_survey *)context)->has_other_probes = true;
    return true;
}

static uint32_t short_shape(const struct dwarf_variable *variable)
{
    return (uint32_t)variable->shape ?: 1;
}

static bool name_handle(struct probes *probes, const char *name, uint16_t *handle, struct error *err)
{
    struct locals *const locals = probes->locals = probes->locals ?: must_calloc(1, sizeof *probes->locals);
    name = probes_intern(probes, name);
    for (*handle = 0; *handle < locals->names.count; ++*handle)
        if (locals->names.items[*handle] == name)
            return true;
    if (locals->names.count == UINT16_MAX)
        return error_set(err, "a script may name at most %d local variables", UINT16_MAX);
    VEC_PUSH(&locals->names, name);
    return true;
}

void locals_inherit(struct probes *probes, const struct probes *model)
{
    for (size_t i = 0; model->locals && i < model->locals->names.count; i++)
        name_handle(probes, model->locals->names.items[i], &(uint16_t){0}, &(struct error){0});
}

bool probes_local(struct probes *probes, const struct probe_pattern *pattern, const char *name,
                  struct probes_local *out, struct error *err)
{
    struct locals_survey survey = {probes, name, .all_agree = true, .all_are_words = true};
    *out = (struct probes_local){0};
    probes_match(probes, pattern, survey_probe, &survey);
    if (survey.has_places && !survey.has_other_probes && !survey.file)
        return error_set(err, survey.has_dwarf
                                  ? "no parameter or local variable of that name is in scope there"
                                  : "that code has no DWARF: build it with -g, or see --debuginfo and --modules");
    if (!survey.all_agree && !survey.all_are_words)
        return error_set(err, "it has different types in the functions that the description matches");
    if (survey.file && survey.all_agree && (!survey.has_other_probes || !survey.all_are_words)) {
        out->shape = short_shape(&survey.first);
        out->types = variables_type(survey.file, &survey.first, &out->type, err);
        if (!out->types)
            return false;
    }
    return name_handle(probes, name, &out->handle, err);
}

/* ---- Values ---- */

struct local_reading {
    struct firing *firing;
    struct placed_source placed;
    struct variable_frame frame;
};

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
    return firing_read(((struct local_reading *)context)->firing, address, out, size) == size;
}

static bool read_float_register(void *context, uint64_t number, uint8_t *out)
{
    struct vm_float_registers floats;
    if (number >= FIRST_X87 + ARRAY_LEN(floats.x87) ||
        !vcpu_float_registers(((struct local_reading *)context)->firing->view.cpu, &floats))
        return false;
    memcpy(out, number < FIRST_X87 ? floats.xmm[number - FIRST_XMM] : floats.x87[number - FIRST_X87],
           sizeof *floats.xmm);
    return true;
}

static bool relocate(void *context, uint64_t linked, uint64_t *address)
{
    return placed_to_address(&((struct local_reading *)context)->placed, linked, address);
}

static const struct dwarf_variable *find_variable(struct probes *probes, struct source_file *file,
                                                  const struct variable_query *query)
{
    struct locals *const locals = probes->locals;
    const uint64_t parts[] = {(uintptr_t)file, (uintptr_t)query->name, query->address, query->next_address,
                              query->whose};
    const uint64_t key = XXH3_64bits(parts, sizeof parts);
    void *known = map_get(&locals->found, key);
    if (!known) {
        struct dwarf_variable found;
        known =
            variables_find(file, query, &found) ? arena_memdup(&probes->arena, &found, sizeof found) : &locals->names;
        map_put(&locals->found, key, known);
    }
    return known == &locals->names ? NULL : known;
}

/* Returns why there is none, or NULL. */
static const char *look_up(struct local_reading *reading, const char *name, const struct dwarf_variable **variable)
{
    struct firing *const firing = reading->firing;
    const struct guest_regs r = firing->site ? firing->site->regs : guest_regs_of(firing->view.cpu);
    const bool is_user = guest_is_user_address(firing->view.guest, r.ip);
    if (firing->place == FIRING_JUST_AFTER)
        return "its function has ended in a tail call, or has returned";
    if (firing->place == FIRING_OF_DEVICE || firing->view.borrowed || (firing->site && !firing->site->has_all_regs))
        return "the probe is at no instruction";
    reading->frame = (struct variable_frame){
        {r.ax, r.dx, r.cx, r.bx, r.si, r.di, r.bp, r.sp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.ip},
        is_user ? USER_RED_ZONE : 0,
        reading,
        read_memory,
        read_float_register,
        relocate,
    };

    struct variable_query query = {name, .whose = firing->place == FIRING_AT_EDGE ? VARIABLES_OF_OUTERMOST
                                                                                  : firing->function_line};
    const uint64_t space = is_user ? firing->view.guest->os->programs->space(firing) : 0, pc = firing->pc ?: r.ip;
    if (!placed_source_at(firing->probes, space, pc, &reading->placed) ||
        !placed_to_linked(&reading->placed, pc, &query.address))
        return "that code has no DWARF";
    if (!placed_to_linked(&reading->placed, r.ip, &query.next_address))
        query.next_address = 0;
    *variable = find_variable(firing->probes, reading->placed.file, &query);
    return *variable ? NULL : "it is not in scope there";
}

static const char *read_word(struct local_reading *reading, const struct dwarf_variable *variable,
                             struct dif_argument wanted, uint64_t *value)
{
    const uint64_t offset = wanted.word * sizeof *value;
    *value = 0;
    if (wanted.word == DIF_LOCAL_ADDRESS)
        return variables_address(variable, &reading->frame, value);
    if (!wanted.shape && !variable->is_word)
        return "it is no integer or pointer, and its type is not known where the probe may fire anywhere";
    const char *const why = offset < variable->size ? variables_read(variable, &reading->frame, offset, value,
                                                                     MIN(variable->size - offset, sizeof *value))
                                                    : "it has no size";
    if (!why && variable->is_word && variable->is_signed)
        *value = (uint64_t)sign_extend(*value, 8 * variable->size);
    return why;
}

/* Before its prologue, a parameter is where the caller has put it. Word 0 of a large one is its address. */
static bool read_parameter(struct firing *firing, const struct dwarf_variable *variable, struct dif_argument wanted,
                           uint64_t *value, struct dif_fault *fault)
{
    if (!firing_passed_word(firing, variable->parameter, wanted.word == DIF_LOCAL_ADDRESS ? 0 : wanted.word, value,
                            fault))
        return false;
    if (variable->is_word && variable->is_signed)
        *value = (uint64_t)sign_extend(*value, 8 * variable->size);
    return true;
}

bool locals_read(struct firing *firing, uint64_t index, uint64_t *value, struct dif_fault *fault)
{
    const struct dif_argument wanted = dif_argument_at(index);
    const struct locals *const locals = firing->probes->locals;
    if (!locals || wanted.number >= locals->names.count)
        return false;
    struct local_reading reading = {.firing = firing};
    const struct dwarf_variable *variable = NULL;
    const char *const name = locals->names.items[wanted.number], *why = look_up(&reading, name, &variable);
    if (!why && wanted.shape && wanted.shape != short_shape(variable))
        why = "its type is not the one that the clause was compiled for";
    if (!why && variable->parameter >= 0 && firing->place == FIRING_AT_EDGE && firing->arg_source == ARGS_OF_CALL &&
        (wanted.shape || variable->is_word) &&
        (wanted.word == DIF_LOCAL_ADDRESS) == (variable->size > DIF_ARGUMENT_MAX_COPIED))
        return read_parameter(firing, variable, wanted, value, fault);
    why = why ?: read_word(&reading, variable, wanted, value);
    const struct probe_info *const at = &firing->probe->info;
    if (why)
        probes_warn(firing->probes, "locals.%s of %s:%s:%s:%s cannot be read: %s", name, at->provider, at->module,
                    at->function, at->name, why);
    return !why;
}
