/* lineN:MODULE:FILE:NUMBER, the lines of a program or a library. */
#include <inttypes.h>

#include "os/linux/user/catalog.h"
#include "probes/providers/line.h"
#include "probes/source/line_starts.h"

struct user_line_offer {
    const struct offer *offer;
    const char *provider;
    struct probe *probe;
};

static size_t read_code(void *context, uint64_t address, void *out, size_t size)
{
    const struct span code = elf_bytes_at(&((const struct user_line_offer *)context)->offer->object->elf, address);
    size = MIN(size, code.size);
    if (size)
        memcpy(out, code.data, size);
    return size;
}

/* A line that has no code of its own may start several times at one instruction. */
static void bind_start(void *context, uint64_t address, uint32_t function_line)
{
    const struct user_line_offer *const line = context;
    struct user_binding *const known = binding_find(line->offer->image, line->probe, BINDING_LINE, address);
    if (known)
        known->starts++;
    else
        catalog_add_binding(line->offer, &(struct user_binding){line->probe, BINDING_LINE, address,
                                                                .function_line = function_line, .starts = 1});
}

static bool is_bound(const struct probe *probe, const struct image *image)
{
    for (const struct user_binding *binding = ((const struct user_probe *)probe->data)->bindings; binding;
         binding = binding->next)
        if (binding->image == image)
            return true;
    return false;
}

static void offer_line(void *context, const char *path, uint32_t number, const char *name)
{
    struct user_line_offer *const line = context;
    const struct offer *const offer = line->offer;
    const struct function_name *const file =
        arena_memdup(&offer->probes->arena, &(struct function_name){.symbol = path}, sizeof *file);
    line->probe = catalog_add_probe(offer, line->provider, name,
                                    &(struct user_probe){.names = file, .name_count = 1, .kind = BINDING_LINE});
    line->probe->number = number;
    if (offer->image && !is_bound(line->probe, offer->image))
        line_starts_visit(&(struct line_start_request){&(struct placed_source){.file = object_source(offer->object)},
                                                       path, number, read_code, bind_start, line});
}

void lines_offer(const struct offer *offer)
{
    AUTO_FREE char *provider = must_asprintf("line%" PRIu32, offer->pid);
    if (starts_with(offer->pattern->provider, "line") && pattern_field_matches(offer->pattern->provider, provider) &&
        line_pattern_is_usable(offer->pattern) && offer->object->elf.is_64_bit && object_source(offer->object))
        line_visit_matching(object_source(offer->object), offer->pattern, offer_line,
                            &(struct user_line_offer){offer, provider, NULL});
}
