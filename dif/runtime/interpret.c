/* Runs one verified and loaded expression. This is the reference for native.c. */
#include "dif/runtime/internal.h"

struct evaluation dif_interpret(struct dif_runtime *runtime, struct loaded_code *expression)
{
    uint64_t *const r = runtime->registers;
    struct comparison *const last = &runtime->compared;
    *last = (struct comparison){0};
    runtime->tuple.count = 0;
    for (const struct op *next = expression->ops;;) {
        const struct op *op = next++;
        uint64_t *const rd = &r[op->rd];
        const uint64_t a = r[op->r1], b = r[op->r2];
#define BRANCH_IF(condition)                                                                                           \
    if (condition)                                                                                                     \
    next = expression->ops + op->imm
        switch (op->code) {
        case DIF_OP_RET: return (struct evaluation){*rd, true};
        case DIF_OP_NOP: break;
        case DIF_OP_SETX: *rd = op->imm; break;
        case DIF_OP_MOV: *rd = a; break;
        case DIF_OP_NOT: *rd = ~a; break;
        case DIF_OP_OR: *rd = a | b; break;
        case DIF_OP_XOR: *rd = a ^ b; break;
        case DIF_OP_AND: *rd = a & b; break;
        case DIF_OP_SLL: *rd = a << (b & 63); break;
        case DIF_OP_SRL: *rd = a >> (b & 63); break;
        case DIF_OP_SRA: *rd = (uint64_t)((int64_t)a >> (b & 63)); break;
        case DIF_OP_SUB: *rd = a - b; break;
        case DIF_OP_ADD: *rd = a + b; break;
        case DIF_OP_MUL: *rd = a * b; break;

        case DIF_OP_CMP: *last = (struct comparison){a, b}; break;
        case DIF_OP_TST: *last = (struct comparison){a, 0}; break;
        case DIF_OP_BA: BRANCH_IF(true); break;
        case DIF_OP_BE: BRANCH_IF(last->left == last->right); break;
        case DIF_OP_BNE: BRANCH_IF(last->left != last->right); break;
        case DIF_OP_BG: BRANCH_IF((int64_t)last->left > (int64_t)last->right); break;
        case DIF_OP_BGE: BRANCH_IF((int64_t)last->left >= (int64_t)last->right); break;
        case DIF_OP_BL: BRANCH_IF((int64_t)last->left < (int64_t)last->right); break;
        case DIF_OP_BLE: BRANCH_IF((int64_t)last->left <= (int64_t)last->right); break;
        case DIF_OP_BGU: BRANCH_IF(last->left > last->right); break;
        case DIF_OP_BGEU: BRANCH_IF(last->left >= last->right); break;
        case DIF_OP_BLU: BRANCH_IF(last->left < last->right); break;
        case DIF_OP_BLEU: BRANCH_IF(last->left <= last->right); break;

        case OP_GET_WORD: *rd = op->variable->word; break;
        case OP_SET_WORD: op->variable->word = a; break;
        case DIF_OP_POPTS: runtime->tuple.count -= runtime->tuple.count > 0; break;
        case DIF_OP_FLUSHTS: runtime->tuple.count = 0; break;
        default:
            if (!dif_operations[op->code](runtime, op)) {
                runtime->fault_offset = (int32_t)(op - expression->ops);
                return (struct evaluation){0};
            }
        }
#undef BRANCH_IF
    }
}
