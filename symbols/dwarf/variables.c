#include "symbols/dwarf/variables.h"

#include <xxhash.h>

#include "symbols/dwarf/reader.h"

#define MAX_WRAPPERS 32
#define MAX_OPERATIONS 4096
#define REGISTER_BYTES 16

static const char optimized_out[] = "it is optimized out there";
static const char too_intricate[] = "its DWARF expression is of a kind that is not supported";
static const char unreadable[] = "its memory cannot be read";

struct expression {
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
};

struct variable_location {
    struct span constant; /* or else */
    struct expression place, frame_base;
    /* How to find the caller's RSP: by .debug_frame, or else by .eh_frame. */
    struct expression call_frame;
    const struct cfi_row *row;
};

/* ---- Types ---- */

static bool follow(Dwarf_Die *die, uint32_t name, Dwarf_Die *target)
{
    Dwarf_Attribute value;
    return dwarf_formref_die(dwarf_attr_integrate(die, name, &value), target);
}

static uint64_t shape_of(Dwarf_Die type, uint64_t size)
{
    uint64_t shape = size;
    for (int i = 0; i < MAX_WRAPPERS && dwarf_peel_type(&type, &type) == 0; i++) {
        const char *const name = dwarf_diename(&type) ?: "";
        shape = XXH3_64bits_withSeed(name, strlen(name), shape + dwarf_tag(&type));
        if (!follow(&type, DW_AT_type, &type))
            break;
    }
    return shape;
}

static void describe_type(struct source_file *file, Dwarf_Die *die, struct dwarf_variable *out)
{
    Dwarf_Die type, plain;
    Dwarf_Attribute value;
    Dwarf_Word encoding = 0;
    if (!follow(die, DW_AT_type, &type) || dwarf_peel_type(&type, &plain) != 0)
        return;
    out->type = die_offset_of(file->dwarf, &type);
    if (dwarf_aggregate_size(&plain, &out->size) != 0)
        out->size = 0;
    out->shape = shape_of(plain, out->size);
    out->is_array = dwarf_tag(&plain) == DW_TAG_array_type;
    if (dwarf_tag(&plain) == DW_TAG_enumeration_type && follow(&plain, DW_AT_type, &type))
        dwarf_peel_type(&type, &plain);
    dwarf_formudata(dwarf_attr(&plain, DW_AT_encoding, &value), &encoding);
    const int tag = dwarf_tag(&plain);
    out->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    out->is_word = out->size - 1 < sizeof(uint64_t) &&
                   (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_enumeration_type ||
                    (tag == DW_TAG_base_type && encoding != DW_ATE_float && encoding != DW_ATE_complex_float));
}

const struct types *variables_type(struct source_file *file, const struct dwarf_variable *variable, uint32_t *id,
                                   struct error *err)
{
    struct converted_type *known = map_get(&file->types, variable->type);
    if (!known) {
        struct types *const types = debuginfo_type_at(file->dwarf, variable->type, id, err);
        if (!types)
            return NULL;
        known = arena_memdup(&file->arena, &(struct converted_type){types, *id}, sizeof *known);
        map_put(&file->types, variable->type, known);
    }
    *id = known->id;
    return known->types;
}

/* ---- Finding ---- */

static bool find_child(Dwarf_Die *scope, const char *name, Dwarf_Die *found, int32_t *parameter)
{
    int32_t parameters = 0;
    for (int end = dwarf_child(scope, found); !end; end = dwarf_siblingof(found, found)) {
        const int tag = dwarf_tag(found);
        *parameter = tag == DW_TAG_formal_parameter ? parameters++ : -1;
        if ((tag == DW_TAG_formal_parameter || tag == DW_TAG_variable) && !dwarf_hasattr(found, DW_AT_declaration) &&
            streq(dwarf_diename(found) ?: "", name))
            return true;
    }
    return false;
}

/* A copy of a function may leave out its static variables, and those of which nothing is left. */
static bool find_in_scope(Dwarf_Die *scope, const char *name, Dwarf_Die *found, int32_t *parameter)
{
    Dwarf_Die origin;
    return find_child(scope, name, found, parameter) ||
           (follow(scope, DW_AT_abstract_origin, &origin) && find_child(&origin, name, found, parameter));
}

