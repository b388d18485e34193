#include "vmm/emu/decode.h"

#include "vmm/emu/opcodes.h"
#include "vmm/vm.h"

struct insn_decoder {
    const uint8_t *bytes;
    size_t limit, position; /* reads past the limit give zeros, and are noticed at the end */
    uint32_t code_size;
    bool operand_size_prefix, segment_prefix, misplaced_vex;
    uint8_t vector_index; /* of a gather, or OPERAND_NONE */
    struct insn *insn;
};

static uint8_t next_byte(struct insn_decoder *decoder)
{
    const size_t position = decoder->position++;
    return position < decoder->limit ? decoder->bytes[position] : 0;
}

static uint64_t next_unsigned(struct insn_decoder *decoder, uint32_t size)
{
    uint64_t value = 0;
    for (uint32_t i = 0; i < size; i++)
        value |= (uint64_t)next_byte(decoder) << 8 * i;
    return value;
}

static int64_t next_signed(struct insn_decoder *decoder, uint32_t size)
{
    return sign_extend(next_unsigned(decoder, size), 8 * size);
}

/* ---- Prefixes and opcode ---- */

static void override_segment(struct insn_decoder *decoder, enum segment_register segment)
{
    if (decoder->code_size == 8 && segment < SEG_FS)
        return;
    decoder->insn->segment = segment;
    decoder->segment_prefix = true;
}

static bool take_legacy_prefix(struct insn_decoder *decoder, uint8_t byte)
{
    struct insn *insn = decoder->insn;
    switch (byte) {
    case 0x26:
    case 0x2e:
    case 0x36:
    case 0x3e: override_segment(decoder, byte >> 3 & 3); return true;
    case 0x64: override_segment(decoder, SEG_FS); return true;
    case 0x65: override_segment(decoder, SEG_GS); return true;
    case 0x66:
        decoder->operand_size_prefix = true;
        insn->prefix = insn->prefix ?: PREFIX_66;
        return true;
    case 0x67: insn->address_size = decoder->code_size == 4 ? 2 : 4; return true;
    case 0xf0: insn->lock = true; return true;
    case 0xf2: insn->prefix = PREFIX_F2; return true;
    case 0xf3: insn->prefix = PREFIX_F3; return true;
    default: return false;
    }
}

/* Outside 64-bit code these bytes are les and lds, unless those would have a register operand. */
static bool starts_vex(const struct insn_decoder *decoder, uint8_t byte)
{
    return (byte == VEX_LONG || byte == VEX_SHORT) &&
           (decoder->code_size == 8 ||
            (decoder->position < decoder->limit && decoder->bytes[decoder->position] >= 0xc0));
}

/* Outside 64-bit code, REX.W makes no general register wider. */
static bool has_general_operand(const struct insn *insn)
{
    const uint8_t opcode = insn->opcode;
    if (insn->map == MAP_0F3A)
        return (opcode >= 0x14 && opcode <= 0x17) || opcode == 0x20 || opcode == 0x22 || opcode >= 0x60;
    return insn->map == MAP_0F || opcode >= 0xf0;
}

static void decode_vex(struct insn_decoder *decoder, uint8_t first)
{
    struct insn *insn = decoder->insn;
    const uint8_t second = next_byte(decoder), last = first == VEX_LONG ? next_byte(decoder) : second & 0x7f;
    const uint32_t map = first == VEX_LONG ? second & 0x1f : MAP_0F;

    decoder->misplaced_vex = insn->prefix || insn->rex || insn->lock || map < MAP_0F || map > MAP_0F3A;
    decoder->operand_size_prefix = false;
    insn->vex = true;
    insn->map = map < MAP_0F || map > MAP_0F3A ? MAP_0F38 : map;
    insn->rex = (~second >> 5 & (first == VEX_LONG ? REX_R | REX_X | REX_B : REX_R)) | (last >> 7 ? REX_W : 0);
    insn->vex_register = ~last >> 3 & (decoder->code_size == 8 ? 15 : 7);
    insn->vex_256 = last & 4;
    insn->prefix = last & 3;
    insn->opcode = next_byte(decoder);
    if (decoder->code_size != 8)
        insn->rex &= has_general_operand(insn) ? 0 : REX_W;
}

static void decode_opcode(struct insn_decoder *decoder)
{
    struct insn *insn = decoder->insn;
    uint8_t byte;
    for (;;) {
        byte = next_byte(decoder);
        if (decoder->code_size == 8 && (byte & 0xf0) == 0x40)
            insn->rex = byte;
        else if (take_legacy_prefix(decoder, byte))
            insn->rex = 0;
        else
            break;
    }
    if (starts_vex(decoder, byte)) {
        decode_vex(decoder, byte);
        return;
    }
    if (byte == 0x0f) {
        byte = next_byte(decoder);
        insn->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
        if (insn->map != MAP_0F)
            byte = next_byte(decoder);
    }
    insn->opcode = byte;
}

/* ---- ModRM ---- */

