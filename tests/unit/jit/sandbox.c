#include "tests/unit/jit/sandbox.h"

#include "tests/unit/unit.h"
#include "vmm/vm/internal.h"

#define ROOT_TABLE SANDBOX_PAGE(0)
#define TABLES SANDBOX_PAGE(4)
#define GDT TABLES
#define TSS (TABLES + 0x100)
#define IDT (TABLES + 0x200)
#define HANDLER_STACK_END SANDBOX_PAGE(6)
#define VECTORS 32

enum selector {
    KERNEL_CODE = 0x08,
    KERNEL_DATA = 0x10,
    USER_DATA = 0x1b,
    USER_CODE = 0x23,
};

static void put(const struct sandbox *box, uint64_t address, uint64_t value)
{
    memcpy(sandbox_at(box, address), &value, sizeof value);
}

static void map_pages(const struct sandbox *box, uint64_t start, uint64_t size)
{
    for (uint64_t address = start; address < start + size; address += VM_PAGE_SIZE)
        put(box, sandbox_entry_address(address), sandbox_entry(address));
}

static void build_page_tables(const struct sandbox *box)
{
    put(box, ROOT_TABLE, sandbox_entry(SANDBOX_PAGE(1)));
    put(box, ROOT_TABLE + VM_PAGE_SIZE / 2, sandbox_entry(SANDBOX_PAGE(1)));
    put(box, SANDBOX_PAGE(1), sandbox_entry(SANDBOX_PAGE(2)));
    put(box, SANDBOX_PAGE(2) + SANDBOX_BASE / (2 * MIB) * sizeof(uint64_t), sandbox_entry(SANDBOX_PAGE_TABLE));
    map_pages(box, SANDBOX_PAGE_TABLE, 4 * VM_PAGE_SIZE);
    map_pages(box, SANDBOX_CODE, SANDBOX_CODE_SIZE);
    map_pages(box, SANDBOX_DATA, SANDBOX_DATA_SIZE);
}

static void build_handlers(const struct sandbox *box)
{
    static const uint8_t drop_and_return[] = {0x48, 0x83, 0xc4, 0x08, 0x48, 0xcf}; /* add $8, %rsp; iretq */
    const uint64_t interrupt_gate_on_first_stack = UINT64_C(0x8e01) << 32;
    const uint32_t first_stack_offset = 36;

    put(box, TSS + first_stack_offset, HANDLER_STACK_END);
    for (uint32_t vector = 0; vector < VECTORS; vector++) {
        const uint64_t handler = SANDBOX_HANDLER + vector * SANDBOX_HANDLER_SIZE;
        const size_t skipped = has_error_code(vector) ? 0 : 4;
        memcpy(sandbox_at(box, handler), drop_and_return + skipped, sizeof drop_and_return - skipped);
        put(box, IDT + 16 * vector,
            (handler & 0xffff) | KERNEL_CODE << 16 | interrupt_gate_on_first_stack | handler >> 16 << 48);
    }
}

static void enter_ring3(const struct sandbox *box)
{
    struct cpu_regs *regs = &box->cpu->regs;
    regs->cpl = 3;
    regs->segment[SEG_CS].selector = USER_CODE;
    regs->segment[SEG_CS].attributes |= 3 << 5;
    regs->segment[SEG_SS].selector = USER_DATA;
    regs->segment[SEG_SS].attributes |= 3 << 5;
}

