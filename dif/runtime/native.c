/*
 * Compiles an expression that has run often into the host's code. DIF's registers stay in the runtime, to which rbx
 * points. Whatever can fault is a call of the same function that the interpreter would call.
 */
#include <sys/mman.h>

#include "base/x86/assembler.h"
#include "dif/runtime/internal.h"

/* An expression that does not fit in what is left is interpreted. */
#define NATIVE_SIZE (16 * MIB)
#define MAX_CODE_PER_OP 80
#define FUNCTION_ALIGNMENT 16
#define NOTHING UINT32_MAX

#define IN_RUNTIME(member) host_memory(RBX, (int32_t)offsetof(struct dif_runtime, member))

static const struct asm_operand rax = {.base = RAX, .index = NO_REGISTER}, rcx = {.base = RCX, .index = NO_REGISTER};

struct native_op {
    uint8_t *start;
    uint8_t *jump; /* to its label if it is a branch, and otherwise to where it faults; or NULL */
    bool is_label;
};

struct native_compiler {
    struct assembler as;
    uint32_t in_rax;   /* the register whose value that has, or NOTHING */
    bool has_compared; /* the host's flags are those of `compared` */
};

/* ---- Registers ---- */

static struct asm_operand place_of(uint32_t number)
{
    return host_memory(RBX, (int32_t)(offsetof(struct dif_runtime, registers) + number * sizeof(uint64_t)));
}

static void load(struct native_compiler *c, uint32_t number)
{
    if (c->in_rax != number)
        asm_move(&c->as, 8, rax, place_of(number));
    c->in_rax = number;
}

static void store(struct native_compiler *c, uint32_t number)
{
    asm_move(&c->as, 8, place_of(number), rax);
    c->in_rax = number;
}

/* ---- Operations ---- */

static void emit_arithmetic(struct native_compiler *c, const struct op *op)
{
    static const uint8_t kinds[] = {
        [DIF_OP_OR] = ALU_OR,       [DIF_OP_XOR] = ALU_XOR,      [DIF_OP_AND] = ALU_AND, [DIF_OP_SLL] = SHIFT_LEFT,
        [DIF_OP_SRL] = SHIFT_RIGHT, [DIF_OP_SRA] = SHIFT_SIGNED, [DIF_OP_SUB] = ALU_SUB, [DIF_OP_ADD] = ALU_ADD,
    };
    asm_move(&c->as, 8, rcx, c->in_rax == op->r2 ? rax : place_of(op->r2));
    load(c, op->r1);
    if (op->code == DIF_OP_MUL)
        asm_modrm(&c->as, HOST_IMUL, 8, RAX, rcx);
    else if (op->code >= DIF_OP_SLL && op->code <= DIF_OP_SRA)
        asm_modrm(&c->as, HOST_SHIFT_BY_CL, 8, EXTENSION(kinds[op->code]), rax);
    else
        asm_alu(&c->as, kinds[op->code], 8, rax, rcx);
    store(c, op->rd);
}

static void emit_comparison(struct native_compiler *c, uint32_t left, uint32_t right)
{
    asm_move(&c->as, 8, rcx, place_of(right));
    load(c, left);
    asm_move(&c->as, 8, IN_RUNTIME(compared.left), rax);
    asm_move(&c->as, 8, IN_RUNTIME(compared.right), rcx);
    asm_alu(&c->as, ALU_CMP, 8, rax, rcx);
}

static uint8_t *emit_branch(struct native_compiler *c, const struct op *op)
{
    static const uint8_t conditions[] = {
        [DIF_OP_BA] = ALWAYS,    [DIF_OP_BE] = IF_EQUAL,        [DIF_OP_BNE] = IF_NOT_EQUAL,  [DIF_OP_BG] = IF_GREATER,
        [DIF_OP_BGU] = IF_ABOVE, [DIF_OP_BGE] = IF_NOT_LESS,    [DIF_OP_BGEU] = IF_NOT_BELOW, [DIF_OP_BL] = IF_LESS,
        [DIF_OP_BLU] = IF_BELOW, [DIF_OP_BLE] = IF_NOT_GREATER, [DIF_OP_BLEU] = IF_NOT_ABOVE,
    };
    if (op->code != DIF_OP_BA && !c->has_compared) {
        asm_move(&c->as, 8, rcx, IN_RUNTIME(compared.left));
        asm_alu(&c->as, ALU_CMP, 8, rcx, IN_RUNTIME(compared.right));
    }
    return asm_jump(&c->as, conditions[op->code], NULL);
}

static uint8_t *emit_call(struct native_compiler *c, const struct op *op)
{
    asm_move(&c->as, 8, host_register(RDI), host_register(RBX));
    asm_constant(&c->as, RSI, (uintptr_t)op);
    asm_constant(&c->as, RAX, (uintptr_t)dif_operations[op->code]);
    asm_modrm(&c->as, HOST_INDIRECT, 4, EXTENSION(2), rax);
    asm_modrm(&c->as, HOST_TEST, 1, RAX, rax);
    c->in_rax = NOTHING;
    return asm_jump(&c->as, IF_EQUAL, NULL);
}

/* A struct evaluation is returned in rax and rdx. */
static void emit_return(struct assembler *as, bool has_value)
{
    asm_constant(as, RDX, has_value);
    asm_short(as, HOST_POP, 4, RBX);
    asm_plain(as, HOST_RET, 4);
}

