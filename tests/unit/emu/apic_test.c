/* The local APIC and the IOAPIC, against chapter 11 of Intel's manual, volume 3, and the 82093AA's data sheet. */
#include "vmm/emu/apic/apic.h"

#include "tests/unit/unit.h"
#include "vmm/x86.h"

enum {
    TASK_PRIORITY = 0x80,
    EOI = 0xb0,
    SPURIOUS = 0xf0,
    COMMAND_LOW = 0x300,
    COMMAND_HIGH = 0x310,
    TIMER_LVT = 0x320,
    TIMER_INITIAL = 0x380,
    TIMER_CURRENT = 0x390,
    TIMER_DIVIDE = 0x3e0,
};

#define CPUS 3

static struct irqchip chip;
static struct lapic *const first = &chip.lapics[0];

static int set_up(__attribute__((unused)) void **state)
{
    irqchip_init(&chip, CPUS);
    for (uint32_t cpu = 0; cpu < CPUS; cpu++)
        lapic_write(&chip, cpu, SPURIOUS, 0x1ff, 0);
    return 0;
}

UNIT_TEST(serves_by_priority_class)
{
    irqchip_send_msi(&chip, LAPIC_ADDRESS, 0x41);
    assert_int_equal(lapic_acknowledge(first), 0x41);
    irqchip_send_msi(&chip, LAPIC_ADDRESS, 0x4f);
    assert_int_equal(first->pending_vector, 0);
    irqchip_send_msi(&chip, LAPIC_ADDRESS, 0x50);
    assert_int_equal(lapic_acknowledge(first), 0x50);
    lapic_write(&chip, 0, EOI, 0, 0);
    assert_int_equal(first->pending_vector, 0);
    lapic_write(&chip, 0, EOI, 0, 0);
    assert_int_equal(first->pending_vector, 0x4f);
    lapic_write(&chip, 0, TASK_PRIORITY, 0x40, 0);
    assert_int_equal(first->pending_vector, 0);
    lapic_set_cr8(first, 3);
    assert_int_equal(first->pending_vector, 0x4f);
}

UNIT_TEST(repeats_a_level_that_outlasts_its_eoi)
{
    const uint32_t pin = 17, level_triggered = 1 << 15;
    ioapic_write(&chip, 0x00, 0x10 + 2 * pin);
    ioapic_write(&chip, 0x10, level_triggered | 0x30);
    irqchip_set_line(&chip, pin, true);
    assert_int_equal(lapic_acknowledge(first), 0x30);
    lapic_write(&chip, 0, EOI, 0, 0);
    assert_int_equal(lapic_acknowledge(first), 0x30);
    irqchip_set_line(&chip, pin, false);
    lapic_write(&chip, 0, EOI, 0, 0);
    assert_int_equal(first->pending_vector, 0);
}

UNIT_TEST(counts_down_periodically)
{
    const uint32_t periodic = 1 << 17, by_sixteen = 3;
    lapic_write(&chip, 0, TIMER_DIVIDE, by_sixteen, 0);
    lapic_write(&chip, 0, TIMER_LVT, periodic | 0xec, 0);
    lapic_write(&chip, 0, TIMER_INITIAL, 10000, 1000);
    assert_int_equal(lapic_read(&chip, 0, TIMER_CURRENT, 1000 + 16 * 2500), 7500);
    assert_int_equal(first->timer_deadline, 161000);
    lapic_advance(first, 160999);
    assert_int_equal(first->pending_vector, 0);
    lapic_advance(first, 161000);
    assert_int_equal(first->pending_vector, 0xec);
    assert_int_equal(first->timer_deadline, 321000);
}

UNIT_TEST(fires_once_at_a_tsc_deadline)
{
    const uint32_t deadline_mode = 2 << 17;
    uint64_t deadline;
    first->tsc_offset = 500;
    lapic_write(&chip, 0, TIMER_LVT, deadline_mode | 0xec, 0);
    assert_true(lapic_write_msr(&chip, 0, MSR_TSC_DEADLINE, 2500, 0));
    assert_int_equal(first->timer_deadline, 2000);
    lapic_advance(first, 2000);
    assert_int_equal(first->pending_vector, 0xec);
    assert_true(lapic_read_msr(&chip, 0, MSR_TSC_DEADLINE, 2000, &deadline));
    assert_int_equal(deadline, 0);
}

UNIT_TEST(sends_to_other_processors)
{
    const uint32_t all_but_self = 3 << 18, startup = 6 << 8;
    lapic_write(&chip, 0, COMMAND_HIGH, 2 << 24, 0);
    lapic_write(&chip, 0, COMMAND_LOW, startup | 0x9a, 0);
    assert_int_equal(chip.lapics[1].signals, 0);
    assert_int_equal(chip.lapics[2].signals, LAPIC_SIGNAL_STARTUP);
    assert_int_equal(chip.lapics[2].startup_vector, 0x9a);
    lapic_write(&chip, 1, COMMAND_LOW, all_but_self | 0xfd, 0);
    for (uint32_t cpu = 0; cpu < CPUS; cpu++)
        assert_int_equal(chip.lapics[cpu].pending_vector, cpu == 1 ? 0 : 0xfd);
}

UNIT_TEST(has_x2apic_registers_only_in_that_mode)
{
    const uint64_t x2apic_mode = 3 << 10;
    const uint32_t id_msr = 0x802, command_msr = 0x830, self_msr = 0x83f;
    uint64_t id;
    assert_false(lapic_read_msr(&chip, 2, id_msr, 0, &id));
    assert_true(lapic_write_msr(&chip, 2, MSR_APIC_BASE, LAPIC_ADDRESS | x2apic_mode, 0));
    assert_true(lapic_read_msr(&chip, 2, id_msr, 0, &id));
    assert_int_equal(id, 2);
    assert_false(lapic_write_msr(&chip, 2, id_msr, 1, 0));
    assert_true(lapic_write_msr(&chip, 2, command_msr, UINT64_C(1) << 32 | 0x60, 0));
    assert_int_equal(chip.lapics[1].pending_vector, 0x60);
    assert_false(lapic_write_msr(&chip, 2, self_msr, 0x160, 0));

    assert_true(lapic_has_address(&chip.lapics[1], LAPIC_ADDRESS + 0x30));
    assert_false(lapic_has_address(&chip.lapics[2], LAPIC_ADDRESS + 0x30));
    assert_true(lapic_write_msr(&chip, 1, MSR_APIC_BASE, LAPIC_ADDRESS, 0));
    assert_false(lapic_has_address(&chip.lapics[1], LAPIC_ADDRESS + 0x30));
}

#define CHIP_TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHIP_TEST(serves_by_priority_class),  CHIP_TEST(repeats_a_level_that_outlasts_its_eoi),
        CHIP_TEST(counts_down_periodically),  CHIP_TEST(fires_once_at_a_tsc_deadline),
        CHIP_TEST(sends_to_other_processors), CHIP_TEST(has_x2apic_registers_only_in_that_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
