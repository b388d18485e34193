/* Runs one verified and loaded expression. */
#include "dif/aggregator.h"
#include "dif/runtime/internal.h"

static bool divide(struct dif_runtime *runtime, enum dif_opcode code, uint64_t a, uint64_t b, uint64_t *result)
{
    if (!b)
        return dif_raise(runtime, DIF_FAULT_DIVZERO, 0);
    const bool is_signed = code == DIF_OP_SDIV || code == DIF_OP_SREM;
    const uint64_t quotient = is_signed ? (uint64_t)dif_divide((int64_t)a, (int64_t)b) : a / b;
    *result = code == DIF_OP_SDIV || code == DIF_OP_UDIV ? quotient : a - quotient * b;
    return true;
}

static bool load(struct dif_runtime *runtime, uint64_t address, uint32_t size, bool is_signed, uint64_t *result)
{
    uint64_t value = 0;
    if (!dif_read(runtime, address, &value, size))
        return false;
    *result = is_signed ? (uint64_t)sign_extend(value, 8 * size) : value;
    return true;
}

static bool store(struct dif_runtime *runtime, uint64_t address, uint32_t size, uint64_t value)
{
    uint8_t *bytes = dif_writable(runtime, address, size);
    if (bytes)
        memcpy(bytes, &value, size);
    return bytes;
}

static bool read_or_empty(struct dif_runtime *runtime, uint64_t address, size_t most, struct string *string)
{
    *string = (struct string){"", 0};
    return !address || dif_read_string(runtime, address, most, string);
}

/* The order is 0, 1 or 2, to be compared with 1. */
static bool compare_strings(struct dif_runtime *runtime, uint64_t first, uint64_t second, uint64_t *order)
{
    struct string a, b;
    const size_t most = runtime->longest_string;
    if (!read_or_empty(runtime, first, most, &a) || !read_or_empty(runtime, second, most, &b))
        return false;
    const int difference = memcmp(a.text, b.text, MIN(a.length, b.length));
    *order = difference ? 2 * (difference > 0) : 1 + (a.length > b.length) - (a.length < b.length);
    return true;
}

static bool allocate(struct dif_runtime *runtime, uint64_t size, uint64_t *address)
{
    void *bytes = dif_scratch(runtime, size, address);
    if (bytes)
        memset(bytes, 0, size);
    return bytes;
}

static bool copy_bytes(struct dif_runtime *runtime, uint64_t destination, uint64_t source, uint64_t size)
{
    uint8_t *bytes = dif_writable(runtime, destination, size);
    return bytes && dif_read(runtime, source, bytes, size);
}

static bool copy_string(struct dif_runtime *runtime, uint64_t destination, uint64_t source, uint64_t size)
{
    struct string string;
    uint8_t *bytes = dif_writable(runtime, destination, size);
    if (!bytes || !size)
        return bytes;
    if (!read_or_empty(runtime, source, size - 1, &string))
        return false;
    memmove(bytes, string.text, string.length);
    memset(bytes + string.length, 0, size - string.length);
    return true;
}

static void push(struct dif_runtime *runtime, const struct op *op, uint64_t value)
{
    runtime->tuple.items[runtime->tuple.count++] =
        (struct tuple_item){.value = value, .size = (uint32_t)op->imm, .by_reference = op->code == DIF_OP_PUSHTR};
}

