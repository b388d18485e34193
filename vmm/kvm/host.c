/* The host's KVM: what we need of it, and the parts of a machine. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vmm/kvm/kvm.h"

/* Three pages that Intel's KVM wants for real mode, in the hole under 4G. */
#define REAL_MODE_TSS 0xfffbd000ul

#define SEGMENT_CODE 11 /* execute, read, accessed */
#define SEGMENT_DATA 3  /* read, write, accessed */
#define SEGMENT_BUSY_TSS 11

/* Each capability, with the bits that its value must have. The last is the newest: Linux 5.15. */
#define CAPABILITIES(X)                                                                                                \
    X(KVM_CAP_IRQCHIP, 0)                                                                                              \
    X(KVM_CAP_SIGNAL_MSI, 0)                                                                                           \
    X(KVM_CAP_IMMEDIATE_EXIT, 0)                                                                                       \
    X(KVM_CAP_TSC_DEADLINE_TIMER, 0)                                                                                   \
    X(KVM_CAP_SYNC_REGS, KVM_SYNC_X86_REGS | KVM_SYNC_X86_SREGS)                                                       \
    X(KVM_CAP_SET_GUEST_DEBUG2, KVM_GUESTDBG_USE_SW_BP | KVM_GUESTDBG_BLOCKIRQ)

static bool has_capability(int fd, int capability, int bits, const char *name, struct error *err)
{
    const int value = ioctl(fd, KVM_CHECK_EXTENSION, capability);
    if (value <= 0 || (value & bits) != bits)
        return error_set(err, "this host's KVM lacks %s (Linux 5.15 or later has it)", name);
    return true;
}

static bool has_capabilities(int fd, struct error *err)
{
    if (ioctl(fd, KVM_GET_API_VERSION, 0) != KVM_API_VERSION)
        return error_set(err, "/dev/kvm does not speak version %d of the KVM API", KVM_API_VERSION);
#define X(name, bits) &&has_capability(fd, name, bits, #name, err)
    return true CAPABILITIES(X);
#undef X
}

int kvm_open(struct error *err)
{
    const int fd = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    if (fd < 0) {
        error_format_errno(err, "cannot open /dev/kvm");
    } else if (!has_capabilities(fd, err)) {
        close(fd);
        return -1;
    }
    return fd;
}

int kvm_create_vm(int system_fd, struct error *err)
{
    int fd;
    do
        fd = ioctl(system_fd, KVM_CREATE_VM, 0);
    while (fd < 0 && errno == EINTR);
    if (fd < 0) {
        error_format_errno(err, "KVM_CREATE_VM");
    } else if (!KVM_CALL(fd, KVM_SET_TSS_ADDR, REAL_MODE_TSS, err)) {
        close(fd);
        return -1;
    }
    return fd;
}

bool kvm_add_memory(int vm_fd, uint32_t slot, uint64_t address, void *memory, uint64_t size, struct error *err)
{
    const struct kvm_userspace_memory_region region = {
        .slot = slot,
        .guest_phys_addr = address,
        .memory_size = size,
        .userspace_addr = (uintptr_t)memory,
    };
    return !size || KVM_CALL(vm_fd, KVM_SET_USER_MEMORY_REGION, &region, err);
}

struct kvm_run *kvm_map_run(int system_fd, int cpu_fd, size_t *size, struct error *err)
{
    *size = (size_t)ioctl(system_fd, KVM_GET_VCPU_MMAP_SIZE, 0);
    struct kvm_run *run = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, cpu_fd, 0);
    if (run != MAP_FAILED)
        return run;
    error_format_errno(err, "cannot map a vCPU");
    return NULL;
}

void kvm_set_flat_segments(struct kvm_sregs *sregs, uint16_t code_selector, uint16_t data_selector)
{
    const struct kvm_segment data = {
        .limit = UINT32_MAX, .selector = data_selector, .type = SEGMENT_DATA, .present = 1, .db = 1, .s = 1, .g = 1};
    sregs->cs = sregs->ds = sregs->es = sregs->fs = sregs->gs = sregs->ss = data;
    sregs->cs.selector = code_selector;
    sregs->cs.type = SEGMENT_CODE;
    sregs->cs.l = !!(sregs->efer & EFER_LMA);
    sregs->cs.db = !sregs->cs.l;
    sregs->tr.type = SEGMENT_BUSY_TSS;
}
