#include "symbols/dwarf/die.h"

#include <fcntl.h>
#include <libdwarf/libdwarf.h>
#include <unistd.h>

#include "base/file.h"
#include "symbols/cursor.h"

/* A concrete instance, its abstract instance, and that one's declaration, with room to spare. */
#define MAX_ORIGINS 8

#ifdef DW_LIBDWARF_VERSION_MAJOR
#define INIT(fd, ...) dwarf_init_b(fd, DW_GROUPNUMBER_ANY, __VA_ARGS__)
#define FINISH(debug) dwarf_finish(debug)
#define FREE_RANGES dwarf_dealloc_ranges
#define FREE_LOCATIONS dwarf_dealloc_loc_head_c
#else
#define INIT(fd, ...) dwarf_init_b(fd, DW_DLC_READ, DW_GROUPNUMBER_ANY, __VA_ARGS__)
#define FINISH(debug) dwarf_finish(debug, NULL)
#define FREE_RANGES dwarf_ranges_dealloc
#define FREE_LOCATIONS dwarf_loc_head_c_dealloc
#endif

struct dwarf {
    int fd;
    Dwarf_Debug debug;
    bool failed;
    struct error error;
};

static void free_attribute(const Dwarf_Attribute *attribute)
{
    if (*attribute)
        dwarf_dealloc_attribute(*attribute);
}

#define AUTO_ATTRIBUTE __attribute__((cleanup(free_attribute)))

static void note_error(Dwarf_Error error, Dwarf_Ptr context)
{
    struct dwarf *dwarf = context;
    if (!dwarf->failed)
        error_format(&dwarf->error, "cannot read its DWARF: %s", dwarf_errmsg(error));
    dwarf->failed = true;
}

struct dwarf *die_reader_open(struct debug_source source, struct error *err)
{
    const int fd = source.path ? open(source.path, O_RDONLY | O_CLOEXEC) : file_in_memory(source.bytes);
    if (fd < 0) {
        error_format_errno(err, "cannot open its DWARF");
        return NULL;
    }
    struct dwarf *dwarf = must_calloc(1, sizeof *dwarf);
    dwarf->fd = fd;
    Dwarf_Error error = NULL;
    const int status = INIT(fd, note_error, dwarf, &dwarf->debug, &error);
    if (status == DW_DLV_OK)
        return dwarf;
    error_format(err, "cannot read its DWARF: %s", status == DW_DLV_ERROR ? dwarf_errmsg(error) : "there is none");
    if (status == DW_DLV_ERROR)
        dwarf_dealloc_error(NULL, error);
    close(fd);
    free(dwarf);
    return NULL;
}

bool die_reader_close(struct dwarf *dwarf, struct error *err)
{
    const bool ok = !dwarf->failed;
    if (!ok)
        *err = dwarf->error;
    FINISH(dwarf->debug);
    close(dwarf->fd);
    free(dwarf);
    return ok;
}

struct die *die_next_unit(struct dwarf *dwarf)
{
    Dwarf_Unsigned next;
    Dwarf_Half type;
    Dwarf_Die unit;
    if (dwarf->failed ||
        dwarf_next_cu_header_d(dwarf->debug, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &next, &type,
                               NULL) != DW_DLV_OK ||
        dwarf_siblingof_b(dwarf->debug, NULL, true, &unit, NULL) != DW_DLV_OK)
        return NULL;
    return (struct die *)unit;
}

struct die *die_at(struct dwarf *dwarf, uint64_t offset)
{
    Dwarf_Die die;
    if (!offset || dwarf->failed || dwarf_offdie_b(dwarf->debug, offset, true, &die, NULL) != DW_DLV_OK)
        return NULL;
    return (struct die *)die;
}

struct die *die_child(struct die *parent)
{
    Dwarf_Die child;
    return dwarf_child((Dwarf_Die)parent, &child, NULL) == DW_DLV_OK ? (struct die *)child : NULL;
}

struct die *die_next(struct dwarf *dwarf, struct die *die)
{
    Dwarf_Die sibling = NULL;
    if (dwarf->failed || dwarf_siblingof_b(dwarf->debug, (Dwarf_Die)die, true, &sibling, NULL) != DW_DLV_OK)
        sibling = NULL;
    struct die *next = (struct die *)sibling;
    if (next && die_offset(next) <= die_offset(die)) {
        die_free(&next);
        next = NULL;
    }
    die_free(&die);
    return next;
}

