/*
 * The known workload of --check-kernel. os/linux/checks.d has the answers that belong to it. Each step renames the
 * process, so that a check can tell which one an event is from. The one argument chooses another ending.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define PAGE UINT64_C(4096)
#define FILE_FD 7
#define SOCKET_FD 20
#define ROUNDS 3
#define FRESH_PAGES 16
#define SPIN_TIME (30 * NS_PER_MS)
#define SLEEP_TIME (50 * NS_PER_MS)
#define SLEEP_TRIES 8
#define OPEN_PORT 4000
#define CLOSED_PORT 4001

static void step(const char *name)
{
    prctl(PR_SET_NAME, name);
}

/* Checks ask about the current process at this call. */
static void mark(void)
{
    getppid();
}

static void identity(void)
{
    mkdir("/tmp/known", 0755);
    if (chdir("/tmp/known") != 0 || dup2(open("file", O_RDWR | O_CREAT, 0644), FILE_FD) < 0 ||
        write(FILE_FD, "12345", 5) < 0)
        exit(EXIT_FAILURE);
    setsid();
    syscall(SYS_setresgid, 200, 201, 0);
    syscall(SYS_setresuid, 100, 101, 0);
    step("identity");
    mark();
    syscall(SYS_setresuid, 0, 0, 0);
}

static void calls(void)
{
    const int null = open("/dev/null", O_WRONLY);
    step("calls");
    for (size_t size = 1; size <= ROUNDS; size++)
        syscall(SYS_write, null, "abc", size);
    close(-1);
    /* The file is open twice, so the kernel locks its position. */
    step("locks");
    uint64_t cpus;
    for (int round = 0; round < ROUNDS; round++) {
        lseek(FILE_FD, 0, SEEK_SET);
        syscall(SYS_pwrite64, FILE_FD, "1", 1, 0);
        syscall(SYS_sched_getaffinity, 0, sizeof cpus, &cpus);
    }
}

/* ---- Processes and signals ---- */

static void in_child(const char *name, void (*run)(void))
{
    step(name);
    const pid_t child = fork();
    if (child == 0) {
        run();
        _exit(EXIT_SUCCESS);
    }
    step("wait");
    waitpid(child, NULL, 0);
}

static void run_programs(void)
{
    execl("/missing", "missing", NULL);
    execl("/bin/true", "true", NULL);
}

static void call_past_filter(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpgid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EXDEV),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ARRAY_LEN(code), code});
    getpgid(0);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void on_signal(int number)
{
    if (number == SIGUSR2)
        mark();
}

static void signals(void)
{
    sigset_t waited;
    sigemptyset(&waited);
    sigaddset(&waited, SIGTERM);
    sigprocmask(SIG_BLOCK, &waited, NULL);
    signal(SIGUSR1, on_signal);
    signal(SIGUSR2, on_signal);
    signal(SIGHUP, SIG_IGN);
    step("signals");
    kill(getpid(), SIGUSR1);
    kill(getpid(), SIGHUP);
    kill(getpid(), SIGTERM);
    sigwaitinfo(&waited, NULL);
    step("raise");
    syscall(SYS_getsid, 0);
    step("raised");
}

