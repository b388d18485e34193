/*
 * Guest RAM, and the map of guest physical addresses.
 *
 * RAM starts at 0; what does not fit under the hole goes on at 4G. On the host it is one reservation, so the byte at
 * guest address `a` is `base[a]`, and the hole is inaccessible. `base` never moves, though a restore maps over it.
 */
#pragma once

#include "base/error.h"

#define RAM_HOLE_START UINT64_C(0xc0000000)
#define PCI_MMIO_START RAM_HOLE_START /* for 32-bit BARs */
#define PCI_MMIO_END UINT64_C(0xe0000000)
#define IOAPIC_ADDRESS UINT64_C(0xfec00000)
#define LAPIC_ADDRESS UINT64_C(0xfee00000)
#define RAM_HOLE_END UINT64_C(0x100000000)

struct ram {
    uint8_t *base;
    uint64_t low_size;  /* at 0 */
    uint64_t high_size; /* at RAM_HOLE_END */
};

bool ram_init(struct ram *ram, uint64_t size, struct error *err);
void ram_deinit(struct ram *ram);

/* Returns the address just past the last byte of RAM. */
static inline uint64_t ram_end(const struct ram *ram)
{
    return ram->high_size ? RAM_HOLE_END + ram->high_size : ram->low_size;
}

/* Returns the host's pointer to `size` bytes at a guest physical address, or NULL unless all of them are RAM. */
static inline uint8_t *ram_at(const struct ram *ram, uint64_t address, uint64_t size)
{
    if (range_within(address, size, ram->low_size))
        return ram->base + address;
    if (address >= RAM_HOLE_END && ram->high_size && range_within(address - RAM_HOLE_END, size, ram->high_size))
        return ram->base + address;
    return NULL;
}
