/*
 * The emulator's interrupt controllers: a local APIC for each vCPU (xAPIC and x2APIC) and one IOAPIC.
 *
 * All of it is plain data with no pointer, so it is saved and digested as bytes. It calls nothing back. After any call
 * that takes the whole irqchip, each vCPU's `pending_vector`, `signals` and `timer_deadline` may have changed, and
 * the engine looks at them before that vCPU's next instruction.
 *
 * Times are guest nanoseconds. The timer's input clock and the TSC both run at 1 GHz.
 */
#pragma once

#include "vmm/engine.h"

/* The messages that reach a processor without an interrupt vector. The engine clears each bit as it acts on it. */
enum lapic_signal {
    LAPIC_SIGNAL_NMI = 1,
    LAPIC_SIGNAL_INIT = 2,    /* the APIC itself is already reset; the processor must now wait for a start-up */
    LAPIC_SIGNAL_STARTUP = 4, /* a waiting processor enters real mode at startup_vector << 12; any other ignores it */
};

enum lapic_lvt {
    LVT_TIMER,
    LVT_THERMAL,
    LVT_PERFORMANCE,
    LVT_LINT0,
    LVT_LINT1,
    LVT_ERROR,
    LVT_COUNT,
};

struct vector_set {
    uint64_t bits[4];
};

struct lapic {
    /* For the engine. */
    uint64_t timer_deadline; /* call lapic_advance at this time; VM_NEVER if no interrupt will come of the timer */
    uint64_t tsc_offset;     /* the engine keeps this at the TSC minus guest time */
    uint8_t pending_vector;  /* what lapic_acknowledge would give, or 0 */
    uint8_t signals;         /* enum lapic_signal */
    uint8_t startup_vector;

    /* Registers. */
    uint8_t task_priority;
    uint32_t id;
    uint64_t base; /* IA32_APIC_BASE */
    uint64_t command;
    uint32_t logical_destination, destination_format, spurious;
    uint32_t errors, errors_shown;
    uint32_t lvt[LVT_COUNT];
    uint32_t timer_initial, timer_divide, padding;
    uint64_t timer_expiry; /* when the count next reaches zero, masked or not; VM_NEVER while it is stopped */
    uint64_t tsc_deadline;
    struct vector_set requested, in_service, level_triggered;
};

struct ioapic {
    uint64_t redirection[IOAPIC_PINS];
    uint32_t levels; /* a bit for each asserted pin */
    uint16_t id, selected;
};

struct irqchip {
    uint64_t cpus;
    struct ioapic ioapic;
    struct lapic lapics[VM_MAX_CPUS]; /* the index is the APIC id */
};

void irqchip_init(struct irqchip *chip, uint32_t cpus);
/* `level` is whether the line is asserted, whatever its polarity. */
void irqchip_set_line(struct irqchip *chip, uint32_t pin, bool level);
void irqchip_send_msi(struct irqchip *chip, uint64_t address, uint32_t data);

/* Whether the address is in the page of its registers. If the guest moves that over RAM, the RAM stays in front. */
bool lapic_has_address(const struct lapic *apic, uint64_t physical);
/* Accesses are 32 bits wide, at an offset in the device's page. */
uint32_t ioapic_read(const struct irqchip *chip, uint32_t offset);
void ioapic_write(struct irqchip *chip, uint32_t offset, uint32_t value);
uint32_t lapic_read(struct irqchip *chip, uint32_t cpu, uint32_t offset, uint64_t now);
void lapic_write(struct irqchip *chip, uint32_t cpu, uint32_t offset, uint32_t value, uint64_t now);

/* IA32_APIC_BASE, IA32_TSC_DEADLINE and the x2APIC range. An access that returns false raises #GP. */
bool lapic_owns_msr(uint32_t msr);
bool lapic_read_msr(struct irqchip *chip, uint32_t cpu, uint32_t msr, uint64_t now, uint64_t *value);
bool lapic_write_msr(struct irqchip *chip, uint32_t cpu, uint32_t msr, uint64_t value, uint64_t now);

uint64_t lapic_cr8(const struct lapic *apic);
void lapic_set_cr8(struct lapic *apic, uint64_t value);
/* Whether the APIC is enabled, as CPUID.1:EDX.APIC reports it. */
bool lapic_present(const struct lapic *apic);

/* Puts `pending_vector`, which must not be 0, in service and returns it. */
uint8_t lapic_acknowledge(struct lapic *apic);
/* Raises the timer's interrupt if it is due. A call before `timer_deadline` changes nothing. */
void lapic_advance(struct lapic *apic, uint64_t now);