static void spin(void)
{
    for (const uint64_t end = host_time_ns() + SPIN_TIME; host_time_ns() < end;)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

static void *spin_in_thread(void *unused)
{
    spin();
    return unused;
}

static int64_t times_slept(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/*
 * On KVM the clock runs while the host is busy, so a timer can expire before the thread has left its CPU. Only the
 * sleeps that the kernel itself counted are rounds.
 */
static void sleeps(void)
{
    step("sleep");
    for (int round = 0, tries = 0; round < ROUNDS && tries < SLEEP_TRIES; tries++) {
        const int64_t before = times_slept();
        nanosleep(&(struct timespec){.tv_nsec = SLEEP_TIME}, NULL);
        round += times_slept() > before;
    }
}

static void threads(void)
{
    pthread_t thread;
    step("thread");
    if (pthread_create(&thread, NULL, do_nothing, NULL) == 0)
        pthread_join(thread, NULL);
    sleeps();

    /* Two threads compete for one CPU. */
    const uint64_t first_cpu = 1;
    step("spin");
    syscall(SYS_sched_setaffinity, 0, sizeof first_cpu, &first_cpu);
    if (pthread_create(&thread, NULL, spin_in_thread, NULL) == 0) {
        spin();
        pthread_join(thread, NULL);
    }
}

/* ---- Memory and the disk ---- */

static void memory(void)
{
    volatile char *const pages =
        mmap(NULL, FRESH_PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    step("faults");
    for (size_t i = 0; i < FRESH_PAGES; i++)
        pages[i * PAGE] = 1;
    step("faulted");
    const pid_t child = fork();
    if (child == 0) {
        step("copies");
        for (size_t i = 0; i < FRESH_PAGES; i++)
            pages[i * PAGE] = 2;
        _exit(EXIT_SUCCESS);
    }
    waitpid(child, NULL, 0);
    step("nice");
    setpriority(PRIO_PROCESS, 0, 1);
    setpriority(PRIO_PROCESS, 0, 0);
    step("yield");
    sched_yield();
}

/* The kernel holds back the requests of a batch until the task sleeps, so it waits even for a disk that takes no time.
 */
static void read_while_plugged(int file)
{
    static char block[PAGE];
    struct iocb request = {
        .aio_fildes = file, .aio_buf = (uintptr_t)block, .aio_nbytes = PAGE, .aio_offset = 128 * PAGE};
    struct iocb *batch[] = {&request, &request, &request};
    aio_context_t context = 0;
    step("disk-batch");
    posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM);
    syscall(SYS_io_setup, 3, &context);
    step("disk-wait");
    syscall(SYS_io_submit, context, 3, batch);
}

static void disk(void)
{
    static _Alignas(PAGE) char block[2 * PAGE];
    const int direct = open("/dev/vda", O_RDWR | O_DIRECT), cached = open("/dev/vda", O_RDONLY);
    if (direct < 0 || cached < 0)
        return;
    memset(block, 1, sizeof block);
    char *const page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, cached, 64 * PAGE);
    madvise(page, PAGE, MADV_RANDOM);
    step("disk-write");
    syscall(SYS_pwrite64, direct, block, sizeof block, 2 * PAGE);
    step("disk-read");
    (void)*(volatile char *)page;
    read_while_plugged(cached);
    step("disk-done");
    munmap(page, PAGE);
    close(direct);
    close(cached);
}

static void reload_driver(void)
{
    execl("/bin/sh", "sh", "-c", "modprobe -qr virtio_blk; modprobe -q virtio_blk", NULL);
}

/* ---- The network ---- */

union loopback {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

/* Returns a new socket that is bound or connected to that port, if that works. */
static int socket_at(sa_family_t family, int type, uint16_t port, bool connects)
{
    const union loopback four = {.four = {AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}}};
    const union loopback six = {.six = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT}};
    const struct sockaddr *const address = family == AF_INET ? &four.any : &six.any;
    const int fd = socket(family, type, 0);
    return (connects ? connect(fd, address, sizeof six) : bind(fd, address, sizeof six)) == 0 ? fd : -1;
}

static void talk(sa_family_t family, const char *name)
{
    static char bytes[1000];
    const int listener = socket_at(family, SOCK_STREAM, OPEN_PORT, false);
    const int receiver = socket_at(family, SOCK_DGRAM, OPEN_PORT, false);
    if (listen(listener, 1) != 0)
        return;
    step(name);
    dup2(socket_at(family, SOCK_STREAM, OPEN_PORT, true), SOCKET_FD);
    send(SOCKET_FD, bytes, sizeof bytes, 0);
    recv(accept(listener, NULL, NULL), bytes, sizeof bytes, MSG_WAITALL);
    socket_at(family, SOCK_STREAM, CLOSED_PORT, true);
    send(socket_at(family, SOCK_DGRAM, OPEN_PORT, true), bytes, 100, 0);
    recv(receiver, bytes, sizeof bytes, 0);
    step("talked");
}

static void network(void)
{
    ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP});
    talk(AF_INET, "ipv4");
    talk(AF_INET6, "ipv6");
}

/* ---- A program's own probes ---- */

/* The note is that of SystemTap's <sys/sdt.h>, for the probe known:::passed with one argument. */
static __attribute__((noinline)) int64_t inner(int64_t number, const char *text)
{
    __asm__ volatile("1: nop\n"
                     ".pushsection .note.stapsdt, \"\", @note\n"
                     ".balign 4\n"
                     ".4byte 8, 3f - 2f, 3\n"
                     ".asciz \"stapsdt\"\n"
                     "2: .8byte 1b, 0, 0\n"
                     ".asciz \"known\", \"passed\", \"-8@%0\"\n"
                     "3: .balign 4\n"
                     ".popsection" ::"r"(number),
                     "r"(text));
    return number + 1;
}

static __attribute__((noinline)) int64_t outer(void)
{
    int64_t (*volatile const call)(int64_t, const char *) = inner;
    return call(41, "known text") - 42;
}

int main(int argc, char **argv)
{
    const char *const ending = argc > 1 ? argv[1] : "";
    if (streq(ending, "panic"))
        return write(open("/proc/sysrq-trigger", O_WRONLY), "c", 1) < 0;
    if (streq(ending, "hang"))
        return pause();

    identity();
    calls();
    in_child("fork", run_programs);
    in_child("filter", call_past_filter);
    signals();
    threads();
    memory();
    disk();
    in_child("network", network);
    in_child("reload", reload_driver);
    step("user");
    return (int)outer();
}
