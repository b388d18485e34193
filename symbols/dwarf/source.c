#include "symbols/dwarf/source.h"

#include <fnmatch.h>

#include "symbols/dwarf/eh_frame.h"
#include "symbols/dwarf/reader.h"

#define MAX_NESTING 64
/* libdw keeps the lines of every unit that it has read, and a kernel's would take a gigabyte. */
#define UNITS_AT_ONCE 256

struct source_file *source_open(struct debug_source source, const struct elf_file *code, struct error *err)
{
    struct dwarf *const dwarf = die_reader_open(source, err);
    if (!dwarf)
        return NULL;
    struct source_file *const file = must_malloc(sizeof *file);
    *file = (struct source_file){.dwarf = dwarf, .code = code};
    return file;
}

void source_close(struct source_file *file)
{
    struct error unused;
    if (!file)
        return;
    MAP_FOREACH (entry, &file->types)
        types_free(((struct converted_type *)entry->value)->types);
    map_free(&file->types);
    map_free(&file->places);
    VEC_FREE(&file->ranges);
    eh_frame_free(file->frames);
    arena_free(&file->arena);
    die_reader_close(file->dwarf, &unused);
    free(file);
}

/* ---- Units and scopes ---- */

static bool next_unit(Dwarf *debug, Dwarf_Off *offset, Dwarf_Die *unit)
{
    const Dwarf_Off start = *offset;
    size_t header_size;
    return dwarf_nextcu(debug, start, offset, &header_size, NULL, NULL, NULL) == 0 &&
           dwarf_offdie(debug, start + header_size, unit);
}

static const char *string_of(Dwarf_Die *die, uint32_t name)
{
    Dwarf_Attribute value;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &value));
}

static uint64_t number_of(Dwarf_Die *die, uint32_t name)
{
    Dwarf_Attribute value;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &value), &number) == 0 ? number : 0;
}

static int compare_ranges(const void *a, const void *b)
{
    const uint64_t first = ((const struct unit_range *)a)->start, second = ((const struct unit_range *)b)->start;
    return (first > second) - (first < second);
}

/* Clang writes no .debug_aranges. The linker leaves code that it has dropped at 0 or 1. */
static void read_ranges(struct source_file *file)
{
    Dwarf_Die unit;
    Dwarf_Addr base, start, end;
    for (Dwarf_Off offset = 0; next_unit(file->dwarf->debug, &offset, &unit);)
        for (ptrdiff_t at = 0; (at = dwarf_ranges(&unit, at, &base, &start, &end)) > 0;)
            if (start > 1 && start < end)
                VEC_PUSH(&file->ranges, (struct unit_range){start, end, dwarf_dieoffset(&unit)});
    VEC_PUSH(&file->ranges, (struct unit_range){0});
    VEC_SORT(&file->ranges, compare_ranges);
}

static bool unit_at(struct source_file *file, uint64_t address, Dwarf_Die *unit)
{
    if (!file->ranges.count)
        read_ranges(file);
    size_t low = 0;
    for (size_t high = file->ranges.count; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        *(file->ranges.items[middle].start <= address ? &low : &high) = middle;
    }
    if (address >= file->ranges.items[low].end || !dwarf_offdie(file->dwarf->debug, file->ranges.items[low].unit, unit))
        return false;
    die_complete_unit(file->dwarf, unit);
    return true;
}

static bool may_hold_functions(Dwarf_Die *die)
{
    const int tag = dwarf_tag(die);
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type || tag == DW_TAG_subprogram ||
           tag == DW_TAG_structure_type;
}

static bool find_scope(Dwarf_Die *parent, uint64_t address, uint32_t depth, Dwarf_Die *found)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        if ((is_function_entry(&child) || dwarf_tag(&child) == DW_TAG_lexical_block) &&
            dwarf_haspc(&child, address) > 0 && die_entry_of(&child)) {
            *found = child;
            return true;
        }
        if (depth < MAX_NESTING && may_hold_functions(&child) && find_scope(&child, address, depth + 1, found))
            return true;
    }
    return false;
}

