/* An 82093AA I/O APIC, the model that KVM has too. */
#include "vmm/emu/apic/internal.h"

enum {
    OFFSET_SELECT = 0x00,
    OFFSET_WINDOW = 0x10
};
enum {
    REG_ID,
    REG_VERSION,
    REG_ARBITRATION,
    REG_REDIRECTION = 0x10
};
enum {
    VERSION = 0x11 | (IOAPIC_PINS - 1) << 16
};

static void send(struct irqchip *chip, uint32_t pin)
{
    uint64_t *entry = &chip->ioapic.redirection[pin];
    if (*entry & (APIC_MASKED | APIC_REMOTE_IRR))
        return;
    if (irqchip_deliver(chip, (uint32_t)*entry, xapic_destination(*entry >> 56)) && (*entry & APIC_LEVEL_TRIGGERED))
        *entry |= APIC_REMOTE_IRR;
}

static void send_if_level_asserted(struct irqchip *chip, uint32_t pin)
{
    if ((chip->ioapic.redirection[pin] & APIC_LEVEL_TRIGGERED) && (chip->ioapic.levels >> pin & 1))
        send(chip, pin);
}

void irqchip_set_line(struct irqchip *chip, uint32_t pin, bool level)
{
    if (pin >= IOAPIC_PINS || level == (chip->ioapic.levels >> pin & 1))
        return;
    chip->ioapic.levels ^= 1u << pin;
    if (level)
        send(chip, pin);
}

void ioapic_end_of_interrupt(struct irqchip *chip, uint8_t vector)
{
    for (uint32_t pin = 0; pin < IOAPIC_PINS; pin++) {
        uint64_t *entry = &chip->ioapic.redirection[pin];
        if ((*entry & APIC_VECTOR) == vector && (*entry & APIC_REMOTE_IRR)) {
            *entry &= ~(uint64_t)APIC_REMOTE_IRR;
            send_if_level_asserted(chip, pin);
        }
    }
}

static uint32_t read_selected(const struct ioapic *ioapic)
{
    const uint32_t half = ioapic->selected - (uint32_t)REG_REDIRECTION;
    if (half < 2 * IOAPIC_PINS)
        return ioapic->redirection[half / 2] >> (half % 2 * 32);

    switch (ioapic->selected) {
    case REG_ID:
    case REG_ARBITRATION: return (uint32_t)ioapic->id << 24;
    case REG_VERSION: return VERSION;
    default: return UINT32_MAX;
    }
}

static void write_redirection(struct irqchip *chip, uint32_t pin, bool high, uint32_t value)
{
    uint64_t *entry = &chip->ioapic.redirection[pin];
    const uint64_t writable = high ? UINT64_C(0xff) << 56 : 0x1ffff & ~(APIC_BUSY | APIC_REMOTE_IRR);
    *entry = (*entry & ~writable) | ((uint64_t)value << (high ? 32 : 0) & writable);

    /* With no EOI register, a switch to edge mode is how a kernel clears a stuck Remote IRR. */
    if (!(*entry & APIC_LEVEL_TRIGGERED))
        *entry &= ~(uint64_t)APIC_REMOTE_IRR;
    send_if_level_asserted(chip, pin);
}

uint32_t ioapic_read(const struct irqchip *chip, uint32_t offset)
{
    switch (offset) {
    case OFFSET_SELECT: return chip->ioapic.selected;
    case OFFSET_WINDOW: return read_selected(&chip->ioapic);
    default: return 0;
    }
}

void ioapic_write(struct irqchip *chip, uint32_t offset, uint32_t value)
{
    const uint32_t half = chip->ioapic.selected - (uint32_t)REG_REDIRECTION;
    if (offset == OFFSET_SELECT)
        chip->ioapic.selected = value & 0xff;
    else if (offset == OFFSET_WINDOW && chip->ioapic.selected == REG_ID)
        chip->ioapic.id = value >> 24 & 0xf;
    else if (offset == OFFSET_WINDOW && half < 2 * IOAPIC_PINS)
        write_redirection(chip, half / 2, half % 2, value);
}
