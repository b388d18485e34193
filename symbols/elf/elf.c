#include "symbols/elf/elf.h"

#include <ctype.h>
#include <gelf.h>

#include "base/alloc.h"
#include "symbols/cursor.h"
#include "symbols/elf/symtab.h"

/* Where a relocatable file's first section is put, so that no symbol is at 0. */
#define RELOCATABLE_BASE 0x1000

bool elf_has_magic(struct span bytes)
{
    return bytes.size >= SELFMAG && memcmp(bytes.data, ELFMAG, SELFMAG) == 0;
}

const char *elf_string(struct span strings, uint64_t offset)
{
    if (offset >= strings.size || strings.data[strings.size - 1] != '\0')
        return "";
    return (const char *)strings.data + offset;
}

static bool truncated(const struct elf_file *elf, const char *part, struct error *err)
{
    return error_set(err, "truncated ELF file: %s past its end at %zu bytes", part, elf->bytes.size);
}

static bool take_contents(struct elf_file *elf, uint64_t offset, uint64_t size, struct span *contents)
{
    if (size == 0)
        return true;
    if (!range_within(offset, size, elf->bytes.size))
        return false;
    *contents = (struct span){elf->bytes.data + offset, size};
    elf->extent = MAX(elf->extent, offset + size);
    return true;
}

static bool read_segments(struct elf_file *elf, Elf *handle, const GElf_Ehdr *header, struct error *err)
{
    struct span table;
    if (!take_contents(elf, header->e_phoff, header->e_phnum * gelf_fsize(handle, ELF_T_PHDR, 1, EV_CURRENT), &table))
        return truncated(elf, "its program headers lie", err);

    elf->segments = must_calloc(header->e_phnum + 1, sizeof *elf->segments);
    for (int i = 0; i < header->e_phnum; i++) {
        GElf_Phdr raw;
        if (!gelf_getphdr(handle, i, &raw))
            return error_set(err, "damaged ELF file: %s", elf_errmsg(-1));
        struct elf_segment *segment = &elf->segments[elf->segment_count++];
        *segment = (struct elf_segment){
            .type = raw.p_type,
            .flags = raw.p_flags,
            .offset = raw.p_offset,
            .address = raw.p_vaddr,
            .memory_size = raw.p_memsz,
        };
        if (!take_contents(elf, raw.p_offset, raw.p_filesz, &segment->contents))
            return truncated(elf, "a segment lies", err);
    }
    return true;
}

static struct span section_names(struct elf_file *elf, Elf *handle)
{
    size_t index;
    GElf_Shdr raw;
    struct span names = {0};
    if (elf_getshdrstrndx(handle, &index) == 0 && gelf_getshdr(elf_getscn(handle, index), &raw))
        take_contents(elf, raw.sh_offset, raw.sh_size, &names);
    return names;
}

static bool read_sections(struct elf_file *elf, Elf *handle, const GElf_Ehdr *header, struct error *err)
{
    size_t count;
    struct span table;
    if (elf_getshdrnum(handle, &count) != 0 ||
        !take_contents(elf, header->e_shoff, MAX(count, header->e_shnum) * header->e_shentsize, &table))
        return truncated(elf, "its section headers lie", err);

    const struct span names = section_names(elf, handle);
    uint64_t next_address = RELOCATABLE_BASE;
    elf->sections = must_calloc(count + 1, sizeof *elf->sections);
    for (size_t i = 0; i < count; i++) {
        GElf_Shdr raw;
        if (!gelf_getshdr(elf_getscn(handle, i), &raw))
            return error_set(err, "damaged ELF file: %s", elf_errmsg(-1));
        struct elf_section *section = &elf->sections[elf->section_count++];
        *section = (struct elf_section){
            .name = elf_string(names, raw.sh_name),
            .address = raw.sh_addr,
            .size = raw.sh_size,
            .flags = raw.sh_flags,
            .type = raw.sh_type,
            .link = raw.sh_link,
        };
        if (raw.sh_type != SHT_NOBITS && raw.sh_type != SHT_NULL &&
            !take_contents(elf, raw.sh_offset, raw.sh_size, &section->contents))
            return truncated(elf, "a section lies", err);
        if (elf->type == ET_REL && (raw.sh_flags & SHF_ALLOC)) {
            section->address = next_address;
            next_address = align_up(next_address + raw.sh_size + 1, 64);
        }
    }
    return true;
}

