#include "os/linux/user/object.h"

#include <elf.h>

#include "base/file.h"
#include "os/linux/user/debug_files.h"
#include "os/linux/user/disk_files.h"
#include "probes/provider.h"
#include "symbols/dwarf/debuginfo.h"
#include "symbols/elf/demangle.h"
#include "symbols/elf/stubs.h"

#define MAX_COPIED_BYTES GIB
#define MAX_OBJECTS (64 * KIB)
#define MAX_VERSIONS 64
#define MAX_VDSO_SIZE MIB

/* ---- Reading ---- */

static void free_object(struct object *object)
{
    symtab_free(object->symbols);
    symtab_free(object->stubs);
    VEC_FOREACH (symbols, &object->earlier_symbols)
        symtab_free(*symbols);
    VEC_FREE(&object->earlier_symbols);
    eh_frame_free(object->frames);
    types_free(object->types);
    source_close(object->source);
    elf_file_free(&object->elf);
    if (object->bytes_mapped)
        file_unmap(&object->bytes);
    else if (!object->bytes_on_disk)
        free((void *)object->bytes.data);
}

void objects_free(struct objects *objects)
{
    VEC_FOREACH (object, &objects->all)
        free_object(*object);
    VEC_FREE(&objects->all);
    map_free(&objects->by_identity);
    map_free(&objects->by_host_path);
    map_free(&objects->by_disk_bytes);
    map_free(&objects->disk_files);
    arena_free(&objects->arena);
}

/* An object that could not be read is kept too, with no `end`, so that it is tried only once. */
static struct object *usable(struct object *object)
{
    return object && object->end ? object : NULL;
}

static struct object *new_object(struct objects *objects, const char *path)
{
    if (objects->all.count == MAX_OBJECTS)
        return NULL;
    struct object *object = ARENA_NEW(&objects->arena, struct object);
    object->owner = objects;
    const char *const kept = arena_strdup(&objects->arena, path);
    object->path = *kept == '/' ? kept : NULL;
    object->name = object->file_name = basename(kept);
    VEC_PUSH(&objects->all, object);
    return object;
}

static uint8_t *allocate_copy(struct object *object, uint64_t size)
{
    uint8_t *copy = size && size <= MAX_COPIED_BYTES - object->owner->copied_bytes ? calloc(1, size) : NULL;
    if (copy) {
        object->owner->copied_bytes += size;
        object->bytes = (struct span){copy, size};
    }
    return copy;
}

static void parse(struct object *object)
{
    struct error not_elf;
    struct elf_file *elf = &object->elf;
    object->start = UINT64_MAX;
    object->end = 0;
    object->go = (struct go_table){0};
    if (!elf_file_init(elf, object->bytes, &not_elf))
        return;
    for (const struct elf_segment *segment = elf->segments; segment < elf->segments + elf->segment_count; segment++)
        if (segment->type == PT_LOAD) {
            object->start = MIN(object->start, align_down(segment->address, VM_PAGE_SIZE));
            object->end = MAX(object->end, segment->address + segment->memory_size);
        }
    object->go = go_table_of(elf);
    const char *soname = elf_dynamic_string(elf, DT_SONAME, 0);
    if (soname && *soname)
        object->name = arena_strdup(&object->owner->arena, soname);
}

static bool holds_bytes(const struct host_file *file, struct span bytes)
{
    uint8_t *const now = bytes.size && bytes.size == file->size ? malloc(bytes.size) : NULL;
    const bool same = now && host_file_read(file, 0, now, bytes.size) && !memcmp(now, bytes.data, bytes.size);
    free(now);
    return same;
}

/* A file that the guest may truncate is copied, as a mapping of it would fault. */
static struct object *object_of_host_file(struct objects *objects, const struct host_file *file)
{
    struct object *object = map_get_name(&objects->by_host_path, file->path);
    if (object && !file->writable)
        return object;