static bool find_entry(struct scopes *scopes, const struct variable_query *query, Dwarf_Die *found, int32_t *parameter)
{
    Dwarf_Die *const outermost = &scopes->items[1], *innermost = &scopes->items[scopes->count - 1];
    Dwarf_Die *const function = query->whose == VARIABLES_OF_ANY || query->whose == VARIABLES_OF_OUTERMOST
                                    ? outermost
                                    : source_function_declared_at(scopes, query->whose);
    for (Dwarf_Die *scope = innermost; function && query->whose != VARIABLES_OF_ANY && scope > function; scope--)
        innermost = is_function_entry(scope) ? scope - 1 : innermost;
    for (Dwarf_Die *scope = innermost; function && scope >= function; scope--) {
        if (find_in_scope(scope, query->name, found, parameter)) {
            *parameter = scope == outermost ? *parameter : -1;
            return true;
        }
    }
    return false;
}

static bool expression_at(Dwarf_Die *die, uint32_t name, uint64_t address, struct expression *out)
{
    return dwarf_attr(die, name, &out->attribute) &&
           dwarf_getlocation_addr(&out->attribute, address, &out->operations, &out->count, 1) > 0 && out->count;
}

static struct span constant_of(struct source_file *file, Dwarf_Die *die)
{
    Dwarf_Attribute value;
    Dwarf_Block block;
    Dwarf_Word number;
    if (!dwarf_attr_integrate(die, DW_AT_const_value, &value))
        return (struct span){0};
    if (dwarf_formblock(&value, &block) == 0)
        return (struct span){block.data, block.length};
    const char *const string = dwarf_formstring(&value);
    if (string)
        return (struct span){(const uint8_t *)string, strlen(string) + 1};
    if (dwarf_formudata(&value, &number) != 0)
        return (struct span){0};
    return (struct span){arena_memdup(&file->arena, &number, sizeof number), sizeof number};
}

static void find_call_frame(struct source_file *file, uint64_t address, struct variable_location *location)
{
    Dwarf_CFI *const table = dwarf_getcfi(file->dwarf->debug);
    Dwarf_Frame *frame;
    struct expression *const rule = &location->call_frame;
    struct cfi_row row;
    if (table && dwarf_cfi_addrframe(table, address, &frame) == 0) {
        if (dwarf_frame_cfa(frame, &rule->operations, &rule->count) == 0 && rule->count)
            rule->operations = arena_memdup(&file->arena, rule->operations, rule->count * sizeof *rule->operations);
        free(frame);
        return;
    }
    file->frames = file->frames ?: eh_frame_read(file->code);
    if (eh_frame_row(file->frames, address, &row))
        location->row = arena_memdup(&file->arena, &row, sizeof row);
}

static bool is_in_frame(const struct expression *place)
{
    for (size_t i = 0; i < place->count; i++)
        if (place->operations[i].atom == DW_OP_fbreg || place->operations[i].atom == DW_OP_breg0 + CFI_RSP)
            return true;
    return false;
}

/* Whether the register that the frame's base is in has been given back to the caller, or is not set yet. */
static bool lacks_frame_base(const struct variable_location *location)
{
    const struct expression *const rule = &location->call_frame;
    if (location->frame_base.count != 1 || location->frame_base.operations->atom != DW_OP_reg0 + CFI_RBP)
        return false;
    return location->row ? location->row->frame.base != CFI_RBP : rule->count && rule->operations->number != CFI_RBP;
}

/* One place for a whole function holds only while its frame stands. A list of places is exact. */
static const char *check_frame(struct scopes *scopes, uint64_t address, const struct variable_location *location)
{
    const uint32_t form = location->place.attribute.form;
    if (!is_in_frame(&location->place) || (form != DW_FORM_exprloc && form != DW_FORM_block1))
        return NULL;
    const struct expression *const place = &location->place;
    const bool is_callers = location->frame_base.count &&
                            location->frame_base.operations->atom == DW_OP_call_frame_cfa &&
                            place->operations->atom == DW_OP_fbreg && (int64_t)place->operations->number >= 0;
    if (!is_callers && address >= die_entry_of(&scopes->items[1]) &&
        address < source_prologue_end(&scopes->items[0], &scopes->items[1]))
        return "the function has not set up its frame yet";
    return lacks_frame_base(location) ? "the function has taken its frame down" : NULL;
}

bool variables_find(struct source_file *file, const struct variable_query *query, struct dwarf_variable *out)
{
    struct scopes scopes;
    Dwarf_Die die;
    int32_t parameter;
    if (!source_scopes_at(file, query->address, &scopes) || !find_entry(&scopes, query, &die, &parameter))
        return false;

    struct variable_location *const location = ARENA_NEW(&file->arena, struct variable_location);
    *out = (struct dwarf_variable){.parameter = -1, .location = location};
    describe_type(file, &die, out);
    location->constant = constant_of(file, &die);
    if (location->constant.size)
        return true;
    if (dwarf_haspc(&scopes.items[1], query->next_address) <= 0 ||
        !expression_at(&die, DW_AT_location, query->next_address, &location->place)) {
        out->refusal = optimized_out;
        return true;
    }
    if (!expression_at(&scopes.items[1], DW_AT_frame_base, query->next_address, &location->frame_base))
        location->frame_base.count = 0;
    find_call_frame(file, query->next_address, location);
    out->refusal = check_frame(&scopes, query->next_address, location);
    out->parameter = out->refusal ? parameter : -1;
    return true;
}

