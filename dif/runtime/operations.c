/* The instructions that take more than a few of the host's, for the interpreter and for native code alike. */
#include "dif/aggregator.h"
#include "dif/runtime/internal.h"

#define OPERATION(name) static bool name(struct dif_runtime *runtime, const struct op *op)
#define RD (runtime->registers[op->rd])
#define R1 (runtime->registers[op->r1])
#define R2 (runtime->registers[op->r2])

OPERATION(divide)
{
    const uint64_t a = R1, b = R2;
    if (!b)
        return dif_raise(runtime, DIF_FAULT_DIVZERO, 0);
    const bool is_signed = op->code == DIF_OP_SDIV || op->code == DIF_OP_SREM;
    const uint64_t quotient = is_signed ? (uint64_t)dif_divide((int64_t)a, (int64_t)b) : a / b;
    RD = op->code == DIF_OP_SDIV || op->code == DIF_OP_UDIV ? quotient : a - quotient * b;
    return true;
}

/* ---- Memory ---- */

OPERATION(load)
{
    const bool is_signed = op->code <= DIF_OP_LDSW;
    const uint32_t size = 1u << (op->code - (is_signed ? DIF_OP_LDSB : DIF_OP_LDUB));
    uint64_t value = 0;
    if (!dif_read(runtime, R1 + op->imm, &value, size))
        return false;
    RD = is_signed ? (uint64_t)sign_extend(value, 8 * size) : value;
    return true;
}

OPERATION(store)
{
    const uint32_t size = 1u << (op->code - DIF_OP_STB);
    uint8_t *bytes = dif_writable(runtime, RD + op->imm, size);
    if (bytes)
        memcpy(bytes, &R1, size);
    return bytes;
}

static bool read_or_empty(struct dif_runtime *runtime, uint64_t address, size_t most, struct string *string)
{
    *string = (struct string){"", 0};
    return !address || dif_read_string(runtime, address, most, string);
}

/* The order is 0, 1 or 2, to be compared with 1. */
OPERATION(compare_strings)
{
    struct string a, b;
    const size_t most = runtime->longest_string;
    if (!read_or_empty(runtime, R1, most, &a) || !read_or_empty(runtime, R2, most, &b))
        return false;
    const int difference = memcmp(a.text, b.text, MIN(a.length, b.length));
    runtime->compared.left = difference ? 2 * (difference > 0) : 1 + (a.length > b.length) - (a.length < b.length);
    runtime->compared.right = 1;
    return true;
}

OPERATION(allocate)
{
    const uint64_t size = R1;
    void *bytes = dif_scratch(runtime, size, &RD);
    if (bytes)
        memset(bytes, 0, size);
    return bytes;
}

OPERATION(copy_bytes)
{
    uint8_t *bytes = dif_writable(runtime, RD, R2);
    return bytes && dif_read(runtime, R1, bytes, R2);
}

OPERATION(copy_string)
{
    struct string string;
    const uint64_t size = R2;
    uint8_t *bytes = dif_writable(runtime, RD, size);
    if (!bytes || !size)
        return bytes;
    if (!read_or_empty(runtime, R1, size - 1, &string))
        return false;
    memmove(bytes, string.text, string.length);
    memset(bytes + string.length, 0, size - string.length);
    return true;
}

/* ---- Variables and subroutines ---- */

OPERATION(set_static)
{
    return dif_store_static(runtime, op->variable, R1);
}

OPERATION(get_dynamic)
{
    return dif_load_dynamic(runtime, op->variable, &RD);
}

OPERATION(set_dynamic)
{
    return dif_store_dynamic(runtime, op->variable, R1);
}

OPERATION(refer_to_dynamic)
{
    return dif_refer_dynamic(runtime, op->variable, &RD);
}

OPERATION(get_builtin)
{
    return dif_builtin(runtime, op->imm, op->code == DIF_OP_LDGA ? R1 : 0, &RD);
}

OPERATION(push)
{
    runtime->tuple.items[runtime->tuple.count++] =
        (struct tuple_item){.value = R1, .size = (uint32_t)op->imm, .by_reference = op->code == DIF_OP_PUSHTR};
    return true;
}

OPERATION(call)
{
    return dif_call(runtime, op->imm, &RD);
}

dif_operation *const dif_operations[OP_LAST + 1] = {
    [DIF_OP_SDIV... DIF_OP_UREM] = divide,
    [DIF_OP_SCMP] = compare_strings,
    [DIF_OP_LDSB... DIF_OP_LDX] = load,
    [DIF_OP_STB... DIF_OP_STX] = store,
    [DIF_OP_LDGA... DIF_OP_LDGS] = get_builtin,
    [DIF_OP_PUSHTR... DIF_OP_PUSHTV] = push,
    [DIF_OP_CALL] = call,
    [DIF_OP_ALLOCS] = allocate,
    [DIF_OP_COPYS] = copy_string,
    [DIF_OP_COPY] = copy_bytes,
    [OP_SET_STATIC] = set_static,
    [OP_GET_DYNAMIC] = get_dynamic,
    [OP_SET_DYNAMIC] = set_dynamic,
    [OP_REF_DYNAMIC] = refer_to_dynamic,
    [OP_DIALECT_INTEGER] = dif_get_dialect_integer,
    [OP_DIALECT_STRING] = dif_get_dialect_string,
    [OP_CALL_DIALECT_INTEGER... OP_CALL_DIALECT_STRING] = dif_call_dialect,
};
