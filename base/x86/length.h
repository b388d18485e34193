/* The length of any instruction of 64-bit code, including those that the emulator does not offer. */
#pragma once

#include "base/util.h"

/* Returns 0 if `code` ends first, or if it starts with an opcode that no processor's manual gives a length. */
uint32_t x86_instruction_length(struct span code);
