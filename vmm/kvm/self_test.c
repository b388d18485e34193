/* Whether the host's KVM does the three things that probes rest on: trap an int3, hand one back, and take a step. */
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/file.h"
#include "vmm/kvm/kvm.h"

#define CODE_SELECTOR 0x08
#define DATA_SELECTOR 0x10
#define FLAT_CODE_DESCRIPTOR UINT64_C(0x00cf9b000000ffff)
#define INTERRUPT_GATE UINT64_C(0x00008e0000000000)
#define NOP 0x90

/* The machine's memory. Its stack is at the end of the page. */
struct test_page {
    uint8_t start[8], handler[8];
    uint64_t gdt[2], idt[X86_BP + 1];
    uint8_t unused[VM_PAGE_SIZE - 76];
    uint32_t pushed_ip, pushed_cs, pushed_flags;
};
_Static_assert(sizeof(struct test_page) == VM_PAGE_SIZE, "the stack ends with the page");

#define HANDLER offsetof(struct test_page, handler)

static bool start_in_protected_mode(int cpu_fd, struct error *why)
{
    const struct kvm_regs regs = {.rsp = VM_PAGE_SIZE, .rflags = RFLAGS_FIXED};
    const struct kvm_guest_debug debug = {.control = GUEST_DEBUG_BASE};
    struct kvm_sregs sregs;
    if (!KVM_CALL(cpu_fd, KVM_GET_SREGS, &sregs, why))
        return false;
    sregs.cr0 |= CR0_PE;
    sregs.idt.limit = 0; /* an int3 that goes to the guest is a triple fault */
    kvm_set_flat_segments(&sregs, CODE_SELECTOR, DATA_SELECTOR);
    return KVM_CALL(cpu_fd, KVM_SET_SREGS, &sregs, why) && KVM_CALL(cpu_fd, KVM_SET_REGS, &regs, why) &&
           KVM_CALL(cpu_fd, KVM_SET_GUEST_DEBUG, &debug, why);
}

bool kvm_bare_machine_create(struct kvm_bare_machine *machine, void *page, struct error *err)
{
    *machine = (struct kvm_bare_machine){.system_fd = kvm_open(err), .vm_fd = -1, .cpu_fd = -1};
    if (machine->system_fd < 0)
        return false;
    machine->vm_fd = kvm_create_vm(machine->system_fd, err);
    if (machine->vm_fd < 0 || !kvm_add_memory(machine->vm_fd, 0, 0, page, VM_PAGE_SIZE, err))
        return false;
    machine->cpu_fd = ioctl(machine->vm_fd, KVM_CREATE_VCPU, 0);
    if (machine->cpu_fd < 0)
        return error_errno(err, "KVM_CREATE_VCPU");
    machine->run = kvm_map_run(machine->system_fd, machine->cpu_fd, &machine->run_size, err);
    return machine->run && start_in_protected_mode(machine->cpu_fd, err);
}

void kvm_bare_machine_destroy(struct kvm_bare_machine *machine)
{
    if (machine->run)
        munmap(machine->run, machine->run_size);
    file_close_indirect(&machine->cpu_fd);
    file_close_indirect(&machine->vm_fd);
    file_close_indirect(&machine->system_fd);
}

static bool run_with(const struct kvm_bare_machine *machine, uint32_t debug_flags, struct error *why)
{
    const struct kvm_guest_debug debug = {.control = GUEST_DEBUG_BASE | debug_flags};
    if (!KVM_CALL(machine->cpu_fd, KVM_SET_GUEST_DEBUG, &debug, why))
        return false;
    while (ioctl(machine->cpu_fd, KVM_RUN, 0) < 0)
        if (errno != EINTR)
            return error_errno(why, "KVM_RUN");
    return true;
}

static bool stopped_at(const struct kvm_run *run, uint32_t vector, uint64_t address)
{
    return run->exit_reason == KVM_EXIT_DEBUG && run->debug.arch.exception == vector && run->debug.arch.pc == address;
}

static bool traps(const struct kvm_bare_machine *machine, struct error *why)
{
    if (!run_with(machine, 0, why))
        return false;
    if (machine->run->exit_reason == KVM_EXIT_INTERNAL_ERROR)
        return error_set(why, "this host's KVM gives an internal error for an int3 (it may lack VT-x and AMD-V)");
    return stopped_at(machine->run, X86_BP, 0) ||
           error_set(why, "this host's KVM does not trap an int3 (exit reason %u)", machine->run->exit_reason);
}

/* Linux tells its own int3s by the address that they push, which must be that of the next instruction. */
static bool hands_back(const struct kvm_bare_machine *machine, struct test_page *page, struct error *why)
{
    struct kvm_sregs sregs;
    if (!KVM_CALL(machine->cpu_fd, KVM_GET_SREGS, &sregs, why))
        return false;
    page->gdt[CODE_SELECTOR / sizeof *page->gdt] = FLAT_CODE_DESCRIPTOR;
    page->idt[X86_BP] = INTERRUPT_GATE | CODE_SELECTOR << 16 | HANDLER;
    sregs.gdt = (struct kvm_dtable){.base = offsetof(struct test_page, gdt), .limit = sizeof page->gdt - 1};
    sregs.idt = (struct kvm_dtable){.base = offsetof(struct test_page, idt), .limit = sizeof page->idt - 1};
    if (!KVM_CALL(machine->cpu_fd, KVM_SET_SREGS, &sregs, why) || !run_with(machine, KVM_GUESTDBG_INJECT_BP, why))
        return false;
    if (!stopped_at(machine->run, X86_BP, HANDLER))
        return error_set(why, "this host's KVM does not hand an int3 back to the guest (exit reason %u)",
                         machine->run->exit_reason);
    return page->pushed_ip == 1 || error_set(why,
                                             "this host's KVM hands an int3 at 0 back with the return address %" PRIu32
                                             ", not 1 (on AMD, try kvm_amd's nrips=0)",
                                             page->pushed_ip);
}

static bool steps(const struct kvm_bare_machine *machine, struct test_page *page, struct error *why)
{
    page->handler[0] = page->handler[1] = NOP;
    return run_with(machine, KVM_GUESTDBG_SINGLESTEP | KVM_GUESTDBG_BLOCKIRQ, why) &&
           (stopped_at(machine->run, X86_DB, HANDLER + 1) ||
            error_set(why, "this host's KVM does not stop after one instruction (exit reason %u)",
                      machine->run->exit_reason));
}

bool vm_kvm_self_test(struct error *why)
{
    struct test_page *const page = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return error_errno(why, "cannot map a page");
    memset(page, X86_INT3, sizeof *page);
    struct kvm_bare_machine machine;
    const bool passed = kvm_bare_machine_create(&machine, page, why) && traps(&machine, why) &&
                        hands_back(&machine, page, why) && steps(&machine, page, why);
    kvm_bare_machine_destroy(&machine);
    munmap(page, sizeof *page);
    return passed;
}
