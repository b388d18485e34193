/*
 * An instruction's length follows from its opcode's place in a map, and not from what it does. New instructions fill
 * places whose operands are already fixed, so these maps hold for processors that are newer than any disassembler.
 * They are those of appendix A of Intel's manual, with AMD's additions.
 */
#include "base/x86/length.h"

#include "base/x86/encoding.h"

#define MAX_LENGTH 15

/* What follows an opcode. The values are the letters of the maps below. */
enum operands {
    UNASSIGNED = '-',
    NOTHING = '.',
    MODRM = 'm',
    MODRM_REGISTERS = 'r', /* a ModRM byte that names registers whatever its top bits say */
    MODRM_BYTE = 'B',
    MODRM_FULL = 'Z',
    MODRM_DWORD = 'D',
    MODRM_TEST = 't',  /* a group in which only `test` has an immediate */
    MODRM_FIELD = 'f', /* with a prefix it is AMD's extrq or insertq, which have two more bytes */
    BYTE = 'b',
    WORD = 'w',
    FULL = 'z', /* 16 or 32 bits, by the operand size */
    WIDE = 'v', /* 16, 32 or 64 bits */
    DISPLACEMENT = 'j',
    ADDRESS = 'o',
    FRAME = 'e',
};

/* A row for each high digit of the opcode. Prefixes and escapes are taken before these are looked at. */
static const char one_byte_map[16][17] = {
    "mmmmbz--mmmmbz--", "mmmmbz--mmmmbz--", "mmmmbz--mmmmbz--", "mmmmbz--mmmmbz--",
    "----------------", "................", "---m----zZbB....", "bbbbbbbbbbbbbbbb",
    "BZ-Bmmmmmmmmmmmm", "..........-.....", "oooo....bz......", "bbbbbbbbvvvvvvvv",
    "BBw.--BZe.w..b-.", "mmmm--..mmmmmmmm", "bbbbbbbbjj-b....", "-.--..tt......mm",
};

static const char two_byte_map[16][17] = {
    "mmmm-.....-.-m.B", "mmmmmmmmmmmmmmmm", "rrrr----mmmmmmmm", "......-.--------",
    "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "BBBBmmm.fm--mmmm",
    "jjjjjjjjjjjjjjjj", "mmmmmmmmmmmmmmmm", "...mBmmm...mBmmm", "mmmmmmmmmmBmmmmm",
    "mmBmBBBm........", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm",
};

struct length_scan {
    uint8_t bytes[2 * MAX_LENGTH]; /* with room to read past the end, which is noticed last */
    uint32_t at;
    bool short_operands, short_addresses, repeat, wide;
    uint8_t opcode;
};

static void take_prefixes(struct length_scan *scan)
{
    static const uint8_t legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3};
    for (; scan->at < MAX_LENGTH; scan->at++) {
        const uint8_t byte = scan->bytes[scan->at];
        const bool is_rex = (byte & 0xf0) == 0x40;
        if (!is_rex && !memchr(legacy, byte, sizeof legacy))
            return;
        scan->wide = is_rex && (byte & REX_W);
        scan->short_operands |= byte == 0x66;
        scan->short_addresses |= byte == 0x67;
        scan->repeat |= byte == 0xf2;
    }
}

static enum operands look_up(const char map[16][17], uint8_t opcode)
{
    return map[opcode >> 4][opcode & 0xf];
}

/* For an instruction with a VEX, EVEX or XOP prefix, of which `rest` bytes are still to come. */
static enum operands take_vector_opcode(struct length_scan *scan, uint32_t rest, uint32_t map)
{
    static const char by_map[] = "-mmB-mmDBmD";
    scan->at += rest;
    scan->opcode = scan->bytes[scan->at++];
    const enum operands legacy = look_up(two_byte_map, scan->opcode);
    if (map == MAP_0F && (legacy == MODRM_BYTE || scan->opcode == 0x77))
        return legacy;
    return map < strlen(by_map) ? by_map[map] : UNASSIGNED;
}

static enum operands take_opcode(struct length_scan *scan)
{
    scan->opcode = scan->bytes[scan->at++];
    const uint8_t next = scan->bytes[scan->at];
    switch (scan->opcode) {
    case 0xc5: return take_vector_opcode(scan, 1, MAP_0F);
    case 0xc4: return take_vector_opcode(scan, 2, next & 0x1f);
    case 0x62: return take_vector_opcode(scan, 3, next & 7);
    case 0x8f: return (next & 0x1f) >= 8 ? take_vector_opcode(scan, 2, next & 0x1f) : MODRM;
    case 0x0f:
        scan->at += next == 0x38 || next == 0x3a ? 2 : 1;
        return next == 0x38 ? MODRM : next == 0x3a ? MODRM_BYTE : look_up(two_byte_map, next);
    default: return look_up(one_byte_map, scan->opcode);
    }
}

/* That of a ModRM byte, with the SIB byte and the displacement that it calls for. */
static uint32_t modrm_length(const uint8_t *modrm)
{
    const uint8_t mod = modrm[0] >> 6;
    const bool has_sib = mod != 3 && (modrm[0] & 7) == 4, lacks_base = (modrm[has_sib] & 7) == 5;
    return 1 + has_sib + (mod == 1 ? 1 : mod == 2 || (mod == 0 && lacks_base) ? 4 : 0);
}

static uint32_t operands_length(const struct length_scan *scan, enum operands operands)
{
    const uint8_t *const modrm = &scan->bytes[scan->at];
    const uint32_t full = scan->short_operands && !scan->wide ? 2 : 4;
    switch (operands) {
    case MODRM: return modrm_length(modrm);
    case MODRM_BYTE: return modrm_length(modrm) + 1;
    case MODRM_FULL: return modrm_length(modrm) + full;
    case MODRM_DWORD: return modrm_length(modrm) + 4;
    case MODRM_TEST: return modrm_length(modrm) + ((*modrm >> 3 & 7) > 1 ? 0 : scan->opcode & 1 ? full : 1);
    case MODRM_FIELD: return modrm_length(modrm) + (scan->short_operands || scan->repeat ? 2 : 0);
    case MODRM_REGISTERS:
    case BYTE: return 1;
    case WORD: return 2;
    case FRAME: return 3;
    case FULL: return full;
    case WIDE: return scan->wide ? 8 : full;
    case DISPLACEMENT: return 4;
    case ADDRESS: return scan->short_addresses ? 4 : 8;
    default: return 0;
    }
}

uint32_t x86_instruction_length(struct span code)
{
    struct length_scan scan = {0};
    const size_t available = MIN(code.size, MAX_LENGTH);
    if (available == 0)
        return 0;
    memcpy(scan.bytes, code.data, available);
    take_prefixes(&scan);
    const enum operands operands = take_opcode(&scan);
    const uint32_t length = scan.at + operands_length(&scan, operands);
    return operands != UNASSIGNED && length <= available ? length : 0;
}
