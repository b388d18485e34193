/* pidN:MODULE:FUNCTION:entry, :return and :OFFSET, and pidN:MODULE:-:ADDRESS. */
#include <inttypes.h>
#include <stdio.h>

#include "os/linux/user/catalog.h"
#include "probes/firing/prototype.h"

#define HEX_NAME_SIZE (2 * sizeof(uint64_t) + 1)

struct function_offer {
    const struct offer *offer;
    const char *provider;
    const struct function_name *names;
    uint32_t name_count;
    struct code_range resolver; /* of an IFUNC, or empty */
};

/* NULL if the pattern does not ask for it. */
static struct probe *probe_named(const struct function_offer *function, const char *name, enum binding_kind kind)
{
    if (!pattern_field_matches(function->offer->pattern->name, name))
        return NULL;
    return catalog_add_probe(
        function->offer, function->provider, name,
        &(struct user_probe){.names = function->names, .name_count = function->name_count, .kind = kind});
}

/* Static functions of one name share their probes, as do the choices of an IFUNC. */
static struct probe_copy *copy_at(const struct offer *offer, struct probe *probe, uint64_t address)
{
    struct user_probe *own = probe->data;
    struct user_copy **link = &own->copies;
    while (*link && ((*link)->object != offer->object || (*link)->copy.address != address))
        link = &(*link)->next;
    if (!*link) {
        *link = ARENA_NEW(&offer->probes->arena, struct user_copy);
        **link =
            (struct user_copy){{own->names[own->name_count - 1].symbol, .address = address}, .object = offer->object};
    }
    return &(*link)->copy;
}

static void bind_entry(const struct offer *offer, struct probe *probe, struct code_range code)
{
    struct probe_copy *copy = copy_at(offer, probe, code.start);
    if (!offer->image)
        return;
    catalog_add_binding(
        offer, &(struct user_binding){.probe = probe, .kind = BINDING_ENTRY, .address = code.start, .copy = copy});
    struct instructions loops = {0};
    user_code_find_loops(offer->object, code, &loops);
    VEC_FOREACH (jump, &loops.list)
        catalog_add_binding(offer, &(struct user_binding){
                                       .probe = probe, .kind = BINDING_LOOP, .address = jump->address, .exit = *jump});
    VEC_FREE(&loops.list);
}

static void bind_exits(const struct offer *offer, struct probe *probe, enum binding_kind kind, struct code_range code,
                       struct probe_copy *copy)
{
    struct user_binding model = {
        .probe = probe, .kind = kind, .copy = copy, .function = {.parts = {code}, .part_count = 1}};
    struct instructions exits = {0};
    user_code_find_exits(offer->object, &model.function, &exits);
    VEC_FOREACH (exit, &exits.list) {
        model.address = exit->address;
        model.exit = *exit;
        if (kind == BINDING_EXIT || exit->flow == FLOW_RETURN)
            catalog_add_binding(offer, &model);
    }
    if (exits.incomplete && kind == BINDING_EXIT)
        catalog_add_binding(offer,
                            &(struct user_binding){.probe = probe, .kind = BINDING_UNDECODED, .address = code.start});
    exits.list.count = 0;
    if (kind == BINDING_EXIT)
        user_code_find_intrusions(offer->object, &model.function, &exits);
    VEC_FOREACH (jump, &exits.list)
        catalog_add_binding(
            offer,
            &(struct user_binding){.probe = probe, .kind = BINDING_INTRUSION, .address = jump->address, .exit = *jump});
    VEC_FREE(&exits.list);
}

static void offer_edges(const struct function_offer *function, struct code_range code)
{
    const struct offer *offer = function->offer;
    struct probe *entry = probe_named(function, "entry", BINDING_ENTRY);
    struct probe *leaving = probe_named(function, "return", BINDING_EXIT);
    if (entry)
        bind_entry(offer, entry, code);
    struct probe_copy *copy = leaving ? copy_at(offer, leaving, code.start) : NULL;
    if (leaving && offer->image) {
        ((struct user_probe *)leaving->data)->was_mapped = true;
        bind_exits(offer, leaving, BINDING_EXIT, code, copy);
    }
}

static void offer_choice(void *context, struct code_range choice)
{
    const struct function_offer *function = context;
    struct probe *probe =
        probe_named(function, "entry", BINDING_ENTRY) ?: probe_named(function, "return", BINDING_EXIT);
    offer_edges(function, choice);
    if (!probe || !function->offer->image)
        return;
    catalog_add_binding(function->offer,
                        &(struct user_binding){.probe = probe, .kind = BINDING_CHOICE, .address = choice.start});
    bind_exits(function->offer, probe, BINDING_RESOLVED, function->resolver, NULL);
}

static void offer_instruction(const struct function_offer *function, uint64_t address, uint64_t number)
{
    char name[HEX_NAME_SIZE];
    snprintf(name, sizeof name, "%" PRIx64, number);
    struct probe *probe = probe_named(function, name, BINDING_INSTRUCTION);
    if (!probe)
        return;
    ((struct user_probe *)probe->data)->address = address;
    catalog_add_binding(function->offer,
                        &(struct user_binding){.probe = probe, .kind = BINDING_INSTRUCTION, .address = address});
}

