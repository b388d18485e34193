/* The layouts of ACPI 6.3, chapter 5.2, as far as this machine fills them in. */
#pragma once

#include "base/text.h"
#include "vmm/vm.h"

#define ACPI_PACKED __attribute__((packed))

struct ACPI_PACKED acpi_rsdp {
    char signature[8];
    uint8_t checksum; /* of the fields before `length` */
    char oem[6];
    uint8_t revision;
    uint32_t rsdt;
    uint32_t length;
    uint64_t xsdt;
    uint8_t extended_checksum;
    uint8_t reserved[3];
};

struct ACPI_PACKED acpi_header {
    char signature[4];
    uint32_t length;
    uint8_t revision, checksum;
    char oem[6], oem_table[8];
    uint32_t oem_revision;
    char creator[4];
    uint32_t creator_revision;
};

struct ACPI_PACKED acpi_register {
    uint8_t space, bit_width, bit_offset, access_size;
    uint64_t address;
};

/* The tables from here on are given without their header. */
struct ACPI_PACKED acpi_fadt {
    uint32_t facs, dsdt;
    uint8_t fixed_hardware[64];
    uint8_t century;
    uint16_t boot_flags;
    uint8_t reserved;
    uint32_t flags;
    struct acpi_register reset;
    uint8_t reset_value;
    uint16_t arm_boot_flags;
    uint8_t minor_version;
    uint64_t extended_facs, extended_dsdt;
    struct acpi_register extended_fixed_hardware[8];
    struct acpi_register sleep_control, sleep_status;
    uint64_t hypervisor;
};

_Static_assert(sizeof(struct acpi_header) + sizeof(struct acpi_fadt) == 276, "the size of a revision 6 FADT");

struct ACPI_PACKED acpi_madt {
    uint32_t lapic_address, flags;
};

struct ACPI_PACKED acpi_madt_lapic {
    uint8_t type, length, processor, apic_id;
    uint32_t flags;
};

struct ACPI_PACKED acpi_madt_ioapic {
    uint8_t type, length, id, reserved;
    uint32_t address, first_interrupt;
};

/* Writes the DSDT's AML, which declares the processors, the serial ports, the PCI root and how to power off. */
void dsdt_build(const struct vm_config *config, struct text *aml);