bool source_scopes_at(struct source_file *file, uint64_t address, struct scopes *scopes)
{
    Dwarf_Die *const items = scopes->items;
    scopes->count = unit_at(file, address, items);
    while (scopes->count && scopes->count < MAX_SCOPES &&
           find_scope(&items[scopes->count - 1], address, scopes->count > 1 ? MAX_NESTING : 0, &items[scopes->count]))
        scopes->count++;
    return scopes->count > 1;
}

/* ---- Places ---- */

static const char *shown_path(Dwarf_Die *unit, const char *path)
{
    const char *const folder = string_of(unit, DW_AT_comp_dir);
    if (path && folder && *folder && starts_with(path, folder) && path[strlen(folder)] == '/')
        path += strlen(folder) + 1;
    while (path && starts_with(path, "./"))
        path += 2;
    return path;
}

/* dwarf_decl_file takes the index 0 for none, but in DWARF 5 that is the unit's own file. */
static const char *file_named_by(Dwarf_Die *entry, uint32_t name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    return dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &index) == 0 &&
                   dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) &&
                   dwarf_getsrcfiles(&unit, &files, NULL) == 0
               ? dwarf_filesrc(files, index, NULL, NULL)
               : NULL;
}

static const char *path_of_call(Dwarf_Die *unit, Dwarf_Die *copy)
{
    return shown_path(unit, file_named_by(copy, DW_AT_call_file));
}

static struct source_place find_place(struct source_file *file, uint64_t address)
{
    struct scopes scopes;
    struct source_frame frames[MAX_SCOPES];
    size_t depth = 0;
    int line = 0;
    source_scopes_at(file, address, &scopes);
    Dwarf_Die *const unit = scopes.items;
    Dwarf_Line *const row = scopes.count ? dwarf_getsrc_die(unit, address) : NULL;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct source_place){0};

    frames[0] = (struct source_frame){.path = shown_path(unit, dwarf_linesrc(row, NULL, NULL)), .line = line};
    for (Dwarf_Die *scope = unit + scopes.count - 1; scope > unit; scope--) {
        if (is_function_entry(scope))
            frames[depth].function = string_of(scope, DW_AT_name);
        if (dwarf_tag(scope) == DW_TAG_inlined_subroutine)
            frames[++depth] =
                (struct source_frame){.path = path_of_call(unit, scope), .line = number_of(scope, DW_AT_call_line)};
    }
    depth++;
    return (struct source_place){arena_memdup(&file->arena, frames, depth * sizeof *frames), depth};
}

struct source_place source_place_at(struct source_file *file, uint64_t address)
{
    struct source_place *place = map_get(&file->places, address);
    if (!place) {
        place = ARENA_NEW(&file->arena, struct source_place);
        *place = find_place(file, address);
        map_put(&file->places, address, place);
    }
    return *place;
}

/* ---- Statements ---- */

struct statement {
    uint64_t address;
    const char *full_path; /* one pointer for each file of a unit */
    uint32_t line;
    bool ends_prologue;
};

struct statement_walk {
    Dwarf_Lines *rows;
    size_t count, next;
};

static struct statement_walk statements_of(Dwarf_Die *unit)
{
    struct statement_walk walk = {0};
    if (dwarf_getsrclines(unit, &walk.rows, &walk.count) != 0)
        walk.count = 0;
    return walk;
}

/* They come in the order of their addresses. */
static bool next_statement(struct statement_walk *walk, struct statement *out)
{
    while (walk->next < walk->count) {
        Dwarf_Line *const row = dwarf_onesrcline(walk->rows, walk->next++);
        bool begins = false, ends = true;
        int line = 0;
        dwarf_linebeginstatement(row, &begins);
        dwarf_lineendsequence(row, &ends);
        dwarf_lineno(row, &line);
        dwarf_lineaddr(row, &out->address);
        dwarf_lineprologueend(row, &out->ends_prologue);
        out->line = line;
        if (begins && !ends && line && (out->full_path = dwarf_linesrc(row, NULL, NULL)))
            return true;
    }
    return false;
}

/* GCC marks where each statement begins when it optimizes. */
static bool marks_statements(Dwarf_Die *unit)
{
    const char *const producer = string_of(unit, DW_AT_producer) ?: "";
    const char *level = NULL;
    for (const char *at = producer; (at = strstr(at, " -O")); at++)
        level = at + strlen(" -O");
    return starts_with(producer, "GNU ") && level && *level != '0';
}

