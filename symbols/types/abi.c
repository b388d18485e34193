#include "symbols/types/abi.h"

#define WORD UINT64_C(8)
#define VECTOR_SIZE (2 * WORD)
#define ARGUMENT_VECTORS 8
#define DWARF_XMM0 17
#define MAX_NESTING 64
#define MAX_STEPS 100000

enum general_register {
    RAX = 0,
    RCX = 1,
    RDX = 2,
    RSI = 6,
    RDI = 7,
    R8 = 8,
    R9 = 9
};

static const uint8_t argument_registers[] = {RDI, RSI, RDX, RCX, R8, R9};
static const uint8_t result_registers[] = {RAX, RDX};

/* ---- Classes ---- */

enum word_class {
    CLASS_NONE,
    CLASS_INTEGER,
    CLASS_SSE,
    CLASS_SSE_UPPER,
    CLASS_X87,
    CLASS_X87_UPPER,
    CLASS_MEMORY
};

/* What a walk over a type finds. */
struct abi_survey {
    const struct types *types;
    uint64_t size, alignment;
    enum word_class classes[ABI_MAX_WORDS];
    bool in_memory, by_reference, over_aligned;
    const char *unknown;
    uint32_t steps;
};

static bool is_x87(enum word_class class)
{
    return class == CLASS_X87 || class == CLASS_X87_UPPER;
}

static enum word_class merged(enum word_class a, enum word_class b)
{
    if (a == b || a == CLASS_NONE || b == CLASS_NONE)
        return a == CLASS_NONE ? b : a;
    if (a == CLASS_MEMORY || b == CLASS_MEMORY)
        return CLASS_MEMORY;
    if (a == CLASS_INTEGER || b == CLASS_INTEGER)
        return CLASS_INTEGER;
    return is_x87(a) || is_x87(b) ? CLASS_MEMORY : CLASS_SSE;
}

static void mark(struct abi_survey *survey, uint64_t offset, uint64_t size, enum word_class class)
{
    for (uint64_t word = offset / WORD; word < ABI_MAX_WORDS && word * WORD < MIN(offset + size, survey->size); word++)
        survey->classes[word] = merged(survey->classes[word], class);
}

/* `upper` is the class of what follows its first word. Like the next three, it returns the alignment. */
static uint64_t survey_scalar(struct abi_survey *survey, uint64_t offset, uint64_t size, enum word_class lower,
                              enum word_class upper)
{
    survey->in_memory |= offset % size != 0;
    mark(survey, offset, MIN(size, WORD), lower);
    if (size > WORD)
        mark(survey, offset + WORD, size - WORD, upper);
    return size;
}

static uint64_t survey_float(struct abi_survey *survey, const struct btf_type *type, uint64_t offset)
{
    const struct float_format format = types_float_format(types_btf(survey->types), type);
    const enum word_class lower = format.kind == FLOAT_X87 ? CLASS_X87 : CLASS_SSE;
    for (uint64_t part = 0; part < (format.is_complex ? 2 : 1); part++)
        survey_scalar(survey, offset + part * format.size, format.size, lower,
                      lower == CLASS_X87 ? CLASS_X87_UPPER : CLASS_SSE_UPPER);
    return format.size;
}

static uint64_t survey_type(struct abi_survey *survey, uint32_t id, uint64_t offset, uint32_t depth);

static uint64_t survey_array(struct abi_survey *survey, uint32_t id, uint64_t offset, uint32_t depth)
{
    const struct btf_array *const array = btf_array(btf__type_by_id(types_btf(survey->types), id));
    const uint64_t stride = types_size(survey->types, array->type), size = stride * array->nelems;
    if (size && types_traits(survey->types, id).flags & TRAIT_VECTOR) {
        const bool is_plain = array->nelems > 1 && (size == WORD || size == VECTOR_SIZE);
        if (!is_plain && survey->size <= MAX(size, VECTOR_SIZE))
            survey->unknown = "the place of a vector of that size depends on the compiler and its flags";
        return survey_scalar(survey, offset, size, CLASS_SSE, CLASS_SSE_UPPER);
    }
    /* An array with no elements has only an alignment. */
    const uint64_t alignment = survey_type(survey, array->type, size ? offset : UINT64_C(1) << 32, depth);
    const bool in_memory = survey->in_memory;
    for (uint64_t at = stride; at < size && offset + at < VECTOR_SIZE; at += stride)
        survey_type(survey, array->type, offset + at, depth);
    survey->in_memory = in_memory;
    return alignment;
}

