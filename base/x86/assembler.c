#include "base/x86/assembler.h"

#define REX 0x40

static void put(struct assembler *as, uint8_t byte)
{
    *as->next++ = byte;
}

void asm_immediate(struct assembler *as, uint64_t value, uint32_t bytes)
{
    memcpy(as->next, &value, sizeof value);
    as->next += bytes;
}

static uint32_t rex_bit(uint32_t number, uint32_t bit)
{
    return number >= R8 && number <= R15 ? REX | bit : 0;
}

/* Without a prefix, the low bytes of these registers would be read as AH to BH. */
static uint32_t rex_for_byte(uint32_t number)
{
    return number >= RSP && number <= RDI ? REX : 0;
}

static void put_opcode(struct assembler *as, uint32_t opcode, uint32_t size, uint32_t rex)
{
    const uint8_t prefix = opcode >> 16, map = opcode >> 8;
    if (size == 2)
        put(as, 0x66);
    if (prefix)
        put(as, prefix);
    if (rex || size == 8)
        put(as, REX | rex | (size == 8 ? REX_W : 0));
    if (map != MAP_ONE_BYTE)
        put(as, 0x0f);
    if (map > MAP_0F)
        put(as, map == MAP_0F38 ? 0x38 : 0x3a);
    put(as, opcode + (opcode & SIZED && size > 1));
}

static void put_address(struct assembler *as, uint32_t reg_field, struct asm_operand rm)
{
    const bool no_base = rm.base == NO_REGISTER, has_sib = no_base || rm.index != NO_REGISTER || rm.base % 8 == RSP;
    uint32_t mod = rm.disp == (int8_t)rm.disp ? 1 : 2;
    if (no_base || (!rm.disp && rm.base % 8 != RBP))
        mod = 0;

    put(as, mod << 6 | reg_field | (has_sib ? RSP : rm.base % 8));
    if (has_sib)
        put(as, rm.scale << 6 | (rm.index == NO_REGISTER ? RSP : rm.index % 8) << 3 | (no_base ? RBP : rm.base % 8));
    asm_immediate(as, rm.disp, no_base || mod == 2 ? 4 : mod);
}

static void put_operands(struct assembler *as, uint32_t reg, struct asm_operand rm)
{
    if (rm.memory)
        put_address(as, reg % 8 << 3, rm);
    else
        put(as, 0xc0 | reg % 8 << 3 | rm.base % 8);
}

void asm_modrm(struct assembler *as, uint32_t opcode, uint32_t size, uint32_t reg, struct asm_operand rm)
{
    uint32_t rex = rex_bit(reg, REX_R) | rex_bit(rm.index, REX_X) | rex_bit(rm.base, REX_B);
    if (size == 1)
        rex |= rex_for_byte(reg);
    if (!rm.memory && (size == 1 || opcode & BYTE_RM))
        rex |= rex_for_byte(rm.base);

    put_opcode(as, opcode, size, rex);
    put_operands(as, reg, rm);
}

void asm_vex(struct assembler *as, uint32_t opcode, uint32_t size, uint32_t reg, uint32_t second, struct asm_operand rm)
{
    const uint8_t prefix = opcode >> 16, map = opcode >> 8;
    const uint32_t rex = rex_bit(reg, REX_R) | rex_bit(rm.index, REX_X) | rex_bit(rm.base, REX_B);
    put(as, VEX_LONG);
    put(as, (~rex & 7) << 5 | map);
    put(as, (size == 8) << 7 | (~second & 15) << 3 | (opcode & VEX_256 ? 4 : 0) |
                (prefix == 0x66   ? 1
                 : prefix == 0xf3 ? 2
                 : prefix == 0xf2 ? 3
                                  : 0));
    put(as, opcode);
    put_operands(as, reg, rm);
}

void asm_vzero(struct assembler *as, bool all)
{
    put(as, VEX_SHORT);
    put(as, all ? 0xfc : 0xf8);
    put(as, 0x77);
}

