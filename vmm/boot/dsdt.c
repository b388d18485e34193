/* AML (ACPI 6.3, chapter 20) and resource descriptors (6.4), written straight as bytes. */
#include <stdio.h>

#include "vmm/boot/acpi.h"
#include "vmm/boot/boot.h"
#include "vmm/devices/platform.h"
#include "vmm/devices/uart.h"

#define AML_NAME "\x08"
#define AML_DWORD "\x0c"
#define AML_STRING "\x0d"
#define AML_SCOPE "\x10"
#define AML_BUFFER "\x11"
#define AML_PACKAGE "\x12"
#define AML_DEVICE "\x5b\x82"

/* Every package length takes the three-byte form, so that it can be filled in afterwards. */
#define LENGTH_SIZE 3

#define RESOURCE_IO 0x47
#define RESOURCE_END 0x79
#define RESOURCE_DWORD_SPACE 0x87
#define RESOURCE_INTERRUPT 0x89

#define IO_DECODES_16_BITS 1
#define INTERRUPT_EDGE_CONSUMER 0x03
#define WINDOW_FIXED 0x0c
#define ANY_FUNCTION 0xffff

enum window_type {
    WINDOW_MEMORY,
    WINDOW_IO,
    WINDOW_BUS,
};

#define MEMORY_READ_WRITE 1
#define IO_ENTIRE_RANGE 3

static size_t begin(struct text *aml, const char *opcode)
{
    text_puts(aml, opcode);
    text_repeat(aml, '\0', LENGTH_SIZE);
    return aml->length - LENGTH_SIZE;
}

static void end(struct text *aml, size_t start)
{
    const size_t length = aml->length - start;
    const uint8_t encoded[LENGTH_SIZE] = {(LENGTH_SIZE - 1) << 6 | (length & 0xf), length >> 4, length >> 12};
    memcpy(aml->data + start, encoded, sizeof encoded);
}

static void put_integer(struct text *aml, uint32_t value)
{
    text_puts(aml, AML_DWORD);
    text_append(aml, &value, sizeof value);
}

static void put_integers(struct text *aml, const uint32_t *values, uint8_t count)
{
    const size_t package = begin(aml, AML_PACKAGE);
    text_putc(aml, (char)count);
    for (size_t i = 0; i < count; i++)
        put_integer(aml, values[i]);
    end(aml, package);
}

static size_t begin_device(struct text *aml, const char *name, const char *hardware_id, uint32_t unique_id)
{
    const size_t device = begin(aml, AML_DEVICE);
    text_printf(aml, "%s" AML_NAME "_HID" AML_STRING "%s%c" AML_NAME "_UID", name, hardware_id, '\0');
    put_integer(aml, unique_id);
    return device;
}

static void put_resources(struct text *aml, const void *descriptors, size_t size)
{
    const uint8_t last[] = {RESOURCE_END, 0};
    text_puts(aml, AML_NAME "_CRS");
    const size_t buffer = begin(aml, AML_BUFFER);
    put_integer(aml, size + sizeof last);
    text_append(aml, descriptors, size);
    text_append(aml, last, sizeof last);
    end(aml, buffer);
}

static void put_processor(struct text *aml, uint8_t index)
{
    char name[5];
    snprintf(name, sizeof name, "C%03X", index);
    end(aml, begin_device(aml, name, "ACPI0007", index));
}

static void put_serial_port(struct text *aml, const char *name, uint32_t unique_id, uint16_t port, uint8_t irq)
{
    const struct ACPI_PACKED {
        uint8_t io, decoding;
        uint16_t lowest, highest;
        uint8_t alignment, count;
        uint8_t interrupt;
        uint16_t length;
        uint8_t flags, irq_count;
        uint32_t irq;
    } resources = {
        RESOURCE_IO, IO_DECODES_16_BITS,      port, port, 1, UART_PORT_COUNT, RESOURCE_INTERRUPT,
        6,           INTERRUPT_EDGE_CONSUMER, 1,    irq,
    };
    const size_t device = begin_device(aml, name, "PNP0501", unique_id);
    put_resources(aml, &resources, sizeof resources);
    end(aml, device);
}

struct ACPI_PACKED window {
    uint8_t descriptor;
    uint16_t length;
    uint8_t type, flags, type_flags;
    uint32_t granularity, first, last, translation, size;
};

static struct window window(enum window_type type, uint8_t type_flags, uint32_t start, uint32_t limit)
{
    return (struct window){
        .descriptor = RESOURCE_DWORD_SPACE,
        .length = sizeof(struct window) - offsetof(struct window, type),
        .type = type,
        .flags = WINDOW_FIXED,
        .type_flags = type_flags,
        .first = start,
        .last = limit - 1,
        .size = limit - start,
    };
}

static void put_pci_root(struct text *aml)
{
    const struct window windows[] = {
        window(WINDOW_BUS, 0, 0, 1),
        window(WINDOW_IO, IO_ENTIRE_RANGE, PCI_PORTS_START, PCI_PORTS_END),
        window(WINDOW_MEMORY, MEMORY_READ_WRITE, PCI_MMIO_START, PCI_MMIO_END),
    };
    const size_t device = begin_device(aml, "PCI0", "PNP0A03", 0);
    put_resources(aml, windows, sizeof windows);

    text_puts(aml, AML_NAME "_PRT");
    const size_t routes = begin(aml, AML_PACKAGE);
    text_putc(aml, PCI_SLOTS);
    for (uint32_t slot = 0; slot < PCI_SLOTS; slot++)
        put_integers(aml, (const uint32_t[]){slot << 16 | ANY_FUNCTION, 0, 0, PCI_IRQ(slot)}, 4);
    end(aml, routes);
    end(aml, device);
}

void dsdt_build(const struct vm_config *config, struct text *aml)
{
    text_puts(aml, AML_NAME "_S5_");
    put_integers(aml, (const uint32_t[]){POWER_OFF_SLEEP_TYPE, 0}, 2);

    const size_t scope = begin(aml, AML_SCOPE);
    text_puts(aml, "\\_SB_");
    for (uint32_t cpu = 0; cpu < config->cpus; cpu++)
        put_processor(aml, cpu);
    put_serial_port(aml, "COM1", 0, CONSOLE_PORT, CONSOLE_IRQ);
    if (boot_uses_bundled_init(config))
        put_serial_port(aml, "COM2", 1, DOORBELL_PORT, DOORBELL_IRQ);
    if (vmm_has_pci(config))
        put_pci_root(aml);
    end(aml, scope);
}
