/* The guest's own breakpoints and watchpoints, in DR0 to DR3. */
#include "vmm/emu/emu.h"

#define DEBUG_SLOTS 4

enum condition {
    ON_FETCH,
    ON_WRITE,
    ON_PORT,
    ON_ACCESS,
};

static bool armed_for(const struct cpu_regs *regs, uint32_t slot, enum condition condition)
{
    return regs->dr[7] >> 2 * slot & 3 && (regs->dr[7] >> (16 + 4 * slot) & 3) == condition;
}

uint64_t debug_match_fetch(const struct cpu_regs *regs, uint64_t address)
{
    uint64_t matches = 0;
    for (uint32_t slot = 0; slot < DEBUG_SLOTS; slot++)
        if (armed_for(regs, slot, ON_FETCH) && regs->dr[slot] == address)
            matches |= X86_BIT(slot);
    return matches;
}

uint64_t debug_match_data(const struct cpu_regs *regs, uint64_t address, size_t size, bool write)
{
    static const uint8_t lengths[] = {1, 2, 8, 4};
    uint64_t matches = 0;

    for (uint32_t slot = 0; slot < DEBUG_SLOTS; slot++) {
        const uint64_t length = lengths[regs->dr[7] >> (18 + 4 * slot) & 3], start = align_down(regs->dr[slot], length);
        const bool armed = armed_for(regs, slot, ON_ACCESS) || (write && armed_for(regs, slot, ON_WRITE));
        if (armed && (start - address < size || address - start < length))
            matches |= X86_BIT(slot);
    }
    return matches;
}

bool debug_watches_fetches(const struct cpu_regs *regs)
{
    for (uint32_t slot = 0; slot < DEBUG_SLOTS; slot++)
        if (armed_for(regs, slot, ON_FETCH))
            return true;
    return false;
}