void die_free(struct die *const *die)
{
    if (*die)
        dwarf_dealloc_die((Dwarf_Die)*die);
}

uint32_t die_tag(struct die *die)
{
    Dwarf_Half tag;
    return dwarf_tag((Dwarf_Die)die, &tag, NULL) == DW_DLV_OK ? tag : 0;
}

uint64_t die_offset(struct die *die)
{
    Dwarf_Off offset;
    return dwarf_dieoffset((Dwarf_Die)die, &offset, NULL) == DW_DLV_OK ? offset : 0;
}

bool die_has(struct die *die, uint32_t attribute)
{
    Dwarf_Bool present;
    return dwarf_hasattr((Dwarf_Die)die, attribute, &present, NULL) == DW_DLV_OK && present;
}

/* Its form is 0 if it is not there. */
static Dwarf_Attribute get(struct die *die, uint32_t name, Dwarf_Half *form)
{
    Dwarf_Attribute attribute;
    *form = 0;
    if (dwarf_attr((Dwarf_Die)die, name, &attribute, NULL) != DW_DLV_OK)
        return NULL;
    dwarf_whatform(attribute, form, NULL);
    return attribute;
}

const char *die_string(struct die *die, uint32_t attribute)
{
    Dwarf_Half form;
    AUTO_ATTRIBUTE Dwarf_Attribute value = get(die, attribute, &form);
    char *string;
    /* Strings and entries in a supplementary file, as dwz makes, are left out. */
    if (!value || form == DW_FORM_GNU_strp_alt || form == DW_FORM_strp_sup)
        return NULL;
    return dwarf_formstring(value, &string, NULL) == DW_DLV_OK ? string : NULL;
}

/* DWARF 2 gives a member's offset as an expression that adds it. */
static uint64_t added_constant(Dwarf_Attribute value)
{
    Dwarf_Block *block;
    if (dwarf_formblock(value, &block, NULL) != DW_DLV_OK)
        return 0;
    struct cursor code = {.rest = {block->bl_data, block->bl_len}};
    return cursor_unsigned(&code, 1) == DW_OP_plus_uconst ? cursor_uleb(&code) : 0;
}

uint64_t die_number(struct die *die, uint32_t attribute)
{
    Dwarf_Half form;
    AUTO_ATTRIBUTE Dwarf_Attribute value = get(die, attribute, &form);
    Dwarf_Signed with_sign;
    Dwarf_Unsigned number;
    switch (form) {
    case DW_FORM_sdata:
    case DW_FORM_implicit_const: return dwarf_formsdata(value, &with_sign, NULL) == DW_DLV_OK ? with_sign : 0;
    case DW_FORM_data1:
    case DW_FORM_data2:
    case DW_FORM_data4:
    case DW_FORM_data8:
    case DW_FORM_udata: return dwarf_formudata(value, &number, NULL) == DW_DLV_OK ? number : 0;
    case DW_FORM_block1: return added_constant(value);
    default: return 0;
    }
}

uint64_t die_reference(struct die *die, uint32_t attribute)
{
    Dwarf_Half form;
    AUTO_ATTRIBUTE Dwarf_Attribute value = get(die, attribute, &form);
    Dwarf_Off offset;
    const bool in_this_file = form >= DW_FORM_ref_addr && form <= DW_FORM_ref_udata;
    return in_this_file && dwarf_global_formref(value, &offset, NULL) == DW_DLV_OK ? offset : 0;
}

