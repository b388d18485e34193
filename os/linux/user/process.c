#include "os/linux/user/process.h"

#include <elf.h>
#include <xxhash.h>

#include "os/linux/user/generated.h"
#include "os/linux/user/user.h"
#include "probes/source/placed.h"

#define MAX_IMAGES 4096
#define MAX_PLACEMENTS (16 * KIB)
#define MAX_SPACES (4 * MIB)

/* ---- Spaces ---- */

static void start_space(struct user *user, struct process *process)
{
    if (user->spaces.count >= MAX_SPACES && process->space)
        return;
    process->space = ARENA_NEW(&user->probes->arena, struct space);
    VEC_PUSH(&user->spaces, process->space);
    process->space->key = (uint64_t)user->spaces.count << 32 | process->pid;
    process->space->generated = process->generated;
}

static bool same_placement(const struct placement *a, const struct placement *b)
{
    return a->object == b->object && a->bias == b->bias;
}

static void record_placement(struct user *user, struct process *process, const struct placement *placement)
{
    bool replaces = false;
    VEC_FOREACH (other, &process->space->placements) {
        if (same_placement(other, placement))
            return;
        replaces |= other->start < placement->end && placement->start < other->end;
    }
    if (replaces)
        start_space(user, process);
    struct space *space = process->space;
    if (space->placements.count >= MAX_PLACEMENTS)
        return;
    VEC_FOREACH (image, &process->images)
        if (replaces && !(*image)->gone)
            VEC_PUSH(&space->placements, (*image)->at);
    VEC_PUSH(&space->placements, *placement);
}

uint64_t user_space(struct firing *firing)
{
    struct mm_view space;
    uint64_t pid = 0;
    const struct process *process = process_current(user_of(firing->probes), &firing->view, &space);
    if (!process)
        linux_current_get(&firing->view, LINUX_TASK_TGID, &pid);
    return process ? process->space->key : pid;
}

static const struct space *space_of_key(const struct user *user, uint64_t key)
{
    const uint64_t number = key >> 32;
    if (number)
        return number <= user->spaces.count ? user->spaces.items[number - 1] : NULL;
    const struct process *process = map_get(&user->processes, key);
    return process ? process->space : NULL;
}

static const struct placement *placement_at(struct probes *probes, uint64_t key, uint64_t address)
{
    const struct space *space = space_of_key(user_of(probes), key);
    for (size_t i = space ? space->placements.count : 0; i-- > 0;)
        if (placement_holds(&space->placements.items[i], address))
            return &space->placements.items[i];
    return NULL;
}

struct probes_symbol user_symbol(struct probes *probes, uint64_t key, uint64_t address)
{
    const struct placement *const at = placement_at(probes, key, address);
    const struct space *const space = space_of_key(user_of(probes), key);
    struct probes_symbol found = {0};
    struct symbol symbol;
    uint64_t start, size;
    if (at && symtab_at(object_symbols(at->object), address - at->bias, &symbol)) {
        const char *full = probes->config.mangled ? NULL : object_function_name(at->object, symbol.index)->full;
        return (struct probes_symbol){at->object->name, full ?: symbol.name, symbol.address + at->bias,
                                      .bias = at->bias};
    }
    if (at && !at->object->partial && symtab_at(object_stubs(at->object), address - at->bias, &symbol))
        return (struct probes_symbol){at->object->name, symbol.name, symbol.address + at->bias, .bias = at->bias};
    if (space && space->generated && generated_symbol(user_of(probes), space->generated, address, &found))
        return found;
    if (!at)
        return (struct probes_symbol){0};
    const bool has_bounds = eh_frame_range(object_frames(at->object), address - at->bias, &start, &size);
    return (struct probes_symbol){at->object->name, NULL, has_bounds ? start + at->bias : 0, .bias = at->bias};
}

bool user_source(struct probes *probes, uint64_t key, uint64_t address, struct placed_source *out)
{
    const struct placement *const at = placement_at(probes, key, address);
    *out = (struct placed_source){at ? object_source(at->object) : NULL, .bias = at ? at->bias : 0};
    return out->file;
}

