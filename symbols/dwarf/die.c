#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "symbols/cursor.h"
#include "symbols/dwarf/reader.h"

/* A concrete instance, its abstract instance, and that one's declaration, with room to spare. */
#define MAX_ORIGINS 8
/* Marks the offset of an entry in the supplementary file that dwz makes. */
#define IN_SUPPLEMENT (UINT64_C(1) << 62)
/* Above an offset in a .dwo file is that file's number. */
#define PART_SHIFT 40

struct die {
    Dwarf_Die entry;
    struct dwarf *dwarf;
};

/* ---- The file ---- */

static int give_file(__attribute__((unused)) Dwfl_Module *module, void **context,
                     __attribute__((unused)) const char *name, __attribute__((unused)) Dwarf_Addr base,
                     __attribute__((unused)) char **path, __attribute__((unused)) Elf **elf)
{
    return dup(((const struct dwarf *)*context)->fd);
}

static int give_no_other_file(__attribute__((unused)) Dwfl_Module *module, __attribute__((unused)) void **context,
                              __attribute__((unused)) const char *name, __attribute__((unused)) Dwarf_Addr base,
                              __attribute__((unused)) const char *file, __attribute__((unused)) const char *link,
                              __attribute__((unused)) GElf_Word checksum, __attribute__((unused)) char **path)
{
    return -1;
}

static int place_section(__attribute__((unused)) Dwfl_Module *module, void **context,
                         __attribute__((unused)) const char *name, __attribute__((unused)) Dwarf_Addr base,
                         __attribute__((unused)) const char *section, GElf_Word index,
                         __attribute__((unused)) const GElf_Shdr *header, Dwarf_Addr *address)
{
    const struct elf_file *const layout = &((const struct dwarf *)*context)->layout;
    *address = index < layout->section_count ? layout->sections[index].address : 0;
    return 0;
}

/* libdw opens that file by itself, and the name may be the guest's. */
static bool check_supplement(const struct elf_file *elf, struct error *err)
{
    const char *const path = elf_string(elf_section_contents(elf, ".gnu_debugaltlink"), 0);
    const char *const folder = strstr(path, "/.dwz/");
    return !*path ||
           (folder && !strstr(folder, "..") &&
            (starts_with(path, "/usr/lib/debug/.dwz/") || starts_with(path, "../"))) ||
           error_set(err, "its DWARF goes on in a file that is in no .dwz folder");
}

static bool begin(struct dwarf *dwarf, struct debug_source source, struct error *err)
{
    static const Dwfl_Callbacks callbacks = {give_file, give_no_other_file, place_section, NULL};
    if (!elf_file_init(&dwarf->layout, source.bytes, err) ||
        (!source.supplement.size && !check_supplement(&dwarf->layout, err)))
        return false;
    dwarf->fd = source.path ? open(source.path, O_RDONLY | O_CLOEXEC) : file_in_memory(source.bytes);
    if (dwarf->fd < 0)
        return error_errno(err, "cannot open its DWARF");

    void **context;
    Dwarf_Addr bias;
    dwarf->session = dwfl_begin(&callbacks);
    Dwfl_Module *const module = dwarf->session ? dwfl_report_module(dwarf->session, "", 0, UINT64_MAX) : NULL;
    if (module && dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL)) {
        *context = dwarf;
        dwarf->debug = dwfl_module_getdwarf(module, &bias);
    }
    if (!dwarf->debug)
        return error_set(err, "cannot read its DWARF: %s", dwfl_errmsg(-1));
    if (!source.supplement.size)
        return true;
    dwarf->supplement_fd = file_in_memory(source.supplement);
    if (!(dwarf->supplement = dwarf_begin(dwarf->supplement_fd, DWARF_C_READ)))
        return error_set(err, "cannot read the file in which its DWARF goes on: %s", dwarf_errmsg(-1));
    dwarf_setalt(dwarf->debug, dwarf->supplement);
    return true;
}

struct dwarf *die_reader_open(struct debug_source source, struct error *err)
{
    struct dwarf *dwarf = must_calloc(1, sizeof *dwarf);
    dwarf->fd = dwarf->supplement_fd = -1;
    dwarf->source = source;
    if (begin(dwarf, source, err))
        return dwarf;
    die_reader_close(dwarf, err);
    return NULL;
}

bool die_reader_close(struct dwarf *dwarf, struct error *err)
{
    const bool ok = !dwarf->failed;
    if (!ok)
        *err = dwarf->error;
    dwfl_end(dwarf->session);
    dwarf_end(dwarf->supplement);
    file_close_indirect(&dwarf->supplement_fd);
    VEC_FREE(&dwarf->parts);
    map_free(&dwarf->part_numbers);
    elf_file_free(&dwarf->layout);
    file_close_indirect(&dwarf->fd);
    free(dwarf);
    return ok;
}

/* ---- Split DWARF ---- */

