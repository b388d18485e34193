/* NAMEpid:MODULE:FUNCTION:PROBE, from the notes that <sys/sdt.h> and `vdtrace -h` leave in a program. */
#include <inttypes.h>

#include "os/linux/user/catalog.h"

/* C has no dashes in names, so two underscores stand for one. */
static char *with_dashes(const char *name)
{
    struct text text = {0};
    for (; *name; name++) {
        const bool dash = starts_with(name, "__");
        text_putc(&text, dash ? '-' : *name);
        name += dash;
    }
    return text_take(&text);
}

static const struct function_name *function_at(struct object *object, uint64_t address)
{
    static const struct function_name nameless = {.symbol = "-"};
    struct symbol symbol;
    return symtab_at(object_symbols(object), address, &symbol) ? object_function_name(object, symbol.index) : &nameless;
}

/* Each site has the types of the expressions that the program wrote there. */
static void widen_types(struct user_probe *own, const struct stapsdt_argument *arguments, uint32_t count)
{
    for (uint32_t i = 0; i < MIN(own->argument_count, count); i++) {
        struct stapsdt_argument *common = &own->arguments[i];
        if (stapsdt_type_holds(common, &arguments[i]) || common->is_float || arguments[i].is_float)
            continue;
        common->size = sizeof(uint64_t);
        common->is_signed |= arguments[i].is_signed;
    }
}

static void offer_note(const struct offer *offer, const struct stapsdt_probe *note)
{
    AUTO_FREE char *stem = with_dashes(note->provider);
    AUTO_FREE char *provider = must_asprintf("%s%" PRIu32, stem, offer->pid);
    AUTO_FREE char *name = with_dashes(note->name);
    if (!pattern_field_matches(offer->pattern->provider, provider) ||
        !pattern_field_matches(offer->pattern->name, name))
        return;
    struct user_probe own = {.names = function_at(offer->object, note->address), .name_count = 1, .kind = BINDING_USDT};
    if (!catalog_name_matches(own.names, offer->pattern->function))
        return;

    struct stapsdt_argument arguments[PROBE_MAX_ARGS];
    for (const char *text = note->arguments;
         own.argument_count < PROBE_MAX_ARGS &&
         stapsdt_next_argument(&text, object_symbols(offer->object), &arguments[own.argument_count]);)
        own.argument_count++;
    const size_t size = own.argument_count * sizeof *arguments;
    own.arguments = arena_memdup(&offer->probes->arena, arguments, size);
    struct probe *probe = catalog_add_probe(offer, provider, name, &own);
    if (probe->provider == &user_provider && !probe->clauses)
        widen_types(probe->data, arguments, own.argument_count);
    catalog_add_binding(offer, &(struct user_binding){
                                   .probe = probe,
                                   .kind = BINDING_USDT,
                                   .address = note->address,
                                   .semaphore = note->semaphore,
                                   .arguments = arena_memdup(&offer->probes->arena, arguments, size),
                                   .argument_count = own.argument_count,
                               });
}

void usdt_offer(const struct offer *offer)
{
    struct span notes = elf_section_contents(&offer->object->elf, ".note.stapsdt");
    for (struct stapsdt_probe note; stapsdt_next_probe(&offer->object->elf, &notes, &note);)
        offer_note(offer, &note);
}

void usdt_argument_types(const struct user_probe *own, struct probe_args *args)
{
    static const char *const integers[2][4] = {
        {"uint8_t", "uint16_t", "uint32_t", "uint64_t"},
        {"int8_t", "int16_t", "int32_t", "int64_t"},
    };
    for (; args->count < own->argument_count; args->count++) {
        const struct stapsdt_argument *argument = &own->arguments[args->count];
        const char *real = argument->size == sizeof(float) ? "float" : "double";
        args->args[args->count].native =
            argument->is_float ? real : integers[argument->is_signed][__builtin_ctz(argument->size)];
    }
}