/* An arm that cannot fault continues; the others break, with `ok` set. */
bool dif_evaluate(struct dif_runtime *runtime, const struct op *code, uint64_t *result)
{
    uint64_t *const r = runtime->registers;
    uint64_t left = 0, right = 0; /* what was last compared */
    runtime->tuple.count = 0;
    for (const struct op *next = code;;) {
        const struct op *op = next++;
        uint64_t *const rd = &r[op->rd];
        const uint64_t a = r[op->r1];
        bool ok;
#define BRANCH_IF(condition)                                                                                           \
    if (condition)                                                                                                     \
    next = code + op->imm
        switch (op->code) {
        case DIF_OP_RET: *result = *rd; return true;
        case DIF_OP_NOP: continue;
        case DIF_OP_SETX: *rd = op->imm; continue;
        case DIF_OP_MOV: *rd = a; continue;
        case DIF_OP_NOT: *rd = ~a; continue;
        case DIF_OP_OR: *rd = a | r[op->r2]; continue;
        case DIF_OP_XOR: *rd = a ^ r[op->r2]; continue;
        case DIF_OP_AND: *rd = a & r[op->r2]; continue;
        case DIF_OP_SLL: *rd = a << (r[op->r2] & 63); continue;
        case DIF_OP_SRL: *rd = a >> (r[op->r2] & 63); continue;
        case DIF_OP_SRA: *rd = (uint64_t)((int64_t)a >> (r[op->r2] & 63)); continue;
        case DIF_OP_SUB: *rd = a - r[op->r2]; continue;
        case DIF_OP_ADD: *rd = a + r[op->r2]; continue;
        case DIF_OP_MUL: *rd = a * r[op->r2]; continue;
        case DIF_OP_SDIV:
        case DIF_OP_UDIV:
        case DIF_OP_SREM:
        case DIF_OP_UREM: ok = divide(runtime, op->code, a, r[op->r2], rd); break;

        case DIF_OP_CMP: left = a, right = r[op->r2]; continue;
        case DIF_OP_TST: left = a, right = 0; continue;
        case DIF_OP_SCMP: ok = compare_strings(runtime, a, r[op->r2], &left), right = 1; break;
        case DIF_OP_BA: BRANCH_IF(true); continue;
        case DIF_OP_BE: BRANCH_IF(left == right); continue;
        case DIF_OP_BNE: BRANCH_IF(left != right); continue;
        case DIF_OP_BG: BRANCH_IF((int64_t)left > (int64_t)right); continue;
        case DIF_OP_BGE: BRANCH_IF((int64_t)left >= (int64_t)right); continue;
        case DIF_OP_BL: BRANCH_IF((int64_t)left < (int64_t)right); continue;
        case DIF_OP_BLE: BRANCH_IF((int64_t)left <= (int64_t)right); continue;
        case DIF_OP_BGU: BRANCH_IF(left > right); continue;
        case DIF_OP_BGEU: BRANCH_IF(left >= right); continue;
        case DIF_OP_BLU: BRANCH_IF(left < right); continue;
        case DIF_OP_BLEU: BRANCH_IF(left <= right); continue;

        case DIF_OP_LDSB: ok = load(runtime, a + op->imm, 1, true, rd); break;
        case DIF_OP_LDSH: ok = load(runtime, a + op->imm, 2, true, rd); break;
        case DIF_OP_LDSW: ok = load(runtime, a + op->imm, 4, true, rd); break;
        case DIF_OP_LDUB: ok = load(runtime, a + op->imm, 1, false, rd); break;
        case DIF_OP_LDUH: ok = load(runtime, a + op->imm, 2, false, rd); break;
        case DIF_OP_LDUW: ok = load(runtime, a + op->imm, 4, false, rd); break;
        case DIF_OP_LDX: ok = load(runtime, a + op->imm, 8, false, rd); break;
        case DIF_OP_STB: ok = store(runtime, *rd + op->imm, 1, a); break;
        case DIF_OP_STH: ok = store(runtime, *rd + op->imm, 2, a); break;
        case DIF_OP_STW: ok = store(runtime, *rd + op->imm, 4, a); break;
        case DIF_OP_STX: ok = store(runtime, *rd + op->imm, 8, a); break;
        case DIF_OP_ALLOCS: ok = allocate(runtime, a, rd); break;
        case DIF_OP_COPY: ok = copy_bytes(runtime, *rd, a, r[op->r2]); break;
        case DIF_OP_COPYS: ok = copy_string(runtime, *rd, a, r[op->r2]); break;

        case OP_GET_WORD: *rd = op->variable->word; continue;
        case OP_SET_WORD: op->variable->word = a; continue;
        case OP_SET_STATIC: ok = dif_store_static(runtime, op->variable, a); break;
        case OP_GET_DYNAMIC: ok = dif_load_dynamic(runtime, op->variable, rd); break;
        case OP_SET_DYNAMIC: ok = dif_store_dynamic(runtime, op->variable, a); break;
        case OP_REF_DYNAMIC: ok = dif_refer_dynamic(runtime, op->variable, rd); break;
        case DIF_OP_LDGS: ok = dif_builtin(runtime, op->imm, 0, rd); break;
        case DIF_OP_LDGA: ok = dif_builtin(runtime, op->imm, a, rd); break;
        case OP_DIALECT_INTEGER ... OP_CALL_DIALECT_STRING: ok = dif_ask_dialect(runtime, op, rd); break;

        case DIF_OP_PUSHTR:
        case DIF_OP_PUSHTV: push(runtime, op, a); continue;
        case DIF_OP_POPTS: runtime->tuple.count -= runtime->tuple.count > 0; continue;
        case DIF_OP_FLUSHTS: runtime->tuple.count = 0; continue;
        case DIF_OP_CALL: ok = dif_call(runtime, op->imm, rd); break;
        default: __builtin_unreachable();
        }
#undef BRANCH_IF
        if (unlikely(!ok)) {
            runtime->fault_offset = (int32_t)(op - code);
            return false;
        }
    }
}