/* Without a mark from the compiler, it is where the second statement starts. */
uint64_t source_prologue_end(Dwarf_Die *unit, Dwarf_Die *function)
{
    const uint64_t entry = die_entry_of(function);
    uint64_t second = 0;
    struct statement statement;
    for (struct statement_walk walk = statements_of(unit); next_statement(&walk, &statement);) {
        if (statement.address < entry)
            continue;
        if (dwarf_haspc(function, statement.address) <= 0)
            break;
        if (statement.ends_prologue)
            return statement.address;
        second = second ?: statement.address > entry ? statement.address : 0;
    }
    return second ?: entry;
}

/* ---- Files ---- */

static const char *last_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

bool source_path_ends_in(const char *path, const char *pattern)
{
    for (; fnmatch(pattern, path, 0) != 0; path++)
        if (!(path = strchr(path, '/')))
            return false;
    return true;
}

static void index_unit(Dwarf_Die *unit, struct symtab_builder *builder)
{
    struct map seen = {0};
    struct statement statement;
    for (struct statement_walk walk = statements_of(unit); next_statement(&walk, &statement);) {
        if (!map_get(&seen, (uintptr_t)statement.full_path))
            symtab_add(builder, last_name(statement.full_path), dwarf_dieoffset(unit), 0, 'A');
        map_put(&seen, (uintptr_t)statement.full_path, unit);
    }
    map_free(&seen);
}

struct symtab *source_index_files(struct debug_source source)
{
    struct symtab_builder builder = {0};
    struct error unused;
    Dwarf_Off offset = 0;
    for (size_t count = UNITS_AT_ONCE; count == UNITS_AT_ONCE;) {
        struct dwarf *const dwarf = die_reader_open(source, &unused);
        Dwarf_Die unit;
        for (count = 0; dwarf && count < UNITS_AT_ONCE && next_unit(dwarf->debug, &offset, &unit); count++)
            index_unit(&unit, &builder);
        if (dwarf)
            die_reader_close(dwarf, &unused);
    }
    return symtab_build(&builder);
}

void source_use_index(struct source_file *file, const struct symtab *index)
{
    file->file_index = index;
}

struct unit_walk {
    struct source_file *file;
    const char *name; /* a pattern for a file's last name */
    uint32_t next_symbol;
    Dwarf_Off offset;
};

static bool next_unit_with_file(struct unit_walk *walk, Dwarf_Die *unit)
{
    const struct symtab *const index = walk->file->file_index;
    if (!index) {
        if (!next_unit(walk->file->dwarf->debug, &walk->offset, unit))
            return false;
        die_complete_unit(walk->file->dwarf, unit);
        return true;
    }
    while (walk->next_symbol < symtab_count(index)) {
        const struct symbol symbol = symtab_get(index, walk->next_symbol++);
        if (symbol.address != walk->offset && fnmatch(walk->name, symbol.name, 0) == 0)
            return dwarf_offdie(walk->file->dwarf->debug, walk->offset = symbol.address, unit);
    }
    return false;
}

void source_visit_lines(struct source_file *file, const char *pattern, source_line_fn *visit, void *context)
{
    Dwarf_Die unit, owner;
    struct statement statement;
    for (struct unit_walk units = {file, .name = last_name(pattern)}; next_unit_with_file(&units, &unit);) {
        const char *tried = NULL, *fitting = NULL;
        for (struct statement_walk walk = statements_of(&unit); next_statement(&walk, &statement);) {
            if (statement.full_path != tried) {
                tried = statement.full_path;
                fitting = source_path_ends_in(tried, pattern) ? shown_path(&unit, tried) : NULL;
            }
            if (fitting && unit_at(file, statement.address, &owner))
                visit(context, fitting, statement.line);
        }
    }
}

/* ---- Occurrences ---- */

struct line_search {
    struct source_file *file;
    Dwarf_Die unit;
    const char *path;
    uint32_t line;
    uint32_t first, limit; /* the lines of the function that has it */
};

