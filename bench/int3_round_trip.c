/* Prints the nanoseconds of the least that a KVM breakpoint can cost: an int3's exit, with synced registers, and back.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "vmm/kvm/kvm.h"

#define ROUNDS 20000

static _Alignas(VM_PAGE_SIZE) uint8_t page[VM_PAGE_SIZE] = {X86_INT3};

static bool measure(int cpu_fd, struct kvm_run *run, struct error *err)
{
    run->kvm_valid_regs = KVM_SYNC_X86_REGS | KVM_SYNC_X86_SREGS;
    const uint64_t start = host_time_ns();
    for (int i = 0; i < ROUNDS; i++) {
        if (!KVM_CALL(cpu_fd, KVM_RUN, 0, err))
            return false;
        if (run->exit_reason != KVM_EXIT_DEBUG)
            return error_set(err, "exit reason %u", run->exit_reason);
        run->kvm_dirty_regs = KVM_SYNC_X86_REGS;
    }
    printf("%" PRIu64 "\n", (host_time_ns() - start) / ROUNDS);
    return true;
}

int main(void)
{
    struct error err;
    struct kvm_bare_machine machine;
    const bool measured = kvm_bare_machine_create(&machine, page, &err) && measure(machine.cpu_fd, machine.run, &err);
    kvm_bare_machine_destroy(&machine);
    if (!measured)
        fprintf(stderr, "int3_round_trip: %s\n", err.message);
    return !measured;
}
