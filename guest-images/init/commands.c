/*
 * Starting processes. The commands are forked, with fixed pids but for a party's, and wait at a gate while the tracer
 * sets up. The first then runs its execve, at which tracing starts, and that opens the gate of the others.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest-images/init/init.h"

#define LAST_PID "/proc/sys/kernel/ns_last_pid"
/* Left for the kernel threads that start between the boot and the commands. */
#define SPARE_PIDS 64
#define CANNOT_RUN 127

/* Shared with the commands. The gates also open when an attendant ends, and then no command may run. */
static struct {
    int exec_errors[CHANNEL_MAX_COMMANDS]; /* the errno of each failed execve */
    bool is_released;
} * shared;

/* execve, from an instruction that nothing else runs. Returns a negative errno. */
long first_execve(const char *path, char *const *argv, char *const *envp, uint64_t party_in_rcx);
extern const volatile char first_execve_instruction[];
_Static_assert(SYS_execve == 59, "first_execve's system call");
__asm__(".pushsection .text\n"
        "first_execve: mov $59, %eax\n"
        "first_execve_instruction: nop\n"
        "syscall\n"
        "ret\n"
        ".popsection");

static void use_up_pids(pid_t last)
{
    for (pid_t child = 0; child < last; waitpid(child, NULL, 0)) {
        child = fork();
        if (child == 0)
            _exit(0);
        if (child < 0)
            fail("the guest cannot fork: %m");
    }
}

/* A pipe for each. */
static struct {
    int arrived[2]; /* each command closes it when it is ready */
    int first[2];   /* init closes it */
    int others[2];  /* the first command's execve closes it */
} gates;

void prepare_commands(void)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        fail("the guest needs more --memory");
    if (pipe2(gates.arrived, O_CLOEXEC) != 0 || pipe2(gates.first, O_CLOEXEC) != 0 ||
        pipe2(gates.others, O_CLOEXEC) != 0)
        fail("the guest cannot make a pipe: %m");
    if (!is_helper && !party && access(LAST_PID, W_OK) != 0)
        use_up_pids(CHANNEL_FIRST_PID - SPARE_PIDS);
}

/* Other processes fork meanwhile, and their pids must go on as they were. */
pid_t fork_with_pid(pid_t wanted)
{
    const struct clone_args arguments = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&wanted, .set_tid_size = 1};
    const pid_t child = (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
    if (child < 0)
        fail("the guest cannot start a process with the pid %d, which needs Linux 5.5 or later: %m", wanted);
    return child;
}

/* What the command starts then has the pids that follow its own. */
static pid_t fork_next_as(pid_t wanted)
{
    char last[16];
    snprintf(last, sizeof last, "%d", wanted - 1);
    if (!write_file(LAST_PID, last) && wanted == CHANNEL_FIRST_PID)
        use_up_pids(wanted - 1);
    const pid_t child = fork();
    if (child > 0 && child != wanted)
        fail("the guest's kernel has taken pid %d, which was meant for a command", wanted);
    return child;
}

static void become_child(const int streams[3])
{
    sigset_t none;
    sigemptyset(&none);
    host_disconnect();
    setsid();
    for (int fd = 0; fd < 3; fd++)
        dup2(streams[fd], fd);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & 0111;
}

static const char *hint(const struct plan *plan)
{
    return plan->fixed.flags & PLAN_HOST_ROOT || is_helper
               ? ""
               : "; the guest has only BusyBox, so give it the host's files with --host, or a folder with --share";
}

/* As in a shell, an empty entry of PATH is the working directory. */
static void find_program(const struct plan *plan, const char *name, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s", name);
    if (strchr(name, '/') && access(name, F_OK) == 0)
        return;
    for (const char *folder = strchr(name, '/') ? NULL : getenv("PATH"); folder;) {
        const int length = (int)strcspn(folder, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", name);
        if (is_program(path))
            return;
        folder = folder[length] ? folder + length + 1 : NULL;
    }
    fail("cannot run %s: there is no such program in the guest%s", name, hint(plan));
}

void check_exec(const struct plan *plan, uint32_t index)
{
    const char *const name = plan->commands[index][0];
    if (shared->exec_errors[index] == ENOENT)
        fail("cannot run %s: its interpreter or dynamic linker is not in the guest%s", name, hint(plan));
    if (shared->exec_errors[index])
        fail("cannot run %s: %s", name, strerror(shared->exec_errors[index]));
}

static void wait_for_close(const int gate[2])
{
    char byte;
    while (read(gate[0], &byte, 1) < 0 && errno == EINTR)
        continue;
}

__attribute__((noreturn)) static void run_command(const char *path, char *const *argv, uint32_t index)
{
    close(gates.first[1]);
    if (index > 0)
        close(gates.others[1]);
    close(gates.arrived[1]);
    wait_for_close(index == 0 ? gates.first : gates.others);
    if (!shared->is_released)
        _exit(CANNOT_RUN);
    if (index == 0) {
        shared->exec_errors[index] = (int)-first_execve(path, argv, environ, party);
    } else {
        execve(path, argv, environ);
        shared->exec_errors[index] = errno;
    }
    _exit(CANNOT_RUN);
}

void fork_command(struct plan *plan, uint32_t index, const int streams[3])
{
    const pid_t wanted = (pid_t)(plan->fixed.first_pid + index);
    char path[PATH_MAX];
    find_program(plan, plan->commands[index][0], path);
    const pid_t child = party ? fork() : is_helper ? fork_with_pid(wanted) : fork_next_as(wanted);
    if (child < 0)
        fail("the guest cannot fork: %m");
    if (child == 0) {
        become_child(streams);
        run_command(path, plan->commands[index], index);
    }
    plan->pids[index] = child;
}

void release_commands(void)
{
    close(gates.arrived[1]);
    wait_for_close(gates.arrived);
    close(gates.arrived[0]);
    close(gates.first[0]);
    close(gates.others[0]);
    close(gates.others[1]);

    /* The machine puts a breakpoint there, for which the page must be mapped. */
    (void)first_execve_instruction[0];
    host_call(CHANNEL_SET_UP, (uintptr_t)first_execve_instruction, NULL, 0);
    shared->is_released = true;
    close(gates.first[1]);
}

pid_t start_script(const char *script, const int streams[3])
{
    const pid_t child = fork();
    if (child != 0)
        return child;
    become_child(streams);
    execle("/bin/sh", "sh", "-c", script, NULL, environ);
    _exit(CANNOT_RUN);
}

pid_t start_shell(void)
{
    const int terminal = open("/dev/ttyS0", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (terminal < 0 || !isatty(terminal))
        fail("--console needs a kernel with CONFIG_SERIAL_8250");
    const pid_t child = fork();
    if (child != 0) {
        close(terminal);
        return child;
    }
    become_child((const int[]){terminal, terminal, terminal});
    ioctl(STDIN_FILENO, TIOCSCTTY, 1);
    execle("/bin/sh", "sh", "-i", NULL, environ);
    _exit(CANNOT_RUN);
}
