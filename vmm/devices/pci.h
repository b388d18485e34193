/* One PCI bus. A slot has one function, with one 32-bit memory BAR, and interrupts by MSI-X or else INTA. */
#pragma once

#include <linux/pci_regs.h>

#include "vmm/device.h"

/* The function's own registers take the BAR's first page, and MSI-X the second. */
#define PCI_REGISTERS_SIZE 0x1000
#define PCI_MAX_VECTORS 4
#define PCI_MAX_FUNCTIONS (PCI_SLOTS - 1)

struct pci_identity {
    uint16_t vendor, device;
    uint32_t class_code;
    uint8_t revision;
};

struct msix_entry {
    uint32_t address_low, address_high, data, control;
};

/* A device embeds this. */
struct pci_function {
    struct pci_bus *bus;
    uint32_t slot;
    bus_fn *access; /* gets the function as its context */
    uint8_t capabilities_end;

    uint8_t config[PCI_CFG_SPACE_SIZE];
    struct msix_entry vectors[PCI_MAX_VECTORS];
    uint64_t pending_vectors;
};

struct pci_bus *pci_bus_create(struct vm *vm);
/* Puts the function in the next free slot. There are PCI_MAX_FUNCTIONS. */
void pci_add(struct pci_bus *bus, struct pci_function *function, const struct pci_identity *identity, bus_fn *access);
/* Appends a read-only capability to the function's list, and fills in the link to it. */
void pci_add_capability(struct pci_function *function, const void *capability, size_t size);
void pci_transfer(struct pci_function *function, struct snapshot *snapshot);

bool pci_msix_enabled(const struct pci_function *function);
/* A vector that does not exist is ignored. */
void pci_send_vector(struct pci_function *function, uint16_t vector);
void pci_set_inta(struct pci_function *function, bool level);

/* Serves a read from plain bytes. What lies past them reads as zeros. */
void pci_read_bytes(struct bus_access *access, uint64_t offset, const void *bytes, size_t size);
