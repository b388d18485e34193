/*
 * DWARF to BTF.
 *
 * Every unit of a C program repeats the types of its headers, some thousands in a kernel. So a named struct is known
 * again by its name, size and line, without a look at its members, and a derived type by its kind and its target.
 * A struct gets its id when it is first mentioned and its members later, from a queue, which breaks every cycle. One
 * that is only declared so far is a forward type until a definition takes over its id. libbpf's builder can do
 * neither, so the types are written here.
 */
#include <xxhash.h>

#include "base/arena.h"
#include "base/map.h"
#include "symbols/dwarf/traits.h"
#include "symbols/types/notes.h"

#define MAX_DEPTH 128
#define MAX_ITEMS 0xffff
#define MAX_DIMENSIONS 16
#define MAX_FLAGGED_BIT_OFFSET 0xffffff

typedef VEC(uint32_t) words;

struct record {
    struct btf_type type;
    const uint32_t *items; /* members, parameters or whatever else follows the type */
    uint32_t item_words;
};

struct pending_struct {
    uint32_t id;
    uint64_t offset;
};

struct converter {
    struct dwarf *dwarf;
    struct arena arena;
    VEC(struct record) records; /* by id */
    struct text strings;
    struct map string_offsets;
    struct map ids_by_key;
    struct map ids_by_offset; /* in this unit */
    VEC(struct pending_struct) pending;
    bool is_c;
    uint32_t unit_traits;
    int depth;
};

/* ---- Writing ---- */

static uint32_t add_string(struct converter *converter, const char *string)
{
    if (!string || !*string)
        return 0;
    uintptr_t offset = (uintptr_t)map_get_name(&converter->string_offsets, string);
    if (!offset) {
        offset = converter->strings.length;
        text_append(&converter->strings, string, strlen(string) + 1);
        map_put_name(&converter->string_offsets, string, (void *)offset);
    }
    return offset;
}

static uint32_t info(uint32_t kind, uint32_t item_count, bool flag)
{
    return (uint32_t)flag << 31 | kind << 24 | item_count;
}

static void set_items(struct converter *converter, uint32_t id, const uint32_t *items, size_t count)
{
    struct record *record = &converter->records.items[id];
    record->items = count ? arena_memdup(&converter->arena, items, count * sizeof *items) : NULL;
    record->item_words = count;
}

static uint32_t add_record(struct converter *converter, struct btf_type type, const uint32_t *items, size_t count)
{
    VEC_PUSH(&converter->records, (struct record){.type = type});
    set_items(converter, converter->records.count - 1, items, count);
    return converter->records.count - 1;
}

static uint64_t key_of(struct btf_type type, const uint32_t *items, size_t count)
{
    return XXH3_64bits_withSeed(items, count * sizeof *items, XXH3_64bits(&type, sizeof type));
}

static uint32_t recall(const struct map *ids, uint64_t key)
{
    return (uintptr_t)map_get(ids, key);
}

static uint32_t remember(struct map *ids, uint64_t key, uint32_t id)
{
    if (id)
        map_put(ids, key, (void *)(uintptr_t)id);
    return id;
}

/* The type with exactly these contents, which is added if it is new. */
static uint32_t intern(struct converter *converter, struct btf_type type, const uint32_t *items, size_t count)
{
    const uint64_t key = key_of(type, items, count);
    return recall(&converter->ids_by_key, key)
               ?: remember(&converter->ids_by_key, key, add_record(converter, type, items, count));
}

static void add_note(struct converter *converter, struct note_name name, uint32_t id, const void *contents)
{
    uint32_t item;
    memcpy(&item, contents, sizeof item);
    intern(converter, (struct btf_type){add_string(converter, name.text), info(BTF_KIND_DECL_TAG, 0, false), {id}},
           &item, 1);
}

static uint32_t with_traits(struct converter *converter, uint32_t id, struct type_traits traits)
{
    if (traits.flags || traits.alignment)
        add_note(converter, note_name(NOTE_OF_TRAITS, id), id, &traits);
    return id;
}

/* As intern, for a type that its TRAIT_ flags set apart from others with the same contents. */
static uint32_t intern_flagged(struct converter *converter, struct btf_type type, const uint32_t *items, size_t count,
                               uint16_t flags)
{
    const uint64_t key = key_of(type, items, count) + flags;
    return recall(&converter->ids_by_key, key)
               ?: remember(&converter->ids_by_key, key,
                           with_traits(converter, add_record(converter, type, items, count),
                                       (struct type_traits){.flags = flags}));
}

