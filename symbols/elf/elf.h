/* The sections, segments and notes of an x86 ELF file in memory, checked once against its size. */
#pragma once

#include "base/error.h"

struct symtab;
struct symtab_builder;

struct elf_section {
    const char *name;
    uint64_t address; /* with the slide. A relocatable file's sections are laid out one after the other. */
    uint64_t size;
    uint64_t flags; /* SHF_ */
    uint32_t type;  /* SHT_ */
    uint32_t link;
    struct span contents; /* empty for SHT_NOBITS */
};

struct elf_segment {
    uint32_t type;  /* PT_ */
    uint32_t flags; /* PF_ */
    uint64_t offset, address, memory_size;
    struct span contents;
};

struct elf_file {
    struct span bytes;
    size_t extent; /* the end of the last thing that its headers describe */
    uint32_t type; /* ET_ */
    bool is_64_bit;
    uint64_t entry;
    struct elf_section *sections; /* by their index in the file */
    size_t section_count;
    struct elf_segment *segments;
    size_t segment_count;
    uint64_t slide;
};

/* `bytes` must outlive the file. */
bool elf_file_init(struct elf_file *elf, struct span bytes, struct error *err);
void elf_file_free(struct elf_file *elf);
bool elf_has_magic(struct span bytes);

/* Moves every section and segment but those linked at address 0, which hold per-CPU offsets. */
void elf_set_slide(struct elf_file *elf, uint64_t slide);

/* Each of these look-ups returns NULL or an empty span if it finds nothing. */
const struct elf_section *elf_section_named(const struct elf_file *elf, const char *name);
struct span elf_section_contents(const struct elf_file *elf, const char *name);
const struct elf_section *elf_section_at(const struct elf_file *elf, uint64_t address);
const struct elf_segment *elf_segment_of_type(const struct elf_file *elf, uint32_t type);
/* Returns the bytes from `address` to the end of the segment or section that holds it. */
struct span elf_bytes_at(const struct elf_file *elf, uint64_t address);
struct span elf_build_id(const struct elf_file *elf);
/* Returns the string of a dynamic entry, such as a DT_NEEDED. `index` counts the entries that have this tag. */
const char *elf_dynamic_string(const struct elf_file *elf, int64_t tag, uint32_t index);
const char *elf_string(struct span strings, uint64_t offset);

/* Whether both files have a build id, and it is the same. */
bool elf_same_build(const struct elf_file *a, const struct elf_file *b);

struct elf_note {
    const char *owner;
    uint32_t type;
    struct span description;
};

/* Takes the first note off `notes`. */
bool elf_next_note(struct span *notes, struct elf_note *note);

/*
 * Returns the defined symbols of .symtab and .dynsym without the slide, or NULL if there are none. The caller frees the
 * table.
 */
struct symtab *elf_read_symbols(const struct elf_file *elf);
void elf_add_symbols(const struct elf_file *elf, struct symtab_builder *builder);
