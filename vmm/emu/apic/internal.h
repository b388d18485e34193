/* What the local APIC, its timer and the IOAPIC share. Register layouts follow the Intel SDM, volume 3, chapter 11. */
#pragma once

#include "vmm/emu/apic/apic.h"

/* The low half of an interrupt command, a redirection entry, an LVT entry and MSI data all have this layout. */
enum {
    APIC_VECTOR = 0xff,
    APIC_DELIVERY_MODE = 7 << 8,
    APIC_LOGICAL = 1 << 11,
    APIC_BUSY = 1 << 12,
    APIC_REMOTE_IRR = 1 << 14, /* in a redirection entry */
    APIC_ASSERT = 1 << 14,     /* in an interrupt command */
    APIC_LEVEL_TRIGGERED = 1 << 15,
    APIC_MASKED = 1 << 16,
};

enum delivery_mode {
    DELIVER_FIXED = 0 << 8,
    DELIVER_LOWEST_PRIORITY = 1 << 8,
    DELIVER_NMI = 4 << 8,
    DELIVER_INIT = 5 << 8,
    DELIVER_STARTUP = 6 << 8,
};

enum timer_mode {
    TIMER_ONE_SHOT = 0 << 17,
    TIMER_PERIODIC = 1 << 17,
    TIMER_TSC_DEADLINE = 2 << 17,
    TIMER_MODE = 3 << 17,
};

enum {
    BASE_BOOT_CPU = 1 << 8,
    BASE_X2APIC = 1 << 10,
    BASE_ENABLED = 1 << 11,
};

#define APIC_BROADCAST UINT32_MAX

/* Widens an 8-bit destination. */
static inline uint32_t xapic_destination(uint8_t destination)
{
    return destination == 0xff ? APIC_BROADCAST : destination;
}

static inline bool lapic_is_x2apic(const struct lapic *apic)
{
    return apic->base & BASE_X2APIC;
}

void lapic_reset(struct lapic *apic);
/* Returns whether the APIC took the message. */
bool lapic_accept(struct lapic *apic, uint32_t message);
bool irqchip_deliver(struct irqchip *chip, uint32_t message, uint32_t destination);
void irqchip_send_ipi(struct irqchip *chip, uint32_t sender, uint32_t message, uint32_t destination);
void ioapic_end_of_interrupt(struct irqchip *chip, uint8_t vector);

uint32_t lapic_timer_count(struct lapic *apic, uint64_t now);
uint64_t lapic_timer_tsc_deadline(struct lapic *apic, uint64_t now);
void lapic_timer_set_lvt(struct lapic *apic, uint32_t entry, uint64_t now);
void lapic_timer_set_initial(struct lapic *apic, uint32_t count, uint64_t now);
void lapic_timer_set_divide(struct lapic *apic, uint32_t divide, uint64_t now);
void lapic_timer_set_tsc_deadline(struct lapic *apic, uint64_t tsc, uint64_t now);
