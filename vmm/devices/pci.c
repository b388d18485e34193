#include "vmm/devices/pci.h"

#include "base/alloc.h"

#define CONFIG_PORTS 0xcf8
#define CONFIG_DATA 4 /* from there */
#define CONFIG_PORT_COUNT 8
#define ADDRESS_ENABLE 0x80000000u
#define ADDRESS_BUS_AND_FUNCTION 0x0fff0700u /* with the bits of extended registers, of which we have none */

#define BAR_SIZE 0x2000u
#define MSIX_TABLE PCI_REGISTERS_SIZE
#define MSIX_PENDING 0x1800
#define MSIX_CAPABILITY PCI_STD_HEADER_SIZEOF
#define INTA 1

struct pci_bus {
    struct device device;
    struct vm *vm;
    struct pci_function host_bridge;
    struct pci_function *slots[PCI_SLOTS];
    uint32_t slot_count;
    uint32_t config_address;
};

static uint16_t config_u16(const struct pci_function *function, uint32_t offset)
{
    return load_u16(function->config + offset);
}

static void set_config(struct pci_function *function, uint32_t offset, uint32_t size, uint32_t value)
{
    memcpy(function->config + offset, &value, size);
}

void pci_read_bytes(struct bus_access *access, uint64_t offset, const void *bytes, size_t size)
{
    access->value = 0;
    if (offset < size)
        memcpy(&access->value, (const uint8_t *)bytes + offset, MIN(access->size, size - offset));
}

/* ---- Interrupts ---- */

static uint16_t msix_flags(const struct pci_function *function)
{
    return config_u16(function, MSIX_CAPABILITY + PCI_MSIX_FLAGS);
}

bool pci_msix_enabled(const struct pci_function *function)
{
    return msix_flags(function) & PCI_MSIX_FLAGS_ENABLE;
}

static void send_pending_vectors(struct pci_function *function)
{
    if (!pci_msix_enabled(function) || (msix_flags(function) & PCI_MSIX_FLAGS_MASKALL))
        return;
    for (uint32_t i = 0; i < PCI_MAX_VECTORS; i++) {
        const struct msix_entry *entry = &function->vectors[i];
        if (!(function->pending_vectors >> i & 1) || (entry->control & PCI_MSIX_ENTRY_CTRL_MASKBIT))
            continue;
        function->pending_vectors &= ~(UINT64_C(1) << i);
        vmm_send_msi(function->bus->vm, (uint64_t)entry->address_high << 32 | entry->address_low, entry->data);
    }
}

void pci_send_vector(struct pci_function *function, uint16_t vector)
{
    if (vector >= PCI_MAX_VECTORS)
        return;
    function->pending_vectors |= UINT64_C(1) << vector;
    send_pending_vectors(function);
}

static bool asserts_inta(const struct pci_function *function)
{
    return (config_u16(function, PCI_STATUS) & PCI_STATUS_INTERRUPT) &&
           !(config_u16(function, PCI_COMMAND) & PCI_COMMAND_INTX_DISABLE) && !pci_msix_enabled(function);
}

/* Slots share pins. */
static void update_pin(const struct pci_function *function)
{
    const struct pci_bus *bus = function->bus;
    bool level = false;
    for (uint32_t slot = 0; slot < bus->slot_count; slot++)
        level |= PCI_IRQ(slot) == PCI_IRQ(function->slot) && asserts_inta(bus->slots[slot]);
    vmm_set_irq(bus->vm, PCI_IRQ(function->slot), level);
}

void pci_set_inta(struct pci_function *function, bool level)
{
    const uint16_t others = config_u16(function, PCI_STATUS) & ~PCI_STATUS_INTERRUPT;
    set_config(function, PCI_STATUS, 2, others | (level ? PCI_STATUS_INTERRUPT : 0));
    update_pin(function);
}

/* ---- Configuration space ---- */

static uint8_t writable_bits(uint32_t offset)
{
    uint32_t bits = 0;
    switch (align_down(offset, 4)) {
    case PCI_COMMAND: bits = PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_INTX_DISABLE; break;
    case PCI_BASE_ADDRESS_0: bits = ~(BAR_SIZE - 1); break;
    case PCI_INTERRUPT_LINE: bits = UINT8_MAX; break;
    case MSIX_CAPABILITY:
        bits = (uint32_t)(PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL) << 8 * PCI_MSIX_FLAGS;
        break;
    default: break;
    }
    return (uint8_t)(bits >> 8 * (offset % 4));
}

static void write_config(struct pci_function *function, uint32_t offset, const struct bus_access *access)
{
    const bool asserted = asserts_inta(function);
    for (uint32_t i = 0; i < access->size; i++) {
        const uint8_t mask = writable_bits(offset + i);
        function->config[offset + i] = (function->config[offset + i] & ~mask) | (access->value >> 8 * i & mask);
    }
    if (asserted != asserts_inta(function))
        update_pin(function);
    send_pending_vectors(function);
}

static void access_config_data(struct pci_bus *bus, struct bus_access *access)
{
    const uint32_t address = bus->config_address;
    const uint32_t offset = (address & 0xfc) + (uint32_t)access->offset - CONFIG_DATA;
    struct pci_function *function = bus->slots[address >> 11 & (PCI_SLOTS - 1)];
    if (!(address & ADDRESS_ENABLE) || (address & ADDRESS_BUS_AND_FUNCTION) || !function)
        return;
    if (!access->write)
        pci_read_bytes(access, offset, function->config, sizeof function->config);
    else if (function != &bus->host_bridge)
        write_config(function, offset, access);
}