static bool is_in_file(struct line_search *search, const char *full_path)
{
    return full_path && ends_with(full_path, search->path) && streq(shown_path(&search->unit, full_path), search->path);
}

static void bound_by(struct line_search *search, Dwarf_Die *function)
{
    const uint32_t line = number_of(function, DW_AT_decl_line);
    if (line <= search->first || line >= search->limit || !is_in_file(search, file_named_by(function, DW_AT_decl_file)))
        return;
    *(line <= search->line ? &search->first : &search->limit) = line;
}

/* DWARF does not say where a function's source ends, so it is taken to reach to the next one. */
static void find_bounds(struct line_search *search, Dwarf_Die *parent, uint32_t depth)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        if (is_function_entry(&child) && !dwarf_hasattr(&child, DW_AT_declaration))
            bound_by(search, &child);
        if (depth < MAX_NESTING &&
            (may_hold_functions(&child) || is_function_entry(&child) || dwarf_tag(&child) == DW_TAG_lexical_block))
            find_bounds(search, &child, depth + 1);
    }
}

Dwarf_Die *source_function_declared_at(struct scopes *scopes, uint32_t line)
{
    for (Dwarf_Die *scope = scopes->items + scopes->count - 1; scope > scopes->items; scope--)
        if (is_function_entry(scope) && number_of(scope, DW_AT_decl_line) == line)
            return scope;
    return NULL;
}

/* Unoptimized code has its parameters in their places only after its prologue. */
static void gather_marks(struct line_search *search, Dwarf_Die *function, struct source_occurrence *found)
{
    struct statement statement;
    struct scopes scopes;
    for (struct statement_walk walk = statements_of(&search->unit); next_statement(&walk, &statement);) {
        if (statement.line < search->first || statement.line >= search->limit ||
            !is_in_file(search, statement.full_path) || dwarf_haspc(function, statement.address) <= 0)
            continue;
        struct source_mark mark = {statement.address, 0};
        if (statement.line == search->line && source_scopes_at(search->file, mark.address, &scopes))
            mark.copy = dwarf_dieoffset(source_function_declared_at(&scopes, search->first) ?: function);
        if (!found->is_exact && mark.address == found->entry)
            mark.address = source_prologue_end(&search->unit, function);
        VEC_PUSH(&found->marks, mark);
    }
}

static void visit_function(struct line_search *search, Dwarf_Die *function, source_occurrence_fn *visit, void *context)
{
    struct source_occurrence found = {
        .entry = die_entry_of(function), .function_line = search->first, .is_exact = marks_statements(&search->unit)};
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;)
        VEC_PUSH(&found.ranges, (struct source_range){start, end});
    gather_marks(search, function, &found);
    visit(context, &found);
    VEC_FREE(&found.ranges);
    VEC_FREE(&found.marks);
}

static void visit_in_unit(struct line_search *search, source_occurrence_fn *visit, void *context)
{
    struct map visited = {0};
    struct statement statement;
    struct scopes scopes;
    for (struct statement_walk walk = statements_of(&search->unit); next_statement(&walk, &statement);) {
        if (statement.line != search->line || !is_in_file(search, statement.full_path) ||
            (!source_scopes_at(search->file, statement.address, &scopes) && !scopes.count))
            continue;
        if (scopes.count == 1) {
            struct source_mark mark = {statement.address, 1};
            visit(context, &(struct source_occurrence){.marks = {&mark, 1, 1}});
            continue;
        }
        if (!visited.count)
            find_bounds(search, &search->unit, 0);
        if (!map_get(&visited, dwarf_dieoffset(&scopes.items[1])))
            visit_function(search, &scopes.items[1], visit, context);
        map_put(&visited, dwarf_dieoffset(&scopes.items[1]), search);
    }
    map_free(&visited);
}

void source_visit_occurrences(struct source_file *file, const char *path, uint32_t line, source_occurrence_fn *visit,
                              void *context)
{
    Dwarf_Die unit;
    for (struct unit_walk units = {file, .name = last_name(path)}; next_unit_with_file(&units, &unit);)
        visit_in_unit(&(struct line_search){file, unit, path, line, 0, UINT32_MAX}, visit, context);
}