static const char *machine_name(uint32_t machine)
{
    switch (machine) {
    case EM_AARCH64: return "arm64";
    case EM_ARM: return "ARM";
    case EM_RISCV: return "RISC-V";
    case EM_PPC64: return "PowerPC";
    case EM_S390: return "s390";
    default: return "another processor";
    }
}

static bool read_headers(struct elf_file *elf, Elf *handle, struct error *err)
{
    GElf_Ehdr header;
    if (!handle || !gelf_getehdr(handle, &header))
        return error_set(err, "damaged or truncated ELF header");
    if ((header.e_machine != EM_X86_64 && header.e_machine != EM_386) || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return error_set(err, "an ELF file for %s, not for x86-64", machine_name(header.e_machine));

    elf->type = header.e_type;
    elf->is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
    elf->entry = header.e_entry;
    return read_segments(elf, handle, &header, err) && read_sections(elf, handle, &header, err);
}

bool elf_file_init(struct elf_file *elf, struct span bytes, struct error *err)
{
    *elf = (struct elf_file){.bytes = bytes};
    if (!elf_has_magic(bytes))
        return error_set(err, "not an ELF file");

    elf_version(EV_CURRENT);
    Elf *handle = elf_memory((char *)bytes.data, bytes.size);
    const bool ok = read_headers(elf, handle, err);
    elf_end(handle);
    if (!ok)
        elf_file_free(elf);
    return ok;
}

void elf_file_free(struct elf_file *elf)
{
    free(elf->sections);
    free(elf->segments);
    *elf = (struct elf_file){0};
}

void elf_set_slide(struct elf_file *elf, uint64_t slide)
{
    for (size_t i = 0; i < elf->section_count; i++)
        if (elf->sections[i].address)
            elf->sections[i].address += slide - elf->slide;
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].address)
            elf->segments[i].address += slide - elf->slide;
    elf->slide = slide;
}

const struct elf_section *elf_section_named(const struct elf_file *elf, const char *name)
{
    for (size_t i = 0; i < elf->section_count; i++)
        if (streq(elf->sections[i].name, name))
            return &elf->sections[i];
    return NULL;
}

struct span elf_section_contents(const struct elf_file *elf, const char *name)
{
    const struct elf_section *section = elf_section_named(elf, name);
    return section ? section->contents : (struct span){0};
}

const struct elf_section *elf_section_at(const struct elf_file *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct elf_section *section = &elf->sections[i];
        if ((section->flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC && address - section->address < section->size)
            return section;
    }
    return NULL;
}

const struct elf_segment *elf_segment_of_type(const struct elf_file *elf, uint32_t type)
{
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].type == type)
            return &elf->segments[i];
    return NULL;
}

static struct span span_from(struct span span, uint64_t offset)
{
    return offset < span.size ? (struct span){span.data + offset, span.size - offset} : (struct span){0};
}

struct span elf_bytes_at(const struct elf_file *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->segment_count; i++) {
        const struct elf_segment *segment = &elf->segments[i];
        if (segment->type == PT_LOAD && address - segment->address < segment->contents.size)
            return span_from(segment->contents, address - segment->address);
    }
    const struct elf_section *section = elf_section_at(elf, address);
    return section ? span_from(section->contents, address - section->address) : (struct span){0};
}

bool elf_next_note(struct span *notes, struct elf_note *note)
{
    Elf64_Nhdr header;
    if (notes->size < sizeof header)
        return false;
    memcpy(&header, notes->data, sizeof header);
    const uint64_t description = sizeof header + align_up(header.n_namesz, 4);
    if (!range_within(description, header.n_descsz, notes->size))
        return false;

    *note = (struct elf_note){
        .owner = elf_string((struct span){notes->data + sizeof header, header.n_namesz}, 0),
        .type = header.n_type,
        .description = {notes->data + description, header.n_descsz},
    };
    *notes = span_from(*notes, description + align_up(header.n_descsz, 4));
    return true;
}

