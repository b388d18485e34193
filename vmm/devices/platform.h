/* The small devices that every machine has. */
#pragma once

#include "vmm/device.h"

/* ACPI's sleep control and status registers and its reset register, a byte each. */
#define POWER_SLEEP_PORT 0x600
#define POWER_RESET_PORT 0x601
#define POWER_OFF_SLEEP_TYPE 5
#define POWER_RESET_VALUE 1

#define RTC_CENTURY 0x32

/* Adds a CMOS clock, which tells the time and cannot be set. */
void rtc_add(struct vm *vm);
/* Adds the registers by which a guest powers off or resets. */
void power_add(struct vm *vm);
