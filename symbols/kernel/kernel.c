#include "symbols/kernel/kernel.h"

#include <ctype.h>
#include <elf.h>
#include <xxhash.h>

#include "base/arena.h"
#include "base/build_id.h"
#include "base/cache.h"
#include "base/file.h"
#include "symbols/dwarf/debuginfo.h"
#include "symbols/kernel/bzimage.h"
#include "symbols/kernel/places.h"
#include "symbols/kernel/symbols.h"
#include "symbols/kernel/unwrap.h"

#define MAX_BANNER_LENGTH 512

/* Another ELF file of the same build, with its symbol table or DWARF. */
struct debug_file {
    const char *path;
    struct unwrapped file;
    struct elf_file elf; /* empty until read_debug_file */
};

struct kernel_image {
    struct kernel_info info;
    struct unwrapped file;
    struct span unpacked; /* on the heap, where the cache could not take it */
    struct elf_file elf;
    struct debug_file debug;
    struct arena strings;
    VEC(struct cache_entry) cached;

    struct symtab *symbols, *inlined_copies, *source_index;
    bool looked_for_symbols, looked_for_inlined_copies, looked_for_source;
    struct source_file *source;
    struct types *types;
    struct error *types_error;
    struct orc_table orc;
    void *sorted_orc; /* the table's bytes, if the image has it out of order */
};

/* ---- The cache ---- */

struct cache_key kernel_cache_key(const struct kernel_image *kernel, const char *kind)
{
    struct cache_key key = {.kind = kind};
    cache_key_add_string(&key, build_id_symbols);
    cache_key_add_u64(&key, kernel->info.digest);
    if (kernel->debug.path)
        cache_key_add_file(&key, kernel->debug.path);
    return key;
}

/* Empty on a miss. */
static struct span cached(struct kernel_image *kernel, const char *kind)
{
    const struct cache_key key = kernel_cache_key(kernel, kind);
    struct cache_entry entry;
    if (!cache_open(&key, &entry))
        return (struct span){0};
    VEC_PUSH(&kernel->cached, entry);
    return entry.contents;
}

static void store(const struct kernel_image *kernel, const char *kind, struct span contents)
{
    const struct cache_key key = kernel_cache_key(kernel, kind);
    cache_store(&key, &contents, 1);
}

static struct symtab *cached_symtab(struct kernel_image *kernel, const char *kind,
                                    struct symtab *(*make)(struct kernel_image *kernel))
{
    struct symtab *table = symtab_view(cached(kernel, kind));
    if (!table && (table = make(kernel)))
        store(kernel, kind, symtab_bytes(table));
    if (table)
        symtab_set_slide(table, kernel->elf.slide);
    return table;
}

void kernel_forget_pages(const struct kernel_image *kernel)
{
    file_forget(kernel->file.mapping);
    VEC_FOREACH (entry, &kernel->cached)
        if (entry->contents.data == kernel->info.elf.data)
            file_forget(entry->contents);
}

/* ---- Opening ---- */

/* The last one counts: an earlier one is a placeholder from before the final link. */
static struct span find_banner(struct span bytes)
{
    static const char start[] = "Linux version ";
    struct span banner = {0};
    const uint8_t *end = bytes.data + bytes.size;
    for (const uint8_t *at = bytes.data; at && (at = memmem(at, end - at, start, strlen(start))); at++) {
        const uint8_t *newline = memchr(at, '\n', MIN(end - at, MAX_BANNER_LENGTH));
        if (newline && isdigit(at[strlen(start)]))
            banner = (struct span){at, newline - at};
    }
    return banner;
}

static void identify(struct kernel_image *kernel)
{
    struct span banner = cached(kernel, "banner");
    if (!banner.size) {
        const struct span rodata = elf_section_contents(&kernel->elf, ".rodata");
        banner = find_banner(rodata.size ? rodata : kernel->info.elf);
        if (!banner.size)
            return;
        store(kernel, "banner", banner);
    }
    kernel->info.banner = arena_strndup(&kernel->strings, (const char *)banner.data, banner.size);
    const char *release = kernel->info.banner + strcspn(kernel->info.banner, "0123456789");
    kernel->info.release = arena_strndup(&kernel->strings, release, strcspn(release, " /"));
}

