#include "symbols/dwarf/traits.h"

#define MAX_QUALIFIERS 8
#define FIRST_GO_WITH_REGISTERS 17
#define FIRST_CLANG_WITH_ABI_INT128 18

/* These are newer than some releases of <dwarf.h>. */
enum {
    LANGUAGE_CXX17 = 0x2a,
    LANGUAGE_CXX20 = 0x2b,
    LANGUAGE_C17 = 0x2c,
    LANGUAGE_CXX23 = 0x3a,
    LANGUAGE_C23 = 0x3e
};

/* ---- Functions ---- */

bool dwarf_unit_is_c(struct die *unit)
{
    const uint64_t language = die_number(unit, DW_AT_language);
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11 ||
           language == LANGUAGE_C17 || language == LANGUAGE_C23;
}

static uint32_t go_traits(struct die *unit)
{
    static const char go[] = " go1.";
    const char *const version = strstr(die_string(unit, DW_AT_producer) ?: "", go);
    return version && strtol(version + strlen(go), NULL, 10) >= FIRST_GO_WITH_REGISTERS ? TRAIT_GO
                                                                                        : TRAIT_OTHER_CONVENTION;
}

uint32_t dwarf_unit_traits(struct die *unit)
{
    static const char clang[] = "clang version ";
    switch (die_number(unit, DW_AT_language)) {
    case DW_LANG_Go: return go_traits(unit);
    case DW_LANG_Rust: return TRAIT_SCALARS_ONLY | TRAIT_DROPS_UNUSED;
    case 0: /* a partial unit, which others import */
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case LANGUAGE_CXX17:
    case LANGUAGE_CXX20:
    case LANGUAGE_CXX23:
    case DW_LANG_ObjC:
    case DW_LANG_ObjC_plus_plus: break;
    default:
        if (!dwarf_unit_is_c(unit))
            return TRAIT_OTHER_CONVENTION;
    }
    const char *const version = strstr(die_string(unit, DW_AT_producer) ?: "", clang);
    if (!version)
        return 0;
    const bool is_old = strtol(version + strlen(clang), NULL, 10) < FIRST_CLANG_WITH_ABI_INT128;
    return TRAIT_DROPS_UNUSED | (is_old ? TRAIT_SPLITS_INT128 : 0);
}

/* Clang says DW_CC_nocall of a function whose arguments it has changed. */
static bool has_other_convention(struct die *function)
{
    return die_number(function, DW_AT_calling_convention) > DW_CC_normal;
}

uint32_t dwarf_function_traits(struct die *function, struct die *described, bool is_c)
{
    return (has_other_convention(function) || has_other_convention(described) ? TRAIT_OTHER_CONVENTION : 0) |
           (is_c && !die_has(described, DW_AT_prototyped) ? TRAIT_UNPROTOTYPED : 0);
}

/* The entry to free that gives the location of a parameter of `described` in this instance, or NULL. */
static struct die *instance_of(struct dwarf *dwarf, struct die *function, struct die *parameter)
{
    DIE_FOREACH (child, dwarf, function) {
        if (die_tag(child) == DW_TAG_formal_parameter &&
            (die_offset(child) == die_offset(parameter) ||
             die_reference(child, DW_AT_abstract_origin) == die_offset(parameter)))
            return die_at(dwarf, die_offset(child));
    }
    return NULL;
}

struct entry_evidence dwarf_entry_evidence(struct dwarf *dwarf, struct die *function, struct die *described,
                                           uint64_t entry, uint32_t unit_traits)
{
    struct entry_evidence evidence = {0};
    uint8_t count = 0;
    DIE_FOREACH (parameter, dwarf, described) {
        const uint32_t tag = die_tag(parameter);
        if (tag == DW_TAG_GNU_formal_parameter_pack || count == EVIDENCE_MAX_PARAMETERS)
            break;
        if (tag != DW_TAG_formal_parameter || dwarf_is_result(parameter))
            continue;
        AUTO_DIE struct die *instance = instance_of(dwarf, function, parameter);
        const int32_t number = instance ? die_register_at(instance, entry) : DIE_NO_REGISTER;
        if (unit_traits & TRAIT_DROPS_UNUSED && !(instance && die_has(instance, DW_AT_location)))
            evidence.unpassed |= 1 << count;
        count++;
        if (number != DIE_NO_REGISTER) {
            evidence.witness = count;
            evidence.witness_register = number;
        }
    }
    return evidence;
}