/* libdw looks beside the file and in the compiler's folder, and the names may be the guest's. */
static bool may_look_for_part(const struct debug_source *source, Dwarf_Die *unit)
{
    Dwarf_Attribute value;
    const char *const name =
        dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &value) ?: dwarf_attr(unit, DW_AT_GNU_dwo_name, &value));
    const char *const compiled_in = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &value)) ?: "";
    AUTO_FREE char *own =
        source->path ? must_strndup(source->path, basename(source->path) - source->path) : must_strdup("/");
    AUTO_FREE char *nested = must_asprintf("%s%s", *compiled_in == '/' ? "" : own, compiled_in);
    const char *const folders[] = {own, nested};
    for (size_t i = 0; name && source->may_open && i < ARRAY_LEN(folders); i++) {
        AUTO_FREE char *path = must_asprintf("%s/%s", *name == '/' ? "" : folders[i], name);
        if (access(path, F_OK) == 0 && !source->may_open(source->context, path))
            return false;
    }
    return name && source->may_open;
}

void die_complete_unit(struct dwarf *dwarf, Dwarf_Die *unit)
{
    uint8_t kind;
    Dwarf_Die whole;
    if (dwarf_cu_info(unit->cu, NULL, &kind, NULL, NULL, NULL, NULL, NULL) != 0 || kind != DW_UT_skeleton ||
        !may_look_for_part(&dwarf->source, unit) ||
        dwarf_cu_info(unit->cu, NULL, NULL, NULL, &whole, NULL, NULL, NULL) != 0 || !whole.cu)
        return;
    Dwarf *const part = dwarf_cu_getdwarf(whole.cu);
    if (!map_get(&dwarf->part_numbers, (uintptr_t)part)) {
        VEC_PUSH(&dwarf->parts, part);
        map_put(&dwarf->part_numbers, (uintptr_t)part, (void *)dwarf->parts.count);
    }
    *unit = whole;
}

/* ---- Entries ---- */

/* `status` is libdw's: 0 for success, 1 if there is none, and -1 for damage. */
static struct die *kept(struct dwarf *dwarf, int status, const Dwarf_Die *entry)
{
    if (status < 0 && !dwarf->failed)
        error_format(&dwarf->error, "cannot read its DWARF: %s", dwarf_errmsg(-1));
    dwarf->failed |= status < 0;
    if (status != 0)
        return NULL;
    struct die *const die = must_malloc(sizeof *die);
    *die = (struct die){*entry, dwarf};
    return die;
}

struct die *die_next_unit(struct dwarf *dwarf)
{
    const Dwarf_Off offset = dwarf->next_unit;
    size_t header_size;
    const int status =
        dwarf->failed ? 1 : dwarf_nextcu(dwarf->debug, offset, &dwarf->next_unit, &header_size, NULL, NULL, NULL);
    struct die *const unit = status ? kept(dwarf, status, NULL) : die_at(dwarf, offset + header_size);
    if (unit)
        die_complete_unit(dwarf, &unit->entry);
    return unit;
}

struct die *die_at(struct dwarf *dwarf, uint64_t offset)
{
    const uint64_t part = (offset & ~IN_SUPPLEMENT) >> PART_SHIFT;
    Dwarf *const file = offset & IN_SUPPLEMENT          ? dwarf_getalt(dwarf->debug)
                        : part - 1 < dwarf->parts.count ? dwarf->parts.items[part - 1]
                                                        : dwarf->debug;
    Dwarf_Die entry;
    return offset && file
               ? kept(dwarf, dwarf_offdie(file, offset % (UINT64_C(1) << PART_SHIFT), &entry) ? 0 : -1, &entry)
               : NULL;
}

struct die *die_child(struct die *parent)
{
    Dwarf_Die child;
    return kept(parent->dwarf, dwarf_child(&parent->entry, &child), &child);
}

struct die *die_next(struct dwarf *dwarf, struct die *die)
{
    const int status = dwarf_siblingof(&die->entry, &die->entry);
    if (status == 0)
        return die;
    free(die);
    return kept(dwarf, status, NULL);
}

void die_free(struct die *const *die)
{
    free(*die);
}

uint32_t die_tag(struct die *die)
{
    return dwarf_tag(&die->entry);
}

uint64_t die_offset_of(const struct dwarf *dwarf, Dwarf_Die *entry)
{
    const Dwarf *const file = dwarf_cu_getdwarf(entry->cu);
    if (file == dwarf->debug)
        return dwarf_dieoffset(entry);
    return dwarf_dieoffset(entry) |
           ((uintptr_t)map_get(&dwarf->part_numbers, (uintptr_t)file) << PART_SHIFT ?: IN_SUPPLEMENT);
}

uint64_t die_offset(struct die *die)
{
    return die_offset_of(die->dwarf, &die->entry);
}

/* ---- Attributes ---- */

bool die_has(struct die *die, uint32_t attribute)
{
    return dwarf_hasattr(&die->entry, attribute);
}