/* Pages of the cache are shared with other runs, and can be dropped when memory is short. */
static struct span move_to_cache(struct kernel_image *kernel)
{
    store(kernel, "kernel", kernel->unpacked);
    const struct span stored = cached(kernel, "kernel");
    if (stored.size != kernel->unpacked.size)
        return kernel->unpacked;
    free((void *)kernel->unpacked.data);
    kernel->unpacked = (struct span){0};
    return stored;
}

static bool open_bzimage(struct kernel_image *kernel, struct error *err)
{
    struct bzimage image;
    if (!bzimage_parse(kernel->file.contents, &image, err))
        return false;

    struct span payload = cached(kernel, "kernel");
    if (payload.size != image.unpacked_size) {
        if (!bzimage_unpack(&image, &kernel->unpacked, err))
            return false;
        payload = move_to_cache(kernel);
    }
    if (!elf_file_init(&kernel->elf, payload, err))
        return error_prefix(err, "its payload");

    kernel->info.setup_header = image.setup;
    kernel->info.elf = (struct span){payload.data, kernel->elf.extent};
    kernel->info.relocations = (struct span){payload.data + kernel->elf.extent, payload.size - kernel->elf.extent};
    return true;
}

static bool open_elf(struct kernel_image *kernel, struct error *err)
{
    if (!elf_file_init(&kernel->elf, kernel->file.contents, err))
        return false;
    if (!elf_segment_of_type(&kernel->elf, PT_LOAD))
        return error_set(err, "an ELF object file or module, not a kernel");
    if (elf_segment_of_type(&kernel->elf, PT_INTERP))
        return error_set(err, "an ELF program, not a kernel");
    kernel->info.elf = kernel->file.contents;
    return true;
}

static bool open_image(struct kernel_image *kernel, struct error *err)
{
    if (!unwrap_contents(kernel->info.path, UNWRAP_KERNEL, &kernel->file, err))
        return false;
    const struct span file = kernel->file.contents;
    if (kernel->file.is_package && !file.size)
        return error_set(err, "the package holds no kernel: of a split one, name the linux-binary part");
    if (file.size > KERNEL_MAX_SIZE)
        return error_set(err, "it has %zu bytes, over the limit of 2 GiB", file.size);
    const bool is_elf = elf_has_magic(file);
    if (!is_elf && !bzimage_has_magic(file)) {
        const char *kind = bzimage_foreign_kind(file);
        return error_set(err, "not an x86-64 bzImage or ELF kernel%s%s", kind ? ": it is " : "", kind ?: "");
    }
    kernel->info.digest = XXH3_64bits(file.data, file.size);
    if (!(is_elf ? open_elf(kernel, err) : open_bzimage(kernel, err)))
        return false;
    identify(kernel);
    return true;
}

static void close_debug_file(struct debug_file *debug)
{
    elf_file_free(&debug->elf);
    unwrap_close(&debug->file);
    *debug = (struct debug_file){0};
}

/* Does nothing if there is no debug file, or if it has been read. */
static bool read_debug_file(struct kernel_image *kernel, struct error *err)
{
    struct debug_file *const debug = &kernel->debug;
    if (!debug->path || debug->elf.bytes.size)
        return true;
    if (!unwrap_contents(debug->path, UNWRAP_DEBUGINFO, &debug->file, err))
        return error_prefix(err, "debuginfo %s", debug->path);
    if (debug->file.is_package && !debug->file.contents.size)
        return error_set(err, "debuginfo %s: the package holds no vmlinux", debug->path);
    if (!elf_file_init(&debug->elf, debug->file.contents, err))
        return error_prefix(err, "debuginfo %s", debug->path);
    if (elf_build_id(&kernel->elf).size && !elf_same_build(&kernel->elf, &debug->elf))
        return error_set(err, "debuginfo %s is not for kernel %s: their build ids differ", debug->path,
                         kernel->info.path);
    return true;
}

/* Unpacking may take a minute. Symbols in the cache show that the file has passed the checks before. */
static bool open_debug_file(struct kernel_image *kernel, const char *path, struct error *err)
{
    kernel->debug.path = arena_strdup(&kernel->strings, path);
    if (!unwrap_open(path, &kernel->debug.file, err))
        return error_prefix(err, "debuginfo");
    return (!kernel->debug.file.is_plain && cached(kernel, "symbols").size) || read_debug_file(kernel, err);
}