static uint32_t extend(const struct insn *insn, uint32_t number, uint32_t rex_bit)
{
    return (number & 7) | (insn->rex & rex_bit ? 8 : 0);
}

static bool is_gather(const struct insn *insn)
{
    return insn->vex && insn->map == MAP_0F38 && insn->opcode / 4 == 0x90 / 4;
}

static void decode_address16(struct insn_decoder *decoder, uint32_t mod, uint32_t rm)
{
    static const uint8_t bases[] = {VM_RBX, VM_RBX, VM_RBP, VM_RBP, VM_RSI, VM_RDI, VM_RBP, VM_RBX};
    struct insn *insn = decoder->insn;

    if (mod == 0 && rm == 6) {
        insn->disp = next_signed(decoder, 2);
        return;
    }
    insn->base = bases[rm];
    if (rm < 4)
        insn->index = rm & 1 ? VM_RDI : VM_RSI;
    if (mod)
        insn->disp = next_signed(decoder, mod);
}

static void decode_address(struct insn_decoder *decoder, uint32_t mod, uint32_t rm)
{
    struct insn *insn = decoder->insn;
    uint32_t base = rm;

    if (rm == 4) {
        const uint8_t sib = next_byte(decoder);
        const uint32_t index = extend(insn, sib >> 3, REX_X);
        if (is_gather(insn))
            decoder->vector_index = index;
        else if (index != VM_RSP)
            insn->index = index;
        insn->scale = index != VM_RSP || is_gather(insn) ? sib >> 6 : 0;
        base = sib & 7;
    }
    if (mod == 0 && base == 5) {
        insn->rip_relative = rm == 5 && decoder->code_size == 8;
        insn->disp = next_signed(decoder, 4);
        return;
    }
    insn->base = extend(insn, base, REX_B);
    if (mod)
        insn->disp = next_signed(decoder, mod == 1 ? 1 : 4);
}

static void decode_modrm(struct insn_decoder *decoder, const struct opcode_row *row)
{
    struct insn *insn = decoder->insn;
    const uint32_t mod = insn->modrm >> 6, rm = insn->modrm & 7;

    insn->reg = extend(insn, insn->modrm >> 3, REX_R);
    if (mod == 3 || row->dst == FORM_R || row->src == FORM_R) {
        insn->rm = extend(insn, rm, REX_B);
        return;
    }
    insn->rm = OPERAND_MEMORY;
    if (insn->address_size == 2)
        decode_address16(decoder, mod, rm);
    else
        decode_address(decoder, mod, rm);
    if (decoder->code_size != 8 && !decoder->segment_prefix && (insn->base == VM_RBP || insn->base == VM_RSP))
        insn->segment = SEG_SS;
}

/* ---- Operands ---- */

static uint32_t operand_size(const struct insn_decoder *decoder, enum size_form form)
{
    const bool wide = decoder->insn->rex & REX_W, long_mode = decoder->code_size == 8;
    const uint32_t narrow = (decoder->code_size == 2) != decoder->operand_size_prefix ? 2 : 4;

    switch (form) {
    case SIZE_B: return 1;
    case SIZE_W: return 2;
    case SIZE_Z: return wide ? 4 : narrow;
    case SIZE_Y: return wide ? 8 : 4;
    case SIZE_STACK: return long_mode && (wide || narrow == 4) ? 8 : narrow;
    case SIZE_BRANCH: return long_mode ? 8 : narrow;
    case SIZE_MODE: return long_mode ? 8 : 4;
    default: return wide ? 8 : narrow;
    }
}

static void decode_sizes(const struct insn_decoder *decoder, const struct opcode_row *row)
{
    struct insn *insn = decoder->insn;
    insn->size = insn->source_size = operand_size(decoder, row->size);
    if (row->flags & OPCODE_BYTE_SOURCE)
        insn->source_size = 1;
    else if (row->flags & OPCODE_WORD_SOURCE)
        insn->source_size = 2;
    else if (row->op == OP_MOVSX)
        insn->source_size = MIN(insn->size, 4);
    if (row->op == OP_CRC32)
        insn->size = operand_size(decoder, SIZE_Y);
}

static uint8_t register_operand(const struct insn *insn, uint32_t number, uint32_t size)
{
    return size == 1 && !insn->rex && number >= 4 && number < 8 ? OPERAND_AH + number - 4 : number;
}

static uint8_t immediate(struct insn *insn, uint64_t value)
{
    insn->imm = value;
    return OPERAND_IMMEDIATE;
}

