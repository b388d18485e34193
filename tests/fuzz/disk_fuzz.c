/* What the host reads of an image: a qcow2 header, and the answers of the guest that looks into it. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "symbols/kernel/package.h"
#include "tests/unit/devices/folder.h"
#include "vmm/devices/disk/qcow2.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_members(struct span rest)
{
    const uint8_t *const end = rest.data + rest.size;
    for (struct package_member member; package_next_member(&rest, &member);)
        if ((const uint8_t *)member.path + strlen(member.path) >= end ||
            member.contents.size > (size_t)(end - member.contents.data))
            abort();
}

/* The image's folder holds one other file, so any more would come from outside. */
static void read_chain(const struct folder *host)
{
    AUTO_FREE char *const path = folder_path(host, "image");
    AUTO_CLOSE const int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct qcow2_chain chain;
    struct error err;
    struct stat image, base, opened;
    qcow2_chain_open(&chain, path, fd, &err);
    if (fstat(fd, &image) != 0 || fstatat(host->fd, "base", &base, 0) != 0)
        abort();
    VEC_FOREACH (file, &chain.files)
        if (fstat(*file, &opened) != 0 || (opened.st_ino != image.st_ino && opened.st_ino != base.st_ino))
            abort();
    qcow2_chain_close(&chain);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct folder host;
    read_members((struct span){data, size});
    folder_create(&host);
    folder_write(&host, "image", data, size);
    folder_write(&host, "base", "raw", strlen("raw"));
    read_chain(&host);
    folder_remove(&host);
    return 0;
}
