/* Drivers, shares, the host's root and disks. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guest-images/init/init.h"

#define STAGE "/run/vdtrace"
#define NEW_ROOT STAGE "/root"
#define ROOT_WAIT_STEP (10 * NS_PER_MS)
#define ROOT_WAIT_STEPS 300
#define FILE_SYSTEMS_SIZE 4096

struct driver {
    const char *module, *option;
    const char *proof; /* a path that exists, or a line's end in /proc/filesystems, once it is there */
};

static const struct driver virtio_pci = {"virtio_pci", "CONFIG_VIRTIO_PCI", "/sys/bus/pci/drivers/virtio-pci"};
static const struct driver virtio_blk = {"virtio_blk", "CONFIG_VIRTIO_BLK", "/sys/bus/virtio/drivers/virtio_blk"};
static const struct driver virtio_fs = {"virtiofs", "CONFIG_VIRTIO_FS", "\tvirtiofs\n"};
static const struct driver virtio_net = {"virtio_net", "CONFIG_VIRTIO_NET", "/sys/bus/virtio/drivers/virtio_net"};
static const struct driver overlay = {"overlay", "CONFIG_OVERLAY_FS", "\toverlay\n"};

static bool is_present(const struct driver *driver)
{
    char list[FILE_SYSTEMS_SIZE];
    if (driver->proof[0] == '/')
        return access(driver->proof, F_OK) == 0;
    return strstr(read_file("/proc/filesystems", list, sizeof list), driver->proof);
}

static void require(const struct driver *driver, const char *flag)
{
    if (is_present(driver) || load_module(driver->module, ""))
        return;
    if (errno == ENOENT)
        fail("%s needs a kernel with %s, built in or under --modules", flag, driver->option);
    fail("%s needs the module %s (%s), which does not load: %m", flag, driver->module, driver->option);
}

void load_share_drivers(uint32_t needs)
{
    const char *const flag = needs & NEED_OVERLAY ? "--host" : "--share";
    require(&virtio_fs, flag);
    require(&virtio_pci, flag);
    if (needs & NEED_OVERLAY)
        require(&overlay, flag);
}

void load_disk_drivers(void)
{
    require(&virtio_blk, "--disk");
    require(&virtio_pci, "--disk");
}

void load_card_driver(void)
{
    require(&virtio_net, "the network");
    require(&virtio_pci, "the network");
}

static void must_mount(const char *source, const char *path, const char *type, unsigned long flags, const char *options)
{
    make_folders(path);
    if (mount(source, path, type, flags, options) != 0)
        fail("the guest cannot mount %s on %s: %m", source, path);
}

/* A root that is only entered by chroot would forbid user namespaces. */
static void enter_new_root(void)
{
    if (chdir(NEW_ROOT) != 0 || mount(".", "/", NULL, MS_MOVE, NULL) != 0 || chroot(".") != 0 || chdir("/") != 0)
        fail("the guest cannot change its root: %m");
}

static void mount_host_root(void)
{
    static const char *const kept[] = {"/dev", "/proc", "/sys"};
    must_mount("host", STAGE "/host", "virtiofs", MS_RDONLY, NULL);
    must_mount("tmpfs", STAGE "/changes", "tmpfs", 0, "size=100%");
    make_folders(STAGE "/changes/upper");
    make_folders(STAGE "/changes/work");
    must_mount("overlay", NEW_ROOT, "overlay", 0,
               "lowerdir=" STAGE "/host,upperdir=" STAGE "/changes/upper,workdir=" STAGE "/changes/work");
    for (size_t i = 0; i < ARRAY_LEN(kept); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, NEW_ROOT "%s", kept[i]);
        must_mount(kept[i], path, NULL, MS_MOVE, NULL);
    }
    enter_new_root();
    install_modprobe();
}

static void mount_share(const struct share *share, uint32_t index)
{
    char tag[32];
    snprintf(tag, sizeof tag, "share%u", index);
    must_mount(tag, share->path, "virtiofs", share->writable ? 0 : MS_RDONLY, NULL);
}

/* Shorter paths go first, so that no share covers one that lies inside it. */
void mount_shares(const struct plan *plan)
{
    if (plan->fixed.flags & PLAN_HOST_ROOT)
        mount_host_root();
    for (size_t length = 0, left = plan->fixed.share_count; left; length++) {
        for (uint32_t i = 0; i < plan->fixed.share_count; i++) {
            if (strlen(plan->shares[i].path) == length) {
                mount_share(&plan->shares[i], i);
                left--;
            }
        }
    }
}

/* The first sync of a loop device only dirties the file behind it. */
void flush_storage(void)
{
    if (!is_helper)
        kill(-1, SIGKILL);
    sync();
    sync();
}

struct root_options {
    const char *device, *type, *flags, *init;
    bool read_only;
};

static struct root_options parse_command_line(char *line)
{
    struct root_options root = {.device = "", .init = "/sbin/init"};
    for (char *word; (word = strsep(&line, " \n"));) {
        const char *const value = strchr(word, '=') ? strchr(word, '=') + 1 : "";
        if (starts_with(word, "root="))
            root.device = value;
        else if (starts_with(word, "rootfstype="))
            root.type = value;
        else if (starts_with(word, "rootflags="))
            root.flags = value;
        else if (starts_with(word, "init="))
            root.init = value;
        else if (streq(word, "ro") || streq(word, "rw"))
            root.read_only = streq(word, "ro");
    }
    return root;
}

/* Naming a type has the kernel load its module. */
static bool mount_root(const struct root_options *root)
{
    static const char *const types[] = {"ext4", "ext2", "xfs", "btrfs", "squashfs", "erofs", "f2fs", "iso9660", "vfat"};
    for (size_t i = 0; i < (root->type ? 1 : ARRAY_LEN(types)); i++)
        if (mount(root->device, NEW_ROOT, root->type ?: types[i], root->read_only ? MS_RDONLY : 0, root->flags) == 0)
            return true;
    return false;
}

const char *enter_root(void)
{
    static char line[4096];
    const struct root_options root = parse_command_line(read_file("/proc/cmdline", line, sizeof line));
    load_disk_drivers();
    for (int step = 0; access(root.device, F_OK) != 0; step++) {
        if (step == ROOT_WAIT_STEPS)
            fail("--root: the guest has no device %s; its disks are /dev/vda, /dev/vdb and so on", root.device);
        sleep_ns(ROOT_WAIT_STEP);
    }
    make_folders(NEW_ROOT);
    if (!mount_root(&root))
        fail("--root: %s holds no file system that the kernel knows; a partition is named like /dev/vda1", root.device);
    mount("/dev", NEW_ROOT "/dev", NULL, MS_MOVE, NULL);
    enter_new_root();
    if (access(root.init, X_OK) != 0)
        fail("--root: %s has no %s; name another with --append init=PATH", root.device, root.init);
    return root.init;
}
