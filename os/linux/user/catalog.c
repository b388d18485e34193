#include "os/linux/user/catalog.h"

bool catalog_name_matches(const struct function_name *name, const char *pattern)
{
    return pattern_field_matches(pattern, name->symbol) || (name->full && pattern_field_matches(pattern, name->full)) ||
           (name->plain && pattern_field_matches(pattern, name->plain));
}

struct probe *catalog_add_probe(const struct offer *offer, const char *provider, const char *name,
                                const struct user_probe *own)
{
    struct probes *probes = offer->probes;
    const struct function_name *function = &own->names[own->name_count - 1];
    struct user_probe described = *own;
    described.object = offer->object;
    described.is_program = offer->is_program;

    struct probe *probe = probe_add(
        probes, &(struct probe){
                    .info.provider = provider,
                    .info.module = offer->object->name,
                    .info.function = function->full && !probes->config.mangled ? function->full : function->symbol,
                    .info.name = name,
                    .provider = &user_provider,
                    .data = &described,
                });
    if (probe->data == &described)
        probe->data = arena_memdup(&probes->arena, &described, sizeof described);
    return probe;
}

void catalog_add_binding(const struct offer *offer, const struct user_binding *model)
{
    if (offer->image && model->probe->provider == &user_provider)
        binding_add(offer->image, model);
}
