#include "os/linux/user/debug_files.h"

#include <zlib.h>

#include "probes/provider.h"
#include "symbols/cursor.h"
#include "symbols/dwarf/debuginfo.h"
#include "symbols/kernel/unpack.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_PACKED_SIZE (256 * MIB)

static struct object *by_build_id(struct objects *objects, struct span id)
{
    AUTO_TEXT struct text path = {0};
    text_puts(&path, DEBUG_FOLDER "/.build-id/");
    for (size_t i = 0; i < id.size; i++)
        text_printf(&path, i == 1 ? "/%02x" : "%02x", id.data[i]);
    text_puts(&path, ".debug");
    return id.size < 2 ? NULL : object_of_any_file_at(objects, path.data);
}

static char *folder_of(const struct object *object)
{
    return must_strndup(object->path, basename(object->path) - object->path);
}

static bool belongs_to(const struct object *file, const struct object *object, uint32_t checksum)
{
    if (elf_build_id(&file->elf).size && elf_build_id(&object->elf).size)
        return elf_same_build(&file->elf, &object->elf);
    return crc32_z(0, file->bytes.data, file->bytes.size) == checksum;
}

/* The section holds a name, and in its last four bytes the checksum of that file. */
static struct object *by_link(struct object *object)
{
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
    const struct span link = elf_section_contents(&object->elf, ".gnu_debuglink");
    const char *const name = cursor_string(&(struct cursor){.rest = link});
    if (!object->path || link.size <= sizeof(uint32_t) || !*name)
        return NULL;
    AUTO_FREE char *folder = folder_of(object);
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *path = must_asprintf("%s%s%s%s", places[i][0], folder, places[i][1], name);
        struct object *const file = object_of_any_file_at(object->owner, path);
        if (!file || file == object)
            continue;
        if (belongs_to(file, object, load_u32(link.data + link.size - sizeof(uint32_t))))
            return file;
        probes_hint(object->owner->probes, "%s is not used: it is of another build of %s", path, object->name);
    }
    return NULL;
}

struct object *debug_file_of(struct object *object)
{
    if (!object->looked_for_debug_file) {
        struct object *const file = by_build_id(object->owner, elf_build_id(&object->elf));
        object->debug_file = file && elf_same_build(&file->elf, &object->elf) ? file : by_link(object);
        object->looked_for_debug_file = object->debug_file || !object->partial;
    }
    return object->debug_file;
}

void debug_file_add_packed_symbols(const struct elf_file *elf, struct symtab_builder *builder)
{
    const struct span packed = elf_section_contents(elf, ".gnu_debugdata");
    struct span bytes;
    struct elf_file inner;
    struct error damaged;
    if (!packed.size || !unpack_bytes(packed, MAX_PACKED_SIZE, &bytes, &damaged))
        return;
    if (elf_file_init(&inner, bytes, &damaged))
        elf_add_symbols(&inner, builder);
    elf_file_free(&inner);
    free((void *)bytes.data);
}

/* dwz moves what several files share into one. The section holds that one's path and its build id. */
static bool find_supplement(const struct object *holder, struct span *bytes, struct error *err)
{
    struct cursor link = {.rest = elf_section_contents(&holder->elf, ".gnu_debugaltlink")};
    if (!link.rest.size)
        return true;
    const char *const name = cursor_string(&link);
    AUTO_FREE char *folder = *name == '/' || !holder->path ? NULL : folder_of(holder);
    AUTO_FREE char *path = must_asprintf("%s%s", folder ?: "", name);
    const struct object *const file =
        object_of_any_file_at(holder->owner, path) ?: by_build_id(holder->owner, link.rest);
    const struct span id = file ? elf_build_id(&file->elf) : (struct span){0};
    if (!id.size || id.size != link.rest.size || memcmp(id.data, link.rest.data, id.size) != 0)
        return error_set(err, "its DWARF goes on in %s, which is missing or of another build", path);
    *bytes = file->bytes;
    return true;
}

static bool is_shared(const void *machine, const char *host_path)
{
    AUTO_FREE char *path = host_file_guest_path(machine, host_path);
    return path;
}

bool debug_file_source(struct object *object, struct debug_source *source, struct error *err)
{
    const struct object *const holder = debuginfo_present(&object->elf) ? object : debug_file_of(object);
    if (!holder)
        return error_set(err, "it has no DWARF: build it with -g, or install its debug package");
    *source = (struct debug_source){holder->bytes_mapped ? holder->host_path : NULL, holder->bytes,
                                    .may_open = is_shared, .context = object->owner->machine};
    return find_supplement(holder, &source->supplement, err);
}
