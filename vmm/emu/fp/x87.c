/* The x87's arithmetic and its register stack. An instruction touches memory before it changes any register. */
#include "vmm/emu/fp/x87.h"

#include "vmm/emu/access.h"
#include "vmm/emu/fp/elementary.h"

#define SIGN_BIT 0x8000
#define BCD_BYTES 9
#define BCD_MAX INT64_C(999999999999999999)

static const struct float80 indefinite = {.significand = UINT64_C(0xc000000000000000), .sign_exponent = 0xffff};

/* One instruction under way. */
struct x87 {
    struct cpu *cpu;
    const struct insn *insn;
    struct fp_state *fp;
    struct float_env env;
    uint16_t conditions; /* C0 to C3 as it will leave them */
    bool stack_fault;
};

/* Whether an unmasked exception keeps the instruction from having any result. */
static bool abandoned(const struct x87 *x)
{
    return x->env.raised & ~x->env.masked & FLOAT_OPERAND_EXCEPTIONS;
}

static void set_conditions(struct x87 *x, uint32_t mask, uint32_t values)
{
    x->conditions = (x->conditions & ~mask) | values;
}

static void set_c1(struct x87 *x, bool value)
{
    set_conditions(x, X87_C1, value ? X87_C1 : 0);
}

/* ---- The stack ---- */

static bool is_empty(const struct x87 *x, uint32_t i)
{
    return !(x->fp->valid >> x87_physical(x->fp, i) & 1);
}

static void fault_stack(struct x87 *x, bool overflow)
{
    x->env.raised = FLOAT_INVALID;
    x->stack_fault = true;
    set_c1(x, overflow);
}

static struct float80 get_bits(struct x87 *x, uint32_t i)
{
    if (!is_empty(x, i))
        return x->fp->x87[x87_physical(x->fp, i)];
    fault_stack(x, false);
    return indefinite;
}

/* An empty register makes any operation invalid, as an unsupported pattern does. */
static struct real get(struct x87 *x, uint32_t i)
{
    const struct float80 bits = get_bits(x, i);
    return is_empty(x, i) ? (struct real){.kind = REAL_UNSUPPORTED} : real_unpack80(bits);
}

static void put_bits(struct x87 *x, uint32_t i, struct float80 bits)
{
    if (abandoned(x))
        return;
    x->fp->x87[x87_physical(x->fp, i)] = bits;
    x->fp->valid |= 1 << x87_physical(x->fp, i);
}

static struct float80 round_to(struct x87 *x, struct real value, uint32_t precision)
{
    if (x->stack_fault || abandoned(x))
        return indefinite;
    const struct float80 bits = real_pack80(&x->env, value, precision);
    set_c1(x, x->env.rounded_up);
    return bits;
}

static void put(struct x87 *x, uint32_t i, struct real value)
{
    put_bits(x, i, round_to(x, value, 64));
}

/* Only the four basic operations and the square root obey precision control. */
static void put_with_precision(struct x87 *x, uint32_t i, struct real value)
{
    put_bits(x, i, round_to(x, value, (const uint8_t[]){24, 64, 53, 64}[x->fp->control >> 8 & 3]));
}

static void rotate(struct x87 *x, uint32_t by)
{
    x->fp->status = (x->fp->status & ~X87_TOP) | x87_physical(x->fp, by) << X87_TOP_SHIFT;
}

static void release(struct x87 *x, uint32_t i)
{
    x->fp->valid &= ~(1 << x87_physical(x->fp, i));
}

static void pop(struct x87 *x, uint32_t count)
{
    for (; count && !abandoned(x); count--) {
        release(x, 0);
        rotate(x, 1);
    }
}

static void check_room(struct x87 *x)
{
    if (!is_empty(x, 7) && !x->stack_fault)
        fault_stack(x, true);
}

static void push_bits(struct x87 *x, struct float80 bits)
{
    check_room(x);
    put_bits(x, 7, x->stack_fault ? indefinite : bits);
    if (!abandoned(x))
        rotate(x, 7);
}