    if (object && holds_bytes(file, object->bytes))
        return object;
    if (!(object = new_object(objects, file->path)))
        return NULL;
    object->host_path = arena_strdup(&objects->arena, file->path);
    AUTO_FREE char *path = host_file_guest_path(objects->machine, file->path);
    object->path = path ? arena_strdup(&objects->arena, path) : NULL;
    map_put_name(&objects->by_host_path, object->host_path, object);

    struct error unreadable;
    object->bytes_mapped = !file->writable;
    if (object->bytes_mapped
            ? file_map(file->path, &object->bytes, &unreadable)
            : allocate_copy(object, file->size) && host_file_read(file, 0, (void *)object->bytes.data, file->size))
        parse(object);
    return object;
}

static struct object *object_of_disk_file(struct objects *objects, const char *path, struct span bytes)
{
    struct object *object = map_get(&objects->by_disk_bytes, (uintptr_t)bytes.data);
    if (object || !(object = new_object(objects, path)))
        return object;
    map_put(&objects->by_disk_bytes, (uintptr_t)bytes.data, object);
    object->bytes = bytes;
    object->bytes_on_disk = true;
    parse(object);
    return object;
}

static struct span objects_disk_file(struct objects *objects, const struct mm_view *space,
                                     const struct mapped_file *file)
{
    struct span *bytes = map_get(&objects->disk_files, file->identity);
    if (!bytes && file->home == FILE_ON_DISK && objects->disk_files.count < MAX_OBJECTS) {
        bytes = ARENA_NEW(&objects->arena, struct span);
        map_put(&objects->disk_files, file->identity, bytes);
        disk_file_behind(objects->config, space, file, bytes);
    }
    return bytes ? *bytes : (struct span){0};
}

static bool read_page_part(struct objects *objects, const struct mm_view *space, const struct mapped_file *file,
                           uint64_t offset, uint8_t *out, size_t size)
{
    const uint8_t *page = mm_cached_page(space, file, offset / VM_PAGE_SIZE);
    if (page) {
        memcpy(out, page + offset % VM_PAGE_SIZE, size);
        return true;
    }
    const struct span whole = objects_disk_file(objects, space, file);
    if (whole.size) {
        const size_t part = offset < whole.size ? MIN(size, whole.size - offset) : 0;
        memset(mempcpy(out, whole.data + MIN(offset, whole.size), part), 0, size - part);
        return true;
    }
    struct host_file host;
    if (!host_file_behind(objects->machine, space, file, &host))
        return false;
    const bool ok = host_file_read(&host, offset, out, size);
    free(host.path);
    return ok;
}

bool objects_read_file(struct objects *objects, const struct mm_view *space, const struct mapped_file *file,
                       uint64_t offset, uint8_t *out, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = MIN(size - done, VM_PAGE_SIZE - (offset + done) % VM_PAGE_SIZE);
        if (!read_page_part(objects, space, file, offset + done, out + done, part))
            return false;
    }
    return true;
}

static struct object *stored_at_path(struct objects *objects, const char *guest_path)
{
    struct host_file file;
    struct span bytes;
    if (!host_file_at(objects->machine, guest_path, &file))
        return disk_file_at(objects->config, guest_path, &guest_path, &bytes)
                   ? object_of_disk_file(objects, guest_path, bytes)
                   : NULL;
    struct object *object = object_of_host_file(objects, &file);
    free(file.path);
    return object;
}

struct object *object_at_path(struct objects *objects, const char *guest_path)
{
    return usable(stored_at_path(objects, guest_path));
}

static void copy_cached_pages(struct object *object, const struct mm_view *space, const struct mapped_file *file)
{
    object->partial = false;
    object->cached_page_count = mm_cached_page_count(space, file);
    for (uint64_t offset = 0; offset < object->bytes.size; offset += VM_PAGE_SIZE) {
        const uint8_t *page = mm_cached_page(space, file, offset / VM_PAGE_SIZE);
        if (page)
            memcpy((uint8_t *)object->bytes.data + offset, page, MIN(VM_PAGE_SIZE, object->bytes.size - offset));
        object->partial |= !page;
    }
}

