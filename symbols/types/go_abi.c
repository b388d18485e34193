/* Go's internal ABI: each number and pointer of a value gets a register, or else the whole value goes on the stack. */
#include "symbols/types/abi.h"

#define WORD UINT64_C(8)
#define ARGUMENT_VECTORS 15
#define DWARF_XMM0 17
#define MAX_NESTING 64
#define MAX_STEPS 100000

/* RAX, RBX, RCX, RDI, RSI and R8 to R11, as instructions and as DWARF number them. */
const uint8_t abi_go_registers[ABI_GO_REGISTER_COUNT] = {0, 3, 1, 7, 6, 8, 9, 10, 11};
static const uint8_t dwarf_numbers[] = {
    [0] = 0, [3] = 3, [1] = 2, [7] = 5, [6] = 4, [8] = 8, [9] = 9, [10] = 10, [11] = 11};

struct go_assignment {
    struct abi_call call;
    struct abi_place place;
    uint64_t alignment;
    uint32_t steps;
    bool is_spread; /* its parts have registers, but do not make whole words */
};

static void assign_part(struct go_assignment *to, uint64_t offset, uint64_t size, bool is_float)
{
    uint32_t *const used = is_float ? &to->call.vectors : &to->call.general;
    to->alignment = MAX(to->alignment, MIN(size, WORD));
    to->place.on_stack |= *used >= (is_float ? ARGUMENT_VECTORS : ABI_GO_REGISTER_COUNT);
    to->is_spread |= offset % WORD || offset / WORD >= ABI_MAX_WORDS;
    if (!to->place.on_stack && !to->is_spread)
        to->place.words[offset / WORD] =
            (struct abi_word){is_float ? ABI_VECTOR : ABI_GENERAL, is_float ? *used : abi_go_registers[*used], false};
    ++*used;
}

static void assign(struct go_assignment *to, uint32_t id, uint64_t offset, uint32_t depth)
{
    const struct types *const types = to->call.types;
    const struct btf_type *const type = btf__type_by_id(types_btf(types), types_resolve(types, id));
    const uint64_t size = types_size(types, id);
    if (depth == MAX_NESTING || ++to->steps > MAX_STEPS) {
        to->call.lost = "a type is nested too deeply";
    } else if (btf_is_composite(type)) {
        for (uint32_t i = 0; i < btf_vlen(type); i++)
            assign(to, btf_members(type)[i].type, offset + btf_member_bit_offset(type, i) / 8, depth + 1);
    } else if (btf_is_array(type)) {
        to->place.on_stack |= btf_array(type)->nelems > 1;
        if (btf_array(type)->nelems)
            assign(to, btf_array(type)->type, offset, depth + 1);
    } else if (btf_is_float(type) && types_float_format(types_btf(types), type).is_complex) {
        assign_part(to, offset, size / 2, true);
        assign_part(to, offset + size / 2, size / 2, true);
    } else if (size) {
        assign_part(to, offset, size, btf_is_float(type));
    } else {
        to->call.lost = "a type that is passed by value is declared, but not defined";
    }
}

struct abi_place abi_next_go_argument(struct abi_call *call, uint32_t type)
{
    const uint64_t size = types_size(call->types, type);
    struct go_assignment to = {*call, .place = {.size = (uint32_t)size, .on_stack = !size}, .alignment = 1};
    assign(&to, type, 0, 0);
    if (to.place.on_stack) {
        to.place.offset = (uint32_t)align_up(call->stack, to.alignment);
        call->stack = to.place.offset + size;
        call->lost = to.call.lost;
    } else {
        *call = to.call;
    }
    to.place.unknown = call->lost
                           ?: to.is_spread && !to.place.on_stack
                              ? "Go spreads this value over more registers than it has words, or than four"
                              : NULL;
    return to.place;
}

bool abi_contradicts_go(const struct abi_place *place, uint8_t dwarf_register)
{
    const struct abi_word first = place->words[0];
    return !place->unknown && place->size <= WORD &&
           (place->on_stack ||
            dwarf_register != (first.bank == ABI_VECTOR ? DWARF_XMM0 + first.number : dwarf_numbers[first.number]));
}
