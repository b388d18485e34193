/* The bus between the APICs: finds the processors that a message is addressed to. */
#include "vmm/emu/apic/internal.h"

enum shorthand {
    TO_DESTINATION = 0 << 18,
    TO_SELF = 1 << 18,
    TO_ALL = 2 << 18,
    TO_OTHERS = 3 << 18,
    SHORTHAND = 3 << 18,
};

enum {
    MSI_ADDRESS_LOGICAL = 1 << 2
};

void irqchip_init(struct irqchip *chip, uint32_t cpus)
{
    memset(chip, 0, sizeof *chip);
    chip->cpus = cpus;
    for (uint32_t pin = 0; pin < IOAPIC_PINS; pin++)
        chip->ioapic.redirection[pin] = APIC_MASKED;
    for (uint32_t cpu = 0; cpu < cpus; cpu++) {
        chip->lapics[cpu].id = cpu;
        chip->lapics[cpu].base = LAPIC_ADDRESS | BASE_ENABLED | (cpu == 0 ? BASE_BOOT_CPU : 0);
        lapic_reset(&chip->lapics[cpu]);
    }
}

static bool matches_logical(const struct lapic *apic, uint32_t destination)
{
    if (lapic_is_x2apic(apic))
        return destination >> 16 == apic->id >> 4 && (destination & 1u << (apic->id & 15));

    const uint32_t own = apic->logical_destination >> 24;
    const bool flat = apic->destination_format >> 28 == 0xf;
    if (flat)
        return own & destination;
    return own >> 4 == destination >> 4 && (own & destination & 0xf);
}

static bool matches(const struct lapic *apic, uint32_t message, uint32_t destination)
{
    if (destination == APIC_BROADCAST)
        return true;
    return message & APIC_LOGICAL ? matches_logical(apic, destination) : destination == apic->id;
}

bool irqchip_deliver(struct irqchip *chip, uint32_t message, uint32_t destination)
{
    const bool one_is_enough = (message & APIC_DELIVERY_MODE) == DELIVER_LOWEST_PRIORITY;
    bool accepted = false;
    for (uint32_t cpu = 0; cpu < chip->cpus && !(accepted && one_is_enough); cpu++)
        if (matches(&chip->lapics[cpu], message, destination))
            accepted |= lapic_accept(&chip->lapics[cpu], message);
    return accepted;
}

void irqchip_send_ipi(struct irqchip *chip, uint32_t sender, uint32_t message, uint32_t destination)
{
    const bool init_deassert = (message & APIC_DELIVERY_MODE) == DELIVER_INIT &&
                               (message & (APIC_LEVEL_TRIGGERED | APIC_ASSERT)) == APIC_LEVEL_TRIGGERED;
    if (init_deassert)
        return;

    message &= ~APIC_LEVEL_TRIGGERED;
    switch (message & SHORTHAND) {
    case TO_DESTINATION: irqchip_deliver(chip, message, destination); break;
    case TO_SELF: lapic_accept(&chip->lapics[sender], message); break;
    case TO_ALL: irqchip_deliver(chip, message, APIC_BROADCAST); break;
    case TO_OTHERS:
        for (uint32_t cpu = 0; cpu < chip->cpus; cpu++)
            if (cpu != sender)
                lapic_accept(&chip->lapics[cpu], message);
        break;
    }
}

void irqchip_send_msi(struct irqchip *chip, uint64_t address, uint32_t data)
{
    if (address >> 20 != LAPIC_ADDRESS >> 20)
        return;
    const uint32_t message = data & (APIC_VECTOR | APIC_DELIVERY_MODE | APIC_LEVEL_TRIGGERED);
    irqchip_deliver(chip, message | (address & MSI_ADDRESS_LOGICAL ? APIC_LOGICAL : 0),
                    xapic_destination(address >> 12));
}