static bool find_debug_file(struct kernel_image *kernel, const char *named, struct error *err)
{
    if (named)
        return open_debug_file(kernel, named, err);
    const char *tree = kernel->info.setup_header.size ? places_build_tree(&kernel->strings, kernel->info.path) : NULL;
    struct error unrelated;
    if (tree && !open_debug_file(kernel, arena_printf(&kernel->strings, "%s/vmlinux", tree), &unrelated))
        close_debug_file(&kernel->debug);
    return true;
}

struct kernel_image *kernel_open(const char *path, const char *debuginfo, struct error *err)
{
    struct kernel_image *kernel = must_calloc(1, sizeof *kernel);
    kernel->info.path = places_image(&kernel->strings, arena_strdup(&kernel->strings, path));
    if (!unwrap_open(kernel->info.path, &kernel->file, err))
        error_format_prefix(err, "kernel image");
    else if (!open_image(kernel, err))
        error_format_prefix(err, "kernel image %s", kernel->info.path);
    else if (find_debug_file(kernel, debuginfo, err))
        return kernel;
    kernel_close(kernel);
    return NULL;
}

struct kernel_image *kernel_open_bytes(const char *name, struct span bytes, const char *debuginfo, struct error *err)
{
    struct kernel_image *kernel = must_calloc(1, sizeof *kernel);
    kernel->info.path = arena_strdup(&kernel->strings, name);
    kernel->file.contents = bytes;
    if (!open_image(kernel, err))
        error_format_prefix(err, "the kernel in %s", name);
    else if (!debuginfo || open_debug_file(kernel, debuginfo, err))
        return kernel;
    kernel_close(kernel);
    return NULL;
}

void kernel_close(struct kernel_image *kernel)
{
    if (!kernel)
        return;
    symtab_free(kernel->symbols);
    symtab_free(kernel->inlined_copies);
    source_close(kernel->source);
    symtab_free(kernel->source_index);
    types_free(kernel->types);
    close_debug_file(&kernel->debug);
    elf_file_free(&kernel->elf);
    VEC_FOREACH (entry, &kernel->cached)
        cache_close(entry);
    VEC_FREE(&kernel->cached);
    free((void *)kernel->unpacked.data);
    free(kernel->sorted_orc);
    unwrap_close(&kernel->file);
    arena_free(&kernel->strings);
    free(kernel);
}

const struct kernel_info *kernel_info(const struct kernel_image *kernel)
{
    return &kernel->info;
}

const struct elf_file *kernel_elf(const struct kernel_image *kernel)
{
    return &kernel->elf;
}

uint64_t kernel_slide(const struct kernel_image *kernel)
{
    return kernel->elf.slide;
}

void kernel_set_slide(struct kernel_image *kernel, uint64_t slide)
{
    kernel->orc.ips_address += slide - kernel->elf.slide;
    elf_set_slide(&kernel->elf, slide);
    if (kernel->symbols)
        symtab_set_slide(kernel->symbols, slide);
    if (kernel->inlined_copies)
        symtab_set_slide(kernel->inlined_copies, slide);
}

const char *kernel_default_modules(struct kernel_image *kernel)
{
    const struct kernel_info *const info = &kernel->info;
    return info->release ? places_modules(&kernel->strings, info->path, info->release, kernel->file.is_package) : NULL;
}

/* ---- Symbols, types and unwind tables ---- */

static struct symtab *make_symbols(struct kernel_image *kernel)
{
    struct error checked_at_opening;
    return read_debug_file(kernel, &checked_at_opening) ? kernel_symbols_merge(&kernel->elf, &kernel->debug.elf) : NULL;
}

const struct symtab *kernel_symbols(struct kernel_image *kernel, struct error *err)
{
    if (!kernel->looked_for_symbols)
        kernel->symbols = cached_symtab(kernel, "symbols", make_symbols);
    kernel->looked_for_symbols = true;
    if (!kernel->symbols)
        error_format(err, "kernel image %s has no symbols: %s, or name an unstripped copy with --debuginfo",
                     kernel->info.path, kernel->info.release ? "turn on CONFIG_KALLSYMS_ALL" : "do not strip it");
    return kernel->symbols;
}