static struct span build_id_in(struct span notes)
{
    for (struct elf_note note; elf_next_note(&notes, &note);)
        if (note.type == NT_GNU_BUILD_ID && streq(note.owner, "GNU"))
            return note.description;
    return (struct span){0};
}

struct span elf_build_id(const struct elf_file *elf)
{
    struct span id = {0};
    for (size_t i = 0; i < elf->section_count && !id.size; i++)
        if (elf->sections[i].type == SHT_NOTE)
            id = build_id_in(elf->sections[i].contents);
    for (size_t i = 0; i < elf->segment_count && !id.size; i++)
        if (elf->segments[i].type == PT_NOTE)
            id = build_id_in(elf->segments[i].contents);
    return id;
}

bool elf_same_build(const struct elf_file *a, const struct elf_file *b)
{
    const struct span id = elf_build_id(a), other = elf_build_id(b);
    return id.size && id.size == other.size && memcmp(id.data, other.data, id.size) == 0;
}

/* ---- Symbols ---- */

static Elf64_Sym load_symbol(const struct elf_file *elf, const uint8_t *raw)
{
    Elf64_Sym wide;
    if (elf->is_64_bit) {
        memcpy(&wide, raw, sizeof wide);
        return wide;
    }
    Elf32_Sym narrow;
    memcpy(&narrow, raw, sizeof narrow);
    return (Elf64_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                       narrow.st_shndx, narrow.st_value, narrow.st_size};
}

static char symbol_kind(const Elf64_Sym *symbol, const struct elf_section *section)
{
    const int type = ELF64_ST_TYPE(symbol->st_info), binding = ELF64_ST_BIND(symbol->st_info);
    const bool text = section ? section->flags & SHF_EXECINSTR : type == STT_FUNC;
    if (type == STT_GNU_IFUNC)
        return 'i';
    if (symbol->st_shndx == SHN_ABS || (section && !section->address && !text))
        return 'A';

    char kind = 'd';
    if (text && type != STT_OBJECT)
        kind = binding == STB_WEAK ? 'w' : 't';
    else if (section && section->type == SHT_NOBITS)
        kind = 'b';
    else if (section && !(section->flags & SHF_WRITE))
        kind = 'r';
    return binding == STB_LOCAL ? kind : (char)toupper(kind);
}

static void add_symbol(struct symtab_builder *builder, const struct elf_file *elf, const Elf64_Sym *symbol,
                       const char *name)
{
    const int type = ELF64_ST_TYPE(symbol->st_info);
    const struct elf_section *section = symbol->st_shndx < elf->section_count ? &elf->sections[symbol->st_shndx] : NULL;
    if (!*name || starts_with(name, ".L") || symbol->st_shndx == SHN_UNDEF || type == STT_FILE || type == STT_SECTION ||
        type == STT_TLS || (section && !(section->flags & SHF_ALLOC)))
        return;

    const char kind = symbol_kind(symbol, section);
    const uint64_t address = symbol->st_value + (elf->type == ET_REL && section ? section->address : 0);
    const bool is_label = !symbol->st_size && strchr("tTwW", kind);
    AUTO_FREE char *unversioned = strchr(name, '@') ? must_strndup(name, strcspn(name, "@")) : NULL;
    const uint64_t rest = section ? section->address + section->size - address : 0;
    if (is_label && rest && rest <= section->size)
        symtab_add_label(builder, unversioned ?: name, address, rest, kind);
    else
        symtab_add(builder, unversioned ?: name, address, is_label ? SYMBOL_SIZE_UNKNOWN : symbol->st_size, kind);
}

