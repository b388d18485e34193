#include "symbols/elf/stubs.h"

#include <elf.h>

#include "base/alloc.h"
#include "base/map.h"

/* A stub starts at a multiple of this, with a jump through a slot or with a few bytes before that. */
#define STUB_ALIGNMENT 8
#define JUMP_OPCODE "\xff\x25"
#define JUMP_SIZE 6

/* Maps each slot that the loader fills with a function's address to that function's name. */
static void note_slots(const struct elf_file *elf, const char *section, struct map *slots)
{
    const struct span relocations = elf_section_contents(elf, section), symbols = elf_section_contents(elf, ".dynsym");
    const struct span names = elf_section_contents(elf, ".dynstr");
    Elf64_Rela each;
    for (size_t at = 0; range_within(at, sizeof each, relocations.size); at += sizeof each) {
        memcpy(&each, relocations.data + at, sizeof each);
        const uint64_t type = ELF64_R_TYPE(each.r_info), symbol = ELF64_R_SYM(each.r_info) * sizeof(Elf64_Sym);
        if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
            range_within(symbol, sizeof(Elf64_Sym), symbols.size))
            map_put(slots, each.r_offset, (void *)elf_string(names, load_u32(symbols.data + symbol)));
    }
}

static void add_stubs(const struct elf_section *section, const struct map *slots, struct symtab_builder *builder)
{
    const struct span code = section->contents;
    for (size_t at = 0; range_within(at, JUMP_SIZE, code.size); at++) {
        const uint64_t slot =
            section->address + at + JUMP_SIZE + (int32_t)load_u32(code.data + at + strlen(JUMP_OPCODE));
        const char *const name =
            memcmp(code.data + at, JUMP_OPCODE, strlen(JUMP_OPCODE)) == 0 ? map_get(slots, slot) : NULL;
        const size_t start = align_down(at, STUB_ALIGNMENT);
        AUTO_FREE char *label = name ? must_asprintf("%s@plt", name) : NULL;
        if (label)
            symtab_add_label(builder, label, section->address + start, MIN(code.size - start, 2 * STUB_ALIGNMENT), 't');
    }
}

struct symtab *stubs_of(const struct elf_file *elf)
{
    struct symtab_builder builder = {0};
    struct map slots = {0};
    note_slots(elf, ".rela.plt", &slots);
    note_slots(elf, ".rela.dyn", &slots);
    for (size_t i = 0; elf->is_64_bit && i < elf->section_count; i++)
        if (starts_with(elf->sections[i].name, ".plt"))
            add_stubs(&elf->sections[i], &slots, &builder);
    map_free(&slots);
    return symtab_build(&builder);
}