static void push(struct x87 *x, struct real value)
{
    push_bits(x, round_to(x, value, 64));
}

/* ---- Arithmetic ---- */

static void compare(struct x87 *x, struct real b, bool signalling, uint32_t pops)
{
    static const uint16_t codes[] = {X87_C0, X87_C3, 0, X87_C3 | X87_C2 | X87_C0};
    const enum real_order order = real_compare(&x->env, get(x, 0), b, signalling);
    set_conditions(x, X87_CONDITIONS, codes[order]);
    pop(x, pops);
}

static void compare_to_rflags(struct x87 *x, uint32_t i, bool signalling, uint32_t pops)
{
    set_c1(x, x->fp->status & X87_C1);
    x->cpu->regs.status = order_to_rflags(real_compare(&x->env, get(x, 0), get(x, i), signalling));
    pop(x, pops);
}

/* The eight operations that ModRM's reg selects, on ST(0) and `b`. */
static void arithmetic(struct x87 *x, struct real b, uint32_t destination, uint32_t pops)
{
    const uint32_t which = x->insn->reg & 7;
    const struct real a = get(x, 0);
    struct real result;

    switch (which) {
    case 0: result = real_add(&x->env, a, b); break;
    case 1: result = real_multiply(&x->env, a, b); break;
    case 4: result = real_subtract(&x->env, a, b); break;
    case 5: result = real_subtract(&x->env, b, a); break;
    case 6: result = real_divide(&x->env, a, b); break;
    case 7: result = real_divide(&x->env, b, a); break;
    default: compare(x, b, true, pops + (which == 3)); return;
    }
    put_with_precision(x, destination, result);
    pop(x, pops);
}

static void examine(struct x87 *x)
{
    static const uint16_t classes[] = {[REAL_ZERO] = X87_C3,
                                       [REAL_FINITE] = X87_C2,
                                       [REAL_INFINITE] = X87_C2 | X87_C0,
                                       [REAL_NAN] = X87_C0,
                                       [REAL_UNSUPPORTED] = 0};
    const struct real value = real_unpack80(x->fp->x87[x87_physical(x->fp, 0)]);
    x->conditions = is_empty(x, 0) ? X87_C3 | X87_C0 : value.denormal ? X87_C3 | X87_C2 : classes[value.kind];
    set_c1(x, value.negative);
}

static void change_sign(struct x87 *x, bool absolute)
{
    struct float80 bits = get_bits(x, 0);
    if (!x->stack_fault)
        bits.sign_exponent = absolute ? bits.sign_exponent & ~SIGN_BIT : bits.sign_exponent ^ SIGN_BIT;
    put_bits(x, 0, bits);
}

static void extract(struct x87 *x)
{
    struct real value = get(x, 0), exponent = real_infinity(value.kind == REAL_ZERO);
    check_room(x);
    if (x->stack_fault || real_is_nan(value)) {
        value = exponent = real_propagate_nan(&x->env, value, value);
    } else if (value.kind == REAL_ZERO) {
        x->env.raised |= FLOAT_DIVIDE;
    } else if (value.kind == REAL_FINITE) {
        real_note_denormals(&x->env, value, value);
        exponent = real_from_integer(value.exponent);
        value.exponent = 0;
    }
    put(x, 0, exponent);
    push(x, value);
}

static void take_remainder(struct x87 *x, bool nearest)
{
    const struct remainder r = real_remainder(&x->env, get(x, 0), get(x, 1), nearest);
    put(x, 0, r.value);
    if (real_is_nan(r.value) || abandoned(x))
        set_conditions(x, X87_C2, 0);
    else
        x->conditions = (r.partial ? X87_C2 : 0) | (r.quotient & 4 ? X87_C0 : 0) | (r.quotient & 2 ? X87_C3 : 0) |
                        (r.quotient & 1 ? X87_C1 : 0);
}

enum circular_insn {
    FPTAN = 0xf2,
    FSINCOS = 0xfb,
    FSIN = 0xfe,
    FCOS = 0xff,
};