static bool is_all_cached(const struct mm_view *space, const struct mapped_file *file)
{
    uint64_t offset = 0;
    while (offset < MIN(file->size, MAX_COPIED_BYTES) && mm_cached_page(space, file, offset / VM_PAGE_SIZE))
        offset += VM_PAGE_SIZE;
    return offset >= file->size;
}

static struct object *read_file(struct objects *objects, const struct mm_view *space, const struct mapped_file *file)
{
    struct host_file host;
    if (host_file_behind(objects->machine, space, file, &host)) {
        struct object *object = object_of_host_file(objects, &host);
        free(host.path);
        return object;
    }

    /* Whoever maps an ELF file has read its header. */
    const uint8_t *header = mm_cached_page(space, file, 0);
    AUTO_TEXT struct text path = {0};
    if (!header || !elf_has_magic((struct span){header, VM_PAGE_SIZE}))
        return NULL;
    const bool is_reachable = file->file && linux_file_name(space->view, file->file, &path) &&
                              *text_string(&path) == '/' && !ends_with(path.data, " (deleted)");
    text_truncate(&path, is_reachable ? path.length : 0);
    const char *const name = is_reachable || mm_file_path(space, file, &path) ? path.data : "unnamed";
    const struct span whole = is_all_cached(space, file) ? (struct span){0} : objects_disk_file(objects, space, file);
    if (whole.size)
        return object_of_disk_file(objects, name, whole);
    struct object *object = new_object(objects, name);
    if (object && allocate_copy(object, file->size)) {
        copy_cached_pages(object, space, file);
        parse(object);
    }
    return object;
}

struct object *object_of_file(struct objects *objects, const struct mm_view *space, const struct mapped_file *file)
{
    struct object *object = map_get(&objects->by_identity, file->identity);
    if (!object && objects->by_identity.count < MAX_OBJECTS && (object = read_file(objects, space, file)))
        map_put(&objects->by_identity, file->identity, object);
    return usable(object);
}

struct object *object_of_any_file_at(struct objects *objects, const char *guest_path)
{
    struct probes *const probes = objects->probes;
    struct guest_view view = view_of(&probes->guest, probes->cpu);
    const struct mm_view space = {.view = &view};
    struct mapped_file file;
    struct object *object = stored_at_path(objects, guest_path);
    if (!object && probes->vm && mm_look_up(&space, guest_path, &file) && file.home == FILE_IN_MEMORY)
        object = read_file(objects, &space, &file);
    return object && object->elf.bytes.size ? object : NULL;
}

struct object *object_of_vdso(struct objects *objects, const struct mm_view *space)
{
    const uint64_t image = mm_get(space, space->mm, LINUX_MM_VDSO_IMAGE);
    struct object *object = map_get(&objects->by_identity, image);
    if (object || !image || !(object = new_object(objects, "vdso")))
        return usable(object);
    map_put(&objects->by_identity, image, object);
    const uint64_t size = mm_get(space, image, LINUX_VDSO_SIZE);
    uint8_t *copy = size <= MAX_VDSO_SIZE ? allocate_copy(object, size) : NULL;
    if (copy && view_read(space->view, mm_get(space, image, LINUX_VDSO_DATA), copy, size) == size)
        parse(object);
    return usable(object);
}

void object_refresh(struct object *object, const struct mm_view *space, const struct mapped_file *file)
{
    if (!object->partial || object->version == MAX_VERSIONS ||
        mm_cached_page_count(space, file) <= object->cached_page_count)
        return;
    object->version++;
    if (object->symbols)
        VEC_PUSH(&object->earlier_symbols, object->symbols);
    eh_frame_free(object->frames);
    elf_file_free(&object->elf);
    object->symbols = NULL;
    object->names = NULL;
    object->frames = NULL;
    copy_cached_pages(object, space, file);
    parse(object);
}

