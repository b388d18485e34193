/* pidN:MODULE:FUNCTION:entry, :return and :OFFSET, and pidN:MODULE:-:ADDRESS. */
#include <inttypes.h>
#include <stdio.h>

#include "probes/user/catalog.h"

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
    if (!field_matches(function->offer->pattern->name, name))
        return NULL;
    return offer_probe(
        function->offer, function->provider, name,
        &(struct user_probe){.names = function->names, .name_count = function->name_count, .kind = kind});
}

static void bind_exits(const struct offer *offer, struct probe *probe, enum binding_kind kind, struct code_range code)
{
    struct binding model = {.probe = probe, .kind = kind, .function = {.parts = {code}, .part_count = 1}};
    struct instructions exits = {0};
    function_find_exits(offer->probes->decoder, offer->object, &model.function, &exits);
    VEC_FOREACH (exit, &exits.list) {
        model.address = exit->address;
        model.exit = *exit;
        if (kind == BINDING_EXIT || exit->flow == FLOW_RETURN)
            offer_binding(offer, &model);
    }
    if (exits.incomplete && kind == BINDING_EXIT)
        offer_binding(offer, &(struct binding){.probe = probe, .kind = BINDING_UNDECODED, .address = code.start});
    VEC_FREE(&exits.list);
}

static void offer_edges(const struct function_offer *function, struct code_range code)
{
    const struct offer *offer = function->offer;
    struct probe *entry = probe_named(function, "entry", BINDING_ENTRY);
    struct probe *leaving = probe_named(function, "return", BINDING_EXIT);
    if (!offer->image)
        return;
    if (entry)
        offer_binding(offer, &(struct binding){.probe = entry, .kind = BINDING_ENTRY, .address = code.start});
    if (leaving) {
        ((struct user_probe *)leaving->data)->was_mapped = true;
        bind_exits(offer, leaving, BINDING_EXIT, code);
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
    offer_binding(function->offer, &(struct binding){.probe = probe, .kind = BINDING_CHOICE, .address = choice.start});
    bind_exits(function->offer, probe, BINDING_RESOLVED, function->resolver);
}

static void offer_instruction(const struct function_offer *function, uint64_t address, uint64_t number)
{
    char name[HEX_NAME_SIZE];
    snprintf(name, sizeof name, "%" PRIx64, number);
    struct probe *probe = probe_named(function, name, BINDING_INSTRUCTION);
    if (probe)
        offer_binding(function->offer,
                      &(struct binding){.probe = probe, .kind = BINDING_INSTRUCTION, .address = address});
}

static bool is_hexadecimal(const char *text)
{
    return *text && !text[strspn(text, "0123456789abcdef")];
}

/* Each is named by its distance from `origin`. */
static void offer_instructions(const struct function_offer *function, struct code_range range, uint64_t origin)
{
    const struct offer *offer = function->offer;
    const char *name = offer->pattern->name;
    if (*name && field_is_literal(name) && !is_hexadecimal(name))
        return;
    struct instructions code = {0};
    code_decode(offer->probes->decoder, offer->object, range, &code);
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
    if (!is_hexadecimal(offer->pattern->name))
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
        resolver_visit_choices(offer->probes->decoder, offer->object, code, offer_choice, function);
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
        if (offered || !function_is_named(name, offer->pattern->function) ||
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
    if (!field_matches(offer->pattern->provider, provider))
        return;
    if (!offer->object->elf.is_64_bit)
        probes_warn(offer->probes, "%s has no pid probes: it is 32-bit code", offer->object->name);
    else if (streq(offer->pattern->function, "-"))
        offer_address(offer, provider);
    else
        offer_functions(offer, provider);
}

/* ---- Types ---- */

/* Floating-point values and structs travel otherwise, and the arguments after them are not where their number says. */
static bool fits_register(const struct types *types, uint32_t id)
{
    const struct btf_type *type = btf__type_by_id(types_btf(types), types_resolve(types, id));
    return (btf_is_int(type) || btf_is_any_enum(type) || btf_is_ptr(type)) && types_size(types, id) <= sizeof(uint64_t);
}

static void add_argument(struct probe_args *args, struct probes *probes, const struct types *types, uint32_t id)
{
    AUTO_FREE char *spelled = types_spell(types, id);
    args->args[args->count++] = (struct probe_arg){
        .btf = types_btf(types), .type = id, .native = arena_strdup(&probes->arena, spelled), .user = true};
}

static const struct btf_type *find_prototype(const struct types *types, struct object *object, const char *name)
{
    const struct symtab *symbols = object_symbols(object);
    struct symbol symbol;
    uint32_t id = types_find(types, name, BTF_KIND_FUNC);
    if (!id && symtab_find(symbols, name, &symbol) && symtab_at(symbols, symbol.address, &symbol))
        for (uint32_t i = symbol.index;
             !id && i < symtab_count(symbols) && symtab_get(symbols, i).address == symbol.address; i++)
            id = types_find(types, symtab_get(symbols, i).name, BTF_KIND_FUNC);
    const struct btf *btf = types_btf(types);
    const struct btf_type *prototype = id ? btf__type_by_id(btf, btf__type_by_id(btf, id)->type) : NULL;
    return prototype && btf_is_func_proto(prototype) ? prototype : NULL;
}

void pid_argument_types(struct probe *probe, struct probe_args *args)
{
    const struct user_probe *own = probe->data;
    if (own->kind == BINDING_INSTRUCTION)
        return;
    const struct types *types = object_types(own->object);
    const struct btf_type *prototype =
        types ? find_prototype(types, own->object, own->names[own->name_count - 1].symbol) : NULL;
    if (!prototype) {
        args->why_untyped = types ? "its DWARF does not describe that function" : own->object->why_no_types;
        return;
    }

    if (own->kind == BINDING_EXIT) {
        args->args[args->count++] = (struct probe_arg){.native = "int"};
        if (fits_register(types, prototype->type))
            add_argument(args, probe->probes, types, prototype->type);
        return;
    }
    if (btf_is_composite(btf__type_by_id(types_btf(types), types_resolve(types, prototype->type)))) {
        args->why_untyped = "the function returns a struct, whose address may take the place of the first argument";
        return;
    }
    const struct btf_param *parameters = btf_params(prototype);
    for (uint32_t i = 0; i < MIN(btf_vlen(prototype), PROBE_MAX_ARGS) && fits_register(types, parameters[i].type); i++)
        add_argument(args, probe->probes, types, parameters[i].type);
}