static void circular(struct x87 *x, enum circular_insn which)
{
    const struct real angle = get(x, 0);
    struct circular c;

    if (which == FPTAN || which == FSINCOS)
        check_room(x);
    const bool in_range = real_circular(&x->env, x->stack_fault ? real_invalid(&x->env) : angle, &c);
    set_conditions(x, X87_C2, in_range ? 0 : X87_C2);
    if (!in_range)
        return;
    put(x, 0, which == FPTAN ? c.tangent : which == FCOS ? c.cosine : c.sine);
    if (which == FSINCOS || (which == FPTAN && real_is_nan(c.tangent)))
        push(x, c.cosine);
    else if (which == FPTAN)
        push_bits(x, real_pack80(&x->env, real_constant(CONSTANT_ONE), 64));
}

static void round_to_integer(struct x87 *x)
{
    const struct real value = get(x, 0);
    real_note_denormals(&x->env, value, value);
    const struct real rounded = real_round_to_integer(&x->env, value);
    const bool up = x->env.rounded_up;
    put(x, 0, rounded);
    set_c1(x, up && !abandoned(x));
}

static void combine_and_pop(struct x87 *x, struct real (*function)(struct float_env *, struct real, struct real))
{
    put(x, 1, function(&x->env, get(x, 1), get(x, 0)));
    pop(x, 1);
}

/* d9 e0 to d9 ff. */
static bool execute_function(struct x87 *x)
{
    const uint8_t modrm = x->insn->modrm;
    switch (modrm) {
    case 0xe0:
    case 0xe1: change_sign(x, modrm == 0xe1); break;
    case 0xe4: compare(x, real_zero(false), true, 0); break;
    case 0xe5: examine(x); break;
    case 0xe8 ... 0xee:
        push_bits(x, real_pack80(&(struct float_env){.rounding = x->env.rounding}, real_constant(modrm - 0xe8), 64));
        break;
    case 0xf0: put(x, 0, real_exp2_minus_1(&x->env, get(x, 0))); break;
    case 0xf1: combine_and_pop(x, real_y_log2_x); break;
    case 0xf3: combine_and_pop(x, real_atan2); break;
    case 0xf4: extract(x); break;
    case 0xf5:
    case 0xf8: take_remainder(x, modrm == 0xf5); break;
    case 0xf6: rotate(x, 7); break;
    case 0xf7: rotate(x, 1); break;
    case 0xf9: combine_and_pop(x, real_y_log2_x_plus_1); break;
    case 0xfa: put_with_precision(x, 0, real_sqrt(&x->env, get(x, 0))); break;
    case 0xfc: round_to_integer(x); break;
    case 0xfd: put(x, 0, real_scale(&x->env, get(x, 0), get(x, 1))); break;
    case FPTAN:
    case FSINCOS:
    case FSIN:
    case FCOS: circular(x, (enum circular_insn)modrm); break;
    default: return false;
    }
    return true;
}

/* ---- Between registers ---- */

static void exchange(struct x87 *x, uint32_t i)
{
    const struct float80 top = get_bits(x, 0), other = get_bits(x, i);
    put_bits(x, 0, other);
    put_bits(x, i, top);
}

static void move_if(struct x87 *x, uint32_t i)
{
    static const uint8_t tested[] = {RFLAGS_CF, RFLAGS_ZF, RFLAGS_CF | RFLAGS_ZF, RFLAGS_PF};
    const bool set = x->cpu->regs.status & tested[x->insn->reg & 3], negate = x->insn->opcode & 1;
    set_c1(x, x->fp->status & X87_C1);
    const struct float80 top = get_bits(x, 0), other = get_bits(x, i);
    put_bits(x, 0, x->stack_fault ? indefinite : set != negate ? other : top);
}

static void store_to_register(struct x87 *x, uint32_t i, uint32_t pops)
{
    put_bits(x, i, get_bits(x, 0));
    pop(x, pops);
}