const char *die_string(struct die *die, uint32_t attribute)
{
    Dwarf_Attribute value;
    return dwarf_formstring(dwarf_attr(&die->entry, attribute, &value));
}

/* DWARF 2 gives a member's offset as an expression that adds it. */
static uint64_t added_constant(Dwarf_Attribute *value)
{
    Dwarf_Block block;
    if (dwarf_formblock(value, &block) != 0)
        return 0;
    struct cursor code = {.rest = {block.data, block.length}};
    return cursor_unsigned(&code, 1) == DW_OP_plus_uconst ? cursor_uleb(&code) : 0;
}

uint64_t die_number(struct die *die, uint32_t attribute)
{
    Dwarf_Attribute value;
    Dwarf_Sword with_sign;
    Dwarf_Word number;
    bool flag;
    switch (dwarf_whatform(dwarf_attr(&die->entry, attribute, &value))) {
    case DW_FORM_sdata:
    case DW_FORM_implicit_const: return dwarf_formsdata(&value, &with_sign) == 0 ? with_sign : 0;
    case DW_FORM_data1:
    case DW_FORM_data2:
    case DW_FORM_data4:
    case DW_FORM_data8:
    case DW_FORM_udata: return dwarf_formudata(&value, &number) == 0 ? number : 0;
    case DW_FORM_flag: return dwarf_formflag(&value, &flag) == 0 && flag;
    case DW_FORM_block1: return added_constant(&value);
    default: return 0;
    }
}

/* A type unit of DWARF 4 lies in another section, whose offsets would be taken for these. */
uint64_t die_reference(struct die *die, uint32_t attribute)
{
    Dwarf_Attribute value;
    Dwarf_Die target;
    return dwarf_attr(&die->entry, attribute, &value) && value.form != DW_FORM_ref_sig8 &&
                   dwarf_formref_die(&value, &target)
               ? die_offset_of(die->dwarf, &target)
               : 0;
}

uint64_t die_entry_of(Dwarf_Die *entry)
{
    Dwarf_Attribute value;
    Dwarf_Addr address = 0, base, end;
    Dwarf_Word offset = 0;
    if (dwarf_attr(entry, DW_AT_entry_pc, &value) && dwarf_formaddr(&value, &address) == 0)
        return address;
    if (dwarf_ranges(entry, 0, &base, &address, &end) <= 0 && dwarf_lowpc(entry, &address) != 0)
        return 0;
    dwarf_formudata(dwarf_attr(entry, DW_AT_entry_pc, &value), &offset);
    return address ? address + offset : 0;
}

uint64_t die_entry_address(struct die *die)
{
    return die_entry_of(&die->entry);
}

int32_t die_register_at(struct die *die, uint64_t address)
{
    Dwarf_Attribute location;
    Dwarf_Addr base, start, end;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(&die->entry, DW_AT_location, &location))
        return DIE_NO_REGISTER;
    for (ptrdiff_t at = 0; (at = dwarf_getlocations(&location, at, &base, &start, &end, &operations, &count)) > 0;)
        if (count && (start == address || (start == 0 && end == UINT64_MAX)))
            return count == 1 && operations->atom >= DW_OP_reg0 && operations->atom <= DW_OP_reg31
                       ? operations->atom - DW_OP_reg0
                       : DIE_NO_REGISTER;
    return DIE_NO_REGISTER;
}

/* The nearest entry, from the one at `offset` on, that has the attribute. */
static struct die *origin_with(struct dwarf *dwarf, uint64_t offset, uint32_t attribute)
{
    for (int i = 0; i < MAX_ORIGINS; i++) {
        struct die *die = die_at(dwarf, offset);
        if (!die || die_has(die, attribute))
            return die;
        offset = die_reference(die, DW_AT_abstract_origin) ?: die_reference(die, DW_AT_specification);
        die_free(&die);
    }
    return NULL;
}

struct die *die_abstract_instance(struct dwarf *dwarf, struct die *die)
{
    struct die *found = NULL;
    for (int i = 0; i < MAX_ORIGINS; i++) {
        struct die *origin = die_at(dwarf, die_reference(found ?: die, DW_AT_abstract_origin));
        if (!origin)
            break;
        die_free(&found);
        found = origin;
    }
    return found;
}

const char *die_symbol_name(struct dwarf *dwarf, struct die *die)
{
    AUTO_DIE struct die *mangled = origin_with(dwarf, die_offset(die), DW_AT_linkage_name);
    if (mangled)
        return die_string(mangled, DW_AT_linkage_name);
    AUTO_DIE struct die *named = origin_with(dwarf, die_offset(die), DW_AT_name);
    return named ? die_string(named, DW_AT_name) : NULL;
}

uint64_t die_inherited_reference(struct dwarf *dwarf, struct die *die, uint32_t attribute)
{
    AUTO_DIE struct die *origin = origin_with(dwarf, die_offset(die), attribute);
    return origin ? die_reference(origin, attribute) : 0;
}
