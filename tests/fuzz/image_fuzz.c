/*
 * Kernel images and user programs. The first byte picks a sound file: a digit for a kernel with that layout of
 * kallsyms, z for a bzImage, p for a library. The rest changes it, four bytes at a time: how, where, and a value.
 * Any other first byte makes the input the file itself. DWARF is parsed by libdw, and is left out.
 */
#include <elf.h>
#include <unistd.h>

#include "symbols/dwarf/eh_frame.h"
#include "symbols/elf/demangle.h"
#include "symbols/elf/stapsdt.h"
#include "symbols/kernel/kernel.h"
#include "tests/unit/symbols/specimen.h"

#define MAX_VISITED 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct text *sound_file(uint8_t letter)
{
    static struct text kernels[KALLSYMS_LAYOUT_COUNT], bzimage, library;
    if (!library.length) {
        for (enum kallsyms_layout layout = 0; layout < KALLSYMS_LAYOUT_COUNT; layout++)
            kernels[layout] = specimen_kernel(layout);
        bzimage = specimen_bzimage(&kernels[KALLSYMS_REORDERED], "lz4 -lq");
        library = compiled("gcc -shared -nostdlib -Wl,-z,noseparate-code,-z,norelro,-soname,library.so", "library.s");
    }
    if (letter >= '0' && letter < '0' + KALLSYMS_LAYOUT_COUNT)
        return &kernels[letter - '0'];
    return letter == 'z' ? &bzimage : letter == 'p' ? &library : NULL;
}

static void change(uint8_t *file, size_t *size, const uint8_t edit[4])
{
    const size_t offset = load_u16(edit + 1) % *size;
    switch (edit[0]) {
    case 't': *size = offset + 1; break;
    case '4':
    case '8': memset(file + offset, edit[3], MIN(*size - offset, edit[0] - (size_t)'0')); break;
    case '+': file[offset] += edit[3]; break;
    default: file[offset] = edit[3];
    }
}

static void read_types(const struct types *types)
{
    struct type_member member;
    int64_t value;
    types_find_enumerator(types, "RUNNING", &value);
    types_find_next(types, types_find(types, "function_1", BTF_KIND_FUNC));
    for (uint32_t id = 0; id < MIN(btf__type_cnt(types_btf(types)), MAX_VISITED); id++) {
        free(types_spell(types, id));
        types_size(types, id);
        const char *name = btf__name_by_offset(types_btf(types), btf__type_by_id(types_btf(types), id)->name_off);
        types_struct_member(types, name, "next", &member);
        types_struct_member(types, name, "flag.pid", &member);
    }
}

static bool load_anything(__attribute__((unused)) void *context, uint64_t address, uint64_t *value)
{
    *value = ~address;
    return address % 16 != 1;
}

static void read_symbols(const struct symtab *symbols, const struct orc_table *orc, const struct eh_frame *frames)
{
    for (uint32_t i = 0; i < MIN(symtab_count(symbols), MAX_VISITED); i++) {
        struct symbol symbol = symtab_get(symbols, i), found;
        if (!symtab_find(symbols, symbol.name, &found))
            abort();
        free(demangle_name(symbol.name, true));
        symtab_at(symbols, symbol.address + i, &found);

        struct orc_rule rule;
        struct cfi_row row;
        uint64_t registers[CFI_REGISTER_COUNT] = {0};
        if (orc)
            orc_find(orc, symbol.address, &rule);
        for (uint64_t offset = 0; frames && offset < 8; offset++)
            if (eh_frame_row(frames, symbol.address + offset, &row))
                cfi_step(&row, registers, load_anything, NULL);
    }
}

static void read_as_kernel(struct span bytes)
{
    struct error err;
    const struct memory_path file = memory_path_of(bytes);
    struct kernel_image *kernel = kernel_open(file.path, NULL, &err);
    close(file.fd);
    if (!kernel)
        return;
    kernel_set_slide(kernel, 2 * MIB);
    const struct symtab *symbols = kernel_symbols(kernel, &err);
    if (symbols)
        read_symbols(symbols, kernel_orc(kernel), NULL);
    if (elf_section_contents(kernel_elf(kernel), ".BTF").size && kernel_types(kernel, &err))
        read_types(kernel_types(kernel, &err));
    kernel_close(kernel);
}

static void read_as_program(struct span bytes)
{
    struct error err;
    struct elf_file elf = {0};
    if (elf_file_init(&elf, bytes, &err)) {
        struct symtab *symbols = elf_read_symbols(&elf);
        struct eh_frame *frames = eh_frame_read(&elf);
        if (symbols)
            read_symbols(symbols, NULL, frames);
        free(must_strdup(elf_dynamic_string(&elf, DT_SONAME, 0) ?: ""));
        elf_same_build(&elf, &elf);

        struct span notes = elf_section_contents(&elf, ".note.stapsdt");
        struct stapsdt_argument argument;
        for (struct stapsdt_probe probe; stapsdt_next_probe(&elf, &notes, &probe);)
            while (stapsdt_next_argument(&probe.arguments, symbols, &argument))
                continue;
        eh_frame_free(frames);
        symtab_free(symbols);
    }
    elf_file_free(&elf);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct text *sound = size ? sound_file(data[0]) : NULL;
    struct span file = sound ? span_of(sound) : (struct span){data, size};
    AUTO_FREE uint8_t *copy = must_malloc(file.size ?: 1);
    file.data = memcpy(copy, file.data, file.size);
    for (size_t i = 1; sound && file.size && i + 4 <= size; i += 4)
        change(copy, &file.size, data + i);
    read_as_kernel(file);
    read_as_program(file);
    return 0;
}
