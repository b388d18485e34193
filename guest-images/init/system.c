/* What a program expects of a Linux system. */
#include <fcntl.h>
#include <limits.h>
#include <linux/random.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "guest-images/init/init.h"

#define HOST_NAME "vdtrace"

static const struct {
    const char *type, *path;
    const char *option; /* NULL if the guest can do without */
} kernel_file_systems[] = {
    {"proc", "/proc", "CONFIG_PROC_FS"},
    {"devtmpfs", "/dev", "CONFIG_DEVTMPFS"},
    {"sysfs", "/sys", NULL},
    {"devpts", "/dev/pts", NULL},
    {"tmpfs", "/dev/shm", NULL},
    {"debugfs", "/sys/kernel/debug", NULL},
    {"tracefs", "/sys/kernel/tracing", NULL},
    {"cgroup2", "/sys/fs/cgroup", NULL},
};

static const struct {
    const char *path, *target;
} links[] = {
    {"/dev/fd", "/proc/self/fd"}, {"/dev/stdin", "fd/0"}, {"/dev/stdout", "fd/1"},
    {"/dev/stderr", "fd/2"},      {"/usr/bin", "../bin"}, {"/etc/mtab", "/proc/self/mounts"},
};

static const struct {
    const char *path, *text;
} files[] = {
    {"/etc/passwd", "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/sh\n"},
    {"/etc/group", "root:x:0:\nnogroup:x:65534:\n"},
    {"/etc/hosts", "127.0.0.1 localhost " HOST_NAME "\n::1 localhost\n"},
};

int devices = -1;

bool write_file(const char *path, const char *text)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0)
        return false;
    const bool written = write(fd, text, strlen(text)) == (ssize_t)strlen(text);
    close(fd);
    return written;
}

char *read_file(const char *path, char *buffer, size_t size)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? 0 : read(fd, buffer, size - 1);
    buffer[MAX(length, 0)] = '\0';
    if (fd >= 0)
        close(fd);
    return buffer;
}

void make_folders(const char *path)
{
    char prefix[PATH_MAX];
    snprintf(prefix, sizeof prefix, "%s/", path);
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(prefix, 0755);
        *slash = '/';
    }
}

void sleep_ns(uint64_t duration)
{
    const struct timespec time = timespec_from_ns(duration);
    if (duration)
        nanosleep(&time, NULL);
}

void mount_kernel_file_systems(void)
{
    for (size_t i = 0; i < ARRAY_LEN(kernel_file_systems); i++) {
        const char *const type = kernel_file_systems[i].type, *const path = kernel_file_systems[i].path;
        mkdir(path, 0755);
        if (mount(type, path, type, 0, NULL) != 0 && kernel_file_systems[i].option)
            fail("the kernel needs %s (mounting %s: %m)", kernel_file_systems[i].option, path);
    }
    devices = open("/dev", O_PATH | O_CLOEXEC);
}

static void install_busybox(void)
{
    int status = -1;
    const pid_t child = fork();
    if (child == 0) {
        execl("/bin/busybox", "busybox", "--install", "-s", "/bin", NULL);
        _exit(127);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        fail("BusyBox does not run in the guest (wait status %#x)", status);
}

static void start_loopback(void)
{
    const struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    const int fd = socket(AF_INET, SOCK_DGRAM, 0);
    if (fd >= 0) {
        ioctl(fd, SIOCSIFFLAGS, &request);
        close(fd);
    }
}

void furnish_root(void)
{
    static const char *const folders[] = {"/etc", "/mnt", "/root", "/run", "/tmp", "/usr", "/var/tmp"};
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        make_folders(folders[i]);
        if (ends_with(folders[i], "/tmp"))
            chmod(folders[i], 01777);
    }
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        if (symlink(links[i].target, links[i].path) != 0)
            fail("cannot make %s in the guest: %m", links[i].path);
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        write_file(files[i].path, files[i].text);
    if (sethostname(HOST_NAME, strlen(HOST_NAME)) != 0)
        fail("cannot name the guest: %m");
    install_busybox();
    start_loopback();
}

void apply_seed_and_date(const struct channel_plan *plan)
{
    const struct timespec date = timespec_from_ns(plan->walltime);
    clock_settime(CLOCK_REALTIME, &date);

    struct {
        int bits, size;
        uint64_t words[ARRAY_LEN(plan->entropy)];
    } entropy = {.bits = sizeof plan->entropy * CHAR_BIT, .size = sizeof plan->entropy};
    memcpy(entropy.words, plan->entropy, sizeof entropy.words);
    const int fd = openat(devices, "urandom", O_WRONLY | O_CLOEXEC);
    ioctl(fd, RNDADDENTROPY, &entropy);
    ioctl(fd, RNDRESEEDCRNG);
    close(fd);
}
