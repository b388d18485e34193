#include <time.h>

#include "base/alloc.h"
#include "vmm/devices/platform.h"

#define RTC_PORT 0x70
#define INDEX_MASK 0x7f

enum rtc_register {
    RTC_SECONDS = 0,
    RTC_MINUTES = 2,
    RTC_HOURS = 4,
    RTC_WEEKDAY = 6,
    RTC_DAY,
    RTC_MONTH,
    RTC_YEAR,
    RTC_STATUS_A,
    RTC_STATUS_B,
    RTC_STATUS_C,
    RTC_STATUS_D,
};

#define STATUS_A_RUNNING 0x26
#define STATUS_B_24_HOURS 0x02
#define STATUS_D_VALID 0x80

struct rtc {
    struct device device;
    struct vm *vm;
    uint8_t index;
};

static uint8_t bcd(int value)
{
    return value / 10 << 4 | value % 10;
}

static uint8_t read_register(const struct rtc *rtc)
{
    const time_t seconds = (time_t)((vm_boot_walltime(rtc->vm) + vm_time(rtc->vm)) / NS_PER_SECOND);
    struct tm now;
    gmtime_r(&seconds, &now);
    switch (rtc->index) {
    case RTC_SECONDS: return bcd(now.tm_sec);
    case RTC_MINUTES: return bcd(now.tm_min);
    case RTC_HOURS: return bcd(now.tm_hour);
    case RTC_WEEKDAY: return bcd(now.tm_wday + 1);
    case RTC_DAY: return bcd(now.tm_mday);
    case RTC_MONTH: return bcd(now.tm_mon + 1);
    case RTC_YEAR: return bcd(now.tm_year % 100);
    case RTC_CENTURY: return bcd(19 + now.tm_year / 100);
    case RTC_STATUS_A: return STATUS_A_RUNNING;
    case RTC_STATUS_B: return STATUS_B_24_HOURS;
    case RTC_STATUS_D: return STATUS_D_VALID;
    default: return 0;
    }
}

static void handle(void *context, struct bus_access *access)
{
    struct rtc *const rtc = context;
    if (access->write && access->offset == 0)
        rtc->index = access->value & INDEX_MASK;
    else if (!access->write && access->offset == 1)
        access->value = read_register(rtc);
}

static void transfer(struct device *device, struct snapshot *snapshot)
{
    SNAPSHOT_FIELD(snapshot, CONTAINER_OF(device, struct rtc, device)->index);
}

static void destroy(struct device *device)
{
    free(CONTAINER_OF(device, struct rtc, device));
}

void rtc_add(struct vm *vm)
{
    struct rtc *const rtc = must_malloc(sizeof *rtc);
    *rtc = (struct rtc){.device = {transfer, .destroy = destroy}, .vm = vm};
    vmm_add_device(vm, &rtc->device);
    vmm_claim(vm, BUS_PORT, RTC_PORT, 2, handle, rtc);
}
