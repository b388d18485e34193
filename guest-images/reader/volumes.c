/* Mounting whatever the disks hold. */
#include <fcntl.h>
#include <glob.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest-images/reader/reader.h"

struct volume volumes[MAX_VOLUMES];
size_t volume_count;

/* A mount of a type that the kernel lacks loads its module, which is slow, so the type is told from these bytes. */
static const struct {
    const char *type, *magic;
    uint32_t offset;
} signatures[] = {
    {"ext4", "\x53\xef", 0x438},
    {"xfs", "XFSB", 0},
    {"btrfs", "_BHRfS_M", 0x10040},
    {"squashfs", "hsqs", 0},
    {"erofs", "\xe2\xe1\xf5\xe0", 0x400},
    {"f2fs", "\x10\x20\xf5\xf2", 0x400},
    {"vfat", "FAT", 0x36},
    {"vfat", "FAT32", 0x52},
    {"iso9660", "CD001", 0x8001},
};

int open_under(int top, const char *path, int flags)
{
    const struct open_how how = {.flags = flags | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    return (int)syscall(SYS_openat2, top, path, &how, sizeof how);
}

bool exists_under(int top, const char *path)
{
    const int fd = open_under(top, path, O_PATH);
    return fd >= 0 && close(fd) == 0;
}

FILE *open_text(int top, const char *path)
{
    const int fd = open_under(top, path, O_RDONLY | O_NONBLOCK);
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return fdopen(fd, "r");
    close(fd);
    return NULL;
}

static void add_volume(const char *node, const char *name, const char *disk, const char *type, const char *options)
{
    char folder[32];
    snprintf(folder, sizeof folder, "/mnt/%zu", volume_count);
    mkdir(folder, 0700);
    if (volume_count == MAX_VOLUMES || mount(node, folder, type, MS_RDONLY | MS_NODEV, options) != 0)
        return;
    struct volume *const volume = &volumes[volume_count++];
    snprintf(volume->device, sizeof volume->device, "%s", name);
    snprintf(volume->disk, sizeof volume->disk, "%s", disk);
    volume->top = open(folder, O_PATH | O_CLOEXEC);
}

/* btrfs has a default subvolume, which need not be its top. */
static void mount_device(const char *node, const char *name, const char *disk)
{
    const int fd = open(node, O_RDONLY | O_CLOEXEC);
    const size_t before = volume_count;
    for (size_t i = 0; i < ARRAY_LEN(signatures) && volume_count == before; i++) {
        const size_t size = strlen(signatures[i].magic);
        char found[16];
        if (pread(fd, found, size, signatures[i].offset) != (ssize_t)size ||
            memcmp(found, signatures[i].magic, size) != 0)
            continue;
        add_volume(node, name, disk, signatures[i].type, streq(signatures[i].type, "xfs") ? "nouuid" : NULL);
        if (streq(signatures[i].type, "btrfs"))
            add_volume(node, name, disk, "btrfs", "subvolid=5");
    }
    close(fd);
}

void mount_volumes(void)
{
    glob_t nodes = {0};
    glob("/dev/vd*", 0, NULL, &nodes);
    for (size_t i = 0; i < nodes.gl_pathc; i++) {
        const char *const node = nodes.gl_pathv[i];
        char disk[NAME_MAX];
        snprintf(disk, sizeof disk, "%.*s", (int)strcspn(basename(node), "0123456789"), basename(node));
        mount_device(node, node, disk);
        map_logical_volumes(node, disk, mount_device);
    }
    globfree(&nodes);
}

static bool holds_system(int folder)
{
    return exists_under(folder, "/sbin/init") || exists_under(folder, "/etc/os-release");
}

/* Distributions that use btrfs keep the root in a subvolume of one of these names. */
int find_root(const char *device, const struct volume **volume)
{
    static const char *const folders[] = {"/", "/@", "/@rootfs", "/root"};
    for (size_t i = 0; i < ARRAY_LEN(folders) * volume_count; i++) {
        *volume = &volumes[i % volume_count];
        if (device ? !streq(device, (*volume)->device) : !streq((*volume)->disk, "vda"))
            continue;
        const int folder = open_under((*volume)->top, folders[i / volume_count], O_PATH | O_DIRECTORY);
        if (folder >= 0 && (holds_system(folder) || (device && i < volume_count && exists_under(folder, "/bin"))))
            return folder;
        close(folder);
    }
    return -1;
}