/* ---- Reading ---- */

/* Where all of a variable is, or one piece of it. */
struct piece {
    enum {
        IN_MEMORY,
        IN_BYTES,
    } home;
    uint64_t address;
    struct span bytes;
    uint8_t room[REGISTER_BYTES];
};

static bool load_word(void *context, uint64_t address, uint64_t *value)
{
    const struct variable_frame *const frame = context;
    return frame->read(frame->context, address, value, sizeof *value);
}

static const char *evaluate(const struct variable_location *location, const struct variable_frame *frame,
                            struct expression code, uint32_t depth, struct piece *out);

static const char *value_of(const struct variable_location *location, const struct variable_frame *frame,
                            struct expression code, uint32_t depth, uint64_t *value)
{
    struct piece piece;
    const char *const why = depth > 2 ? too_intricate : evaluate(location, frame, code, depth + 1, &piece);
    if (!why)
        *value = piece.home == IN_MEMORY ? piece.address : load_u64(piece.room);
    return why;
}

static const char *call_frame(const struct variable_location *location, const struct variable_frame *frame,
                              uint32_t depth, uint64_t *value)
{
    uint64_t registers[CFI_REGISTER_COUNT];
    if (location->call_frame.count)
        return value_of(location, frame, location->call_frame, depth, value);
    memcpy(registers, frame->registers, sizeof registers);
    if (!location->row || !cfi_step(location->row, registers, load_word, (void *)frame))
        return "its function has no unwind table";
    *value = registers[CFI_RSP];
    return NULL;
}

static const char *take_register(const struct variable_frame *frame, uint64_t number, struct piece *out)
{
    *out =
        (struct piece){IN_BYTES, .bytes = {out->room, number < CFI_REGISTER_COUNT ? sizeof(uint64_t) : REGISTER_BYTES}};
    if (number < CFI_REGISTER_COUNT)
        memcpy(out->room, &frame->registers[number], sizeof(uint64_t));
    return number < CFI_REGISTER_COUNT || frame->read_register(frame->context, number, out->room) ? NULL
                                                                                                  : too_intricate;
}

/* Runs an operation that pushes what only the frame or the file knows, or else leaves it to the evaluator. */
static const char *run(const struct variable_location *location, struct evaluator *evaluator, struct expression *code,
                       Dwarf_Op *operation, uint32_t depth)
{
    const struct variable_frame *const frame = evaluator->context;
    const char *why = NULL;
    Dwarf_Attribute indexed;
    uint64_t value = operation->number;
    switch (operation->atom) {
    case DW_OP_addrx:
        if (dwarf_getlocation_attr(&code->attribute, operation, &indexed) != 0 || dwarf_formaddr(&indexed, &value) != 0)
            return too_intricate;
        __attribute__((fallthrough));
    case DW_OP_addr: why = frame->relocate(frame->context, value, &value) ? NULL : "its section is not loaded"; break;
    case DW_OP_fbreg:
        why = value_of(location, frame, location->frame_base, depth, &value);
        value += operation->number;
        break;
    case DW_OP_call_frame_cfa: why = call_frame(location, frame, depth, &value); break;
    case DW_OP_bregx:
        if (operation->number >= CFI_REGISTER_COUNT)
            return too_intricate;
        value = frame->registers[operation->number] + operation->number2;
        break;
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
    case DW_OP_implicit_pointer:
    case DW_OP_GNU_implicit_pointer:
    case DW_OP_GNU_parameter_ref: return optimized_out;
    default:
        if (evaluator_run(evaluator, operation->atom, operation->number))
            return NULL;
        return operation->atom == DW_OP_deref || operation->atom == DW_OP_deref_size ? unreadable : too_intricate;
    }
    return why ?: evaluator_push(evaluator, value) ? NULL : too_intricate;
}

/* The index of the operation that a branch leads to. */
static size_t target_of(const struct expression *code, const Dwarf_Op *branch)
{
    const uint64_t branch_size = 3, offset = branch->offset + branch_size + (int16_t)branch->number;
    size_t index = 0;
    while (index < code->count && code->operations[index].offset < offset)
        index++;
    return index;
}

