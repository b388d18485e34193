/* A local APIC's priorities and registers. */
#include "vmm/emu/apic/internal.h"
#include "vmm/emu/cpu.h"

/* A register's number is its xAPIC offset over 16, and its x2APIC MSR less MSR_X2APIC_FIRST. */
enum lapic_register {
    REG_ID = 0x02,
    REG_VERSION = 0x03,
    REG_TASK_PRIORITY = 0x08,
    REG_PROCESSOR_PRIORITY = 0x0a,
    REG_EOI = 0x0b,
    REG_LOGICAL_DESTINATION = 0x0d,
    REG_DESTINATION_FORMAT = 0x0e,
    REG_SPURIOUS = 0x0f,
    REG_IN_SERVICE = 0x10,
    REG_TRIGGER_MODE = 0x18,
    REG_REQUESTED = 0x20,
    REG_ERROR_STATUS = 0x28,
    REG_COMMAND = 0x30,
    REG_COMMAND_HIGH = 0x31,
    REG_LVT = 0x32,
    REG_TIMER_INITIAL = 0x38,
    REG_TIMER_COUNT = 0x39,
    REG_TIMER_DIVIDE = 0x3e,
    REG_SELF_IPI = 0x3f,
};

enum {
    VERSION = 0x14 | (LVT_COUNT - 1) << 16,
    SPURIOUS_ENABLED = 1 << 8,
    ERROR_ILLEGAL_VECTOR = 1 << 6,
    FIRST_LEGAL_VECTOR = 16,
    PRIORITY_CLASS = 0xf0,
};

static const uint32_t lvt_writable[LVT_COUNT] = {
    [LVT_TIMER] = 0x700ff, [LVT_THERMAL] = 0x107ff, [LVT_PERFORMANCE] = 0x107ff,
    [LVT_LINT0] = 0x1a7ff, [LVT_LINT1] = 0x1a7ff,   [LVT_ERROR] = 0x100ff,
};

/* ---- Priorities ---- */

static bool vector_test(const struct vector_set *set, uint8_t vector)
{
    return set->bits[vector / 64] >> (vector % 64) & 1;
}

static void vector_assign(struct vector_set *set, uint8_t vector, bool value)
{
    const uint64_t bit = UINT64_C(1) << (vector % 64);
    set->bits[vector / 64] = (set->bits[vector / 64] & ~bit) | (value ? bit : 0);
}

static uint8_t vector_highest(const struct vector_set *set)
{
    for (size_t word = ARRAY_LEN(set->bits); word-- > 0;)
        if (set->bits[word])
            return word * 64 + 63 - __builtin_clzll(set->bits[word]);
    return 0;
}

static uint32_t vector_word(const struct vector_set *set, uint32_t index)
{
    return set->bits[index / 2] >> (index % 2 * 32);
}

static uint8_t processor_priority(const struct lapic *apic)
{
    const uint8_t serving = vector_highest(&apic->in_service) & PRIORITY_CLASS;
    return MAX(apic->task_priority, serving);
}

static void update_pending(struct lapic *apic)
{
    const uint8_t vector = vector_highest(&apic->requested);
    apic->pending_vector = (vector & PRIORITY_CLASS) > processor_priority(apic) ? vector : 0;
}

void lapic_reset(struct lapic *apic)
{
    *apic = (struct lapic){
        .id = apic->id,
        .base = apic->base,
        .tsc_offset = apic->tsc_offset,
        .timer_deadline = VM_NEVER,
        .timer_expiry = VM_NEVER,
        .destination_format = UINT32_MAX,
        .spurious = APIC_VECTOR,
    };
    for (size_t entry = 0; entry < LVT_COUNT; entry++)
        apic->lvt[entry] = APIC_MASKED;
}

static bool request(struct lapic *apic, uint8_t vector, bool level_triggered)
{
    if (!(apic->spurious & SPURIOUS_ENABLED))
        return false;
    if (vector < FIRST_LEGAL_VECTOR) {
        apic->errors |= ERROR_ILLEGAL_VECTOR;
        return false;
    }
    vector_assign(&apic->requested, vector, true);
    vector_assign(&apic->level_triggered, vector, level_triggered);
    update_pending(apic);
    return true;
}

bool lapic_accept(struct lapic *apic, uint32_t message)
{
    if (!lapic_present(apic))
        return false;

    switch (message & APIC_DELIVERY_MODE) {
    case DELIVER_FIXED:
    case DELIVER_LOWEST_PRIORITY: return request(apic, message & APIC_VECTOR, message & APIC_LEVEL_TRIGGERED);
    case DELIVER_NMI: apic->signals |= LAPIC_SIGNAL_NMI; return true;
    case DELIVER_INIT:
        lapic_reset(apic);
        apic->signals = LAPIC_SIGNAL_INIT;
        return true;
    case DELIVER_STARTUP:
        if (!(apic->signals & LAPIC_SIGNAL_STARTUP))
            apic->startup_vector = message & APIC_VECTOR;
        apic->signals |= LAPIC_SIGNAL_STARTUP;
        return true;
    default: return false;
    }
}

