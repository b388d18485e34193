/*
 * Programs and libraries. An object is read from the share or the disk that the guest has it from, and else copied out
 * of the guest's page cache. Its tables are made when they are first asked for. Objects, and all that these functions
 * return, last until the end of the run, so that the addresses of a process that is long gone still have names.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "os/linux/user/host_files.h"
#include "symbols/dwarf/eh_frame.h"
#include "symbols/dwarf/source.h"
#include "symbols/elf/go_table.h"

struct objects {
    struct probes *probes;
    const struct probes_config *config;
    const struct vm_config *machine;
    struct arena arena;
    struct map by_identity, by_host_path, by_disk_bytes;
    struct map disk_files; /* of any kind, by identity: a struct span, which is empty if it cannot be read */
    VEC(struct object *) all;
    uint64_t copied_bytes;
};

/* The ways in which a script may name a function. The last two are NULL if they are the same as the first. */
struct function_name {
    const char *symbol;
    const char *full;  /* demangled */
    const char *plain; /* without parameters, and a clone's suffix */
};

struct object {
    struct objects *owner;
    const char *name;      /* its soname, else that of its file */
    const char *file_name; /* without the folder */
    const char *host_path; /* or NULL */
    const char *path;      /* in the guest; or NULL */
    struct span bytes;
    bool bytes_mapped, bytes_on_disk;
    struct elf_file elf;
    uint64_t start, end; /* of its segments, as linked */

    /* A file that is only in the page cache may be there in part. The rest is zeros until more of it is read. */
    bool partial;
    uint64_t cached_page_count;
    uint32_t version;

    struct go_table go;

    /* See debug_files.h. */
    bool looked_for_debug_file;
    struct object *debug_file;

    struct symtab *symbols, *stubs;
    struct function_name *names; /* by the symbol's index */
    VEC(struct symtab *) earlier_symbols;
    struct eh_frame *frames;
    struct types *types;
    const char *why_no_types;
    bool looked_for_source;
    struct source_file *source;
};

void objects_free(struct objects *objects);

/* Each is NULL unless there is such an ELF file. */
struct object *object_of_file(struct objects *objects, const struct mm_view *space, const struct mapped_file *file);
struct object *object_of_vdso(struct objects *objects, const struct mm_view *space);
struct object *object_at_path(struct objects *objects, const char *guest_path);
/* The same for an ELF file that has no code. It may also be one that is only in the guest's memory. */
struct object *object_of_any_file_at(struct objects *objects, const char *guest_path);

/* Reads from a file of any kind: from the page cache, and else from its disk or share. Past its end there are zeros. */
bool objects_read_file(struct objects *objects, const struct mm_view *space, const struct mapped_file *file,
                       uint64_t offset, uint8_t *out, size_t size);

/* Takes what more the guest has read of a partial object. */
void object_refresh(struct object *object, const struct mm_view *space, const struct mapped_file *file);

/* A pattern may leave out any ending that starts with a dot: "libc" is libc.so.6. */
bool object_is_named(const struct object *object, bool is_program, const char *pattern);

const struct symtab *object_symbols(struct object *object);
/* Only for an object that is not partial. */
const struct symtab *object_stubs(struct object *object);
const struct function_name *object_function_name(struct object *object, uint32_t symbol_index);
const struct eh_frame *object_frames(struct object *object);
/* If NULL, `why_no_types` tells the cause. */
struct types *object_types(struct object *object);
/* NULL without DWARF. */
struct source_file *object_source(struct object *object);
