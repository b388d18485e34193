#include "os/linux/user/code.h"

#include <elf.h>

#define MAX_CODE_SIZE (16 * MIB)
#define RETURN_ADDRESS_SIZE 8
/* Only assembly code jumps into another function, and then into one of its own file. */
#define NEIGHBORHOOD (2 * KIB)

static bool range_holds(struct code_range range, uint64_t address)
{
    return address - range.start < range.size;
}

bool user_code_holds(const struct function *function, uint64_t address)
{
    for (uint32_t i = 0; i < function->part_count; i++)
        if (range_holds(function->parts[i], address))
            return true;
    return false;
}

bool object_has_code_at(const struct object *object, uint64_t address)
{
    for (size_t i = 0; i < object->elf.segment_count; i++) {
        const struct elf_segment *segment = &object->elf.segments[i];
        if (segment->type == PT_LOAD && segment->flags & PF_X && address - segment->address < segment->contents.size)
            return true;
    }
    return false;
}

void user_code_decode(const struct object *object, struct code_range range, struct instructions *out)
{
    const struct span code = elf_bytes_at(&object->elf, range.start);
    const uint64_t size = MIN(MIN(range.size, MAX_CODE_SIZE), code.size);
    uint64_t offset = 0;
    for (struct instruction next; offset < size && decode_instruction((struct span){code.data + offset, size - offset},
                                                                      range.start + offset, &next);
         offset += next.size)
        VEC_PUSH(&out->list, next);
    out->incomplete |= offset < range.size || !range.size;
}

/* ---- Exits ---- */

static bool is_direct_jump(const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
}

/* How far above RSP the return address is, or NO_FRAME. Where there is no unwind table it is `otherwise`. */
static int64_t frame_at(struct object *object, uint64_t address, int64_t otherwise)
{
    struct cfi_row row;
    if (!eh_frame_row(object_frames(object), address, &row))
        return otherwise;
    const bool by_rsp = row.frame.kind == CFI_REGISTER_OFFSET && row.frame.base == CFI_RSP;
    const int64_t size = (int64_t)row.frame.offset - RETURN_ADDRESS_SIZE;
    return by_rsp && size >= 0 ? size : NO_FRAME;
}

/* A tail call is made with nothing on the stack but the return address. */
static bool has_frame_at(struct object *object, uint64_t address)
{
    return frame_at(object, address, 0) != 0;
}

static bool jumps_into(struct object *object, struct code_range from, struct code_range to)
{
    struct instructions code = {0};
    bool found = false;
    user_code_decode(object, from, &code);
    VEC_FOREACH (instruction, &code.list)
        found |= is_direct_jump(instruction) && range_holds(to, instruction->target) && instruction->target != to.start;
    VEC_FREE(&code.list);
    return found;
}

/* Whether a jump out of the function's known parts leads to another part. Where that has no symbol, its code tells. */
static bool leads_to_part(struct object *object, const struct function *function, const struct instruction *jump,
                          struct code_range *part)
{
    struct symbol symbol;
    if (symtab_at(object_symbols(object), jump->target, &symbol)) {
        *part = (struct code_range){symbol.address, symbol.size};
        return strstr(symbol.name, ".cold");
    }
    return eh_frame_range(object_frames(object), jump->target, &part->start, &part->size) &&
           (has_frame_at(object, jump->address) || jumps_into(object, *part, function->parts[0]));
}

static bool may_leave(struct object *object, struct function *function, const struct instruction *instruction)
{
    if (instruction->flow == FLOW_RETURN)
        return true;
    if (instruction->flow == FLOW_INDIRECT)
        return !has_frame_at(object, instruction->address);
    if (!is_direct_jump(instruction) || user_code_holds(function, instruction->target))
        return false;

    struct code_range part;
    if (function->part_count == FUNCTION_MAX_PARTS || !leads_to_part(object, function, instruction, &part))
        return true;
    function->parts[function->part_count++] = part;
    return false;
}

/* Running on into the next function is a tail call. A compiler puts a call last only if that never returns. */
static void add_end(struct object *object, struct function *function, const struct instructions *code,
                    struct instructions *out)
{
    struct ending ending = {.runs_on = true};
    VEC_FOREACH (instruction, &code->list)
        decode_follow_ending(&ending, instruction, function->parts[0].start + function->parts[0].size);
    struct instruction last = ending.last;
    if (!ending.runs_on || code->incomplete)
        return;
    const int64_t frame = frame_at(object, last.address, frame_before_end(&last));
    if (last.flow == FLOW_CALL && frame != 0)
        return;
    if (frame == NO_FRAME || (last.flow == FLOW_BRANCH && last.condition < 0)) {
        out->incomplete |= last.freed || last.flow == FLOW_BRANCH;
        return;
    }

    const bool leaves_either_way = out->list.count && VEC_LAST(&out->list).address == last.address;
    out->list.count -= leaves_either_way;
    if (leaves_either_way || last.flow != FLOW_BRANCH)
        last.flow = FLOW_JUMP;
    last.condition = condition_inverse(last.condition);
    last.freed = (int32_t)frame;
    VEC_PUSH(&out->list, last);
}

