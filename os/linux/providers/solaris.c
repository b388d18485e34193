#include "os/linux/providers/solaris.h"

#include "os/linux/linux.h"

struct renaming {
    const char *old, *new;
};

/* clang-format off */
static const struct renaming calls[] = {
    {"creat64", "creat"}, {"exec", "execve"}, {"exece", "execve"}, {"fdsync", "fsync"}, {"fork1", "clone"},
    {"forkall", "clone"}, {"forksys", "clone"}, {"fstatat", "newfstatat"}, {"fstatvfs", "fstatfs"},
    {"fstatvfs64", "fstatfs"}, {"fxstat", "fstat"}, {"gtime", "time"}, {"llseek", "lseek"}, {"lwp_create", "clone"},
    {"lwp_exit", "exit"}, {"lwp_kill", "tgkill"}, {"lwp_park", "futex"}, {"lwp_self", "gettid"},
    {"lwp_sigmask", "rt_sigprocmask"}, {"lxstat", "lstat"}, {"memcntl", "madvise"}, {"mmap64", "mmap"},
    {"mmapobj", "mmap"}, {"open64", "openat"}, {"openat64", "openat"}, {"pollsys", "ppoll"}, {"portfs", "epoll_wait"},
    {"pread", "pread64"}, {"pwrite", "pwrite64"}, {"recv", "recvfrom"}, {"resolvepath", "readlink"},
    {"rexit", "exit_group"}, {"send", "sendto"}, {"setcontext", "rt_sigreturn"}, {"sigtimedwait", "rt_sigtimedwait"},
    {"smmap", "mmap"}, {"so_socket", "socket"}, {"so_socketpair", "socketpair"}, {"statvfs", "statfs"},
    {"statvfs64", "statfs"}, {"waitsys", "waitid"}, {"xstat", "stat"}, {"yield", "sched_yield"}, {0},
};

static const struct renaming functions[] = {
    {"bdev_strategy", "submit_bio"}, {"biodone", "bio_endio"}, {"dnlc_lookup", "__d_lookup"}, {"fop_close", "filp_close"},
    {"fop_open", "vfs_open"}, {"fop_read", "vfs_read"}, {"fop_write", "vfs_write"}, {"gexec", "begin_new_exec"},
    {"kmem_alloc", "__kmalloc*"}, {"kmem_free", "kfree"}, {"kmem_zalloc", "__kmalloc*"}, {"mutex_enter", "mutex_lock"},
    {"swtch", "schedule"}, {"tcp_output", "tcp_write_xmit"}, {0},
};

static const struct renaming modules[] = {
    {"genunix", LINUX_CORE_NAME}, {"unix", LINUX_CORE_NAME}, {"ip", LINUX_CORE_NAME}, {"sockfs", LINUX_CORE_NAME},
    {"tmpfs", LINUX_CORE_NAME}, {"specfs", LINUX_CORE_NAME}, {"procfs", LINUX_CORE_NAME}, {"sd", "sd_mod"},
    {"nfssrv", "nfsd"}, {"hsfs", "isofs"}, {"pcfs", "fat"}, {0},
};

static const struct renaming tracepoints[] = {
    {"interrupt-start", "irq_handler_entry"}, {"interrupt-complete", "irq_handler_exit"},
    {"callout-start", "timer_expire_entry"}, {"callout-end", "timer_expire_exit"},
    {"taskq-exec-start", "workqueue_execute_start"}, {"taskq-exec-end", "workqueue_execute_end"}, {0},
};

static const struct renaming providers[] = {
    {"cpc", "there is no cpc provider: use profile-997, or vinstrs to count instructions"},
    {"fpuinfo", "there is no fpuinfo provider: use sdt:x86_fpu::"},
    {"fsinfo", "there is no fsinfo provider: use fbt::vfs_*:entry"},
    {"iscsi", "there is no iscsi provider: use sdt:iscsi::"},
    {"nfsv3", "there is no nfsv3 provider: use sdt:nfsd::"},
    {"nfsv4", "there is no nfsv4 provider: use sdt:nfsd::"},
    {"plockstat", "there is no plockstat provider: use pid$target:libc:pthread_mutex_*: or syscall::futex:"},
    {"sctp", "there is no sctp provider: use fbt:sctp::"},
    {"sysevent", "there is no sysevent provider: use fbt::kobject_uevent_env:entry"},
    {"vfs", "there is no vfs provider: use fbt::vfs_*:entry"}, {0},
};
/* clang-format on */

static const char *look_up(const struct renaming *table, const char *old)
{
    while (table->old && !streq(table->old, old))
        table++;
    return table->new;
}

const char *solaris_provider_advice(const char *provider)
{
    const struct renaming *row = providers;
    for (; row->old; row++) {
        const char *const rest = starts_with(provider, row->old) ? provider + strlen(row->old) : NULL;
        if (rest && !rest[strspn(rest, "0123456789*")])
            break;
    }
    return row->new;
}

const char *solaris_successor(const struct probe_pattern *pattern)
{
    return streq(pattern->provider, "syscall") ? look_up(calls, pattern->function) : NULL;
}

static const char *advise(struct probes *probes, const char *kind, const struct renaming *table, const char *old)
{
    const char *const new = look_up(table, old);
    AUTO_FREE char *text = new ? must_asprintf("%s is a %s of Solaris: Linux has %s", old, kind, new) : NULL;
    return text ? probes_intern(probes, text) : NULL;
}

const char *solaris_advice(struct probes *probes, const struct probe_pattern *pattern)
{
    if (streq(pattern->provider, "syscall"))
        return advise(probes, "system call", calls, pattern->function);
    return solaris_provider_advice(pattern->provider)
               ?: advise(probes, "function", functions, pattern->function)
               ?: advise(probes, "probe", tracepoints, pattern->name)
               ?: advise(probes, "module", modules, pattern->module);
}