/* ---- Images ---- */

struct image_survey {
    struct user *user;
    const struct mm_view *space;
    uint64_t program_code; /* an address in it */
    VEC(struct image) found;
    bool has_other_code;
};

static bool place(const struct mm_mapping *mapping, struct object *object, struct placement *placement)
{
    for (size_t i = 0; object && i < object->elf.segment_count; i++) {
        const struct elf_segment *segment = &object->elf.segments[i];
        if (segment->type != PT_LOAD || !(segment->flags & PF_X) ||
            mapping->offset >= segment->offset + segment->contents.size ||
            mapping->offset + (mapping->end - mapping->start) <= segment->offset)
            continue;
        const uint64_t bias = mapping->start - mapping->offset + segment->offset - segment->address;
        *placement = (struct placement){object, bias, object->start + bias, object->end + bias};
        return placement->start < placement->end && !is_kernel_address(placement->end);
    }
    return false;
}

static bool identify(struct user *user, const struct mm_view *space, const struct mm_mapping *mapping,
                     struct image *image)
{
    *image = (struct image){0};
    if (!(mapping->flags & MAPPING_EXEC))
        return false;
    if (mapping->file) {
        image->file = mm_file(space, mapping->file);
        return place(mapping, object_of_file(&user->objects, space, &image->file), &image->at);
    }
    return !mapping->anonymous && mapping->start - mapping->offset == mm_get(space, space->mm, LINUX_MM_VDSO) &&
           place(mapping, object_of_vdso(&user->objects, space), &image->at);
}

static void note_mapping(void *context, const struct mm_mapping *mapping)
{
    struct image_survey *survey = context;
    struct image image;
    const bool is_image = survey->found.count < MAX_IMAGES && identify(survey->user, survey->space, mapping, &image);
    survey->has_other_code |= !is_image && mapping->flags & MAPPING_EXEC;
    if (!is_image || (survey->found.count && image.at.start < VEC_LAST(&survey->found).at.end))
        return;
    image.is_program = placement_holds(&image.at, survey->program_code);
    VEC_PUSH(&survey->found, image);
}

/* An image that has no traps goes at once. */
static void drop_image(struct process *process, size_t index)
{
    struct image *image = process->images.items[index];
    image->gone = process->changed = true;
    if (image->bindings.count || image->traps.count)
        return;
    image_free(image);
    process->images.items[index] = process->images.items[--process->images.count];
}

/* Takes the image out of the survey, which then has only the new ones. */
static bool is_still_mapped(struct image_survey *survey, struct image *image)
{
    VEC_FOREACH (found, &survey->found)
        if (same_placement(&found->at, &image->at)) {
            image->file = found->file;
            found->at.object = NULL;
            return true;
        }
    return false;
}

static void read_images(struct user *user, struct process *process, const struct mm_view *space)
{
    /* The program is known by its place, because a stacked file system maps another file than the one it ran. */
    struct image_survey survey = {
        .user = user, .space = space, .program_code = mm_get(space, space->mm, LINUX_MM_CODE_START)};
    /* It has none while the kernel is loading it, and no code can run then. */
    if (survey.program_code)
        mm_visit_mappings(space, note_mapping, &survey);

    for (size_t i = process->images.count; i-- > 0;)
        if (!process->images.items[i]->gone && !is_still_mapped(&survey, process->images.items[i]))
            drop_image(process, i);
    VEC_FOREACH (found, &survey.found) {
        if (!found->at.object)
            continue;
        record_placement(user, process, &found->at);
        struct image *image = must_malloc(sizeof *image);
        *image = *found;
        image->process = process;
        VEC_PUSH(&process->images, image);
        process->changed = true;
    }
    VEC_FREE(&survey.found);
    if (survey.has_other_code)
        generated_follow(user, process);
}

