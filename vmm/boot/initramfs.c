/* The kernel's "newc" cpio format: Documentation/driver-api/early-userspace/buffer-format.rst. Init makes the rest. */
#include <sys/stat.h>

#include "base/alloc.h"
#include "vmm/boot/loader.h"
#include "vmm/channel/protocol.h"

#define CONSOLE_MAJOR 5
#define CONSOLE_MINOR 1

static void pad(struct text *archive)
{
    text_repeat(archive, '\0', align_up(archive->length, 4) - archive->length);
}

static void add(struct text *archive, const char *name, uint32_t mode, struct span contents)
{
    const bool console = S_ISCHR(mode);
    /* Inode, mode, owner, group, links, time, size, the device that holds it and the one that it is, and a checksum. */
    const uint32_t fields[] = {
        0, mode, 0, 0, 1, 0, contents.size, 0, 0, console * CONSOLE_MAJOR, console * CONSOLE_MINOR, strlen(name) + 1, 0,
    };
    text_puts(archive, "070701");
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        text_printf(archive, "%08x", fields[i]);
    text_append(archive, name, strlen(name) + 1);
    pad(archive);
    if (contents.size)
        text_append(archive, contents.data, contents.size);
    pad(archive);
}

/*
 * BusyBox's shell runs an applet in preference to any program of that name, whatever PATH says, and has no switch for
 * that. Our init is the guest's modprobe, so in the guest's copy that applet is renamed, within its sorted list.
 */
static void hide_modprobe_applet(char *busybox, size_t size)
{
    static const char listed[] = "\0modinfo\0modprobe", renamed[] = "\0modinfo\0modprob_";
    char *const names = memmem(busybox, size, listed, sizeof listed);
    if (names)
        memcpy(names, renamed, sizeof renamed);
}

static void add_programs(const struct boot_files *files, const char *program, struct text *archive)
{
    AUTO_FREE char *const path = program ? must_asprintf("bin/%s", program) : NULL;
    add(archive, "bin", S_IFDIR | 0755, (struct span){0});
    const size_t busybox_start = archive->length;
    add(archive, "bin/busybox", S_IFREG | 0755, files->busybox);
    hide_modprobe_applet(archive->data + busybox_start, archive->length - busybox_start);
    if (path)
        add(archive, path, S_IFREG | 0755, files->program);
}

void initramfs_build(const struct boot_files *files, const char *program, struct text *archive)
{
    const struct span empty = {0};
    add(archive, "dev", S_IFDIR | 0755, empty);
    add(archive, "dev/console", S_IFCHR | 0600, empty);
    if (!files->initrd.size)
        add_programs(files, program, archive);
    add(archive, files->initrd.size ? INIT_BESIDE_INITRD : "init", S_IFREG | 0755, files->init);
    add(archive, "TRAILER!!!", 0, empty);
}
