/* Evaluates operands and packs their values, as record.h describes. */
#include "dif/internal.h"

static void pack_stack(struct dif_runtime *runtime, struct dif_value_type type)
{
    const struct dif_guest *guest = &runtime->guest;
    void *context = runtime->firing.context;
    const bool user = type.kind == DIF_VALUE_USTACK;
    uint64_t *words = dif_words_extend(&runtime->staging, 2 + type.size);
    const uint64_t depth = (user ? guest->user_stack : guest->stack)(context, words + 2, type.size);
    words[0] = type.kind | depth << 32;
    words[1] = user ? guest->user_space(context) : 0;
    runtime->staging.count -= type.size - depth;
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

static bool pack_by_reference(struct dif_runtime *runtime, uint64_t address, struct dif_value_type given,
                              struct dif_value_type type)
{
    if (type.kind == DIF_VALUE_BYTES && given.kind == DIF_VALUE_BYTES)
        return pack_bytes(runtime, address, MIN(given.size, type.size), type.size);
    const size_t most = given.kind == DIF_VALUE_BYTES ? MIN(type.size, given.size) : type.size;
    struct string string;
    if (!dif_read_string(runtime, address, most, &string))
        return false;
    dif_words_append(&runtime->staging, string.text, string.length,
                     type.kind == DIF_VALUE_STRING ? string.length + 1 : type.size);
    return true;
}

bool dif_pack_as(struct dif_runtime *runtime, const struct operand *operand, struct dif_value_type type)
{
    const struct dif_value_type given = operand->type;
    uint64_t value;
    if (!operand->code) {
        pack_stack(runtime, given);
    } else if (!dif_evaluate(runtime, operand->code, &value)) {
        return false;
    } else if (type.kind == DIF_VALUE_INTEGER) {
        VEC_PUSH(&runtime->staging, given.kind == DIF_VALUE_INTEGER ? dif_narrow(value, given) : value);
    } else if (dif_is_symbol(type.kind)) {
        pack_symbol(runtime, given.kind, value);
    } else {
        return pack_by_reference(runtime, value, given, type);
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
