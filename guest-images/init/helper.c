/*
 * Handing over to a system's own init, and the helper that stays behind. The helper has mounts of /proc and /dev that
 * are attached nowhere, so the system starts with just what it would have without us.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest-images/init/init.h"

#define LOOK_PERIOD (250 * NS_PER_MS)
#define LOOKS_PER_SECOND (NS_PER_SECOND / LOOK_PERIOD)
/* A system without systemd is up once it has started no process for so long, or at the latest after the next. */
#define QUIET_LOOKS (2 * LOOKS_PER_SECOND)
#define BUSY_LOOKS (60 * LOOKS_PER_SECOND)
#define MOST_LOOKS (300 * LOOKS_PER_SECOND)
#define SCRATCH "/" INIT_BESIDE_INITRD ".mount"

static int processes;

static int mount_nowhere(const char *type)
{
    mkdir(SCRATCH, 0700);
    if (mount(type, SCRATCH, type, 0, NULL) != 0)
        fail("the kernel cannot mount %s: %m", type);
    const int folder = open(SCRATCH, O_PATH | O_CLOEXEC);
    umount2(SCRATCH, MNT_DETACH);
    rmdir(SCRATCH);
    return folder;
}

static char *read_proc(const char *name, char *buffer, size_t size)
{
    const int fd = openat(processes, name, O_RDONLY | O_CLOEXEC);
    const ssize_t length = read(fd, buffer, size - 1);
    buffer[MAX(length, 0)] = '\0';
    close(fd);
    return buffer;
}

/* The value of the last such word on the kernel's command line that is not ours, or NULL. */
static const char *parameter(const char *prefix)
{
    static char line[4096]; /* each call fills it with the same words */
    const char *value = NULL;
    for (char *rest = read_proc("cmdline", line, sizeof line), *word;
         (word = strsep(&rest, " \n")) && !streq(word, "--");)
        if (starts_with(word, prefix) && !streq(word, "rdinit=/" INIT_BESIDE_INITRD))
            value = word + strlen(prefix);
    return value;
}

/* ---- Waiting for the system ---- */

static void follow_root(void)
{
    const int root = openat(processes, "1/root", O_PATH | O_CLOEXEC);
    if (root >= 0 && (fchdir(root) != 0 || chroot(".") != 0))
        fail("the helper cannot enter the system's root: %m");
    close(root);
}

static dev_t root_device(void)
{
    struct stat status;
    return stat("/", &status) == 0 ? status.st_dev : 0;
}

/* It fails at once while systemd does not listen yet. The alarm is for a boot that never ends. */
static bool systemd_is_up(void)
{
    int ends[2], status;
    char state[32] = "";
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    const pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        alarm(MOST_LOOKS / LOOKS_PER_SECOND);
        execlp("systemctl", "systemctl", "is-system-running", "--wait", NULL);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    const bool has_said = read(ends[0], state, sizeof state - 1) > 0;
    close(ends[0]);
    return (child > 0 && waitpid(child, &status, 0) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) ||
           (has_said && (streq(state, "running\n") || streq(state, "degraded\n") || streq(state, "maintenance\n")));
}

/* The last field of /proc/loadavg is the newest pid, and the one before it counts those that run, with us. */
static bool is_quiet(uint64_t *newest)
{
    char line[128];
    const char *const last = strrchr(read_proc("loadavg", line, sizeof line), ' ');
    const uint64_t before = *newest;
    *newest = last ? strtoull(last, NULL, 10) : 0;
    return *newest == before && strstr(line, " 1/");
}

static void await_system(bool leaves_initramfs)
{
    const dev_t first_root = root_device();
    uint64_t newest = 0;
    for (uint32_t looks = 0, quiet = 0; looks < MOST_LOOKS; looks++) {
        sleep_ns(LOOK_PERIOD);
        follow_root();
        if (leaves_initramfs && root_device() == first_root)
            continue;
        quiet = is_quiet(&newest) ? quiet + 1 : 0;
        if (access("/run/systemd/system", F_OK) == 0 ? systemd_is_up() : quiet >= QUIET_LOOKS || looks >= BUSY_LOOKS)
            return;
    }
    if (leaves_initramfs && root_device() == first_root)
        fail("the system is still in its initramfs after %" PRIu64 " s: see why with --console-log",
             MOST_LOOKS / LOOKS_PER_SECOND);
}

/* ---- Handing over ---- */

/* systemd spares a process whose name starts with @ when it leaves the initramfs. */
static void become_helper(char *name)
{
    is_helper = true;
    setsid();
    name[0] = '@';
    prctl(PR_SET_NAME, "vdtrace");
    if (!host_connect())
        fail("the helper cannot reach the host: %m");
    const int null = openat(devices, "null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    close(null);
    setenv("PATH", "/usr/bin:/bin", true);
}

void hand_over(uint32_t needs, char **argv)
{
    if (needs & NEED_HELPER) {
        processes = mount_nowhere("proc");
        devices = mount_nowhere("devtmpfs");
    }
    const char *init = needs & NEED_INITRD ? parameter("rdinit=") ?: "/init" : NULL;
    if (init)
        unlink("/" INIT_BESIDE_INITRD);
    /* As the kernel does, this takes an initramfs without an init for no more than extra files. */
    if (init && access(init, F_OK) != 0) {
        if (!parameter("root="))
            fail("the initramfs has no %s", init);
        mount_kernel_file_systems();
        init = NULL;
    }
    const bool leaves_initramfs = init && parameter("root=");
    init = init ?: enter_root();

    if (!(needs & NEED_HELPER)) {
        host_call(CHANNEL_READY, 0, NULL, 0);
    } else if (fork_with_pid(CHANNEL_HELPER_PID) == 0) {
        become_helper(argv[0]);
        await_system(leaves_initramfs);
        return;
    }
    host_disconnect();
    argv[0] = (char *)init;
    execv(init, argv);
    dprintf(STDERR_FILENO, "cannot run %s: %m\n", init);
    _exit(127);
}
