#include "symbols/elf/with_symbols.h"

#include <ctype.h>
#include <elf.h>

#define ADDED_SECTIONS 3

/* Appends the bytes, and sets the section's place to theirs. */
static void add_contents(struct text *out, Elf64_Shdr *section, const struct text *contents)
{
    text_repeat(out, '\0', align_up(out->length, sizeof(uint64_t)) - out->length);
    section->sh_offset = out->length;
    section->sh_size = contents->length;
    text_append(out, contents->data, contents->length);
}

static Elf64_Word add_string(struct text *strings, const char *string)
{
    const size_t offset = strings->length;
    text_append(strings, string, strlen(string) + 1);
    return offset;
}

/* All are given as global, since local ones would have to come first. */
static void make_table(const struct elf_file *elf, const struct symtab *symbols, struct text *table, struct text *names)
{
    text_repeat(table, '\0', sizeof(Elf64_Sym));
    add_string(names, "");
    for (uint32_t i = 0; i < symtab_count(symbols); i++) {
        const struct symbol symbol = symtab_get(symbols, i);
        const struct elf_section *const section =
            toupper(symbol.kind) == 'A' ? NULL : elf_section_at(elf, symbol.address);
        const Elf64_Sym entry = {
            .st_name = add_string(names, symbol.name),
            .st_info = ELF64_ST_INFO(STB_GLOBAL, symbol_is_text(&symbol) ? STT_FUNC : STT_OBJECT),
            .st_shndx = section ? section - elf->sections : SHN_ABS,
            .st_value = symbol.address - (section && section->address ? elf->slide : 0),
            .st_size = symbol.size,
        };
        text_append(table, &entry, sizeof entry);
    }
}

bool elf_with_symbols(const struct elf_file *elf, const struct symtab *symbols, const struct text *frames,
                      struct text *out, struct error *err)
{
    Elf64_Ehdr header = {0};
    if (elf->is_64_bit)
        memcpy(&header, elf->bytes.data, sizeof header);
    const size_t count = header.e_shnum;
    if (count != elf->section_count || header.e_shstrndx >= count || count + ADDED_SECTIONS >= SHN_LORESERVE ||
        !range_within(header.e_shoff, count * sizeof(Elf64_Shdr), elf->bytes.size))
        return error_set(err, "the kernel has no table of 64-bit sections, so it cannot be given symbols");

    AUTO_FREE Elf64_Shdr *sections = must_calloc(count + ADDED_SECTIONS, sizeof *sections);
    AUTO_TEXT struct text table = {0}, names = {0}, section_names = {0}, headers = {0};
    const struct span old_names = elf->sections[header.e_shstrndx].contents;
    memcpy(sections, elf->bytes.data + header.e_shoff, count * sizeof *sections);
    text_append(&section_names, old_names.data, old_names.size);
    sections[count] = (Elf64_Shdr){add_string(&section_names, ".symtab"),
                                   SHT_SYMTAB,
                                   .sh_link = count + 1,
                                   .sh_info = 1,
                                   .sh_addralign = sizeof(uint64_t),
                                   .sh_entsize = sizeof(Elf64_Sym)};
    sections[count + 1] = (Elf64_Shdr){add_string(&section_names, ".strtab"), SHT_STRTAB, .sh_addralign = 1};
    sections[count + 2] = (Elf64_Shdr){add_string(&section_names, ".debug_frame"), SHT_PROGBITS, .sh_addralign = 1};
    make_table(elf, symbols, &table, &names);

    Elf64_Shdr place;
    text_append(out, elf->bytes.data, elf->bytes.size);
    add_contents(out, &sections[count], &table);
    add_contents(out, &sections[count + 1], &names);
    add_contents(out, &sections[count + 2], frames);
    add_contents(out, &sections[header.e_shstrndx], &section_names);
    text_append(&headers, sections, (count + ADDED_SECTIONS) * sizeof *sections);
    add_contents(out, &place, &headers);
    header.e_shoff = place.sh_offset;
    header.e_shnum += ADDED_SECTIONS;
    memcpy(out->data, &header, sizeof header);
    return true;
}
