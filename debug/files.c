/* The files from which gdb takes symbols: the kernel as its program, and modules as its libraries. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "debug/internal.h"
#include "probes/source/placed.h"
#include "symbols/elf/with_symbols.h"
#include "symbols/kernel/module.h"
#include "symbols/kernel/orc_cfi.h"

/* Sections that are not in memory go where no code can be. */
#define NOWHERE UINT64_C(0x8000000000000000)

/* What was packed, or has come out of the guest, is in no file of the host's. gdb opens ours through /proc. */
static const char *name_in_memory(struct debugger *debugger, struct span bytes, struct error *err)
{
    const int fd = file_in_memory(bytes);
    if (fd < 0) {
        error_format(err, "cannot make a file of symbols: %s", strerror(errno));
        return NULL;
    }
    VEC_PUSH(&debugger->file_descriptors, fd);
    return arena_printf(&debugger->arena, "/proc/%d/fd/%d", getpid(), fd);
}

static const char *name_of(struct debugger *debugger, struct debug_source source, struct error *err)
{
    AUTO_FREE char *resolved = source.path ? realpath(source.path, NULL) : NULL;
    return resolved ? arena_strdup(&debugger->arena, resolved) : name_in_memory(debugger, source.bytes, err);
}

static const char *name_kernel(struct debugger *debugger, struct error *err)
{
    struct kernel_image *const kernel = debugger->host.kernel;
    const struct debug_source source = kernel_debug_file(kernel);
    const struct elf_file *const elf = kernel_elf(kernel);
    if (source.bytes.data != elf->bytes.data || elf_section_named(elf, ".symtab"))
        return name_of(debugger, source, err);
    const struct symtab *const symbols = kernel_symbols(kernel, err);
    AUTO_TEXT struct text file = {0}, frames = {0};
    if (kernel_orc(kernel))
        orc_to_debug_frame(kernel_orc(kernel), kernel_slide(kernel), &frames);
    return symbols && elf_with_symbols(elf, symbols, &frames, &file, err)
               ? name_in_memory(debugger, (struct span){(const uint8_t *)file.data, file.length}, err)
               : NULL;
}

const char *files_kernel_name(struct debugger *debugger, struct error *err)
{
    const uint64_t key = (uintptr_t)debugger->host.kernel;
    const char *const name = map_get(&debugger->file_names, key) ?: name_kernel(debugger, err);
    if (name)
        map_put(&debugger->file_names, key, (void *)name);
    return name;
}

struct module_listing {
    struct debugger *debugger;
    struct text *xml;
    uint64_t nowhere;
};

static void list_module(void *context, const struct module_image *image, bool has_init)
{
    struct module_listing *const listing = context;
    struct debugger *const debugger = listing->debugger;
    struct error err;
    const char *const name = map_get(&debugger->file_names, (uintptr_t)image)
                                 ?: name_of(debugger, module_file_debug_file(image->file), &err);
    if (!name) {
        debugger->host.complain(debugger->host.context, err.message);
        return;
    }
    map_put(&debugger->file_names, (uintptr_t)image, (void *)name);

    text_puts(listing->xml, "<library name='");
    for (const char *at = name; *at; at++)
        text_printf(listing->xml, strchr("<&'", *at) ? "&#%d;" : "%c", *at);
    text_puts(listing->xml, "'>");
    VEC_FOREACH (section, &image->sections) {
        const bool is_there = section->address && (has_init || !section->is_init);
        text_printf(listing->xml, "<section address='%#" PRIx64 "'/>", is_there ? section->address : listing->nowhere);
        listing->nowhere += is_there ? 0 : align_up(section->size, VM_PAGE_SIZE);
    }
    text_puts(listing->xml, "</library>");
}

void files_list_modules(struct debugger *debugger, struct text *xml)
{
    text_puts(xml, "<library-list>");
    probes_visit_modules(debugger->host.probes, list_module, &(struct module_listing){debugger, xml, NOWHERE});
    text_puts(xml, "</library-list>");
}

void files_close(struct debugger *debugger)
{
    VEC_FOREACH (fd, &debugger->file_descriptors)
        close(*fd);
    VEC_FREE(&debugger->file_descriptors);
    map_free(&debugger->file_names);
}
