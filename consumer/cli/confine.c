#include "consumer/cli/confine.h"

#include <asm/termbits.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "consumer/cli/say.h"

/* What a run may need, beyond memory, time, signals and the descriptors that it has. */
enum need {
    NEED_NOTHING = 0,
    NEED_BOOT = 1 << 0,
    NEED_SHARE = 1 << 1,
    NEED_CREATE = 1 << 2,
    NEED_CHANGE = 1 << 3,
    NEED_LISTEN = 1 << 4,
    NEED_MACHINES = 1 << 5,
    NEED_DISKS = 1 << 6,
    NEED_CLIENTS = 1 << 7,
    NEED_CARD = 1 << 8,
    NEED_OUTSIDE = 1 << 9,
    NEED_PORTS = 1 << 10,
};

static const struct {
    enum need need;
    const char *names;
} allowed[] = {
    {NEED_NOTHING, "brk mmap munmap mremap mprotect madvise futex sched_yield sched_getaffinity set_robust_list rseq "
                   "exit exit_group getpid gettid getuid geteuid getgid getegid getrandom getrusage sysinfo uname "
                   "membarrier clock_gettime clock_getres gettimeofday time nanosleep clock_nanosleep "
                   "timer_create timer_settime timer_delete timerfd_create timerfd_settime eventfd2 "
                   "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigtimedwait rt_sigpending sigaltstack restart_syscall "
                   "read readv pread64 preadv write writev pwrite64 pwritev lseek poll ppoll close fcntl dup dup2 "
                   "fsync fdatasync fstat newfstatat statx getdents64 readlink readlinkat access faccessat faccessat2 "
                   "getcwd memfd_create ftruncate"},
    {NEED_BOOT, "seccomp prctl"},
    {NEED_MACHINES, "prlimit64 flock mincore"},
    {NEED_SHARE, "openat2 fstatfs statfs fgetxattr flistxattr getxattr listxattr"},
    {NEED_CREATE, "openat mkdir mkdirat rename renameat renameat2 link linkat unlink unlinkat utimensat fchmod"},
    {NEED_CHANGE, "symlinkat mknodat chmod fchmodat fchownat fchown truncate fallocate"},
    {NEED_LISTEN, "bind listen accept4 getsockopt"},
    {NEED_DISKS, "sendto recvfrom wait4"}, /* with the qemu-nbd of a qcow2 image */
    {NEED_CLIENTS, "accept4 getsockopt recvmsg recvfrom sendto shutdown wait4"},
    {NEED_CARD, "accept accept4 sendto recvfrom shutdown getsockname getpeername getsockopt setsockopt"},
    {NEED_OUTSIDE, "connect"},
    {NEED_PORTS, "bind listen"},
#ifdef SANITIZED
    {NEED_NOTHING, "clone ptrace prctl wait4 open getdents getppid prlimit64"}, /* the leak check at exit */
#endif
};

static bool allow_names(scmp_filter_ctx filter, const char *names)
{
    while (*names) {
        char name[32];
        const size_t length = strcspn(names, " ");
        snprintf(name, sizeof name, "%.*s", (int)length, names);
        if (seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name), 0) != 0)
            return false;
        names += length + strspn(names + length, " ");
    }
    return true;
}

static bool allow_if(scmp_filter_ctx filter, int call, uint32_t argument, uint64_t mask, uint64_t value)
{
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1, SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, mask, value)) == 0;
}

/* Threads but no processes, signals only to itself, and of ioctl only KVM's and the terminal's modes. */
static bool allow_with_limits(scmp_filter_ctx filter, enum need needs)
{
    return allow_if(filter, SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD) &&
           /* Its flags are out of a filter's sight. On ENOSYS libc calls clone instead. */
           seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0) == 0 &&
           allow_if(filter, SCMP_SYS(tgkill), 0, UINT32_MAX, getpid()) &&
           seccomp_syscall_priority(filter, SCMP_SYS(ioctl), UINT8_MAX) == 0 && /* each hit under KVM makes one */
           allow_if(filter, SCMP_SYS(ioctl), 1, _IOC_TYPEMASK << _IOC_TYPESHIFT, KVMIO << _IOC_TYPESHIFT) &&
           allow_if(filter, SCMP_SYS(ioctl), 1, UINT32_MAX, TCGETS) &&
           allow_if(filter, SCMP_SYS(ioctl), 1, UINT32_MAX, TCSETS) &&
           /* Newer versions of glibc use these two in their place. */
           allow_if(filter, SCMP_SYS(ioctl), 1, UINT32_MAX, TCGETS2) &&
           allow_if(filter, SCMP_SYS(ioctl), 1, UINT32_MAX, TCSETS2) &&
           allow_if(filter, SCMP_SYS(ioctl), 1, UINT32_MAX, TIOCGWINSZ) &&
           (!(needs & NEED_LISTEN) || allow_if(filter, SCMP_SYS(socket), 0, UINT32_MAX, AF_UNIX)) &&
           (!(needs & (NEED_OUTSIDE | NEED_PORTS)) || allow_if(filter, SCMP_SYS(socket), 0, UINT32_MAX, AF_INET)) &&
           (!(needs & NEED_CARD) || allow_if(filter, SCMP_SYS(ioctl), 1, UINT32_MAX, FIONREAD)) &&
           ((needs & NEED_CREATE) || allow_if(filter, SCMP_SYS(openat), 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY));
}

static enum need needs_of(dtrace_hdl_t *dtp, enum confinement stage)
{
    enum need needs = stage == CONFINE_FOR_BOOT ? NEED_BOOT | NEED_MACHINES | NEED_CREATE : NEED_NOTHING;
    if (vdtrace_is_search(dtp))
        needs |= NEED_MACHINES | (option_on(dtp, "console-log") ? NEED_CREATE : NEED_NOTHING);
    if (stage == CONFINE_FOR_BOOT && (option_on(dtp, "gdb") || option_on(dtp, "serve")))
        needs |= NEED_LISTEN;
    if (option_on(dtp, "serve"))
        needs |= NEED_CLIENTS;
    if (option_on(dtp, "image") || option_on(dtp, "disk"))
        needs |= NEED_DISKS | NEED_MACHINES;
    if (option_on(dtp, "forward"))
        needs |= NEED_CARD | (stage == CONFINE_FOR_BOOT ? NEED_PORTS : NEED_NOTHING);
    if (option_on(dtp, "net"))
        needs |= NEED_CARD | NEED_OUTSIDE;
    if (option_on(dtp, "core") || option_on(dtp, "destructive"))
        needs |= NEED_CREATE;
    if (option_on(dtp, "share") || option_on(dtp, "host"))
        needs |= NEED_SHARE;
    for (size_t i = 0; vdtrace_getopt_string(dtp, "share", i); i++)
        if (ends_with(vdtrace_getopt_string(dtp, "share", i), ":rw"))
            needs |= NEED_CREATE | NEED_CHANGE;
    return needs;
}

static bool load_filter(enum need needs)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    bool built = filter && seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) == 0 && allow_with_limits(filter, needs);
    for (size_t i = 0; built && i < ARRAY_LEN(allowed); i++)
        if ((needs & allowed[i].need) == allowed[i].need)
            built = allow_names(filter, allowed[i].names);
    const bool loaded = built && seccomp_load(filter) == 0;
    seccomp_release(filter);
    return loaded;
}

void cli_confine(dtrace_hdl_t *dtp, enum confinement stage)
{
    if (!load_filter(needs_of(dtp, stage)) && stage == CONFINE_FOR_RUN)
        say("this host refuses a seccomp filter, so the run is not confined");
}
