#include "os/linux/console.h"

#include "os/linux/read/log.h"

#define PHRASES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void request_sync(struct vm *vm)
{
    vm_send_sysrq(vm, 's');
}

const struct os_console linux_console = {
    /* A cgroup at its own limit says "Memory cgroup out of memory", and more memory would not help it. */
    .out_of_memory = PHRASES("Out of memory: Kill", "Out of memory and no killable"),
    .refused_memory = PHRASES("enough memory for the allocation"),
    /* Whatever its cause, an oops has its number in its heading: "invalid opcode: 0000 [#1]". */
    .oops_openings =
        PHRASES("[ cut here ]", "BUG: ", "UBSAN: ", " [#", "==========", "INFO: task ", "rcu: INFO: ", "CFI failure "),
    .unprinted = linux_unprinted_messages,
    .request_sync = request_sync,
    .sync_name = "SysRq's sync",
    .sync_begun = PHRASES("Emergency Sync"),
    .sync_done = PHRASES("Emergency Sync complete"),
};