static uint64_t survey_record(struct abi_survey *survey, uint32_t id, uint64_t offset, uint32_t depth)
{
    const struct btf_type *const type = btf__type_by_id(types_btf(survey->types), id);
    const struct type_traits traits = types_traits(survey->types, id);
    survey->by_reference |= (traits.flags & TRAIT_BY_REFERENCE) != 0;
    survey->over_aligned |= traits.alignment > WORD;
    /* GCC describes a transparent union of pointers without its members. */
    if (btf_is_union(type) && btf_vlen(type) == 0 && type->size == WORD)
        return survey_scalar(survey, offset, WORD, CLASS_INTEGER, CLASS_INTEGER);

    uint64_t alignment = 1;
    bool packed = false;
    for (uint32_t i = 0; i < btf_vlen(type); i++) {
        const uint32_t member = btf_members(type)[i].type, bits = btf_member_bitfield_size(type, i);
        const uint32_t bit_offset = btf_member_bit_offset(type, i);
        if (bits) {
            mark(survey, offset + bit_offset / 8, (bit_offset % 8 + bits + 7) / 8, CLASS_INTEGER);
            alignment = MAX(alignment, types_size(survey->types, member));
            continue;
        }
        const uint64_t own = survey_type(survey, member, offset + bit_offset / 8, depth);
        packed |= bit_offset / 8 % own != 0;
        alignment = MAX(alignment, own);
    }
    return MAX(packed || type->size % alignment ? 1 : alignment, traits.alignment);
}

static uint64_t survey_type(struct abi_survey *survey, uint32_t id, uint64_t offset, uint32_t depth)
{
    id = types_resolve(survey->types, id);
    const struct btf_type *const type = btf__type_by_id(types_btf(survey->types), id);
    const uint64_t size = types_size(survey->types, id);
    if (depth == MAX_NESTING || ++survey->steps > MAX_STEPS) {
        survey->unknown = "a type is nested too deeply";
        return 1;
    }
    if (btf_is_composite(type))
        return survey_record(survey, id, offset, depth + 1);
    if (btf_is_array(type))
        return survey_array(survey, id, offset, depth + 1);
    if (size > 1 && btf_is_float(type))
        return survey_float(survey, type, offset);
    if (size && (btf_is_int(type) || btf_is_any_enum(type) || btf_is_ptr(type)))
        return survey_scalar(survey, offset, size, CLASS_INTEGER, CLASS_INTEGER);
    survey->unknown = "a type that is passed by value is declared, but not defined";
    return 1;
}

/* Debug information leaves out unnamed bit-fields, which make a word an integer. Only alignment explains a gap. */
static bool has_unexplained_gap(const struct abi_survey *survey)
{
    const bool first = survey->classes[0] == CLASS_NONE && survey->size > 1;
    const bool second = survey->classes[1] == CLASS_NONE && survey->size > WORD && survey->alignment <= WORD;
    return !survey->over_aligned && (first || second);
}

static struct abi_survey classify(const struct abi_call *call, uint32_t id)
{
    const struct btf_type *const type = btf__type_by_id(types_btf(call->types), types_resolve(call->types, id));
    struct abi_survey survey = {.types = call->types, .size = types_size(call->types, id)};
    survey.alignment = survey_type(&survey, id, 0, 0);

    enum word_class *const classes = survey.classes;
    const bool is_x87_pair = btf_is_float(type) && classes[0] == CLASS_X87 && survey.size == ABI_MAX_WORDS * WORD;
    survey.in_memory |= (survey.size > VECTOR_SIZE && !is_x87_pair) || classes[0] == CLASS_MEMORY ||
                        classes[1] == CLASS_MEMORY || (classes[1] == CLASS_X87_UPPER && classes[0] != CLASS_X87);
    if (classes[1] == CLASS_SSE_UPPER && classes[0] != CLASS_SSE)
        classes[1] = CLASS_SSE;

    if (survey.size > UINT32_MAX)
        survey.unknown = "a type is too large";
    else if (call->traits & TRAIT_SCALARS_ONLY && (btf_is_composite(type) || btf_is_array(type) || survey.size > WORD))
        survey.unknown = "Rust has no fixed way to pass anything but a number or a pointer";
    else if (!survey.unknown && !survey.in_memory && !survey.by_reference && has_unexplained_gap(&survey))
        survey.unknown = "a struct has bytes that its type does not describe";
    return survey;
}

/* ---- Places ---- */

static uint32_t count_words(const struct abi_survey *survey, enum word_class class)
{
    uint32_t count = 0;
    for (size_t i = 0; i < ABI_MAX_WORDS; i++)
        count += survey->classes[i] == class;
    return count;
}

