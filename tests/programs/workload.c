/*
 * workload SWITCH DISK: forks, signals, page faults, seccomp and block I/O, in its progeny. It writes 1 to
 * the file SWITCH before them and 0 after, and calls getpriority(99, ...) at the same moments.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096
#define PAGES 16
#define ROUNDS 8

static void require(int64_t result)
{
    if (result < 0)
        abort();
}

static void on_signal(__attribute__((unused)) int number)
{
}

static void touch_pages(void)
{
    volatile uint8_t *const pages =
        mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < PAGES; i++)
        pages[i * PAGE] = 1;
    require(munmap((void *)pages, PAGES * PAGE));
}

static void use_disk(const char *path)
{
    static _Alignas(PAGE) uint8_t block[PAGE];
    const int disk = open(path, O_RDWR | O_DIRECT);
    require(pwrite(disk, block, sizeof block, PAGE));
    require(pread(disk, block, sizeof block, 0));
    close(disk);
}

static void refuse_calls(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),         BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_mkdir, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EACCES), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rmdir, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_TRAP),           BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof code / sizeof *code, code}));
    syscall(SYS_mkdir, "/x", 0);
    syscall(SYS_rmdir, "/x");
    syscall(777);
}

/* While the selector is 1, the kernel answers each call with SIGSYS. */
static volatile uint8_t selector;

static void on_refusal(__attribute__((unused)) int number)
{
    selector = 0;
}

static void dispatch_a_call(void)
{
    if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector) == 0) {
        selector = 1;
        syscall(SYS_getppid);
    }
}

static void work(const char *self, const char *disk)
{
    signal(SIGUSR1, on_signal);
    signal(SIGSYS, on_refusal);
    for (uint32_t round = 0; round < ROUNDS; round++) {
        const pid_t child = fork();
        if (child == 0) {
            if (round == 0)
                require(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
            raise(SIGUSR1);
            touch_pages();
            use_disk(disk);
            dispatch_a_call();
            refuse_calls();
            execl(self, self, NULL);
            abort();
        }
        int status;
        while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
            ptrace(PTRACE_SYSCALL, child, NULL, WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status));
        if (status != 0)
            abort();
        usleep(20000);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 0;
    const int toggle = open(argv[1], O_WRONLY);
    require(write(toggle, "1", 1));
    syscall(SYS_getpriority, 99, 1);
    if (fork() == 0) {
        work(argv[0], argv[2]);
        _exit(0);
    }
    int status;
    wait(&status);
    syscall(SYS_getpriority, 99, 0);
    require(write(toggle, "0", 1));
    return status != 0;
}