static bool find_dwarf(struct kernel_image *kernel, struct debug_source *source, struct error *err)
{
    const struct debug_file *const debug = &kernel->debug;
    const bool is_plain_elf = kernel->file.is_plain && !kernel->info.setup_header.size;
    if (!read_debug_file(kernel, err))
        return false;
    if (debuginfo_present(&debug->elf))
        *source = (struct debug_source){debug->file.is_plain ? debug->path : NULL, .bytes = debug->file.contents};
    else if (debuginfo_present(&kernel->elf))
        *source = (struct debug_source){is_plain_elf ? kernel->info.path : NULL, .bytes = kernel->info.elf};
    else
        return error_set(err, "it has neither BTF nor DWARF: %s, or name a file with its DWARF with --debuginfo",
                         kernel->info.release ? "turn on CONFIG_DEBUG_INFO_BTF" : "build it with -g");
    return true;
}

static struct types *index_types(struct kernel_image *kernel, struct span raw, struct error *err)
{
    const struct span index = cached(kernel, "types");
    struct types *types = types_from_indexed_btf(raw, index, err);
    if (types && types_index_bytes(types).data != index.data)
        store(kernel, "types", types_index_bytes(types));
    return types;
}

static struct types *make_types(struct kernel_image *kernel, struct error *err)
{
    struct span raw = elf_section_contents(&kernel->elf, ".BTF");
    if (!raw.size)
        raw = cached(kernel, "btf");
    if (raw.size)
        return index_types(kernel, raw, err);

    struct debug_source source;
    if (!find_dwarf(kernel, &source, err) || !debuginfo_to_btf(source, &raw, err))
        return NULL;
    store(kernel, "btf", raw);
    struct types *types = index_types(kernel, raw, err);
    free((void *)raw.data);
    return types;
}

struct types *kernel_types(struct kernel_image *kernel, struct error *err)
{
    if (!kernel->types && !kernel->types_error) {
        kernel->types_error = ARENA_NEW(&kernel->strings, struct error);
        kernel->types = make_types(kernel, kernel->types_error);
        error_format_prefix(kernel->types_error, "no types for kernel image %s", kernel->info.path);
    }
    if (!kernel->types)
        *err = *kernel->types_error;
    return kernel->types;
}

static struct symtab *make_inlined_copies(struct kernel_image *kernel)
{
    struct debug_source source;
    struct error none;
    return find_dwarf(kernel, &source, &none) ? debuginfo_inlined_copies(source) : NULL;
}

const struct symtab *kernel_inlined_copies(struct kernel_image *kernel)
{
    if (!kernel->looked_for_inlined_copies)
        kernel->inlined_copies = cached_symtab(kernel, "inlined", make_inlined_copies);
    kernel->looked_for_inlined_copies = true;
    return kernel->inlined_copies;
}

static struct symtab *make_source_index(struct kernel_image *kernel)
{
    return source_index_files(kernel_debug_file(kernel));
}

struct source_file *kernel_source(struct kernel_image *kernel, bool for_search)
{
    struct debug_source source;
    struct error none;
    if (!kernel->looked_for_source && find_dwarf(kernel, &source, &none))
        kernel->source = source_open(source, &kernel->elf, &none);
    kernel->looked_for_source = true;
    if (kernel->source && for_search && !kernel->source_index) {
        kernel->source_index = cached_symtab(kernel, "sources", make_source_index);
        source_use_index(kernel->source, kernel->source_index);
    }
    return kernel->source;
}

struct debug_source kernel_debug_file(struct kernel_image *kernel)
{
    const bool is_plain_elf = kernel->file.is_plain && !kernel->info.setup_header.size;
    struct debug_source source = {is_plain_elf ? kernel->info.path : NULL, .bytes = kernel->info.elf};
    struct error none;
    find_dwarf(kernel, &source, &none);
    return source;
}

const struct orc_table *kernel_orc(struct kernel_image *kernel)
{
    if (kernel->orc.entries.size)
        return &kernel->orc;
    const struct elf_section *ips = elf_section_named(&kernel->elf, ".orc_unwind_ip");
    const struct span entries = elf_section_contents(&kernel->elf, ".orc_unwind");
    if (!ips || !entries.size)
        return NULL;
    kernel->orc = (struct orc_table){ips->contents, ips->address, entries, orc_detect_format(entries)};
    kernel->sorted_orc = orc_sort(&kernel->orc);
    return &kernel->orc;
}