static struct span serialize(const struct converter *converter)
{
    struct btf_header header = {.magic = BTF_MAGIC, .version = BTF_VERSION, .hdr_len = sizeof header};
    struct text out = {0};
    text_append(&out, &header, sizeof header);
    for (size_t id = 1; id < converter->records.count; id++) {
        const struct record *record = &converter->records.items[id];
        text_append(&out, &record->type, sizeof record->type);
        if (record->items)
            text_append(&out, record->items, record->item_words * sizeof *record->items);
    }
    header.str_off = header.type_len = out.length - sizeof header;
    header.str_len = converter->strings.length;
    text_append(&out, converter->strings.data, converter->strings.length);
    memcpy(out.data, &header, sizeof header);
    return (struct span){(const uint8_t *)out.data, out.length};
}

/* ---- Types ---- */

static uint32_t convert_at(struct converter *converter, uint64_t offset);

static uint32_t name_of(struct converter *converter, struct die *die)
{
    return add_string(converter, die_string(die, DW_AT_name));
}

static uint32_t type_of(struct converter *converter, struct die *die)
{
    return convert_at(converter, die_reference(die, DW_AT_type));
}

/* Where a C type is defined stands for its contents. C++ makes many types of one line. */
static uint64_t definition_key(const struct converter *converter, struct die *die, struct btf_type type)
{
    const uint64_t place = converter->is_c ? die_number(die, DW_AT_decl_line) : ~die_offset(die);
    return ~key_of(type, (const uint32_t[]){place, place >> 32}, 2);
}

static uint32_t integer(struct converter *converter, uint32_t name, uint32_t size, uint32_t encoding)
{
    return intern(converter, (struct btf_type){name, info(BTF_KIND_INT, 0, false), {size}},
                  &(uint32_t){encoding << 24 | MIN(size, 16) * 8}, 1);
}

static uint32_t convert_base(struct converter *converter, struct die *die)
{
    const uint32_t name = name_of(converter, die), size = die_number(die, DW_AT_byte_size);
    switch (die_number(die, DW_AT_encoding)) {
    case DW_ATE_float:
    case DW_ATE_complex_float:
    case DW_ATE_decimal_float:
        return intern(converter, (struct btf_type){name, info(BTF_KIND_FLOAT, 0, false), {size}}, NULL, 0);
    case DW_ATE_boolean: return integer(converter, name, size, BTF_INT_BOOL);
    case DW_ATE_signed:
    case DW_ATE_signed_char: return integer(converter, name, size, BTF_INT_SIGNED);
    default: return integer(converter, name, size, 0);
    }
}

static uint32_t derive(struct converter *converter, uint32_t kind, uint32_t name, uint32_t target)
{
    return intern(converter, (struct btf_type){name, info(kind, 0, false), {target}}, NULL, 0);
}

/* The only name that an anonymous struct has is its typedef's. */
static uint32_t convert_typedef(struct converter *converter, struct die *die)
{
    const uint32_t name = name_of(converter, die);
    AUTO_DIE struct die *target = die_at(converter->dwarf, die_reference(die, DW_AT_type));
    const uint32_t tag = target ? die_tag(target) : 0;
    if ((tag != DW_TAG_structure_type && tag != DW_TAG_union_type) || die_has(target, DW_AT_name))
        return derive(converter, BTF_KIND_TYPEDEF, name, type_of(converter, die));

    const struct btf_type type = {name, info(BTF_KIND_TYPEDEF, 0, false), {die_number(target, DW_AT_byte_size)}};
    const uint64_t key = definition_key(converter, die, type);
    return recall(&converter->ids_by_key, key)
               ?: remember(&converter->ids_by_key, key,
                           derive(converter, BTF_KIND_TYPEDEF, name, type_of(converter, die)));
}

static uint32_t convert_array(struct converter *converter, struct die *die)
{
    uint32_t lengths[MAX_DIMENSIONS], count = 0;
    DIE_FOREACH (range, converter->dwarf, die) {
        if (die_tag(range) == DW_TAG_subrange_type && count < MAX_DIMENSIONS)
            lengths[count++] = die_has(range, DW_AT_upper_bound) ? die_number(range, DW_AT_upper_bound) + 1
                                                                 : die_number(range, DW_AT_count);
    }
    const uint32_t index = integer(converter, add_string(converter, "int"), sizeof(int32_t), BTF_INT_SIGNED);
    uint32_t id = type_of(converter, die);
    while (count--)
        id = intern_flagged(converter, (struct btf_type){.info = info(BTF_KIND_ARRAY, 0, false)},
                            (const uint32_t[]){id, index, lengths[count]}, 3,
                            die_has(die, DW_AT_GNU_vector) ? TRAIT_VECTOR : 0);
    return id;
}