static void access_config_ports(void *context, struct bus_access *access)
{
    struct pci_bus *bus = context;
    if (access->offset >= CONFIG_DATA)
        access_config_data(bus, access);
    else if (access->offset != 0 || access->size != 4)
        return;
    else if (access->write)
        bus->config_address = (uint32_t)access->value;
    else
        access->value = bus->config_address;
}

/* ---- Memory space ---- */

static void access_msix(struct pci_function *function, struct bus_access *access)
{
    const uint64_t in_table = access->offset - MSIX_TABLE;
    if (!access->write && access->offset >= MSIX_PENDING) {
        pci_read_bytes(access, access->offset - MSIX_PENDING, &function->pending_vectors, sizeof(uint64_t));
    } else if (!access->write) {
        pci_read_bytes(access, in_table, function->vectors, sizeof function->vectors);
    } else if (range_within(in_table, access->size, sizeof function->vectors)) {
        memcpy((uint8_t *)function->vectors + in_table, &access->value, access->size);
        send_pending_vectors(function);
    }
}

static void access_window(void *context, struct bus_access *access)
{
    const struct pci_bus *bus = context;
    for (uint32_t slot = 1; slot < bus->slot_count; slot++) {
        struct pci_function *function = bus->slots[slot];
        const uint64_t offset = PCI_MMIO_START + access->offset - load_u32(function->config + PCI_BASE_ADDRESS_0);
        if (!(config_u16(function, PCI_COMMAND) & PCI_COMMAND_MEMORY) || !range_within(offset, access->size, BAR_SIZE))
            continue;
        access->offset = offset;
        if (offset < PCI_REGISTERS_SIZE)
            function->access(function, access);
        else
            access_msix(function, access);
        return;
    }
}

/* ---- Set-up ---- */

static void plug(struct pci_bus *bus, struct pci_function *function, const struct pci_identity *identity)
{
    *function = (struct pci_function){.bus = bus, .slot = bus->slot_count++};
    bus->slots[function->slot] = function;
    set_config(function, PCI_VENDOR_ID, 2, identity->vendor);
    set_config(function, PCI_DEVICE_ID, 2, identity->device);
    set_config(function, PCI_CLASS_REVISION, 4, identity->class_code << 8 | identity->revision);
    set_config(function, PCI_SUBSYSTEM_VENDOR_ID, 2, identity->vendor);
    set_config(function, PCI_SUBSYSTEM_ID, 2, identity->device);
}

void pci_add_capability(struct pci_function *function, const void *capability, size_t size)
{
    uint8_t *link = &function->config[PCI_CAPABILITY_LIST];
    while (*link)
        link = &function->config[*link + PCI_CAP_LIST_NEXT];
    *link = function->capabilities_end;
    memcpy(function->config + *link, capability, size);
    function->capabilities_end += align_up(size, 4);
}

/* The BAR and the interrupt line are as firmware would leave them. */
void pci_add(struct pci_bus *bus, struct pci_function *function, const struct pci_identity *identity, bus_fn *access)
{
    plug(bus, function, identity);
    function->access = access;
    set_config(function, PCI_COMMAND, 2, PCI_COMMAND_MEMORY);
    set_config(function, PCI_STATUS, 2, PCI_STATUS_CAP_LIST);
    set_config(function, PCI_BASE_ADDRESS_0, 4, PCI_MMIO_START + function->slot * BAR_SIZE);
    set_config(function, PCI_INTERRUPT_LINE, 1, PCI_IRQ(function->slot));
    set_config(function, PCI_INTERRUPT_PIN, 1, INTA);

    const uint32_t msix[] = {PCI_CAP_ID_MSIX | (PCI_MAX_VECTORS - 1) << 8 * PCI_MSIX_FLAGS, MSIX_TABLE, MSIX_PENDING};
    function->capabilities_end = MSIX_CAPABILITY;
    pci_add_capability(function, msix, sizeof msix);
    for (uint32_t i = 0; i < PCI_MAX_VECTORS; i++)
        function->vectors[i].control = PCI_MSIX_ENTRY_CTRL_MASKBIT;
}

void pci_transfer(struct pci_function *function, struct snapshot *snapshot)
{
    SNAPSHOT_FIELD(snapshot, function->config);
    SNAPSHOT_FIELD(snapshot, function->vectors);
    SNAPSHOT_FIELD(snapshot, function->pending_vectors);
}

static void transfer_bus(struct device *device, struct snapshot *snapshot)
{
    SNAPSHOT_FIELD(snapshot, CONTAINER_OF(device, struct pci_bus, device)->config_address);
}

static void destroy_bus(struct device *device)
{
    free(CONTAINER_OF(device, struct pci_bus, device));
}

struct pci_bus *pci_bus_create(struct vm *vm)
{
    /* The generic host bridge of virtual machines. Linux trusts the ports only if it finds a bridge through them. */
    static const struct pci_identity host_bridge = {.vendor = 0x1b36, .device = 0x0008, .class_code = 0x060000};

    struct pci_bus *bus = must_calloc(1, sizeof *bus);
    bus->device = (struct device){.transfer = transfer_bus, .destroy = destroy_bus};
    bus->vm = vm;
    plug(bus, &bus->host_bridge, &host_bridge);
    vmm_add_device(vm, &bus->device);
    vmm_claim(vm, BUS_PORT, CONFIG_PORTS, CONFIG_PORT_COUNT, access_config_ports, bus);
    vmm_claim(vm, BUS_MMIO, PCI_MMIO_START, PCI_MMIO_END - PCI_MMIO_START, access_window, bus);
    return bus;
}
