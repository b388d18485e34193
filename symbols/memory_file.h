/* For libraries that read from a file only. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"

/* A descriptor of an anonymous file with these contents, or -1 with errno set. */
static inline int memory_file(struct span contents)
{
    const int fd = memfd_create("vdtrace", MFD_CLOEXEC);
    if (fd >= 0 && !write_all(fd, contents.data, contents.size)) {
        close(fd);
        return -1;
    }
    return fd;
}