/* The cases are an opcode's low digit and ModRM's reg. Undocumented aliases that all processors have are included. */
static bool execute_on_registers(struct x87 *x)
{
    const uint32_t i = x->insn->modrm & 7, which = x->insn->reg & 7;
    switch ((x->insn->opcode & 0xf) << 4 | which) {
    case 0x80 ... 0x87: arithmetic(x, get(x, i), 0, 0); break;
    case 0x90: push_bits(x, get_bits(x, i)); break;
    case 0x91:
    case 0xd1:
    case 0xf1: exchange(x, i); break;
    case 0x92: set_c1(x, x->fp->status & X87_C1); return i == 0;
    case 0x93: is_empty(x, 0) ? pop(x, 1) : store_to_register(x, i, 1); break;
    case 0x94 ... 0x97: return execute_function(x);
    case 0xa0 ... 0xa3:
    case 0xb0 ... 0xb3: move_if(x, i); break;
    case 0xa5:
    case 0xe3:
        if (i != 1)
            return false;
        compare(x, get(x, 1), which == 3, 2);
        break;
    case 0xb5 ... 0xb6: compare_to_rflags(x, i, which == 6, 0); break;
    case 0xc0 ... 0xc7: arithmetic(x, get(x, i), i, 0); break;
    case 0xd0: release(x, i); break;
    case 0xd2: store_to_register(x, i, 0); break;
    case 0xd3:
    case 0xf2 ... 0xf3: store_to_register(x, i, 1); break;
    case 0xd4 ... 0xd5: compare(x, get(x, i), false, which == 5); break;
    case 0xe0 ... 0xe2:
    case 0xe4 ... 0xe7: arithmetic(x, get(x, i), i, 1); break;
    case 0xf0:
        release(x, i);
        pop(x, 1);
        break;
    case 0xf5 ... 0xf6: compare_to_rflags(x, i, which == 6, 1); break;
    default: return false;
    }
    return true;
}

/* ---- With memory ---- */

static struct real load_float(struct x87 *x, uint32_t size)
{
    return real_unpack(&x->env, mem_load(x->cpu, insn_address(x->cpu, x->insn), size), size);
}

static struct real load_integer(struct x87 *x, uint32_t size)
{
    return real_from_integer(sign_extend(mem_load(x->cpu, insn_address(x->cpu, x->insn), size), 8 * size));
}

static struct float80 load_extended(struct x87 *x)
{
    struct float80 bits = {0};
    mem_read(x->cpu, insn_address(x->cpu, x->insn), &bits, X87_REGISTER_BYTES);
    return bits;
}

static struct real load_decimal(struct x87 *x)
{
    uint8_t bytes[BCD_BYTES + 1];
    int64_t magnitude = 0;
    mem_read(x->cpu, insn_address(x->cpu, x->insn), bytes, sizeof bytes);
    for (uint32_t i = BCD_BYTES; i--;)
        magnitude = magnitude * 100 + (bytes[i] >> 4) * 10 + (bytes[i] & 0xf);
    return bytes[BCD_BYTES] & 0x80 ? real_negate(real_from_integer(magnitude)) : real_from_integer(magnitude);
}

/* A denormal is loaded even if its exception is unmasked. */
static void push_float(struct x87 *x, uint32_t size)
{
    const struct real value = load_float(x, size);
    push(x, real_is_nan(value) ? real_propagate_nan(&x->env, value, value) : value);
    if (!x->stack_fault)
        real_note_denormals(&x->env, value, value);
}

static void store(struct x87 *x, const void *data, uint32_t size, uint32_t pops)
{
    if (x->env.raised & ~x->env.masked & ~FLOAT_INEXACT) {
        x->env.raised &= ~FLOAT_INEXACT;
        return;
    }
    mem_write(x->cpu, insn_address(x->cpu, x->insn), data, size);
    set_c1(x, x->env.rounded_up);
    pop(x, pops);
}

static void store_float(struct x87 *x, uint32_t size, uint32_t pops)
{
    const struct real value = get(x, 0);
    const uint64_t bits =
        real_pack(&x->env, real_is_nan(value) ? real_propagate_nan(&x->env, value, value) : value, size);
    store(x, &bits, size, pops);
}