bool pid_is_hexadecimal(const char *text)
{
    return *text && !text[strspn(text, "0123456789abcdef")];
}

/* Each is named by its distance from `origin`. */
static void offer_instructions(const struct function_offer *function, struct code_range range, uint64_t origin)
{
    const struct offer *offer = function->offer;
    const char *name = offer->pattern->name;
    if (*name && pattern_field_is_literal(name) && !pid_is_hexadecimal(name))
        return;
    struct instructions code = {0};
    user_code_decode(offer->object, range, &code);
    VEC_FOREACH (instruction, &code.list)
        offer_instruction(function, instruction->address, instruction->address - origin);
    VEC_FREE(&code.list);
}

/* For stripped programs. Decoding from the start of the function keeps a trap out of the middle of an instruction. */
static void offer_address(const struct offer *offer, const char *provider)
{
    static const struct function_name nameless = {.symbol = "-"};
    const struct function_offer function = {offer, provider, &nameless, .name_count = 1};
    const uint64_t address = strtoull(offer->pattern->name, NULL, 16);
    struct code_range range;
    struct symbol symbol;
    if (!pid_is_hexadecimal(offer->pattern->name))
        return;
    if (eh_frame_range(object_frames(offer->object), address, &range.start, &range.size))
        offer_instructions(&function, range, 0);
    else if (symtab_at(object_symbols(offer->object), address, &symbol))
        offer_instructions(&function, (struct code_range){symbol.address, symbol.size}, 0);
}

static void offer_function(struct function_offer *function, const struct symbol *symbol)
{
    const struct offer *offer = function->offer;
    const struct code_range code = {symbol->address, symbol->size};
    if (symbol->kind == 'i') {
        function->resolver = code;
        user_code_visit_choices(offer->object, code, offer_choice, function);
        return;
    }
    offer_edges(function, code);
    offer_instructions(function, code, code.start);
}

static bool is_function(const struct symbol *symbol)
{
    return (symbol_is_text(symbol) || symbol->kind == 'i') && symbol->size && !strstr(symbol->name, ".cold");
}

/* A function with several names gets one probe for a pattern, under the best name that matches. */
static void offer_functions(const struct offer *offer, const char *provider)
{
    const struct symtab *symbols = object_symbols(offer->object);
    struct function_offer function = {.offer = offer, .provider = provider};
    uint64_t address = 0;
    bool offered = false;
    for (uint32_t i = 0; i < symtab_count(symbols); i++) {
        const struct symbol symbol = symtab_get(symbols, i);
        if (!is_function(&symbol))
            continue;
        const struct function_name *name = object_function_name(offer->object, i);
        if (symbol.address != address || !function.names) {
            address = symbol.address;
            function.names = name;
            offered = false;
        }
        if (offered || !catalog_name_matches(name, offer->pattern->function) ||
            !object_has_code_at(offer->object, address))
            continue;
        offered = true;
        function.name_count = name - function.names + 1;
        offer_function(&function, &symbol);
    }
}

void pid_offer(const struct offer *offer)
{
    AUTO_FREE char *provider = must_asprintf("pid%" PRIu32, offer->pid);
    if (!pattern_field_matches(offer->pattern->provider, provider))
        return;
    if (!offer->object->elf.is_64_bit)
        probes_warn(offer->probes, "%s has no pid probes: it is 32-bit code", offer->object->name);
    else if (streq(offer->pattern->function, "-"))
        offer_address(offer, provider);
    else
        offer_functions(offer, provider);
}

/* ---- Types ---- */

void pid_copy_argument_types(struct probe *probe, const struct probe_copy *copy, struct probe_args *args)
{
    const struct user_probe *own = probe->data;
    const struct user_copy *code = CONTAINER_OF(copy, struct user_copy, copy);
    const struct types *types = object_types(code->object);
    if (!types) {
        args->why_untyped = code->object->why_no_types;
        return;
    }
    const struct symtab *symbols = object_symbols(code->object);
    struct symbol namesake;
    bool has_namesakes = false;
    /* The name of an IFUNC leads to its resolver, so there too only the address tells. */
    for (bool more = symtab_find(symbols, copy->symbol, &namesake); more; more = symtab_find_next(symbols, &namesake))
        has_namesakes |= namesake.address != copy->address;
    probe_args_of_function(
        probe->probes, args, types,
        (struct function_identity){copy->symbol, copy->address, has_namesakes,
                                   go_function_at(&code->object->go, copy->address, &(struct go_function){0}) ||
                                       code->object->go.is_old},
        own->kind == BINDING_EXIT);
}

void pid_argument_types(struct probe *probe, struct probe_args *args)
{
    const struct user_probe *own = probe->data;
    for (const struct user_copy *code = own->copies; code; code = code->next)
        probe_args_add_copy(probe, args, &code->copy);
}