static size_t symbol_size(const struct elf_file *elf)
{
    return elf->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static void add_table(struct symtab_builder *builder, const struct elf_file *elf, struct span table, struct span names)
{
    for (size_t offset = 0; range_within(offset, symbol_size(elf), table.size); offset += symbol_size(elf)) {
        const Elf64_Sym symbol = load_symbol(elf, table.data + offset);
        add_symbol(builder, elf, &symbol, elf_string(names, symbol.st_name));
    }
}

static bool find_dynamic(const struct elf_file *elf, int64_t tag, uint32_t skipped, uint64_t *value)
{
    const struct elf_segment *dynamic = elf_segment_of_type(elf, PT_DYNAMIC);
    const size_t word = elf->is_64_bit ? 8 : 4;
    for (struct cursor entries = {.rest = dynamic ? dynamic->contents : (struct span){0}};;) {
        const int64_t found = (int64_t)cursor_signed(&entries, word);
        *value = cursor_unsigned(&entries, word);
        if (found == DT_NULL)
            return false;
        if (found == tag && skipped-- == 0)
            return true;
    }
}

static uint64_t dynamic_value(const struct elf_file *elf, int64_t tag)
{
    uint64_t value;
    return find_dynamic(elf, tag, 0, &value) ? value : 0;
}

static struct span dynamic_strings(const struct elf_file *elf)
{
    const struct span rest = elf_bytes_at(elf, dynamic_value(elf, DT_STRTAB));
    const uint64_t size = dynamic_value(elf, DT_STRSZ);
    return (struct span){rest.data, MIN(rest.size, size)};
}

const char *elf_dynamic_string(const struct elf_file *elf, int64_t tag, uint32_t index)
{
    uint64_t offset;
    return find_dynamic(elf, tag, index, &offset) ? elf_string(dynamic_strings(elf), offset) : NULL;
}

/* Only the hash tables tell how many dynamic symbols there are. GNU's has them end with its last chain. */
static uint64_t dynamic_symbol_count(const struct elf_file *elf)
{
    const uint64_t classic = dynamic_value(elf, DT_HASH), gnu = dynamic_value(elf, DT_GNU_HASH);
    const struct span hash = elf_bytes_at(elf, classic ? classic : gnu);
    if ((!classic && !gnu) || hash.size < 16)
        return 0;
    if (classic)
        return load_u32(hash.data + 4);

    const uint64_t bucket_count = load_u32(hash.data), first_hashed = load_u32(hash.data + 4);
    const uint64_t buckets = 16 + (uint64_t)load_u32(hash.data + 8) * (elf->is_64_bit ? 8 : 4);
    if (!range_within(buckets, 4 * bucket_count, hash.size))
        return 0;
    uint64_t last = first_hashed;
    for (uint64_t i = 0; i < bucket_count; i++)
        last = MAX(last, load_u32(hash.data + buckets + 4 * i));
    for (uint64_t link = buckets + 4 * (bucket_count + last - first_hashed);
         range_within(link, 4, hash.size) && !(load_u32(hash.data + link) & 1); link += 4)
        last++;
    return last + 1;
}

static void add_dynamic_symbols(struct symtab_builder *builder, const struct elf_file *elf)
{
    struct span table = elf_bytes_at(elf, dynamic_value(elf, DT_SYMTAB));
    const uint64_t table_size = dynamic_symbol_count(elf) * symbol_size(elf);
    table.size = MIN(table.size, table_size);
    add_table(builder, elf, table, dynamic_strings(elf));
}

static bool add_section_of_type(struct symtab_builder *builder, const struct elf_file *elf, uint32_t type)
{
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct elf_section *section = &elf->sections[i];
        if (section->type == type && section->link < elf->section_count) {
            add_table(builder, elf, section->contents, elf->sections[section->link].contents);
            return true;
        }
    }
    return false;
}

void elf_add_symbols(const struct elf_file *elf, struct symtab_builder *builder)
{
    add_section_of_type(builder, elf, SHT_SYMTAB);
    if (!add_section_of_type(builder, elf, SHT_DYNSYM))
        add_dynamic_symbols(builder, elf);
}

struct symtab *elf_read_symbols(const struct elf_file *elf)
{
    struct symtab_builder builder = {0};
    elf_add_symbols(elf, &builder);
    return builder.entries.count ? symtab_build(&builder) : NULL;
}
