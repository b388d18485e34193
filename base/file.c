#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_map(const char *path, struct span *contents, struct error *err)
{
    *contents = (struct span){0};
    /* Without O_NONBLOCK a FIFO would hang here instead of being refused. */
    AUTO_CLOSE const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_errno(err, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(err, "%s is not a regular file", path);
    if (status.st_size == 0)
        return true;
    const void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return error_errno(err, "cannot map %s", path);
    *contents = (struct span){data, (size_t)status.st_size};
    return true;
}

void file_forget(struct span part)
{
    const uintptr_t start = align_down((uintptr_t)part.data, (uint64_t)getpagesize());
    if (part.size)
        madvise((void *)start, (uintptr_t)part.data + part.size - start, MADV_DONTNEED);
}

void file_unmap(struct span *contents)
{
    if (contents->size)
        munmap((void *)contents->data, contents->size);
    *contents = (struct span){0};
}

bool file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written = write(fd, (const uint8_t *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(written, 0);
    }
    return true;
}

void file_close_indirect(const int *fd)
{
    const int saved = errno;
    if (*fd >= 0)
        close(*fd);
    errno = saved;
}

int file_in_memory(struct span contents)
{
    const int fd = memfd_create("vdtrace", MFD_CLOEXEC);
    if (fd >= 0 && !file_write_all(fd, contents.data, contents.size)) {
        close(fd);
        return -1;
    }
    return fd;
}