/* A pointer to a data member is an offset. One to a method is a pair, as the C++ ABI lays it out. */
static uint32_t convert_member_pointer(struct converter *converter, struct die *die)
{
    const uint32_t word = integer(converter, add_string(converter, "long"), sizeof(int64_t), BTF_INT_SIGNED);
    AUTO_DIE struct die *target = die_at(converter->dwarf, die_reference(die, DW_AT_type));
    if (!target || die_tag(target) != DW_TAG_subroutine_type)
        return word;
    const uint32_t members[] = {add_string(converter, "__pfn"), word, 0, add_string(converter, "__delta"), word, 64};
    return intern(converter, (struct btf_type){0, info(BTF_KIND_STRUCT, 2, false), {2 * sizeof(int64_t)}}, members,
                  ARRAY_LEN(members));
}

static uint32_t convert_enum(struct converter *converter, struct die *die)
{
    struct btf_type type = {name_of(converter, die), 0, {die_number(die, DW_AT_byte_size) ?: sizeof(int32_t)}};
    const bool wide = type.size > sizeof(int32_t);
    bool is_signed = false;
    uint32_t count = 0;
    words items = {0};
    DIE_FOREACH (enumerator, converter->dwarf, die) {
        if (die_tag(enumerator) != DW_TAG_enumerator || count == MAX_ITEMS)
            continue;
        const uint64_t value = die_number(enumerator, DW_AT_const_value);
        is_signed |= (int64_t)value < 0;
        count++;
        VEC_PUSH(&items, name_of(converter, enumerator));
        VEC_PUSH(&items, value);
        if (wide)
            VEC_PUSH(&items, value >> 32);
    }
    type.info = info(wide ? BTF_KIND_ENUM64 : BTF_KIND_ENUM, count, is_signed);
    const uint32_t id = intern(converter, type, items.items, items.count);
    VEC_FREE(&items);
    return id;
}

static uint32_t convert_struct(struct converter *converter, struct die *die, uint32_t kind)
{
    const uint32_t name = name_of(converter, die);
    const struct btf_type forward = {.name_off = name, .info = info(BTF_KIND_FWD, 0, kind == BTF_KIND_UNION)};
    if (die_has(die, DW_AT_declaration))
        return intern(converter, forward, NULL, 0);

    const struct btf_type type = {name, info(kind, 0, false), {die_number(die, DW_AT_byte_size)}};
    uint32_t id = 0;
    if (name) {
        const uint64_t key = definition_key(converter, die, type);
        if ((id = recall(&converter->ids_by_key, key)))
            return id;
        id = intern(converter, forward, NULL, 0);
        if (!btf_is_fwd(&converter->records.items[id].type))
            id = add_record(converter, type, NULL, 0);
        converter->records.items[id].type = type;
        remember(&converter->ids_by_key, key, id);
    } else {
        id = add_record(converter, type, NULL, 0);
    }
    VEC_PUSH(&converter->pending, (struct pending_struct){id, die_offset(die)});
    return id;
}

static uint64_t member_bit_offset(struct die *member, uint64_t bit_size)
{
    const uint64_t start = 8 * die_number(member, DW_AT_data_member_location);
    /* Before DWARF 4 a bit-field is counted from the top of the integer that holds it. */
    if (bit_size && die_has(member, DW_AT_bit_offset))
        return start + 8 * die_number(member, DW_AT_byte_size) - die_number(member, DW_AT_bit_offset) - bit_size;
    return start + die_number(member, DW_AT_data_bit_offset);
}

/* A base class becomes an anonymous member, but for a virtual one, whose place varies. */
static bool is_data_member(struct die *die)
{
    const uint32_t tag = die_tag(die);
    return (tag == DW_TAG_member && !die_has(die, DW_AT_declaration)) ||
           (tag == DW_TAG_inheritance && !die_has(die, DW_AT_virtuality));
}

static void fill_struct(struct converter *converter, struct pending_struct pending)
{
    AUTO_DIE struct die *die = die_at(converter->dwarf, pending.offset);
    if (!die)
        return;
    const bool can_have_bit_fields = converter->records.items[pending.id].type.size <= MAX_FLAGGED_BIT_OFFSET / 8;
    bool has_bit_fields = false;
    words items = {0};
    DIE_FOREACH (member, converter->dwarf, die) {
        const uint8_t bit_size = die_number(member, DW_AT_bit_size);
        if (!is_data_member(member) || items.count / 3 == MAX_ITEMS || (bit_size && !can_have_bit_fields))
            continue;
        has_bit_fields |= bit_size;
        VEC_PUSH(&items, name_of(converter, member));
        VEC_PUSH(&items, type_of(converter, member));
        VEC_PUSH(&items, (uint32_t)bit_size << 24 | member_bit_offset(member, bit_size));
    }
    converter->records.items[pending.id].type.info |= info(0, items.count / 3, has_bit_fields);
    set_items(converter, pending.id, items.items, items.count);
    with_traits(converter, pending.id, dwarf_record_traits(converter->dwarf, die));
    VEC_FREE(&items);
}