static void refresh_partial_objects(struct process *process, const struct mm_view *space)
{
    VEC_FOREACH (image, &process->images) {
        if ((*image)->gone)
            continue;
        object_refresh((*image)->at.object, space, &(*image)->file);
        process->changed |= (*image)->provided_version != (*image)->at.object->version;
    }
}

struct image *process_image_at(const struct process *process, uint64_t address)
{
    VEC_FOREACH (image, &process->images)
        if (placement_holds(&(*image)->at, address) && !(*image)->gone)
            return *image;
    return NULL;
}

void image_free(struct image *image)
{
    map_free(&image->provided);
    map_free(&image->bindings);
    map_free(&image->traps);
    map_free(&image->pages);
    free(image);
}

/* ---- Processes ---- */

void process_exited(struct process *process)
{
    for (size_t i = process->images.count; i-- > 0;)
        drop_image(process, i);
    process->mm = 0;
    process->needs_all_text = false;
}

static bool runs_bundled_init(const struct user *user, const struct mm_view *space)
{
    const uint64_t init_mm = user->probes->init ? linux_get(space->view, user->probes->init, LINUX_TASK_MM) : 0;
    return init_mm && init_mm != space->mm &&
           mm_get(space, init_mm, LINUX_MM_PROGRAM) == mm_get(space, space->mm, LINUX_MM_PROGRAM);
}

static uint64_t stamp_of(const struct mm_view *space)
{
    const uint64_t counters[] = {
        mm_get(space, space->mm, LINUX_MM_MAP_COUNT),
        mm_get(space, space->mm, LINUX_MM_TOTAL_PAGES),
        mm_get(space, space->mm, LINUX_MM_TEXT_PAGES),
        mm_get(space, space->mm, LINUX_MM_CODE_START),
    };
    return XXH3_64bits(counters, sizeof counters);
}

/* A thread that calls execve takes over its leader's. */
uint64_t process_start_time(struct guest_view *view)
{
    return linux_get(view, linux_get(view, linux_current(view), LINUX_TASK_LEADER), LINUX_TASK_START_TIME);
}

struct process *process_current(struct user *user, struct guest_view *view, struct mm_view *space)
{
    uint64_t pid;
    if (!mm_view_init(space, view) || !linux_current_get(view, LINUX_TASK_TGID, &pid))
        return NULL;
    struct process *process = map_get(&user->processes, pid);
    if (!process) {
        if (user->processes.count == MAX_SPACES)
            return NULL;
        process = ARENA_NEW(&user->probes->arena, struct process);
        *process = (struct process){.pid = pid, .start_time = process_start_time(view)};
        map_put(&user->processes, pid, process);
    }

    const uint64_t context_id = mm_get(space, space->mm, LINUX_MM_CONTEXT_ID), stamp = stamp_of(space);
    const bool is_new = process->mm != space->mm || process->context_id != context_id;
    if (is_new) {
        process_exited(process);
        process->latest_start_time = process_start_time(view);
        process->is_namesake |= process->start_time != process->latest_start_time;
        process->generated = NULL;
        process->mm = space->mm;
        process->context_id = context_id;
        start_space(user, process);
    }
    if (is_new || process->stamp != stamp) {
        process->stamp = stamp;
        process->waits_to_exec = runs_bundled_init(user, space);
        read_images(user, process, space);
    }
    refresh_partial_objects(process, space);
    return process;
}

void process_check_mapping(struct user *user, struct process *process, const struct mm_view *space,
                           const struct mm_mapping *mapping)
{
    struct image found;
    if (!identify(user, space, mapping, &found))
        return;
    const struct image *known = process_image_at(process, mapping->start);
    if (!known || !same_placement(&known->at, &found.at))
        read_images(user, process, space);
}

void processes_free(struct user *user)
{
    MAP_FOREACH (entry, &user->processes) {
        struct process *process = entry->value;
        VEC_FOREACH (image, &process->images)
            image_free(*image);
        VEC_FREE(&process->images);
    }
    VEC_FOREACH (space, &user->spaces)
        VEC_FREE(&(*space)->placements);
    VEC_FREE(&user->spaces);
    map_free(&user->processes);
}
