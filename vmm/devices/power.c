/* The ways in which a guest powers off or resets. Either ends the run. */
#include "vmm/devices/platform.h"
#include "vmm/vm/internal.h"

#define SLEEP_TYPE_SHIFT 2
#define SLEEP_ENABLE 0x20
#define KEYBOARD_COMMAND_PORT 0x64
#define KEYBOARD_PULSE_RESET 0xfe

static void stop_on(struct vm *vm, struct bus_access *access, uint8_t command)
{
    if (access->write && access->value == command)
        vmm_stop(vm, access->cpu, VM_STOP_POWER_OFF);
}

static void handle_sleep(void *vm, struct bus_access *access)
{
    stop_on(vm, access, SLEEP_ENABLE | POWER_OFF_SLEEP_TYPE << SLEEP_TYPE_SHIFT);
    access->value = 0;
}

static void handle_reset(void *vm, struct bus_access *access)
{
    stop_on(vm, access, POWER_RESET_VALUE);
}

static void handle_keyboard(void *vm, struct bus_access *access)
{
    stop_on(vm, access, KEYBOARD_PULSE_RESET);
}

void power_add(struct vm *vm)
{
    vmm_claim(vm, BUS_PORT, POWER_SLEEP_PORT, 1, handle_sleep, vm);
    vmm_claim(vm, BUS_PORT, POWER_RESET_PORT, 1, handle_reset, vm);
    vmm_claim(vm, BUS_PORT, KEYBOARD_COMMAND_PORT, 1, handle_keyboard, vm);
}
