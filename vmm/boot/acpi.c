/* The tables of a hardware-reduced machine: no PIC, PIT, PM timer or SCI. */
#include "vmm/boot/acpi.h"

#include "vmm/boot/loader.h"
#include "vmm/devices/platform.h"

#define OEM "VDTRAC"
#define TABLE_ALIGNMENT 16

#define SPACE_IO 1
#define ACCESS_BYTE 1

#define BOOT_NO_VGA 0x04
#define BOOT_NO_CMOS_RTC 0x20 /* Linux still reads the time there, but starts no driver, which would want an IRQ */

#define FADT_WBINVD (1u << 0)
#define FADT_NO_POWER_BUTTON (1u << 4)
#define FADT_NO_SLEEP_BUTTON (1u << 5)
#define FADT_RESET_REGISTER (1u << 10)
#define FADT_HARDWARE_REDUCED (1u << 20)

#define MADT_LAPIC 0
#define MADT_IOAPIC 1
#define LAPIC_ENABLED 1

struct tables {
    uint8_t *memory;
    uint64_t next;
};

static uint8_t checksum(const void *data, size_t size)
{
    uint8_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum -= ((const uint8_t *)data)[i];
    return sum;
}

/* Returns its address. */
static uint32_t add_table(struct tables *tables, const char *signature, uint8_t revision, const void *body, size_t size)
{
    struct acpi_header header = {
        .length = sizeof header + size,
        .revision = revision,
        .oem = OEM,
        .oem_table = "VDTRACE ",
        .oem_revision = 1,
        .creator = "VDTR",
        .creator_revision = 1,
    };
    memcpy(header.signature, signature, sizeof header.signature);
    header.checksum = checksum(&header, sizeof header) + checksum(body, size);

    const uint64_t address = align_up(tables->next, TABLE_ALIGNMENT);
    memcpy(tables->memory + address, &header, sizeof header);
    memcpy(tables->memory + address + sizeof header, body, size);
    tables->next = address + header.length;
    return address;
}

static struct acpi_register byte_port(uint16_t port)
{
    return (struct acpi_register){.space = SPACE_IO, .bit_width = 8, .access_size = ACCESS_BYTE, .address = port};
}

static uint32_t add_fadt(struct tables *tables, const struct vm_config *config)
{
    AUTO_TEXT struct text aml = {0};
    dsdt_build(config, &aml);
    const uint32_t dsdt = add_table(tables, "DSDT", 2, aml.data, aml.length);
    const struct acpi_fadt fadt = {
        .dsdt = dsdt,
        .century = RTC_CENTURY,
        .boot_flags = BOOT_NO_VGA | BOOT_NO_CMOS_RTC,
        .flags =
            FADT_WBINVD | FADT_NO_POWER_BUTTON | FADT_NO_SLEEP_BUTTON | FADT_RESET_REGISTER | FADT_HARDWARE_REDUCED,
        .reset = byte_port(POWER_RESET_PORT),
        .reset_value = POWER_RESET_VALUE,
        .minor_version = 3,
        .extended_dsdt = dsdt,
        .sleep_control = byte_port(POWER_SLEEP_PORT),
        .sleep_status = byte_port(POWER_SLEEP_PORT),
    };
    return add_table(tables, "FACP", 6, &fadt, sizeof fadt);
}

static uint32_t add_madt(struct tables *tables, uint32_t cpus)
{
    AUTO_TEXT struct text body = {0};
    const struct acpi_madt madt = {.lapic_address = LAPIC_ADDRESS};
    text_append(&body, &madt, sizeof madt);
    for (uint32_t cpu = 0; cpu < cpus; cpu++) {
        const struct acpi_madt_lapic lapic = {MADT_LAPIC, sizeof lapic, cpu, cpu, LAPIC_ENABLED};
        text_append(&body, &lapic, sizeof lapic);
    }
    const struct acpi_madt_ioapic ioapic = {.type = MADT_IOAPIC, .length = sizeof ioapic, .address = IOAPIC_ADDRESS};
    text_append(&body, &ioapic, sizeof ioapic);
    return add_table(tables, "APIC", 5, body.data, body.length);
}

void acpi_write_tables(const struct vm_config *config, const struct ram *ram)
{
    struct acpi_rsdp rsdp = {.signature = "RSD PTR ", .oem = OEM, .revision = 2, .length = sizeof rsdp};
    struct tables tables = {.memory = ram->base, .next = ACPI_ADDRESS + sizeof rsdp};
    const uint32_t fadt = add_fadt(&tables, config);
    const uint32_t madt = add_madt(&tables, config->cpus);
    const uint32_t narrow[] = {fadt, madt};
    const uint64_t wide[] = {fadt, madt};
    rsdp.rsdt = add_table(&tables, "RSDT", 1, narrow, sizeof narrow);
    rsdp.xsdt = add_table(&tables, "XSDT", 1, wide, sizeof wide);
    rsdp.checksum = checksum(&rsdp, offsetof(struct acpi_rsdp, length));
    rsdp.extended_checksum = checksum(&rsdp, sizeof rsdp);
    memcpy(ram->base + ACPI_ADDRESS, &rsdp, sizeof rsdp);
}