/* ---- Records ---- */

/* The tag of the reference, if the type at `offset` is one to the record; else 0. */
static uint32_t reference_to(struct dwarf *dwarf, uint64_t offset, struct die *record)
{
    uint32_t reference = 0;
    for (int i = 0; i < MAX_QUALIFIERS && offset != die_offset(record); i++) {
        AUTO_DIE struct die *type = die_at(dwarf, offset);
        const uint32_t tag = type ? die_tag(type) : 0;
        if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
            reference = tag;
        else if (tag != DW_TAG_const_type && tag != DW_TAG_volatile_type && tag != DW_TAG_typedef)
            return 0;
        offset = die_reference(type, DW_AT_type);
    }
    return offset == die_offset(record) ? reference : 0;
}

/* The same for a method's one parameter. */
static uint32_t takes_own_class(struct dwarf *dwarf, struct die *method, struct die *record)
{
    uint64_t type = 0;
    uint32_t count = 0;
    DIE_FOREACH (parameter, dwarf, method) {
        if (die_tag(parameter) == DW_TAG_formal_parameter && !die_has(parameter, DW_AT_artificial)) {
            type = die_reference(parameter, DW_AT_type);
            count++;
        }
    }
    return count == 1 ? reference_to(dwarf, type, record) : 0;
}

/* What a C++ class declares of the ways to copy it. */
struct copying {
    bool is_custom;
    bool has_constructor, has_deleted_constructor, has_move_assignment;
};

static void note_method(struct dwarf *dwarf, struct die *method, struct die *record, struct copying *copying)
{
    const char *const name = die_string(method, DW_AT_name) ?: "", *const class = die_string(record, DW_AT_name) ?: "";
    const size_t stem = strcspn(class, "<");
    const bool is_deleted = die_has(method, DW_AT_deleted);
    const bool is_written = !is_deleted && !die_has(method, DW_AT_artificial) &&
                            die_number(method, DW_AT_defaulted) != DW_DEFAULTED_in_class;
    if (name[0] == '~') {
        copying->is_custom |= is_written;
    } else if (strlen(name) == stem && strncmp(name, class, stem) == 0 && takes_own_class(dwarf, method, record)) {
        copying->is_custom |= is_written;
        copying->has_constructor |= !is_deleted;
        copying->has_deleted_constructor |= is_deleted;
    } else if (streq(name, "operator=") && !die_has(method, DW_AT_artificial)) {
        copying->has_move_assignment |= takes_own_class(dwarf, method, record) == DW_TAG_rvalue_reference_type;
    }
}

/* Clang says how a class is passed. For GCC it follows from the class's methods, by the rules of the C++ ABI. */
struct type_traits dwarf_record_traits(struct dwarf *dwarf, struct die *record)
{
    uint64_t alignment = die_number(record, DW_AT_alignment);
    struct copying copying = {0};
    DIE_FOREACH (child, dwarf, record) {
        const uint32_t tag = die_tag(child);
        if (tag == DW_TAG_member && !die_has(child, DW_AT_declaration))
            alignment = MAX(alignment, die_number(child, DW_AT_alignment));
        else if (tag == DW_TAG_subprogram)
            note_method(dwarf, child, record, &copying);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inheritance)
            copying.is_custom |= die_number(child, DW_AT_virtuality) != DW_VIRTUALITY_none;
    }
    const bool cannot_be_copied =
        !copying.has_constructor && (copying.has_deleted_constructor || copying.has_move_assignment);
    const uint64_t stated = die_number(record, DW_AT_calling_convention);
    const bool by_reference = stated ? stated == DW_CC_pass_by_reference : copying.is_custom || cannot_be_copied;
    return (struct type_traits){by_reference ? TRAIT_BY_REFERENCE : 0, MIN(alignment, TRAIT_MAX_ALIGNMENT)};
}
