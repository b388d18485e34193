#include "os/linux/user/traps.h"

#include <xxhash.h>

/* Forks have the same code at the same address, and under KVM in the same page. */
struct user_breakpoint {
    uint64_t key;
    struct vm_breakpoint *handle;
    uint32_t users;
};

/* ---- Traps ---- */

void user_trap_set(struct user *user, struct user_trap *trap, struct guest_view *view)
{
    struct probes *probes = user->probes;
    const uint64_t cr3 = view ? view_page_table(view) : 0;
    uint64_t place[2] = {trap->address};
    if (trap->breakpoint || (view && !vcpu_translate(view->cpu, cr3, trap->address, &place[1])))
        return;

    const uint64_t key = XXH3_64bits(place, sizeof place);
    struct user_breakpoint *breakpoint = map_get(&user->breakpoints, key);
    if (!breakpoint) {
        struct error err;
        struct vm_breakpoint *handle = vm_breakpoint_set(probes->vm, cr3, trap->address, user_hit, user, &err);
        if (!handle) {
            probes_warn(probes, "cannot plant a user probe: %s", err.message);
            return;
        }
        breakpoint = must_malloc(sizeof *breakpoint);
        *breakpoint = (struct user_breakpoint){.key = key, .handle = handle};
        map_put(&user->breakpoints, key, breakpoint);
    }
    breakpoint->users++;
    trap->breakpoint = breakpoint;
}

void user_trap_clear(struct user *user, struct user_trap *trap)
{
    struct user_breakpoint *breakpoint = trap->breakpoint;
    trap->breakpoint = NULL;
    if (!breakpoint || --breakpoint->users)
        return;
    vm_breakpoint_clear(user->probes->vm, breakpoint->handle);
    map_remove(&user->breakpoints, breakpoint->key);
    free(breakpoint);
}

struct user_trap *user_trap_at(struct user *user, struct image *image, uint64_t address)
{
    struct user_trap *trap = map_get(&image->traps, address);
    if (trap)
        return trap;
    trap = must_calloc(1, sizeof *trap);
    trap->address = address;
    map_put(&image->traps, address, trap);
    if (!vm_breakpoints_visible(user->probes->vm))
        user_trap_set(user, trap, NULL);
    return trap;
}

void image_remove_traps(struct user *user, struct image *image)
{
    MAP_FOREACH (entry, &image->traps) {
        struct user_trap *trap = entry->value;
        user_trap_clear(user, trap);
        user->tail_call_count -= trap->tail_calls.count;
        VEC_FOREACH (binding, &trap->bindings)
            (*binding)->planted = false;
        VEC_FREE(&trap->bindings);
        VEC_FREE(&trap->tail_calls);
        VEC_FREE(&trap->loops);
        free(trap);
    }
    MAP_FOREACH (entry, &image->pages) {
        struct user_page *page = entry->value;
        VEC_FREE(&page->traps);
        VEC_FREE(&page->semaphores);
        free(page);
    }
    map_free(&image->traps);
    map_free(&image->pages);
}

void process_sweep(struct user *user, struct process *process)
{
    for (size_t i = process->images.count; i-- > 0;) {
        struct image *image = process->images.items[i];
        if (!image->gone)
            continue;
        image_remove_traps(user, image);
        MAP_FOREACH (entry, &image->bindings)
            ((struct user_binding *)entry->value)->image = NULL;
        image_free(image);
        process->images.items[i] = process->images.items[--process->images.count];
    }
}

/* ---- Bindings ---- */

static uint64_t binding_key(const struct probe *probe, enum binding_kind kind, uint64_t address)
{
    const uint64_t parts[] = {probe->info.id, kind, address};
    return XXH3_64bits(parts, sizeof parts);
}

struct user_binding *binding_find(const struct image *image, const struct probe *probe, enum binding_kind kind,
                                  uint64_t address)
{
    return map_get(&image->bindings, binding_key(probe, kind, address));
}

void binding_add(struct image *image, const struct user_binding *model)
{
    struct probe *probe = model->probe;
    struct user_probe *own = probe->data;
    own->was_mapped = true;
    if (binding_find(image, probe, model->kind, model->address) ||
        !object_has_code_at(image->at.object, model->address))
        return;
    struct user_binding *binding = arena_memdup(&probe->probes->arena, model, sizeof *model);
    binding->image = image;
    binding->next = own->bindings;
    own->bindings = binding;
    map_put(&image->bindings, binding_key(probe, model->kind, model->address), binding);
    if (probe->planted)
        binding_plant(binding);
}

static void insert_in_order(struct user_trap *trap, struct user_binding *binding)
{
    VEC_PUSH(&trap->bindings, binding);
    struct user_binding **bindings = trap->bindings.items;
    size_t i = trap->bindings.count - 1;
    for (; i > 0 && bindings[i - 1]->kind > binding->kind; i--)
        bindings[i] = bindings[i - 1];
    bindings[i] = binding;
}

static void want_semaphore(struct user *user, const struct user_binding *binding)
{
    const uint64_t address = binding->semaphore + binding->image->at.bias;
    if (!placement_holds(&binding->image->at, address))
        return;
    struct user_page *page = user_page_at(binding->image, address, binding->probe);
    VEC_FOREACH (semaphore, &page->semaphores)
        if (semaphore->address == address)
            return;
    VEC_PUSH(&page->semaphores, (struct semaphore){.address = address});
    user_page_settle_now(user, binding->image, page);
}

void binding_plant(struct user_binding *binding)
{
    struct user *user = user_of(binding->probe->probes);
    struct image *image = binding->image;
    if (!image || image->gone || binding->planted || binding->kind == BINDING_CHOICE)
        return;
    binding->planted = true;
    struct user_trap *trap = user_trap_at(user, image, binding->address + image->at.bias);
    insert_in_order(trap, binding);
    if (!trap->in_page && vm_breakpoints_visible(user->probes->vm))
        user_page_settle_now(user, image, user_page_for_trap(image, trap, binding->probe));
    if (binding->kind == BINDING_EXIT && binding->exit.flow != FLOW_RETURN)
        image->process->needs_all_text = vm_breakpoints_visible(user->probes->vm);
    if (binding->semaphore)
        want_semaphore(user, binding);
}