/* The list ends at a hidden parameter other than `this`: only some variants of a constructor have it. */
static void add_parameters(struct converter *converter, struct die *die, words *items)
{
    DIE_FOREACH (parameter, converter->dwarf, die) {
        const uint32_t tag = die_tag(parameter);
        if (tag == DW_TAG_GNU_formal_parameter_pack && die_tag(die) != tag)
            add_parameters(converter, parameter, items);
        if ((tag != DW_TAG_formal_parameter && tag != DW_TAG_unspecified_parameters) || items->count / 2 == MAX_ITEMS ||
            dwarf_is_result(parameter))
            continue;
        if (items->count && die_has(parameter, DW_AT_artificial))
            return;
        VEC_PUSH(items, name_of(converter, parameter));
        VEC_PUSH(items, convert_at(converter, die_inherited_reference(converter->dwarf, parameter, DW_AT_type)));
    }
}

/* Of several results, the first. */
static uint64_t result_of(struct converter *converter, struct die *function)
{
    if (converter->unit_traits & TRAIT_GO) {
        DIE_FOREACH (parameter, converter->dwarf, function)
            if (die_tag(parameter) == DW_TAG_formal_parameter && dwarf_is_result(parameter))
                return die_inherited_reference(converter->dwarf, parameter, DW_AT_type);
    }
    return die_inherited_reference(converter->dwarf, function, DW_AT_type);
}

static uint32_t convert_prototype(struct converter *converter, struct die *die)
{
    words items = {0};
    add_parameters(converter, die, &items);
    const uint32_t result = convert_at(converter, result_of(converter, die));
    const uint32_t id =
        intern(converter, (struct btf_type){0, info(BTF_KIND_FUNC_PROTO, items.count / 2, false), {result}},
               items.items, items.count);
    VEC_FREE(&items);
    return id;
}

static uint32_t convert_by_tag(struct converter *converter, struct die *die)
{
    switch (die_tag(die)) {
    case DW_TAG_base_type: return convert_base(converter, die);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
    case DW_TAG_unspecified_type: return derive(converter, BTF_KIND_PTR, 0, type_of(converter, die));
    case DW_TAG_ptr_to_member_type: return convert_member_pointer(converter, die);
    case DW_TAG_const_type: return derive(converter, BTF_KIND_CONST, 0, type_of(converter, die));
    case DW_TAG_volatile_type: return derive(converter, BTF_KIND_VOLATILE, 0, type_of(converter, die));
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type: return type_of(converter, die);
    case DW_TAG_typedef: return convert_typedef(converter, die);
    case DW_TAG_array_type: return convert_array(converter, die);
    case DW_TAG_enumeration_type: return convert_enum(converter, die);
    case DW_TAG_structure_type:
    case DW_TAG_class_type: return convert_struct(converter, die, BTF_KIND_STRUCT);
    case DW_TAG_union_type: return convert_struct(converter, die, BTF_KIND_UNION);
    case DW_TAG_subroutine_type: /* in Go, a value that points to a closure */
        return die_has(die, DW_AT_byte_size) ? derive(converter, BTF_KIND_PTR, 0, 0)
                                             : convert_prototype(converter, die);
    default: return 0;
    }
}

/* Marks a type that is void, or is being converted: one that leads back to itself gets void there. */
#define VOID_MARK UINT32_MAX

static uint32_t convert_at(struct converter *converter, uint64_t offset)
{
    const uint32_t known = recall(&converter->ids_by_offset, offset);
    if (known || converter->depth == MAX_DEPTH)
        return known == VOID_MARK ? 0 : known;
    AUTO_DIE struct die *die = die_at(converter->dwarf, offset);
    if (!die)
        return 0;
    remember(&converter->ids_by_offset, offset, VOID_MARK);
    converter->depth++;
    const uint32_t id = convert_by_tag(converter, die);
    converter->depth--;
    return remember(&converter->ids_by_offset, offset, id);
}

/* ---- Functions, variables and units ---- */