void user_code_find_exits(struct object *object, struct function *function, struct instructions *out)
{
    for (uint32_t i = 0; i < function->part_count; i++) {
        struct instructions code = {0};
        user_code_decode(object, function->parts[i], &code);
        VEC_FOREACH (instruction, &code.list)
            if (may_leave(object, function, instruction))
                VEC_PUSH(&out->list, *instruction);
        if (i == 0)
            add_end(object, function, &code, out);
        out->incomplete |= code.incomplete;
        VEC_FREE(&code.list);
    }
}

void user_code_find_loops(struct object *object, struct code_range range, struct instructions *out)
{
    struct instruction first;
    if (!decode_instruction(elf_bytes_at(&object->elf, range.start), range.start, &first) || first.moves_stack)
        return;
    struct instructions code = {0};
    user_code_decode(object, range, &code);
    VEC_FOREACH (instruction, &code.list)
        if (instruction->target == range.start && (instruction->flow == FLOW_JUMP || instruction->condition >= 0))
            VEC_PUSH(&out->list, *instruction);
    VEC_FREE(&code.list);
}

/* ---- Jumps from other functions ---- */

/* Where these bytes would jump to if they began an instruction, or 0. It spares decoding nearly every neighbor. */
static uint64_t apparent_target(struct span code, uint64_t address)
{
    const uint8_t *bytes = code.data;
    if (code.size >= 2 && (bytes[0] == 0xeb || (bytes[0] & 0xf0) == 0x70))
        return address + 2 + (int8_t)bytes[1];
    if (code.size >= 5 && (bytes[0] == 0xe9 || ((bytes[0] & 0xf0) == 0x80)))
        return address + 5 + (int32_t)load_u32(bytes + 1);
    return 0;
}

static bool function_around(struct object *object, uint64_t address, struct code_range *range)
{
    struct symbol symbol;
    if (!symtab_at(object_symbols(object), address, &symbol))
        return eh_frame_range(object_frames(object), address, &range->start, &range->size);
    *range = (struct code_range){symbol.address, symbol.size};
    return true;
}

static bool is_cold(struct object *object, uint64_t address)
{
    struct symbol symbol;
    return symtab_at(object_symbols(object), address, &symbol) && strstr(symbol.name, ".cold");
}

static bool is_past_entry(const struct function *function, uint64_t address)
{
    return address != function->parts[0].start && range_holds(function->parts[0], address);
}

void user_code_find_intrusions(struct object *object, const struct function *function, struct instructions *out)
{
    const struct code_range own = function->parts[0];
    const uint64_t end = own.start + MIN(own.size, MAX_CODE_SIZE) + NEIGHBORHOOD;
    uint64_t address = own.start - MIN(own.start, NEIGHBORHOOD);
    while (address < own.start && !object_has_code_at(object, address))
        address++;
    const uint64_t first = address;
    const struct span text = elf_bytes_at(&object->elf, first);

    for (; address < end && address - first < text.size; address++) {
        const struct span rest = {text.data + (address - first), text.size - (address - first)};
        struct code_range neighbor;
        if (!is_past_entry(function, apparent_target(rest, address)) || user_code_holds(function, address) ||
            is_cold(object, address) || !function_around(object, address, &neighbor))
            continue;
        struct instructions code = {0};
        user_code_decode(object, neighbor, &code);
        VEC_FOREACH (jump, &code.list)
            if (is_direct_jump(jump) && is_past_entry(function, jump->target) &&
                !user_code_holds(function, jump->address) && !has_frame_at(object, jump->address))
                VEC_PUSH(&out->list, *jump);
        VEC_FREE(&code.list);
        address = MAX(address, neighbor.start + MIN(neighbor.size, MAX_CODE_SIZE) - 1);
    }
}

/* ---- IFUNCs ---- */

/* The address in `lea address(%rip), %reg`, or in a fixed program `mov $address, %reg`. 0 for any other. */
static uint64_t address_taken(const struct object *object, const struct instruction *instruction)
{
    const uint8_t *code = elf_bytes_at(&object->elf, instruction->address).data;
    const size_t size = instruction->size;
    if (size == 7 && (code[0] & 0xfb) == 0x48 && code[1] == 0x8d && (code[2] & 0xc7) == 0x05)
        return instruction->address + size + (int32_t)load_u32(code + 3);
    const bool is_move = (size == 5 && (code[0] & 0xf8) == 0xb8) || (size == 7 && code[1] == 0xc7 && code[2] >= 0xc0);
    return is_move && object->elf.type == ET_EXEC ? load_u32(code + size - 4) : 0;
}

static bool starts_function(struct object *object, uint64_t address, struct code_range *range)
{
    return object_has_code_at(object, address) && function_around(object, address, range) && range->start == address;
}

void user_code_visit_choices(struct object *object, struct code_range resolver, implementation_visit_fn *visit,
                             void *context)
{
    struct instructions code = {0};
    user_code_decode(object, resolver, &code);
    VEC_FOREACH (instruction, &code.list) {
        struct code_range choice;
        if (starts_function(object, address_taken(object, instruction), &choice))
            visit(context, choice);
    }
    VEC_FREE(&code.list);
}
