/*
 * Attempts system calls that reach no handler, or not by the usual way. Each is marked by the mode 0751, and the
 * program prints what it asked for and the error that it got.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define MARK 0751
#define X32_BIT 0x40000000
#define IA32_MKDIR 39

static void tell(const char *call, int64_t result)
{
    dprintf(STDOUT_FILENO, "program %s %d\n", call, result < 0 ? errno : 0);
}

static void attempt(const char *call, int64_t number, const char *path)
{
    tell(call, syscall(number, path, MARK));
}

static void attempt_ia32(const char *call, int32_t number, const char *path)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(path), "c"(MARK) : "memory", "r8", "r9", "r10", "r11");
    errno = -number;
    tell(call, number);
}

static void filter_mkdir(uint32_t action)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_mkdir, 0, 1),
        BPF_STMT(BPF_RET, action),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof code / sizeof *code, code}))
        abort();
}

/* The child's mkdir is given the number `replacement` by its tracer. */
static void under_ptrace(const char *call, uint64_t replacement)
{
    const pid_t child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        raise(SIGSTOP);
        attempt(call, SYS_mkdir, "/missing");
        _exit(0);
    }
    for (int status; waitpid(child, &status, 0) == child && WIFSTOPPED(status);) {
        struct user_regs_struct regs;
        ptrace(PTRACE_GETREGS, child, NULL, &regs);
        if (regs.orig_rax == SYS_mkdir) {
            regs.orig_rax = replacement;
            ptrace(PTRACE_SETREGS, child, NULL, &regs);
        }
        ptrace(PTRACE_SYSCALL, child, NULL, NULL);
    }
}

int main(void)
{
    attempt("vmlinux:mkdir", SYS_mkdir, "/");
    attempt_ia32("ia32:mkdir", IA32_MKDIR, "/");
    attempt("x32:mkdir", X32_BIT | SYS_mkdir, "/");
    attempt("vmlinux:tuxcall", SYS_tuxcall, "/");
    attempt("vmlinux:unknown", 777, "/");
    attempt("vmlinux:unknown", -1, "/");
    attempt("x32:unknown", X32_BIT | SYS_execve, "/");
    attempt_ia32("ia32:unknown", 99999, "/");

    under_ptrace("vmlinux:mkdir", UINT64_MAX);
    errno = ENOSYS;
    tell("vmlinux:mkdir", -1);
    under_ptrace("vmlinux:rmdir", SYS_rmdir);

    filter_mkdir(SECCOMP_RET_ERRNO | EACCES);
    attempt("vmlinux:mkdir", SYS_mkdir, "/");
    attempt("vmlinux:rmdir", SYS_rmdir, "/missing");
    attempt_ia32("ia32:mkdir", IA32_MKDIR, "/");
    filter_mkdir(SECCOMP_RET_KILL_PROCESS);
    if (fork() == 0)
        attempt("unreachable", SYS_mkdir, "/");
    wait(NULL);
    errno = ENOSYS;
    tell("vmlinux:mkdir", -1);
    return 0;
}
