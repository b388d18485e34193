#include <stdlib.h>
#include <unistd.h>

#include "guest-images/init/init.h"

/* Linux finishes parts of its boot on timers, such as the calibration of the TSC. */
#define SETTLE_TIME (2 * NS_PER_SECOND)

static char *take_string(char **cursor)
{
    char *const string = *cursor;
    *cursor += strlen(string) + 1;
    return string;
}

static void *allocate(size_t count, size_t size)
{
    void *const memory = calloc(count + 1, size);
    if (!memory)
        fail("the guest needs more --memory");
    return memory;
}

static char **take_list(char **cursor)
{
    const size_t count = strtoul(take_string(cursor), NULL, 10);
    char **const words = allocate(count, sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = take_string(cursor);
    return words;
}

static void get_plan(struct plan *plan)
{
    host_call(CHANNEL_GET_PLAN, 0, NULL, 0);
    char *cursor = memcpy(allocate(message->header.size, 1), message->data, message->header.size);
    memcpy(&plan->fixed, cursor, sizeof plan->fixed);
    cursor += sizeof plan->fixed;

    plan->working_dir = take_string(&cursor);
    environ = take_list(&cursor);
    plan->shares = allocate(plan->fixed.share_count, sizeof *plan->shares);
    for (uint32_t i = 0; i < plan->fixed.share_count; i++) {
        plan->shares[i].path = take_string(&cursor);
        plan->shares[i].writable = streq(take_string(&cursor), "rw");
    }
    for (uint32_t i = 0; i < plan->fixed.command_count; i++)
        plan->commands[i] = take_list(&cursor);
}

/* The boot cache saves all of this, so whatever can be done here is. */
static void boot(uint32_t needs)
{
    furnish_root();
    if (needs & NEED_SHARES)
        load_share_drivers(needs);
    relay_open_doorbell();
    prepare_pids();
    if (needs & NEED_SETTLE)
        sleep_ns(SETTLE_TIME);
}

int main(int argc, char **argv)
{
    if (getpid() != 1)
        return modprobe_main(argc, argv);
    if (!host_connect())
        fail("the kernel needs CONFIG_X86_IOPL_IOPERM, and must not be locked down (ioperm: %m)");

    const uint32_t needs = host_call(CHANNEL_GET_NEEDS, 0, NULL, 0);
    mount_kernel_file_systems();
    install_modprobe();
    if (needs & NEED_ROOT)
        hand_over_to_root();
    boot(needs);
    host_call(CHANNEL_READY, 0, NULL, 0);

    static struct plan plan;
    get_plan(&plan);
    apply_seed_and_date(&plan.fixed);
    if (needs & NEED_DISKS)
        load_disk_drivers();
    mount_shares(&plan);
    if (chdir(plan.working_dir) != 0)
        fail("the guest cannot enter the working directory %s: %m", plan.working_dir);
    sleep_ns(plan.fixed.delay);
    relay(&plan);
}