/* A concrete instance may lack parameters that the compiler dropped, so the abstract one gives the prototype. */
static void convert_function(struct converter *converter, struct die *die)
{
    if (die_has(die, DW_AT_declaration))
        return;
    const uint32_t name = add_string(converter, die_symbol_name(converter->dwarf, die));
    AUTO_DIE struct die *abstract = die_abstract_instance(converter->dwarf, die);
    if (!name)
        return;
    const uint32_t prototype = convert_prototype(converter, abstract ?: die);
    const uint32_t id =
        intern_flagged(converter, (struct btf_type){name, info(BTF_KIND_FUNC, 0, false), {prototype}}, NULL, 0,
                       converter->unit_traits | dwarf_function_traits(die, abstract ?: die, converter->is_c));
    const uint64_t entry = die_entry_address(die);
    if (!entry)
        return;
    const struct entry_evidence evidence =
        dwarf_entry_evidence(converter->dwarf, die, abstract ?: die, entry, converter->unit_traits);
    add_note(converter, note_name(NOTE_OF_ADDRESS, entry), id, &evidence);
}

static void convert_variable(struct converter *converter, struct die *die)
{
    if (!die_has(die, DW_AT_location))
        return;
    const uint32_t name = add_string(converter, die_symbol_name(converter->dwarf, die));
    const uint32_t id = convert_at(converter, die_inherited_reference(converter->dwarf, die, DW_AT_type));
    if (name && id)
        intern(converter, (struct btf_type){name, info(BTF_KIND_VAR, 0, false), {id}},
               &(uint32_t){BTF_VAR_GLOBAL_ALLOCATED}, 1);
}

static void convert_scope(struct converter *converter, struct die *scope, int depth)
{
    DIE_FOREACH (die, converter->dwarf, scope) {
        switch (die_tag(die)) {
        case DW_TAG_subprogram: convert_function(converter, die); break;
        case DW_TAG_variable: convert_variable(converter, die); break;
        case DW_TAG_namespace:
            if (depth < MAX_DEPTH)
                convert_scope(converter, die, depth + 1);
            break;
        case DW_TAG_structure_type:
        case DW_TAG_class_type:
        case DW_TAG_union_type:
        case DW_TAG_typedef:
            if (die_has(die, DW_AT_name))
                convert_at(converter, die_offset(die));
            break;
        case DW_TAG_base_type:
        case DW_TAG_enumeration_type: convert_at(converter, die_offset(die)); break;
        default: break;
        }
    }
}

static void fill_pending(struct converter *converter)
{
    while (converter->pending.count)
        fill_struct(converter, converter->pending.items[--converter->pending.count]);
    map_free(&converter->ids_by_offset);
}

static void convert_unit(struct converter *converter, struct die *unit)
{
    if (die_number(unit, DW_AT_language) == DW_LANG_Mips_Assembler)
        return;
    converter->is_c = dwarf_unit_is_c(unit);
    converter->unit_traits = dwarf_unit_traits(unit);
    convert_scope(converter, unit, 0);
    fill_pending(converter);
}

static void start_converter(struct converter *converter)
{
    text_putc(&converter->strings, '\0');
    add_record(converter, (struct btf_type){0}, NULL, 0);
}

static void free_converter(struct converter *converter)
{
    VEC_FREE(&converter->records);
    VEC_FREE(&converter->pending);
    text_free(&converter->strings);
    map_free(&converter->string_offsets);
    map_free(&converter->ids_by_key);
    arena_free(&converter->arena);
}

bool debuginfo_to_btf(struct debug_source source, struct span *raw, struct error *err)
{
    struct converter converter = {.dwarf = die_reader_open(source, err)};
    if (!converter.dwarf)
        return false;
    start_converter(&converter);
    for (struct die *unit; (unit = die_next_unit(converter.dwarf)); die_free(&unit))
        convert_unit(&converter, unit);

    const bool ok = die_reader_close(converter.dwarf, err);
    *raw = ok ? serialize(&converter) : (struct span){0};
    free_converter(&converter);
    return ok;
}

struct types *debuginfo_type_at(struct dwarf *dwarf, uint64_t offset, uint32_t *id, struct error *err)
{
    struct converter converter = {.dwarf = dwarf};
    start_converter(&converter);
    *id = convert_at(&converter, offset);
    fill_pending(&converter);
    const struct span raw = serialize(&converter);
    struct types *types = types_from_btf(raw, NULL, err);
    free((void *)raw.data);
    free_converter(&converter);
    return types;
}

struct types *debuginfo_types(struct debug_source source, struct error *err)
{
    struct span raw;
    if (!debuginfo_to_btf(source, &raw, err))
        return NULL;
    struct types *types = types_from_btf(raw, NULL, err);
    free((void *)raw.data);
    return types;
}
