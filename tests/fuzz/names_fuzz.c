/*
 * What names and unwinds the code of other languages than C. Each input is read as all of these: a perf map, Go's
 * table, a mangled name, generated code with its stack, and a program with stubs and packed symbols.
 */
#include "os/linux/user/debug_files.h"
#include "probes/code/epilogue.h"
#include "symbols/elf/demangle.h"
#include "symbols/elf/go_table.h"
#include "symbols/elf/stubs.h"
#include "symbols/perf_map.h"

#define MAX_VISITED 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_address(const struct perf_map *map, uint64_t address)
{
    AUTO_TEXT struct text name = {0};
    uint64_t start;
    bool is_covered = false;
    VEC_FOREACH (entry, &map->entries)
        is_covered |= entry->start <= address && address < entry->end;
    if (perf_map_find(map, address, &start, &name) != is_covered || start > address || is_covered != (name.length > 0))
        abort();
}

static void read_as_map(struct span bytes)
{
    struct perf_map map = {0};
    perf_map_read(&map, bytes);
    for (size_t i = 0; i < MIN(map.entries.count, MAX_VISITED); i++) {
        check_address(&map, map.entries.items[i].start);
        check_address(&map, map.entries.items[i].end);
    }
    perf_map_free(&map);
}

static void read_go(struct go_table table)
{
    struct go_function function, found;
    uint64_t size;
    for (uint32_t i = 0; i < MIN(table.count, MAX_VISITED); i++) {
        if (!go_function_get(&table, i, &function))
            continue;
        free(must_strdup(function.name));
        go_function_at(&table, function.start + i, &found);
        go_frame_size(&table, &function, function.start + function.size - 1, &size);
    }
}

static size_t read_input(void *context, uint64_t address, void *out, size_t size)
{
    const struct span *const bytes = context;
    size = address < bytes->size ? MIN(size, bytes->size - address) : 0;
    if (size)
        memcpy(out, bytes->data + address, size);
    return size;
}

static void read_as_code(struct span bytes)
{
    struct bare_frame frame = {0, bytes.size / 2, bytes.size / 4 * 3};
    for (uint64_t i = 0, before = frame.sp; i < MAX_VISITED && epilogue_step(&frame, read_input, &bytes); i++) {
        if (frame.sp <= before)
            abort();
        before = frame.sp;
    }
}

static void read_as_program(struct span bytes)
{
    struct error err;
    struct elf_file elf = {0};
    if (elf_file_init(&elf, bytes, &err)) {
        struct symtab_builder builder = {0};
        debug_file_add_packed_symbols(&elf, &builder);
        symtab_free(symtab_build(&builder));
        symtab_free(stubs_of(&elf));
        read_go(go_table_of(&elf));
    }
    elf_file_free(&elf);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct span bytes = {data, size};
    AUTO_FREE char *name = must_strndup((const char *)data, size);
    free(demangle_name(name, true));
    read_as_map(bytes);
    struct elf_section section = {".gopclntab", .contents = bytes};
    read_go(go_table_of(&(struct elf_file){.sections = &section, .section_count = 1}));
    read_as_code(bytes);
    read_as_program(bytes);
    return 0;
}