void asm_short(struct assembler *as, enum host_short_opcode opcode, uint32_t size, uint32_t reg)
{
    put_opcode(as, opcode + reg % 8, size, rex_bit(reg, REX_B));
}

void asm_plain(struct assembler *as, uint32_t opcode, uint32_t size)
{
    put_opcode(as, opcode, size, 0);
}

/* `opcode` is that of the form whose destination is ModRM's rm. */
static void either_way(struct assembler *as, uint32_t opcode, uint32_t size, struct asm_operand to,
                       struct asm_operand from)
{
    if (to.memory)
        asm_modrm(as, opcode, size, from.base, to);
    else
        asm_modrm(as, opcode + 2, size, to.base, from);
}

void asm_move(struct assembler *as, uint32_t size, struct asm_operand to, struct asm_operand from)
{
    either_way(as, HOST_STORE, size, to, from);
}

void asm_alu(struct assembler *as, enum host_alu op, uint32_t size, struct asm_operand to, struct asm_operand from)
{
    either_way(as, SIZED | op * 8, size, to, from);
}

void asm_alu_immediate(struct assembler *as, enum host_alu op, uint32_t size, struct asm_operand to, int32_t value)
{
    const bool short_form = size > 1 && value == (int8_t)value;
    if (!short_form && !to.memory && to.base == RAX)
        asm_plain(as, SIZED | (op * 8 + 4), size);
    else
        asm_modrm(as, short_form ? 0x83 : SIZED | 0x80, size, EXTENSION(op), to);
    asm_immediate(as, value, short_form ? 1 : MIN(size, 4));
}

void asm_shift(struct assembler *as, uint32_t which, uint32_t size, struct asm_operand to, uint8_t count)
{
    asm_modrm(as, HOST_SHIFT, size, EXTENSION(which), to);
    put(as, count);
}

void asm_test_immediate(struct assembler *as, uint32_t size, struct asm_operand place, int32_t value)
{
    asm_modrm(as, HOST_UNARY, size, EXTENSION(0), place);
    asm_immediate(as, value, MIN(size, 4));
}

void asm_store_immediate(struct assembler *as, uint32_t size, struct asm_operand to, int32_t value)
{
    asm_modrm(as, HOST_STORE_IMMEDIATE, size, EXTENSION(0), to);
    asm_immediate(as, value, MIN(size, 4));
}

void asm_constant(struct assembler *as, uint32_t reg, uint64_t value)
{
    const uint32_t size = value <= UINT32_MAX ? 4 : 8;
    if (size == 8 && fits_int32(value)) {
        asm_store_immediate(as, 8, host_register(reg), (int32_t)value);
        return;
    }
    asm_short(as, HOST_LOAD_IMMEDIATE, size, reg);
    asm_immediate(as, value, size);
}

uint8_t *asm_jump(struct assembler *as, enum host_condition condition, const uint8_t *target)
{
    asm_plain(as, condition == ALWAYS ? 0xe9 : IN_MAP(MAP_0F) | (0x80 + condition), 4);
    as->next += sizeof(int32_t);
    asm_aim(as->next, target ? target : as->next);
    return as->next;
}

uint8_t *asm_call(struct assembler *as, const uint8_t *target)
{
    put(as, 0xe8);
    as->next += sizeof(int32_t);
    asm_aim(as->next, target);
    return as->next;
}

void asm_aim(uint8_t *jump, const uint8_t *target)
{
    const int32_t distance = (int32_t)(target - jump);
    memcpy(jump - sizeof distance, &distance, sizeof distance);
}

uint8_t *asm_short_jump(struct assembler *as, enum host_condition condition)
{
    put(as, condition == ALWAYS ? 0xeb : 0x70 + condition);
    put(as, 0);
    return as->next;
}

void asm_land_short(const struct assembler *as, uint8_t *jump)
{
    jump[-1] = (uint8_t)(as->next - jump);
}