static uint64_t address_in(struct die *die, uint32_t attribute)
{
    Dwarf_Half form;
    AUTO_ATTRIBUTE Dwarf_Attribute value = get(die, attribute, &form);
    Dwarf_Addr address;
    const bool is_address =
        form == DW_FORM_addr || form == DW_FORM_addrx || (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
    return is_address && dwarf_formaddr(value, &address, NULL) == DW_DLV_OK ? address : 0;
}

uint64_t die_low_address(struct die *die)
{
    return address_in(die, DW_AT_low_pc);
}

static uint64_t first_in_range_list(Dwarf_Attribute ranges, Dwarf_Half form, uint64_t place)
{
    Dwarf_Rnglists_Head head;
    Dwarf_Unsigned count, unused, start = 0;
    if (dwarf_rnglists_get_rle_head(ranges, form, place, &head, &count, &unused, NULL) != DW_DLV_OK)
        return 0;
    for (Dwarf_Unsigned i = 0; i < count && !start; i++) {
        unsigned length, kind;
        Dwarf_Bool unknown;
        if (dwarf_get_rnglists_entry_fields_a(head, i, &length, &kind, &unused, &unused, &unknown, &start, &unused,
                                              NULL) != DW_DLV_OK ||
            unknown || kind == DW_RLE_base_address || kind == DW_RLE_base_addressx || kind == DW_RLE_end_of_list)
            start = 0;
    }
    dwarf_dealloc_rnglists_head(head);
    return start;
}

static uint64_t first_in_old_ranges(struct dwarf *dwarf, struct die *die, uint64_t place, uint64_t base)
{
    Dwarf_Ranges *ranges;
    Dwarf_Signed count;
    Dwarf_Off real_offset;
    Dwarf_Unsigned size;
    uint64_t start = 0;
    if (dwarf_get_ranges_b(dwarf->debug, place, (Dwarf_Die)die, &real_offset, &ranges, &count, &size, NULL) !=
        DW_DLV_OK)
        return 0;
    for (Dwarf_Signed i = 0; i < count && !start; i++) {
        if (ranges[i].dwr_type == DW_RANGES_ADDRESS_SELECTION)
            base = ranges[i].dwr_addr2;
        else if (ranges[i].dwr_type == DW_RANGES_ENTRY)
            start = base + ranges[i].dwr_addr1;
    }
    FREE_RANGES(dwarf->debug, ranges, count);
    return start;
}

static uint64_t first_range(struct dwarf *dwarf, struct die *die, uint64_t unit_base)
{
    Dwarf_Half form, version, offset_size;
    AUTO_ATTRIBUTE Dwarf_Attribute ranges = get(die, DW_AT_ranges, &form);
    Dwarf_Unsigned place;
    if (!ranges || dwarf_get_version_of_die((Dwarf_Die)die, &version, &offset_size) != DW_DLV_OK ||
        (form == DW_FORM_sec_offset ? dwarf_global_formref : dwarf_formudata)(ranges, &place, NULL) != DW_DLV_OK)
        return 0;
    return version >= 5 ? first_in_range_list(ranges, form, place) : first_in_old_ranges(dwarf, die, place, unit_base);
}

uint64_t die_entry_address(struct dwarf *dwarf, struct die *die, uint64_t unit_base)
{
    const uint64_t entry = address_in(die, DW_AT_entry_pc);
    if (entry)
        return entry;
    const uint64_t base = die_low_address(die) ?: first_range(dwarf, die, unit_base);
    return base ? base + die_number(die, DW_AT_entry_pc) : 0;
}

int32_t die_register_at(struct dwarf *dwarf, struct die *die, uint64_t address)
{
    Dwarf_Half form;
    AUTO_ATTRIBUTE Dwarf_Attribute location = get(die, DW_AT_location, &form);
    Dwarf_Loc_Head_c head;
    Dwarf_Unsigned count = 0;
    int32_t found = DIE_NO_REGISTER;
    /* An expression that libdwarf does not know is no damage. */
    const bool failed = dwarf->failed;
    const bool listed = location && dwarf_get_loclist_c(location, &head, &count, NULL) == DW_DLV_OK;
    for (Dwarf_Unsigned i = 0; listed && i < count; i++) {
        Dwarf_Small kind, source, operation;
        Dwarf_Unsigned start, operations, unused;
        Dwarf_Bool unknown;
        Dwarf_Locdesc_c entry;
        if (dwarf_get_locdesc_entry_d(head, i, &kind, &unused, &unused, &unknown, &start, &unused, &operations, &entry,
                                      &source, &unused, &unused, NULL) != DW_DLV_OK ||
            !operations || (source != DW_LKIND_expression && (unknown || start != address)))
            continue;
        if (operations == 1 &&
            dwarf_get_location_op_value_c(entry, 0, &operation, &unused, &unused, &unused, &unused, NULL) ==
                DW_DLV_OK &&
            operation >= DW_OP_reg0 && operation <= DW_OP_reg31)
            found = operation - DW_OP_reg0;
        break;
    }
    if (listed)
        FREE_LOCATIONS(head);
    dwarf->failed = failed;
    return found;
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
