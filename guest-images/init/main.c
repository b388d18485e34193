#include <unistd.h>

#include "guest-images/init/init.h"

/* Linux finishes parts of its boot on timers, such as the calibration of the TSC. */
#define SETTLE_TIME (2 * NS_PER_SECOND)

bool is_helper;
uint32_t party;

/* The boot cache saves all of this, so whatever can be done here is. */
static void boot(uint32_t needs)
{
    if (!is_helper)
        furnish_root();
    if (needs & NEED_SHARES)
        load_share_drivers(needs);
    if (needs & NEED_CARD) {
        load_card_driver();
        configure_card();
    }
    relay_open_doorbell();
    prepare_commands();
    if (needs & NEED_SETTLE && !is_helper)
        sleep_ns(SETTLE_TIME);
}

int main(int argc, char **argv)
{
    if (getpid() != 1)
        return modprobe_main(argc, argv);
    if (!host_connect())
        fail("the kernel needs CONFIG_X86_IOPL_IOPERM, and must not be locked down (ioperm: %m)");

    const uint32_t needs = host_call(CHANNEL_GET_NEEDS, 0, NULL, 0);
    if (!(needs & NEED_INITRD)) {
        mount_kernel_file_systems();
        install_modprobe();
    }
    if (needs & (NEED_ROOT | NEED_INITRD))
        hand_over(needs, argv);
    boot(needs);
    host_call(CHANNEL_READY, 0, NULL, 0);

    static struct plan plan;
    get_plan(&plan);
    apply_seed_and_date(&plan.fixed);
    if (needs & NEED_DISKS && !is_helper)
        load_disk_drivers();
    mount_shares(&plan);
    enter_working_dir(&plan);
    sleep_ns(plan.fixed.delay);
    relay(&plan);
}
