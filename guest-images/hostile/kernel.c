/*
 * A kernel that fights its machine. The command line names an attack, and may give a seed after it. `checkpoint` is
 * called before each round, so that a test can see that the trace is whole.
 */
#include "base/random.h"
#include "guest-images/hostile/virtio.h"

#define PAGE_SIZE 4096
#define PRESENT_WRITABLE 0x03
#define LARGE_PAGE 0x80
#define EXCEPTIONS 32
#define INTERRUPT_GATE 0x8e01 /* on the first interrupt stack */
#define AVAILABLE_TSS 0x89
#define TSS_IST1 0x24
#define TSS_SELECTOR 24
#define HLT 0xf4
#define INT3 0xcc
#define CODE_SELECTOR 8
#define PCI_WINDOW 0xc0000000u
#define BAR_SIZE 0x2000
#define SCRATCH_MEMORY UINT64_C(0x4000000)
#define IOAPIC 0xfec00000u
#define LAPIC 0xfee00000u
/* Where the page tables that loop are seen: the second entry of the top table. */
#define MAZE (UINT64_C(1) << 39)

extern uint64_t top_table[];

static uint64_t random_state;
static volatile uint64_t last_round;
static __attribute__((aligned(PAGE_SIZE))) uint8_t pages[4][PAGE_SIZE];

static uint64_t random_below(uint64_t limit)
{
    return random_next(&random_state) % limit;
}

/* Often an edge case. */
static uint64_t random_value(void)
{
    const uint64_t edges[] = {0, 1, random_below(256), UINT64_C(1) << random_below(64), -random_below(16)};
    return random_below(2) ? edges[random_below(COUNT_OF(edges))] : random_next(&random_state);
}

/* `bait` is for a script to follow. */
__attribute__((noinline)) static void checkpoint(uint64_t round, const void *bait)
{
    last_round = round;
    __asm__ volatile("" : : "r"(bait));
}

/* ---- Any exception or interrupt abandons the round ---- */

__attribute__((used)) static uint64_t round_stack;

void run_guarded(void (*attack)(void));
void abandon_round(void);
__asm__(".pushsection .text\n"
        "run_guarded:\n"
        ".irp r, rbx, rbp, r12, r13, r14, r15, rax\n push %\\r\n .endr\n"
        "mov %rsp, round_stack\n"
        "call *%rdi\n"
        "abandon_round:\n"
        "mov round_stack, %rsp\n"
        "push $2\n popf\n"
        ".irp r, rax, r15, r14, r13, r12, rbp, rbx\n pop %\\r\n .endr\n"
        "ret\n"
        ".popsection");

struct __attribute__((packed)) table_pointer {
    uint16_t limit;
    const void *base;
};

static void load_idt(const void *table, uint16_t limit)
{
    __asm__ volatile("lidt %0" : : "m"((struct table_pointer){limit, table}));
}

/* An attack may leave anything in RSP. */
static void set_up_exception_stack(void)
{
    static uint8_t stack[256];
    static uint32_t tss[26];
    static uint64_t gdt[5] = {0, 0x00af9b000000ffff, 0x00cf93000000ffff};
    tss[TSS_IST1 / sizeof *tss] = (uintptr_t)stack + sizeof stack;
    gdt[TSS_SELECTOR / sizeof *gdt] = (sizeof tss - 1) | (uintptr_t)tss << 16 | (uint64_t)AVAILABLE_TSS << 40;
    __asm__ volatile("lgdt %0; ltr %w1"
                     :
                     : "m"((struct table_pointer){sizeof gdt - 1, gdt}), "r"(TSS_SELECTOR)
                     : "memory");
}

static void catch_exceptions(void)
{
    static uint64_t gates[EXCEPTIONS][2];
    const uint64_t handler = (uintptr_t)abandon_round;
    for (size_t i = 0; i < EXCEPTIONS; i++)
        gates[i][0] = (handler & 0xffff) | CODE_SELECTOR << 16 | (uint64_t)INTERRUPT_GATE << 32 | handler >> 16 << 48;
    set_up_exception_stack();
    load_idt(gates, sizeof gates - 1);
}

/* ---- Attacks ---- */