/* `general` lists the free general registers, and `vector` is the first free vector register. */
static void assign_registers(struct abi_place *place, const struct abi_survey *survey, const uint8_t *general,
                             uint8_t vector)
{
    for (uint8_t i = 0; i < ABI_MAX_WORDS; i++) {
        struct abi_word *const word = &place->words[i];
        switch (survey->classes[i]) {
        case CLASS_INTEGER: *word = (struct abi_word){ABI_GENERAL, *general++, false}; break;
        case CLASS_SSE: *word = (struct abi_word){ABI_VECTOR, vector++, false}; break;
        case CLASS_SSE_UPPER: *word = (struct abi_word){ABI_VECTOR, vector - 1, true}; break;
        case CLASS_X87:
        case CLASS_X87_UPPER: *word = (struct abi_word){ABI_X87, i / 2, i % 2}; break;
        default: break;
        }
    }
}

struct abi_place abi_begin_call(struct abi_call *call, const struct types *types, uint32_t function)
{
    const struct btf *const btf = types_btf(types);
    const uint32_t result = btf__type_by_id(btf, btf__type_by_id(btf, function)->type)->type;
    *call = (struct abi_call){.types = types, .traits = types_traits(types, function).flags};
    if (call->traits & TRAIT_OTHER_CONVENTION)
        call->lost = "the function does not follow the C calling convention";
    if (call->lost || !types_resolve(types, result))
        return (struct abi_place){.unknown = call->lost};

    if (call->traits & TRAIT_GO) {
        struct abi_call results = *call;
        const struct abi_place first = abi_next_go_argument(&results, result);
        return first.on_stack ? (struct abi_place){.unknown = "Go returns this value on the stack"} : first;
    }
    const struct abi_survey survey = classify(call, result);
    struct abi_place place = {.unknown = survey.unknown, .size = survey.size};
    call->lost = survey.unknown;
    if (survey.in_memory || survey.by_reference) {
        /* The caller passes an address for it ahead of the arguments, and gets that back. */
        call->general++;
        place.by_reference = true;
        place.words[0] = (struct abi_word){ABI_GENERAL, RAX, false};
    } else {
        assign_registers(&place, &survey, result_registers, 0);
    }
    return place;
}

struct abi_place abi_next_argument(struct abi_call *call, uint32_t type)
{
    if (call->traits & TRAIT_GO)
        return abi_next_go_argument(call, type);
    const struct btf_type *const info = btf__type_by_id(types_btf(call->types), types_resolve(call->types, type));
    struct abi_survey survey = classify(call, type);
    struct abi_place place = {.size = survey.size, .by_reference = survey.by_reference};
    call->lost = call->lost ?: survey.unknown;
    if (survey.by_reference)
        survey = (struct abi_survey){.size = WORD, .alignment = WORD, .classes = {CLASS_INTEGER}};

    const uint32_t general = count_words(&survey, CLASS_INTEGER), vectors = count_words(&survey, CLASS_SSE);
    place.on_stack = survey.in_memory || count_words(&survey, CLASS_X87) ||
                     call->general + general > ARRAY_LEN(argument_registers) ||
                     call->vectors + vectors > ARGUMENT_VECTORS;
    if (place.on_stack) {
        call->stack = align_up(call->stack, MAX(survey.alignment, WORD));
        place.offset = call->stack;
        call->stack += align_up(survey.size, WORD);
    } else {
        assign_registers(&place, &survey, argument_registers + call->general, call->vectors);
        call->general += general;
        call->vectors += vectors;
    }

    if (place.on_stack && btf_is_int(info) && info->size > WORD && call->traits & TRAIT_SPLITS_INT128)
        call->lost = call->lost ?: "Clang before 18 departs from the ABI for an __int128 on the stack";
    place.unknown = call->lost;
    if (call->traits & TRAIT_UNPROTOTYPED && btf_is_float(info) && info->size == sizeof(float))
        place.unknown = "a function with no prototype may get a float as a double";
    return place;
}

bool abi_contradicts(const struct abi_place *place, uint8_t dwarf_register)
{
    static const uint8_t dwarf_numbers[] = {[RDX] = 1, [RCX] = 2, [RSI] = 4, [RDI] = 5, [R8] = 8, [R9] = 9};
    /* Any other is where an unoptimized function keeps the argument after its prologue. */
    bool passes_arguments = dwarf_register >= DWARF_XMM0 && dwarf_register < DWARF_XMM0 + ARGUMENT_VECTORS;
    for (size_t i = 0; i < ARRAY_LEN(argument_registers); i++)
        passes_arguments |= dwarf_register == dwarf_numbers[argument_registers[i]];
    const struct abi_word first = place->words[0];
    if (!passes_arguments || place->unknown || place->size > WORD)
        return false;
    return place->on_stack ||
           dwarf_register != (first.bank == ABI_VECTOR ? DWARF_XMM0 + first.number : dwarf_numbers[first.number]);
}