/* Returns the jump that is yet to be aimed, if there is one. */
static uint8_t *emit_op(struct native_compiler *c, const struct op *op)
{
    struct assembler *const as = &c->as;
    switch (op->code) {
    case DIF_OP_NOP: break;
    case DIF_OP_RET:
        load(c, op->rd);
        emit_return(as, true);
        break;
    case DIF_OP_SETX:
        asm_constant(as, RAX, op->imm);
        store(c, op->rd);
        break;
    case DIF_OP_MOV:
    case DIF_OP_NOT:
        load(c, op->r1);
        if (op->code == DIF_OP_NOT)
            asm_alu_immediate(as, ALU_XOR, 8, rax, -1);
        store(c, op->rd);
        break;
    case DIF_OP_OR ... DIF_OP_MUL: emit_arithmetic(c, op); break;
    case DIF_OP_CMP: emit_comparison(c, op->r1, op->r2); break;
    case DIF_OP_TST: emit_comparison(c, op->r1, 0); break;
    case DIF_OP_BA ... DIF_OP_BLEU: return emit_branch(c, op);
    case OP_GET_WORD:
        asm_constant(as, RAX, (uintptr_t)&op->variable->word);
        asm_move(as, 8, rax, host_memory(RAX, 0));
        store(c, op->rd);
        break;
    case OP_SET_WORD:
        load(c, op->r1);
        asm_constant(as, RCX, (uintptr_t)&op->variable->word);
        asm_move(as, 8, host_memory(RCX, 0), rax);
        break;
    case DIF_OP_POPTS: /* taking one from none borrows, and so adds it again */
        asm_alu_immediate(as, ALU_SUB, 8, IN_RUNTIME(tuple.count), 1);
        asm_alu_immediate(as, ALU_ADC, 8, IN_RUNTIME(tuple.count), 0);
        break;
    case DIF_OP_FLUSHTS: asm_store_immediate(as, 8, IN_RUNTIME(tuple.count), 0); break;
    default: return emit_call(c, op);
    }
    return NULL;
}

/* ---- Expressions ---- */

static bool is_branch(const struct op *op)
{
    return op->code >= DIF_OP_BA && op->code <= DIF_OP_BLEU;
}

static void emit_start(struct assembler *as, bool has_branches)
{
    asm_short(as, HOST_PUSH, 4, RBX);
    asm_move(as, 8, host_register(RBX), host_register(RDI));
    asm_store_immediate(as, 8, IN_RUNTIME(tuple.count), 0);
    if (has_branches) {
        asm_store_immediate(as, 8, IN_RUNTIME(compared.left), 0);
        asm_store_immediate(as, 8, IN_RUNTIME(compared.right), 0);
    }
}

static void compile(struct native_compiler *c, const struct loaded_code *expression)
{
    const struct op *const ops = expression->ops;
    AUTO_FREE struct native_op *made = must_calloc(expression->length, sizeof *made);
    bool has_branches = false;
    for (uint32_t i = 0; i < expression->length; i++)
        if (is_branch(&ops[i]))
            has_branches = made[ops[i].imm].is_label = true;

    emit_start(&c->as, has_branches);
    for (uint32_t i = 0; i < expression->length; i++) {
        c->in_rax = made[i].is_label ? NOTHING : c->in_rax;
        c->has_compared = i && !made[i].is_label && (ops[i - 1].code == DIF_OP_CMP || ops[i - 1].code == DIF_OP_TST);
        made[i].start = c->as.next;
        made[i].jump = emit_op(c, &ops[i]);
    }
    for (uint32_t i = 0; i < expression->length; i++) {
        if (is_branch(&ops[i])) {
            asm_aim(made[i].jump, made[ops[i].imm].start);
        } else if (made[i].jump) {
            asm_aim(made[i].jump, c->as.next);
            asm_store_immediate(&c->as, 4, IN_RUNTIME(fault_offset), (int32_t)i);
            emit_return(&c->as, false);
        }
    }
}

static bool has_room(struct dif_runtime *runtime, size_t size)
{
#ifdef __x86_64__
    if (!runtime->native.memory) {
        void *const memory = mmap(NULL, NATIVE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        runtime->native.memory = memory == MAP_FAILED ? NULL : memory;
    }
#endif
    return runtime->native.memory && size <= NATIVE_SIZE - runtime->native.used;
}

struct evaluation dif_warm_up(struct dif_runtime *runtime, struct loaded_code *expression)
{
    if (expression->runs++ < runtime->config.runs_before_native)
        return dif_interpret(runtime, expression);
    expression->run = dif_interpret;
    if (has_room(runtime, ((size_t)expression->length + 1) * MAX_CODE_PER_OP)) {
        struct native_compiler compiler = {{runtime->native.memory + runtime->native.used}, NOTHING, false};
        expression->run = (evaluator *)compiler.as.next;
        compile(&compiler, expression);
        runtime->native.used = align_up(compiler.as.next - runtime->native.memory, FUNCTION_ALIGNMENT);
    }
    return expression->run(runtime, expression);
}

void dif_native_destroy(struct dif_runtime *runtime)
{
    if (runtime->native.memory)
        munmap(runtime->native.memory, NATIVE_SIZE);
}