/* All but the ports that end the run. */
static void attack_ports(void)
{
    static const uint16_t devices[] = {0x70, 0x100, 0x2f8, 0x3f8, 0xcf8, 0xfff8};
    for (int i = 0; i < 100; i++) {
        const uint16_t port =
            random_below(4) ? devices[random_below(COUNT_OF(devices))] + random_below(8) : 0x700 + random_below(0xf900);
        uint8_t *buffer = pages[0];
        size_t count = random_below(8);
        switch (random_below(5)) {
        case 0: out8(port, random_value()); break;
        case 1: out32(port, random_value()); break;
        case 2: in32(port); break;
        case 3: __asm__ volatile("rep insw" : "+D"(buffer), "+c"(count) : "d"(port) : "memory"); break;
        default: __asm__ volatile("rep outsw" : "+S"(buffer), "+c"(count) : "d"(port) : "memory"); break;
        }
    }
}

static uintptr_t place_bar(uint32_t slot)
{
    pci_write(slot, PCI_BASE_ADDRESS_0, PCI_WINDOW + slot * BAR_SIZE);
    pci_write(slot, PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    return PCI_WINDOW + slot * BAR_SIZE;
}

static void attack_mmio(void)
{
    const uintptr_t bases[] = {IOAPIC, LAPIC, place_bar(1), place_bar(2) + PAGE_SIZE,
                               PCI_WINDOW + random_below(1u << 29)};
    const uintptr_t base = bases[random_below(COUNT_OF(bases))];
    for (int i = 0; i < 100; i++) {
        const uintptr_t address = base + (random_below(2) ? random_below(64) * 16 : random_below(PAGE_SIZE));
        /* Not often through the interrupt command register, or an INIT to itself would soon end the attack. */
        switch (address == LAPIC + 0x300 && random_below(64) ? 3 : random_below(4)) {
        case 0: *(volatile uint8_t *)address = random_value(); break;
        case 1: *(volatile uint32_t *)address = random_value(); break;
        case 2: *(volatile uint64_t *)address = random_value(); break;
        default: (void)*(volatile uint32_t *)address; break;
        }
    }
}

/* Slot 1 is taken to be a disk, and slot 2 a share or a card. */
static void attack_queues(void)
{
    struct queue *const queue = (struct queue *)pages[0];
    const uint32_t slot = 1 + random_below(2);
    const uint16_t index = slot == 2;
    volatile uint16_t *const doorbell = virtio_start(slot, place_bar(slot), index, (uintptr_t)queue);
    for (size_t i = 0; i < PAGE_SIZE / sizeof(uint32_t); i++)
        ((uint32_t *)pages[1])[i] = random_below(4) ? random_below(48) : random_value();
    for (size_t i = 0; i < QUEUE_SIZE; i++) {
        const bool wild = random_below(8) == 0, writable = i % 2;
        queue->descriptors[i] = (struct vring_desc){
            /* A wild address is past this kernel, which would not survive the write. */
            .addr = wild ? random_value() | UINT64_C(1) << (24 + random_below(40))
                         : (uintptr_t)pages[1 + writable] + random_below(PAGE_SIZE / 8) * 4,
            .len = wild ? random_value() : random_below(PAGE_SIZE / 2),
            .flags = wild       ? random_below(8)
                     : writable ? VRING_DESC_F_WRITE
                                : VRING_DESC_F_NEXT,
            .next = wild ? random_value() : i + 1,
        };
        queue->available.ring[i] = random_below(16) ? random_below(QUEUE_SIZE / 2) * 2 : random_value();
    }
    queue->available.index = random_below(8) ? random_below(QUEUE_SIZE) : random_value();
    __asm__ volatile("" : : : "memory");
    *doorbell = index;
}

/* Datagrams for port 7 of the host by any of its names, of which some are damaged. Slot 1 is taken to be a card. */
static void attack_frames(void)
{
    enum {
        FRAME = 12, /* after virtio's header */
        IP = FRAME + 14,
        SIZE = IP + 32,
        TRANSMIT_QUEUE = 1
    };
    static const uint32_t targets[] = {0x7f000001, 0x7f010203, 0,          0x0a000202, 0x0a000203,
                                       0x0a0002ff, 0xa9fe0707, 0xe0000001, 0xffffffff, 0xc0000201};
    const uint32_t target = targets[random_below(COUNT_OF(targets))];
    uint16_t words[] = {0x4500,       SIZE - IP,       0,    0, 0x4011, 0, 0x0a00, 0x020f,
                        target >> 16, target & 0xffff, 1000, 7, 12,     0};
    uint32_t sum = 0;
    if (random_below(2))
        words[random_below(COUNT_OF(words))] = random_value();
    for (size_t i = 0; i < 10; i++)
        sum += i == 5 ? 0 : words[i];
    words[5] = ~(sum + (sum >> 16));
    pages[1][IP - 2] = 8;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        ((uint16_t *)(pages[1] + IP))[i] = __builtin_bswap16(words[i]);

    struct queue *const queue = (struct queue *)pages[0];
    volatile uint16_t *const doorbell = virtio_start(1, place_bar(1), TRANSMIT_QUEUE, (uintptr_t)queue);
    queue->descriptors[0] =
        (struct vring_desc){(uintptr_t)pages[1], .len = random_below(4) ? SIZE : random_below(PAGE_SIZE)};
    queue->available.index = 1;
    __asm__ volatile("" : : : "memory");
    *doorbell = TRANSMIT_QUEUE;
}

static void write_lapic(uint32_t offset, uint32_t value)
{
    *(volatile uint32_t *)(uintptr_t)(LAPIC + offset) = value;
}

/* A timer ends most of the loops that random bytes make. */
static void attack_instructions(void)
{
    enum {
        END_OF_INTERRUPT = 0xb0,
        SPURIOUS = 0xf0,
        TIMER = 0x320,
        TIMER_COUNT = 0x380,
        ENABLED = 0x1ff
    };
    write_lapic(SPURIOUS, ENABLED);
    write_lapic(END_OF_INTERRUPT, 0);
    write_lapic(TIMER, EXCEPTIONS - 1);
    write_lapic(TIMER_COUNT, 10000);
    for (size_t i = 0; i < 64; i++) {
        const uint8_t byte = random_below(8) ? random_below(256) : 0x0f;
        pages[3][i] = i < 32 && byte != HLT ? byte : INT3;
    }
    __asm__ volatile(".irp r, rbx, rcx, rdx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15\n"
                     "mov %%rax, %%\\r\n .endr\n"
                     "sti\n jmp %P1"
                     :
                     : "a"(SCRATCH_MEMORY), "i"(pages[3])
                     : "memory");
}

/* Tables that are each other's entries, or lead to devices and to nowhere. */
static void attack_page_tables(void)
{
    uint64_t *const table = (uint64_t *)pages[random_below(2)];
    for (size_t i = 0; i < PAGE_SIZE / sizeof *table; i++) {
        const uint64_t targets[] = {(uintptr_t)pages[0], (uintptr_t)pages[1], LAPIC, PCI_WINDOW, random_value()};
        table[i] = targets[random_below(COUNT_OF(targets))] | PRESENT_WRITABLE | (random_below(8) ? 0 : LARGE_PAGE);
    }
    top_table[1] = (uintptr_t)pages[0] | PRESENT_WRITABLE;
    __asm__ volatile("mov %0, %%cr3" : : "r"(top_table) : "memory");
    (void)*(volatile uint64_t *)(MAZE + random_below(MAZE));
}

static void attack_console(void)
{
    for (int i = 0; i < 100; i++)
        print("\033]0;owned\a\033[2J\xff\r ");
}

static void triple_fault(void)
{
    load_idt(NULL, 0);
    __asm__ volatile("ud2");
}

static void halt(void)
{
    __asm__ volatile("cli; hlt");
}

static const struct {
    const char *name;
    void (*attack)(void);
    uint64_t rounds;
} attacks[] = {
    {"ports", attack_ports, 1000},
    {"mmio", attack_mmio, 1000},
    {"queues", attack_queues, 1000},
    {"frames", attack_frames, 1000},
    {"instructions", attack_instructions, 1000},
    {"page-tables", attack_page_tables, 1000},
    {"console", attack_console, 100},
    {"triple-fault", triple_fault, 1},
    {"halt", halt, 1},
};

void kernel_main(const struct boot_info *info)
{
    for (const char *letter = info->command_line; *letter; letter++)
        random_state = random_state * 131 + (uint8_t)*letter;
    for (size_t i = 0; i < COUNT_OF(attacks); i++) {
        for (uint64_t round = 1; round <= attacks[i].rounds && same_word(info->command_line, attacks[i].name);
             round++) {
            catch_exceptions();
            checkpoint(round, (const void *)(MAZE + random_below(MAZE)));
            run_guarded(attacks[i].attack);
        }
    }
}
