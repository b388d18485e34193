/* Evaluates operands and packs their values, as record.h describes. */
#include "dif/runtime/internal.h"

/* Unwinds into free scratch, so that a short stack costs nothing for the room of a deep one. */
static size_t unwind(struct dif_runtime *runtime, const struct operand *stack, const uint64_t **frames)
{
    const struct dif_guest *guest = &runtime->guest;
    const struct segment *scratch = &runtime->segments[SEGMENT_SCRATCH];
    uint64_t *room = (void *)(scratch->bytes + scratch->used);
    const size_t wanted = (size_t)stack->most + stack->is_limit;
    const size_t most = MIN(wanted, (scratch->capacity - scratch->used) / sizeof *room);
    const size_t depth =
        (stack->type.kind == DIF_VALUE_USTACK ? guest->user_stack : guest->stack)(runtime->firing.context, room, most);
    if (unlikely(depth == most) && (stack->is_limit || most < wanted))
        dif_count_drop(runtime, &runtime->drops[DIF_DROP_CUT_STACK]);
    *frames = room;
    return MIN(depth, stack->most);
}

static size_t unwind_whole(struct dif_runtime *runtime, enum dif_value_kind kind, const uint64_t **frames)
{
    const struct operand whole = {
        .type.kind = kind, .most = dif_longest_value(runtime) / sizeof **frames, .is_limit = true};
    return unwind(runtime, &whole, frames);
}

uint64_t dif_stack_depth(struct dif_runtime *runtime, enum dif_value_kind kind)
{
    const uint64_t *frames;
    return unwind_whole(runtime, kind, &frames);
}

uint64_t dif_stack_hash(struct dif_runtime *runtime)
{
    const uint64_t *frames;
    const size_t depth = unwind_whole(runtime, DIF_VALUE_STACK, &frames);
    return dif_key_of(frames, depth).hash;
}

void dif_pack_stack(struct dif_runtime *runtime, const struct operand *stack, struct dif_words *out)
{
    const uint64_t *frames;
    const uint64_t depth = unwind(runtime, stack, &frames);
    uint64_t *words = dif_words_extend(out, 2 + depth);
    memcpy(words + 2, frames, depth * sizeof *frames);
    words[0] = stack->type.kind | depth << 32;
    words[1] = stack->type.kind == DIF_VALUE_USTACK ? runtime->guest.user_space(runtime->firing.context) : 0;
    runtime->firing.outgrown |= out == &runtime->staging && depth > stack->type.size;
}

static void pack_symbol(struct dif_runtime *runtime, enum dif_value_kind kind, uint64_t address)
{
    uint64_t *words = dif_words_extend(&runtime->staging, 3);
    words[0] = kind;
    words[1] = dif_is_user(kind) ? runtime->guest.user_space(runtime->firing.context) : 0;
    words[2] = address;
}

/* Reads `size` bytes into a field of `room`. */
static bool pack_bytes(struct dif_runtime *runtime, uint64_t address, size_t size, size_t room)
{
    uint64_t *words = dif_words_extend(&runtime->staging, DIF_WORDS(room));
    memset((uint8_t *)words + size, 0, DIF_WORDS(room) * sizeof *words - size);
    return dif_read(runtime, address, words, size);
}

/* Scratch memory is allocated in whole words. */
static void pack_made_string(struct dif_runtime *runtime, uint64_t address, struct dif_value_type type)
{
    const uint8_t *const text = runtime->segments[SEGMENT_SCRATCH].bytes + d_offset(address);
    const size_t length = runtime->made_length, whole = length / sizeof(uint64_t);
    uint64_t *const words = dif_words_extend(&runtime->staging, whole + 1);
    for (size_t i = 0; i < whole; i++)
        words[i] = load_u64(text + i * sizeof *words);
    words[whole] = load_u64(text + whole * sizeof *words) & ~(UINT64_MAX << 8 * (length % sizeof *words));
    runtime->firing.outgrown |= length > type.size;
}

static bool pack_by_reference(struct dif_runtime *runtime, uint64_t address, const struct operand *operand,
                              struct dif_value_type type)
{
    if (type.kind == DIF_VALUE_BYTES && operand->type.kind == DIF_VALUE_BYTES)
        return pack_bytes(runtime, address, MIN(operand->type.size, type.size), type.size);
    /* An array of characters need not end, and is cut only where it is the key of an aggregation with less room. */
    const size_t limit = type.kind == DIF_VALUE_STRING ? MAX(type.size, runtime->longest_string) : type.size;
    struct string string;
    if (!(operand->is_limit || operand->most > limit ? dif_read_string(runtime, address, limit, &string)
                                                     : dif_read_prefix(runtime, address, operand->most, &string)))
        return false;
    runtime->firing.outgrown |= string.length > type.size;
    dif_words_append(&runtime->staging, string.text, string.length,
                     type.kind == DIF_VALUE_STRING ? string.length + 1 : type.size);
    return true;
}

bool dif_pack_as(struct dif_runtime *runtime, const struct operand *operand, struct dif_value_type type)
{
    const struct dif_value_type given = operand->type;
    uint64_t value;
    if (!operand->code) {
        dif_pack_stack(runtime, operand, &runtime->staging);
    } else if (!dif_evaluate(runtime, operand->code, &value)) {
        return false;
    } else if (type.kind == DIF_VALUE_INTEGER) {
        VEC_PUSH(&runtime->staging, given.kind == DIF_VALUE_INTEGER ? dif_narrow(value, given) : value);
        if (unlikely(operand->with_space))
            VEC_PUSH(&runtime->staging, runtime->guest.user_space(runtime->firing.context));
    } else if (type.kind == DIF_VALUE_STRING && operand->is_made) {
        pack_made_string(runtime, value, type);
    } else if (dif_is_stack(type.kind)) {
        dif_pack_kept_stack(runtime, operand, value);
    } else if (dif_is_symbol(type.kind)) {
        pack_symbol(runtime, given.kind, value);
    } else {
        return pack_by_reference(runtime, value, operand, type);
    }
    return true;
}

bool dif_pack(struct dif_runtime *runtime, const struct operand *operand)
{
    return dif_pack_as(runtime, operand, operand->type);
}

/* Nothing beyond a dynamic size is read. One that is out of range stands for the static size. */
bool dif_pack_tracemem(struct dif_runtime *runtime, const struct loaded_action *action)
{
    const uint64_t room = action->operands[0].type.size;
    uint64_t address, size = room;
    if (!dif_evaluate(runtime, action->operands[0].code, &address))
        return false;
    if (action->operand_count == 1)
        return pack_bytes(runtime, address, room, room);
    if (!dif_evaluate(runtime, action->operands[1].code, &size))
        return false;
    size = size && size < room ? size : room;
    if (!pack_bytes(runtime, address, size, room))
        return false;
    VEC_PUSH(&runtime->staging, size);
    return true;
}
