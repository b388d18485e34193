/* The parts of x86's instruction format that the assembler and the emulator's decoder share. */
#pragma once

/* The opcode maps, by the bytes that come before an opcode in each. */
enum opcode_map {
    MAP_ONE_BYTE,
    MAP_0F,
    MAP_0F38,
    MAP_0F3A,
};

/* The bits of a REX prefix. */
#define REX_B 1
#define REX_X 2
#define REX_R 4
#define REX_W 8

/* The first bytes of the two forms of a VEX prefix. */
#define VEX_LONG 0xc4
#define VEX_SHORT 0xc5