static const char *evaluate(const struct variable_location *location, const struct variable_frame *frame,
                            struct expression code, uint32_t depth, struct piece *out)
{
    struct evaluator evaluator = {frame->registers, load_word, .context = (void *)frame};
    Dwarf_Block block;
    uint64_t top;
    *out = (struct piece){IN_BYTES, .bytes = {out->room, sizeof top}};
    for (size_t i = 0, done = 0; i < code.count; done++) {
        Dwarf_Op *const operation = &code.operations[i++];
        const uint8_t atom = operation->atom;
        const char *why = NULL;
        if (atom == DW_OP_regx || (atom >= DW_OP_reg0 && atom <= DW_OP_reg31))
            return i < code.count
                       ? optimized_out
                       : take_register(frame, atom == DW_OP_regx ? operation->number : atom - DW_OP_reg0 + 0u, out);
        if (atom == DW_OP_implicit_value && dwarf_getlocation_implicit_value(&code.attribute, operation, &block) == 0) {
            out->bytes = (struct span){block.data, block.length};
            return NULL;
        }
        if (done == MAX_OPERATIONS ||
            ((atom == DW_OP_stack_value || atom == DW_OP_bra) && !evaluator_pop(&evaluator, &top)))
            return too_intricate;
        if (atom == DW_OP_stack_value) {
            memcpy(out->room, &top, sizeof top);
            return NULL;
        }
        if (atom == DW_OP_skip || atom == DW_OP_bra)
            i = atom == DW_OP_skip || top ? target_of(&code, operation) : i;
        else if ((why = run(location, &evaluator, &code, operation, depth)))
            return why;
    }
    out->home = IN_MEMORY;
    return evaluator_pop(&evaluator, &out->address) ? NULL : optimized_out;
}

static const char *copy_bytes(struct span bytes, uint64_t offset, void *out, size_t size)
{
    if (!range_within(offset, size, bytes.size))
        return optimized_out;
    memcpy(out, bytes.data + offset, size);
    return NULL;
}

static const char *locate(const struct variable_location *location, const struct variable_frame *frame,
                          struct expression code, struct piece *piece)
{
    const char *const why = evaluate(location, frame, code, 0, piece);
    const bool is_below_stack = !why && piece->home == IN_MEMORY && is_in_frame(&code) &&
                                piece->address + frame->red_zone < frame->registers[CFI_RSP];
    return is_below_stack ? "it lies outside the function's frame there" : why;
}

static const char *read_piece(const struct variable_location *location, const struct variable_frame *frame,
                              struct expression code, uint64_t offset, void *out, size_t size)
{
    struct piece piece;
    const char *const why = locate(location, frame, code, &piece);
    if (why || piece.home == IN_BYTES)
        return why ?: copy_bytes(piece.bytes, offset, out, size);
    return frame->read(frame->context, piece.address + offset, out, size) ? NULL : unreadable;
}

const char *variables_read(const struct dwarf_variable *variable, const struct variable_frame *frame, uint64_t offset,
                           void *out, size_t size)
{
    const struct variable_location *const location = variable->location;
    if (variable->refusal || location->constant.size)
        return variable->refusal ?: copy_bytes(location->constant, offset, out, size);

    struct expression rest = location->place;
    for (uint64_t start = 0; size;) {
        struct expression code = rest;
        for (code.count = 0; code.count < rest.count && rest.operations[code.count].atom != DW_OP_piece;)
            code.count++;
        const bool is_last = code.count == rest.count;
        const uint64_t end = is_last ? UINT64_MAX : start + rest.operations[code.count].number;
        const size_t taken = end > offset ? MIN(size, end - offset) : 0;
        const char *const why = taken ? read_piece(location, frame, code, offset - start, out, taken) : NULL;
        if (why || is_last)
            return why;
        out = (uint8_t *)out + taken;
        offset += taken;
        size -= taken;
        start = end;
        rest.operations += code.count + 1;
        rest.count -= code.count + 1;
    }
    return NULL;
}

const char *variables_address(const struct dwarf_variable *variable, const struct variable_frame *frame,
                              uint64_t *address)
{
    static const char no_address[] = "it is not in memory there";
    const struct expression *const place = &variable->location->place;
    struct piece piece;
    if (variable->refusal || !place->count || place->operations[place->count - 1].atom == DW_OP_piece)
        return variable->refusal ?: no_address;
    const char *const why = locate(variable->location, frame, *place, &piece);
    *address = piece.address;
    return why ?: piece.home == IN_MEMORY ? NULL : no_address;
}
