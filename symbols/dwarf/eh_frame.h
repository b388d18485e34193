/* The call frame information in an x86-64 program's .eh_frame. Code addresses are as linked. */
#pragma once

#include "symbols/elf/elf.h"

/* DWARF's numbers for the registers. */
enum cfi_register {
    CFI_RAX,
    CFI_RDX,
    CFI_RCX,
    CFI_RBX,
    CFI_RSI,
    CFI_RDI,
    CFI_RBP,
    CFI_RSP,
    CFI_R8,
    CFI_RIP = 16,
    CFI_REGISTER_COUNT,
};

struct cfi_rule {
    enum {
        CFI_SAME,
        CFI_UNDEFINED,
        CFI_FRAME_OFFSET, /* from the canonical frame address, the caller's RSP */
        CFI_REGISTER_OFFSET,
        CFI_EXPRESSION,
    } kind;
    bool in_memory; /* the rule gives the address of the value, and not the value */
    uint64_t base, offset;
    struct span expression;
};

/* How to find the caller's registers at one instruction. */
struct cfi_row {
    struct cfi_rule frame;
    struct cfi_rule registers[CFI_REGISTER_COUNT];
    bool signal; /* the caller was interrupted, so its address is not a return address */
};

struct eh_frame;

/* The table borrows the file's bytes. It is empty if the file has no .eh_frame. */
struct eh_frame *eh_frame_read(const struct elf_file *elf);
void eh_frame_free(struct eh_frame *table);

/* Finds the bounds of the function, or of the part of one, that holds `address`. */
bool eh_frame_range(const struct eh_frame *table, uint64_t address, uint64_t *start, uint64_t *size);
bool eh_frame_row(const struct eh_frame *table, uint64_t address, struct cfi_row *row);

typedef bool cfi_load_fn(void *context, uint64_t address, uint64_t *value);

/* Replaces the registers with the caller's. False at the outermost frame, or if the caller cannot be found. */
bool cfi_step(const struct cfi_row *row, uint64_t registers[CFI_REGISTER_COUNT], cfi_load_fn *load, void *context);