/* ---- Names ---- */

static bool file_is_named(const char *name, const char *pattern)
{
    AUTO_FREE char *stem = must_strdup(name);
    for (char *dot; !pattern_field_matches(pattern, stem); *dot = '\0')
        if (!(dot = strrchr(stem, '.')))
            return false;
    return true;
}

bool object_is_named(const struct object *object, bool is_program, const char *pattern)
{
    return (is_program && streq(pattern, "a.out")) || file_is_named(object->name, pattern) ||
           file_is_named(object->file_name, pattern);
}

static const char *keep(struct object *object, char *string)
{
    const char *kept = string ? arena_strdup(&object->owner->arena, string) : NULL;
    free(string);
    return kept;
}

/* The compiler's clones are whole functions. Its .part and .cold pieces are not, and keep their own names. */
static char *plain_name(const char *symbol)
{
    const char *suffix = strchr(symbol, '.');
    if (suffix && (strstr(suffix, ".part") || strstr(suffix, ".cold")))
        return NULL;
    const bool is_clone = suffix && (starts_with(suffix, ".isra") || starts_with(suffix, ".constprop") ||
                                     starts_with(suffix, ".lto_priv") || starts_with(suffix, ".llvm"));
    return demangle_name(symbol, false) ?: is_clone ? must_strndup(symbol, suffix - symbol) : NULL;
}

const struct function_name *object_function_name(struct object *object, uint32_t symbol_index)
{
    const struct symtab *symbols = object_symbols(object);
    if (!object->names)
        object->names = ARENA_ARRAY(&object->owner->arena, struct function_name, symtab_count(symbols));
    struct function_name *name = &object->names[symbol_index];
    if (!name->symbol) {
        name->symbol = symtab_get(symbols, symbol_index).name;
        name->full = keep(object, demangle_name(name->symbol, true));
        name->plain = keep(object, plain_name(name->symbol));
    }
    return name;
}

/* ---- Tables ---- */

static void add_go_functions(const struct go_table *table, struct symtab_builder *builder)
{
    struct go_function function;
    for (uint32_t i = 0; i < table->count; i++)
        if (go_function_get(table, i, &function) && *function.name)
            symtab_add(builder, function.name, function.start, function.size, 'T');
}

const struct symtab *object_symbols(struct object *object)
{
    if (object->symbols)
        return object->symbols;
    struct symtab_builder builder = {0};
    elf_add_symbols(&object->elf, &builder);
    if (debug_file_of(object))
        elf_add_symbols(&object->debug_file->elf, &builder);
    else
        debug_file_add_packed_symbols(&object->elf, &builder);
    if (!object->debug_file && !elf_section_named(&object->elf, ".symtab"))
        add_go_functions(&object->go, &builder);
    return object->symbols = symtab_build(&builder);
}

const struct symtab *object_stubs(struct object *object)
{
    return object->stubs = object->stubs ?: stubs_of(&object->elf);
}

const struct eh_frame *object_frames(struct object *object)
{
    if (!object->frames)
        object->frames = eh_frame_read(&object->elf);
    return object->frames;
}

struct source_file *object_source(struct object *object)
{
    struct debug_source source;
    struct error unreadable;
    if (!object->looked_for_source && !object->partial && debug_file_source(object, &source, &unreadable))
        object->source = source_open(source, &object->elf, &unreadable);
    object->looked_for_source |= !object->partial;
    return object->source;
}

struct types *object_types(struct object *object)
{
    struct debug_source source;
    struct error err;
    if (!object->types && !object->why_no_types &&
        !(debug_file_source(object, &source, &err) && (object->types = debuginfo_types(source, &err))))
        object->why_no_types = arena_printf(&object->owner->arena, "no types for %s: %s", object->name, err.message);
    return object->types;
}