void sandbox_init(struct sandbox *box, bool jit, uint8_t cpl)
{
    static const uint64_t descriptors[] = {0, 0x00af9b000000ffff, 0x00cf93000000ffff, 0x00cff3000000ffff,
                                           0x00affb000000ffff};
    const struct boot_state boot = {
        .rip = SANDBOX_CODE,
        .cr0 = CR0_PE | CR0_PG | CR0_WP | CR0_MP | CR0_NE | CR0_ET | CR0_AM,
        .cr3 = ROOT_TABLE - SANDBOX_BASE,
        .cr4 = CR4_PAE | CR4_OSFXSR | CR4_OSXMMEXCPT | CR4_OSXSAVE,
        .efer = EFER_LME | EFER_LMA | EFER_SCE,
        .gdt_base = GDT,
        .gdt_limit = sizeof descriptors - 1,
        .code_selector = KERNEL_CODE,
        .data_selector = KERNEL_DATA,
    };
    struct error err;

    box->ram = (struct ram){.base = aligned_alloc(VM_PAGE_SIZE, SANDBOX_RAM_SIZE), .low_size = SANDBOX_RAM_SIZE};
    assert_non_null(box->ram.base);
    memset(box->ram.base, 0, SANDBOX_RAM_SIZE);
    memcpy(sandbox_at(box, GDT), descriptors, sizeof descriptors);
    build_page_tables(box);
    build_handlers(box);

    static struct vm no_machine;
    box->engine =
        emu_engine_create(&(struct engine_config){.vm = &no_machine, .ram = &box->ram, .cpus = 1, .jit = jit}, &err);
    assert_non_null(box->engine);
    no_machine.engine = box->engine;
    assert_true(box->engine->ops->boot(box->engine, &boot, &err));
    box->cpu = emu_of(box->engine)->cpu;
    box->cpu->regs.xcr0 = XSAVE_COMPONENTS;
    box->cpu->regs.idt = (struct cpu_segment){.base = IDT, .limit = 16 * VECTORS - 1};
    box->cpu->regs.star = (uint64_t)(USER_DATA - 8) << 48 | (uint64_t)KERNEL_CODE << 32;
    box->cpu->regs.lstar = SANDBOX_SYSTEM_CALL;
    box->cpu->regs.tss.base = TSS;
    box->cpu->regs.tss.limit = 0x67;
    if (cpl == 3)
        enter_ring3(box);
}

void sandbox_map_room(struct sandbox *box, uint64_t room, bool is_mapped)
{
    const uint64_t entry = ROOT_TABLE + room / SANDBOX_ROOM * sizeof(uint64_t);
    box->engine->ops->before_access(box->engine, entry - SANDBOX_BASE, sizeof(uint64_t), DEVICE_WRITE);
    put(box, entry, is_mapped ? sandbox_entry(SANDBOX_PAGE(1)) : 0);
}

void sandbox_deinit(struct sandbox *box)
{
    box->engine->ops->destroy(box->engine);
    free(box->ram.base);
}

/* ---- A machine with no devices, for programs that overwrite their page table. tests.mk links these in. ---- */

typeof(vmm_mmio_read) __wrap_vmm_mmio_read;
typeof(vmm_mmio_write) __wrap_vmm_mmio_write;
typeof(vmm_port_read) __wrap_vmm_port_read;
typeof(vmm_port_write) __wrap_vmm_port_write;
typeof(vmm_idle) __wrap_vmm_idle;

uint64_t __wrap_vmm_mmio_read(struct vcpu *cpu, uint64_t address, uint32_t size)
{
    (void)cpu, (void)address;
    return size_mask(size);
}

void __wrap_vmm_mmio_write(struct vcpu *cpu, uint64_t address, uint32_t size, uint64_t value)
{
    (void)cpu, (void)address, (void)size, (void)value;
}

uint32_t __wrap_vmm_port_read(struct vcpu *cpu, uint16_t port, uint32_t size)
{
    return __wrap_vmm_mmio_read(cpu, port, size);
}

void __wrap_vmm_port_write(struct vcpu *cpu, uint16_t port, uint32_t size, uint32_t value)
{
    __wrap_vmm_mmio_write(cpu, port, size, value);
}

uint64_t __wrap_vmm_idle(struct vm *vm, uint64_t now, uint64_t wake)
{
    (void)vm, (void)now;
    return wake;
}
