#include "tests/unit/devices/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

static void require(bool done, const char *what)
{
    if (done)
        return;
    perror(what);
    abort();
}

void folder_create(struct folder *folder)
{
    snprintf(folder->path, sizeof folder->path, "%s/vdtrace-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    require(mkdtemp(folder->path), folder->path);
    folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    require(folder->fd >= 0, folder->path);
}

/* A guest may have left folders that nobody can read. */
static void remove_tree(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0)
        return;
    fchmodat(parent, name, S_IRWXU, 0);
    DIR *folder = fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    require(folder, name);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            remove_tree(dirfd(folder), entry->d_name);
    closedir(folder);
    require(unlinkat(parent, name, AT_REMOVEDIR) == 0, name);
}

void folder_remove(struct folder *folder)
{
    close(folder->fd);
    remove_tree(AT_FDCWD, folder->path);
}

char *folder_path(const struct folder *folder, const char *name)
{
    return must_asprintf("%s/%s", folder->path, name);
}

void folder_write(const struct folder *folder, const char *name, const void *data, size_t size)
{
    AUTO_CLOSE const int fd = openat(folder->fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    require(fd >= 0 && file_write_all(fd, data, size), name);
}

bool folder_holds(const struct folder *folder, const char *name, const char *text)
{
    char contents[256];
    AUTO_CLOSE const int fd = openat(folder->fd, name, O_RDONLY | O_CLOEXEC);
    const ssize_t size = read(fd, contents, sizeof contents);
    return size == (ssize_t)strlen(text) && memcmp(contents, text, strlen(text)) == 0;
}