static void store_integer(struct x87 *x, uint32_t size, uint32_t pops)
{
    const int64_t value = real_to_integer(&x->env, get(x, 0), size);
    store(x, &value, size, pops);
}

static void store_truncated(struct x87 *x, uint32_t size)
{
    x->env.rounding = ROUND_TO_ZERO;
    store_integer(x, size, 1);
}

static void store_extended(struct x87 *x)
{
    const struct float80 bits = get_bits(x, 0);
    store(x, &bits, X87_REGISTER_BYTES, 1);
}

static void store_decimal(struct x87 *x)
{
    const struct real value = get(x, 0);
    const int64_t integer = real_to_integer(&x->env, value, 8);
    if (integer < -BCD_MAX || integer > BCD_MAX) {
        x->env.raised = FLOAT_INVALID;
        x->env.rounded_up = false;
        store(x, &indefinite, X87_REGISTER_BYTES, 1);
        return;
    }
    uint8_t bytes[BCD_BYTES + 1] = {[BCD_BYTES] = value.negative << 7};
    uint64_t magnitude = integer < 0 ? -integer : integer;
    for (uint32_t i = 0; i < BCD_BYTES; i++, magnitude /= 100)
        bytes[i] = magnitude / 10 % 10 << 4 | magnitude % 10;
    store(x, bytes, sizeof bytes, 1);
}

/* The cases are as above. */
static bool execute_on_memory(struct x87 *x)
{
    const uint32_t which = x->insn->reg & 7, pops = which & 1;
    switch ((x->insn->opcode & 0xf) << 4 | which) {
    case 0x80 ... 0x87: arithmetic(x, load_float(x, 4), 0, 0); break;
    case 0x90: push_float(x, 4); break;
    case 0x92 ... 0x93: store_float(x, 4, pops); break;
    case 0xa0 ... 0xa7: arithmetic(x, load_integer(x, 4), 0, 0); break;
    case 0xb0: push(x, load_integer(x, 4)); break;
    case 0xb1: store_truncated(x, 4); break;
    case 0xb2 ... 0xb3: store_integer(x, 4, pops); break;
    case 0xb5: push_bits(x, load_extended(x)); break;
    case 0xb7: store_extended(x); break;
    case 0xc0 ... 0xc7: arithmetic(x, load_float(x, 8), 0, 0); break;
    case 0xd0: push_float(x, 8); break;
    case 0xd1: store_truncated(x, 8); break;
    case 0xd2 ... 0xd3: store_float(x, 8, pops); break;
    case 0xe0 ... 0xe7: arithmetic(x, load_integer(x, 2), 0, 0); break;
    case 0xf0: push(x, load_integer(x, 2)); break;
    case 0xf1: store_truncated(x, 2); break;
    case 0xf2 ... 0xf3: store_integer(x, 2, pops); break;
    case 0xf4: push(x, load_decimal(x)); break;
    case 0xf5: push(x, load_integer(x, 8)); break;
    case 0xf6: store_decimal(x); break;
    case 0xf7: store_integer(x, 8, 1); break;
    default: return false;
    }
    return true;
}

void x87_execute(struct cpu *cpu, const struct insn *insn)
{
    struct fp_state *fp = &cpu->regs.fp;
    struct x87 x = {
        .cpu = cpu,
        .insn = insn,
        .fp = fp,
        .env = {.rounding = fp->control >> 10 & 3, .masked = fp->control & FLOAT_EXCEPTIONS, .x87 = true},
        .conditions = fp->status & X87_CONDITIONS & ~X87_C1,
    };

    x87_check_pending(cpu);
    if (!(insn->rm == OPERAND_MEMORY ? execute_on_memory(&x) : execute_on_registers(&x)))
        cpu_fault(cpu, X86_UD, 0);
    if (abandoned(&x))
        x.env.raised &= FLOAT_OPERAND_EXCEPTIONS;
    fp->status = (fp->status & ~X87_CONDITIONS) | x.conditions | x.env.raised | (x.stack_fault ? X87_STACK_FAULT : 0);
    x87_update_pending(fp);
}
