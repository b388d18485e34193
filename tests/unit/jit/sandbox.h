/* The emulator with no machine around it: a vCPU in long mode, a few pages, and one handler for all exceptions. */
#pragma once

#include "vmm/emu/emu.h"

/* Virtual addresses. All but the last are SANDBOX_BASE plus the physical address. */
#define SANDBOX_BASE UINT64_C(0x10000000)
#define SANDBOX_PAGE(number) (SANDBOX_BASE + VM_PAGE_SIZE * (number))
#define SANDBOX_PAGE_TABLE SANDBOX_PAGE(3) /* the leaf, which maps all these */
#define SANDBOX_HANDLER SANDBOX_PAGE(6)    /* the same code for each vector, 16 bytes apart */
#define SANDBOX_CODE SANDBOX_PAGE(16)
#define SANDBOX_CODE_SIZE (4 * VM_PAGE_SIZE)
#define SANDBOX_DATA SANDBOX_PAGE(32)
#define SANDBOX_DATA_SIZE (2 * VM_PAGE_SIZE)
#define SANDBOX_ALIAS UINT64_C(0xffff800000000000) /* added to any of them, it gives the same page again */
/* So does each multiple of this below SANDBOX_ROOMS, once sandbox_map_room has been called. Code roams there. */
#define SANDBOX_ROOM X86_BIT(39)
#define SANDBOX_ROOMS 4
#define SANDBOX_SYSTEM_CALL (SANDBOX_CODE + 2 * VM_PAGE_SIZE + 2048)

#define SANDBOX_HANDLER_SIZE 16
#define SANDBOX_RAM_SIZE (64 * VM_PAGE_SIZE)

struct sandbox {
    struct ram ram;
    struct engine *engine;
    struct cpu *cpu;
};

/* It stands at SANDBOX_CODE. The handlers drop any error code and return. */
void sandbox_init(struct sandbox *box, bool jit, uint8_t cpl);
void sandbox_deinit(struct sandbox *box);
void sandbox_map_room(struct sandbox *box, uint64_t room, bool is_mapped);

static inline uint8_t *sandbox_at(const struct sandbox *box, uint64_t address)
{
    return box->ram.base + address % SANDBOX_ROOM - SANDBOX_BASE;
}

/* The page table entry for a page that may be written and run from any ring. */
static inline uint64_t sandbox_entry(uint64_t address)
{
    return (address - SANDBOX_BASE) | PTE_PRESENT | PTE_WRITABLE | PTE_USER;
}

static inline uint64_t sandbox_entry_address(uint64_t address)
{
    return SANDBOX_PAGE_TABLE + (address - SANDBOX_BASE) / VM_PAGE_SIZE * sizeof(uint64_t);
}

static inline bool has_error_code(uint32_t vector)
{
    return vector == X86_DF || (vector >= X86_TS && vector <= X86_PF) || vector == X86_AC;
}