uint8_t lapic_acknowledge(struct lapic *apic)
{
    const uint8_t vector = apic->pending_vector;
    vector_assign(&apic->requested, vector, false);
    vector_assign(&apic->in_service, vector, true);
    update_pending(apic);
    return vector;
}

static void end_of_interrupt(struct irqchip *chip, struct lapic *apic)
{
    const uint8_t vector = vector_highest(&apic->in_service);
    vector_assign(&apic->in_service, vector, false);
    update_pending(apic);
    if (vector_test(&apic->level_triggered, vector))
        ioapic_end_of_interrupt(chip, vector);
}

static void set_task_priority(struct lapic *apic, uint8_t priority)
{
    apic->task_priority = priority;
    update_pending(apic);
}

uint64_t lapic_cr8(const struct lapic *apic)
{
    return apic->task_priority >> 4;
}

void lapic_set_cr8(struct lapic *apic, uint64_t value)
{
    set_task_priority(apic, value << 4);
}

bool lapic_present(const struct lapic *apic)
{
    return apic->base & BASE_ENABLED;
}

/* ---- Registers ---- */

static bool read_register(struct lapic *apic, uint32_t number, uint64_t now, uint64_t *value)
{
    const bool x2apic = lapic_is_x2apic(apic);
    switch (number) {
    case REG_ID: *value = x2apic ? apic->id : apic->id << 24; break;
    case REG_VERSION: *value = VERSION; break;
    case REG_TASK_PRIORITY: *value = apic->task_priority; break;
    case REG_PROCESSOR_PRIORITY: *value = processor_priority(apic); break;
    case REG_LOGICAL_DESTINATION:
        *value = x2apic ? (apic->id >> 4) << 16 | 1u << (apic->id & 15) : apic->logical_destination;
        break;
    case REG_DESTINATION_FORMAT: *value = apic->destination_format; return !x2apic;
    case REG_SPURIOUS: *value = apic->spurious; break;
    case REG_IN_SERVICE ... REG_IN_SERVICE + 7: *value = vector_word(&apic->in_service, number % 8); break;
    case REG_TRIGGER_MODE ... REG_TRIGGER_MODE + 7: *value = vector_word(&apic->level_triggered, number % 8); break;
    case REG_REQUESTED ... REG_REQUESTED + 7: *value = vector_word(&apic->requested, number % 8); break;
    case REG_ERROR_STATUS: *value = apic->errors_shown; break;
    case REG_COMMAND: *value = apic->command; break;
    case REG_COMMAND_HIGH: *value = apic->command >> 32; return !x2apic;
    case REG_LVT ... REG_LVT + LVT_COUNT - 1: *value = apic->lvt[number - REG_LVT]; break;
    case REG_TIMER_INITIAL: *value = apic->timer_initial; break;
    case REG_TIMER_COUNT: *value = lapic_timer_count(apic, now); break;
    case REG_TIMER_DIVIDE: *value = apic->timer_divide; break;
    default: return false;
    }
    return true;
}

static void set_lvt(struct lapic *apic, enum lapic_lvt which, uint32_t value, uint64_t now)
{
    const uint32_t entry = (value & lvt_writable[which]) | (apic->spurious & SPURIOUS_ENABLED ? 0 : APIC_MASKED);
    if (which == LVT_TIMER)
        lapic_timer_set_lvt(apic, entry, now);
    else
        apic->lvt[which] = entry;
}

static void set_spurious(struct lapic *apic, uint32_t value, uint64_t now)
{
    apic->spurious = value & 0x3ff;
    for (enum lapic_lvt which = 0; which < LVT_COUNT; which++)
        set_lvt(apic, which, apic->lvt[which], now);
}

static void send_command(struct irqchip *chip, struct lapic *apic, uint64_t value)
{
    const bool x2apic = lapic_is_x2apic(apic);
    const uint64_t command = x2apic ? value : (apic->command >> 32) << 32 | value;
    apic->command = command & ~(uint64_t)APIC_BUSY;
    irqchip_send_ipi(chip, apic->id, (uint32_t)command, x2apic ? command >> 32 : xapic_destination(command >> 56));
}

