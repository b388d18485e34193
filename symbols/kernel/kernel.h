/*
 * A kernel image on the host: a bzImage or an ELF file, perhaps compressed or in a package, and what can be learnt from
 * it without running it.
 *
 * Opening maps the image and no more. Symbols, types and unwind tables are read when they are first asked for, and
 * whatever is slow to make (the unpacked ELF, the indexes, types from DWARF) is kept in the cache. All that these
 * functions return belongs to the image.
 */
#pragma once

#include "base/cache.h"
#include "symbols/dwarf/source.h"
#include "symbols/elf/elf.h"
#include "symbols/elf/symtab.h"
#include "symbols/kernel/orc.h"
#include "symbols/types/types.h"

#define KERNEL_MAX_SIZE (2 * GIB)

struct kernel_image;

struct kernel_info {
    const char *path;
    const char *release;      /* as uname prints it; NULL if it is not Linux */
    const char *banner;       /* "Linux version ...", or NULL */
    struct span elf;          /* unpacked */
    struct span setup_header; /* a bzImage's boot sector and setup code; empty for a bare ELF */
    struct span relocations;  /* the table that follows the ELF in a relocatable bzImage, or empty */
    uint64_t digest;          /* of the image file */
};

/* Without `debuginfo`, a vmlinux of the same build is looked for at the top of the build tree that holds `path`. */
struct kernel_image *kernel_open(const char *path, const char *debuginfo, struct error *err);
/* The same for a bzImage or an ELF file in memory, which outlives it. Messages call it `name`. */
struct kernel_image *kernel_open_bytes(const char *name, struct span bytes, const char *debuginfo, struct error *err);
void kernel_close(struct kernel_image *kernel);

const struct kernel_info *kernel_info(const struct kernel_image *kernel);

/* Moves the addresses of symbols, sections, ORC and inlined copies, also in tables that were handed out before. */
void kernel_set_slide(struct kernel_image *kernel, uint64_t slide);
uint64_t kernel_slide(const struct kernel_image *kernel);
/* For what follows from the image and its debug file alone, wherever it is loaded. */
struct cache_key kernel_cache_key(const struct kernel_image *kernel, const char *kind);
/* Once the guest has its copy, little of the image is read again. */
void kernel_forget_pages(const struct kernel_image *kernel);

/* Returns the unpacked ELF file. Its bytes are as they were before the kernel patched itself. */
const struct elf_file *kernel_elf(const struct kernel_image *kernel);

/*
 * Returns the symbols of the ELF's table or of kallsyms, with those of the debuginfo. An error names the CONFIG_ option
 * to turn on.
 */
const struct symtab *kernel_symbols(struct kernel_image *kernel, struct error *err);
/* Returns the types from BTF, or else from DWARF. An error names the CONFIG_ option to turn on. */
struct types *kernel_types(struct kernel_image *kernel, struct error *err);
/* Returns NULL if the kernel has no ORC tables, and so unwinds by frame pointers. */
const struct orc_table *kernel_orc(struct kernel_image *kernel);

/* Returns a symbol, with no size, at the entry of each inlined copy of a function. Returns NULL without DWARF. */
const struct symtab *kernel_inlined_copies(struct kernel_image *kernel);

/* Returns NULL without DWARF. Its addresses have no slide. `for_search` says that lines will be looked for by file. */
struct source_file *kernel_source(struct kernel_image *kernel, bool for_search);
/* Returns the best ELF file for a debugger: one with DWARF, or else the kernel's own. */
struct debug_source kernel_debug_file(struct kernel_image *kernel);

/* Returns the folder or the package that has the kernel's own modules, or NULL. */
const char *kernel_default_modules(struct kernel_image *kernel);