static uint8_t decode_operand(struct insn_decoder *decoder, enum operand_form form, uint32_t size)
{
    struct insn *insn = decoder->insn;
    switch (form) {
    case FORM_NONE: return OPERAND_NONE;
    case FORM_E:
    case FORM_M:
    case FORM_R: return register_operand(insn, insn->rm, size);
    case FORM_G: return register_operand(insn, insn->reg, size);
    case FORM_Z: return register_operand(insn, extend(insn, insn->opcode, REX_B), size);
    case FORM_B: return insn->vex_register;
    case FORM_A: return VM_RAX;
    case FORM_CL: return VM_RCX;
    case FORM_DX: return VM_RDX;
    case FORM_O: insn->disp = (int64_t)next_unsigned(decoder, insn->address_size); return OPERAND_MEMORY;
    case FORM_DST: return insn->dst;
    case FORM_ONE: return immediate(insn, 1);
    case FORM_IB:
    case FORM_JB: return immediate(insn, next_signed(decoder, 1));
    case FORM_UB: return immediate(insn, next_byte(decoder));
    case FORM_UW: return immediate(insn, next_unsigned(decoder, 2));
    case FORM_IZ:
    case FORM_JZ: return immediate(insn, next_signed(decoder, MIN(size, 4)));
    case FORM_IV: return immediate(insn, next_signed(decoder, size));
    case FORM_FAR:
        insn->imm = next_unsigned(decoder, size);
        insn->disp = (int64_t)next_unsigned(decoder, 2);
        return OPERAND_IMMEDIATE;
    case FORM_FRAME:
        insn->imm = next_unsigned(decoder, 2);
        insn->disp = next_byte(decoder) % 32;
        return OPERAND_IMMEDIATE;
    }
    return OPERAND_NONE;
}

/* Leaves in `reg` the segment register that an instruction names, however it is encoded. */
static void decode_segment_operand(struct insn *insn)
{
    if (insn->op == OP_MOV_FROM_SEGMENT || insn->op == OP_MOV_TO_SEGMENT)
        insn->reg &= 7;
    else if (insn->op == OP_PUSH_SEGMENT || insn->op == OP_POP_SEGMENT)
        insn->reg = insn->opcode >> 3 & 7;
    else if (insn->op == OP_LOAD_FAR_POINTER)
        insn->reg = insn->map == MAP_0F ? insn->opcode & 7 : insn->opcode == 0xc4 ? SEG_ES : SEG_DS;
}

static bool operands_are_valid(const struct insn *insn, const struct opcode_row *row)
{
    if ((row->dst == FORM_M || row->src == FORM_M) && insn->rm != OPERAND_MEMORY)
        return false;
    return !insn->lock || (row->flags & OPCODE_LOCKABLE && insn->dst == OPERAND_MEMORY);
}

bool insn_decode(const uint8_t *bytes, size_t available, uint64_t rip, uint32_t code_size, struct insn *insn)
{
    struct insn_decoder decoder = {.bytes = bytes,
                                   .limit = MIN(available, X86_MAX_INSTRUCTION_LENGTH),
                                   .code_size = code_size,
                                   .vector_index = OPERAND_NONE,
                                   .insn = insn};
    *insn = (struct insn){
        .base = OPERAND_NONE,
        .index = OPERAND_NONE,
        .segment = code_size == 8 ? SEG_FLAT : SEG_DS,
        .address_size = code_size,
    };

    decode_opcode(&decoder);
    const bool has_modrm = opcode_has_modrm(insn);
    if (has_modrm)
        insn->modrm = next_byte(&decoder);
    struct opcode_row row = opcode_lookup(insn, code_size);
    if (row.flags & OPCODE_NOT_64 && code_size == 8)
        row = (struct opcode_row){.op = OP_INVALID};
    else if (has_modrm)
        decode_modrm(&decoder, &row);

    decode_sizes(&decoder, &row);
    insn->dst = decode_operand(&decoder, row.dst, insn->size);
    insn->src = decode_operand(&decoder, row.src, insn->source_size);
    insn->third = decode_operand(&decoder, row.third, insn->size);
    insn->src = is_gather(insn) ? decoder.vector_index : insn->src;
    insn->op = operands_are_valid(insn, &row) && !decoder.misplaced_vex ? row.op : OP_INVALID;
    decode_segment_operand(insn);

    if (decoder.position > decoder.limit) {
        if (decoder.limit < X86_MAX_INSTRUCTION_LENGTH)
            return false;
        insn->op = OP_TOO_LONG;
    }
    insn->length = MIN(decoder.position, decoder.limit);
    if (insn->rip_relative)
        insn->disp = (int64_t)((uint64_t)insn->disp + rip + insn->length);
    if (row.src == FORM_JB || row.src == FORM_JZ)
        insn->imm = (insn->imm + rip + insn->length) & size_mask(insn->size);
    return true;
}

static bool is_cipher(const struct insn *insn)
{
    return insn->map == MAP_0F38 ? insn->opcode >= 0xdb
                                 : insn->map == MAP_0F3A && (insn->opcode == 0x44 || insn->opcode == 0xdf);
}

/* The rest of x86-64-v3 needs CR4.OSXSAVE, which such a processor lacks. */
void insn_restrict_to_v2(struct insn *insn)
{
    if (insn->op == OP_TZCNT || insn->op == OP_LZCNT)
        insn->op = insn->op == OP_TZCNT ? OP_BSF : OP_BSR;
    else if ((insn->op >= OP_MOVBE && insn->op <= OP_MULX) || (insn->op == OP_FP && is_cipher(insn)))
        insn->op = OP_INVALID;
}