static bool write_xapic_register(struct lapic *apic, uint32_t number, uint32_t value)
{
    switch (number) {
    case REG_LOGICAL_DESTINATION: apic->logical_destination = value & 0xff000000; break;
    case REG_DESTINATION_FORMAT: apic->destination_format = value | 0x0fffffff; break;
    case REG_COMMAND_HIGH: apic->command = (uint64_t)(value & 0xff000000) << 32 | (uint32_t)apic->command; break;
    default: return false;
    }
    return true;
}

static bool write_register(struct irqchip *chip, struct lapic *apic, uint32_t number, uint64_t value, uint64_t now)
{
    switch (number) {
    case REG_TASK_PRIORITY: set_task_priority(apic, value); break;
    case REG_EOI: end_of_interrupt(chip, apic); break;
    case REG_SPURIOUS: set_spurious(apic, value, now); break;
    case REG_ERROR_STATUS:
        apic->errors_shown = apic->errors;
        apic->errors = 0;
        break;
    case REG_COMMAND: send_command(chip, apic, value); break;
    case REG_LVT ... REG_LVT + LVT_COUNT - 1: set_lvt(apic, number - REG_LVT, value, now); break;
    case REG_TIMER_INITIAL: lapic_timer_set_initial(apic, value, now); break;
    case REG_TIMER_DIVIDE: lapic_timer_set_divide(apic, value, now); break;
    case REG_SELF_IPI:
        if (!lapic_is_x2apic(apic) || value > APIC_VECTOR)
            return false;
        request(apic, value & APIC_VECTOR, false);
        break;
    default: return !lapic_is_x2apic(apic) && write_xapic_register(apic, number, value);
    }
    return true;
}

bool lapic_has_address(const struct lapic *apic, uint64_t physical)
{
    return lapic_present(apic) && !lapic_is_x2apic(apic) && (apic->base ^ physical) < VM_PAGE_SIZE;
}

static bool decodes_offset(const struct lapic *apic, uint32_t offset)
{
    return lapic_has_address(apic, apic->base) && offset % 16 == 0;
}

uint32_t lapic_read(struct irqchip *chip, uint32_t cpu, uint32_t offset, uint64_t now)
{
    struct lapic *apic = &chip->lapics[cpu];
    uint64_t value;
    return decodes_offset(apic, offset) && read_register(apic, offset / 16, now, &value) ? (uint32_t)value : 0;
}

void lapic_write(struct irqchip *chip, uint32_t cpu, uint32_t offset, uint32_t value, uint64_t now)
{
    if (decodes_offset(&chip->lapics[cpu], offset))
        write_register(chip, &chip->lapics[cpu], offset / 16, value, now);
}

/* ---- MSRs ---- */

/* x2APIC mode is entered from xAPIC mode only, and left only by disabling the APIC. */
static bool set_base(struct lapic *apic, uint64_t value)
{
    const uint64_t both = BASE_ENABLED | BASE_X2APIC, from = apic->base & both, to = value & both;
    if (value % VM_PAGE_SIZE & ~(both | BASE_BOOT_CPU) || value >> PHYSICAL_ADDRESS_BITS || to == BASE_X2APIC)
        return false;
    if ((from == both && to == BASE_ENABLED) || (from == 0 && to == both))
        return false;
    apic->base = value;
    if (to == 0)
        lapic_reset(apic);
    return true;
}

bool lapic_owns_msr(uint32_t msr)
{
    return msr == MSR_APIC_BASE || msr == MSR_TSC_DEADLINE || (msr >= MSR_X2APIC_FIRST && msr <= MSR_X2APIC_LAST);
}

bool lapic_read_msr(struct irqchip *chip, uint32_t cpu, uint32_t msr, uint64_t now, uint64_t *value)
{
    struct lapic *apic = &chip->lapics[cpu];
    switch (msr) {
    case MSR_APIC_BASE: *value = apic->base; return true;
    case MSR_TSC_DEADLINE: *value = lapic_timer_tsc_deadline(apic, now); return true;
    default: return lapic_is_x2apic(apic) && read_register(apic, msr - MSR_X2APIC_FIRST, now, value);
    }
}

bool lapic_write_msr(struct irqchip *chip, uint32_t cpu, uint32_t msr, uint64_t value, uint64_t now)
{
    struct lapic *apic = &chip->lapics[cpu];
    const uint32_t number = msr - MSR_X2APIC_FIRST;
    switch (msr) {
    case MSR_APIC_BASE: return set_base(apic, value);
    case MSR_TSC_DEADLINE: lapic_timer_set_tsc_deadline(apic, value, now); return true;
    default:
        if (!lapic_is_x2apic(apic) || (value >> 32 && number != REG_COMMAND))
            return false;
        return write_register(chip, apic, number, value, now);
    }
}
