/* From code to its source and back, by a file's DWARF. Addresses are as linked, and strings belong to the file. */
#pragma once

#include "symbols/dwarf/debuginfo.h"

struct source_file;

/* `code` is the file that is loaded, which may be another than the one with the DWARF. Both outlive the result. */
struct source_file *source_open(struct debug_source source, const struct elf_file *code, struct error *err);
void source_close(struct source_file *file);

struct source_frame {
    const char *function; /* NULL if the code is in none, as assembly may be */
    const char *path;     /* from the folder in which it was compiled, if it lies there */
    uint32_t line;
};

/* An instruction's line, and then that of each call through which it was inlined. Empty if it has none. */
struct source_place {
    const struct source_frame *frames;
    size_t depth;
};

struct source_place source_place_at(struct source_file *file, uint64_t address);

/* ---- Lines ---- */

/*
 * Returns a table with a symbol for each file that a unit has code from, named without its folder, or NULL. With that
 * table, which must outlive it, a search reads the lines of only those units.
 */
struct symtab *source_index_files(struct debug_source source);
void source_use_index(struct source_file *file, const struct symtab *index);

/* Whether a shell pattern fits the end of a path, from the start of any of its names on. */
bool source_path_ends_in(const char *path, const char *pattern);

typedef void source_line_fn(void *context, const char *path, uint32_t line);

/* Visits the lines at which a statement starts in the files that fit, perhaps more than once. */
void source_visit_lines(struct source_file *file, const char *pattern, source_line_fn *visit, void *context);

/* An instruction at which a statement starts. */
struct source_mark {
    uint64_t address;
    uint64_t copy; /* tells the inlined copies of the line's function apart; 0 if it is another line of that function */
};

struct source_range {
    uint64_t start, end;
};

/* A function's code in which a line occurs. */
struct source_occurrence {
    uint64_t entry;
    VEC(struct source_range) ranges;
    VEC(struct source_mark) marks; /* in order */
    uint32_t function_line;        /* at which the function that has the line is declared */
    /* Each mark is a statement's true start. If not, it may be the rest of one that another has interrupted. */
    bool is_exact;
};

typedef void source_occurrence_fn(void *context, const struct source_occurrence *occurrence);

/* `path` is as source_visit_lines gives it. */
void source_visit_occurrences(struct source_file *file, const char *path, uint32_t line, source_occurrence_fn *visit,
                              void *context);
