#include "os/linux/user/host_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

/* The shares in turn, and then the host's root. */
static bool share_at(const struct vm_config *machine, size_t index, struct vm_share *share)
{
    if (!machine || index >= machine->share_count + machine->host_root)
        return false;
    *share = index < machine->share_count ? machine->shares[index] : (struct vm_share){"/", "/", false};
    return true;
}

/* The rest of `path`, or NULL if it is not under `folder`. */
static const char *path_under(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    while (length && folder[length - 1] == '/')
        length--;
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length : NULL;
}

static bool is_plain_file(const char *path, uint64_t *size)
{
    struct stat status;
    struct statfs system;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || statfs(path, &system) != 0)
        return false;
    *size = status.st_size;
    return system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC;
}

/* Another share may hold the same file, and let the guest change it. */
static bool is_writable(const struct vm_config *machine, const char *path)
{
    for (size_t i = 0; i < machine->share_count; i++) {
        AUTO_FREE char *root = machine->shares[i].writable ? realpath(machine->shares[i].host_path, NULL) : NULL;
        if (root && path_under(path, root))
            return true;
    }
    return false;
}

static bool find_in_share(const struct vm_config *machine, const struct vm_share *share, const char *rest,
                          struct host_file *file)
{
    AUTO_FREE char *root = realpath(share->host_path, NULL);
    AUTO_FREE char *joined = must_asprintf("%s%s", share->host_path, rest);
    AUTO_FREE char *path = realpath(joined, NULL);
    if (!root || !path || !path_under(path, root) || !is_plain_file(path, &file->size))
        return false;
    file->path = must_strdup(path);
    file->writable = is_writable(machine, path);
    return true;
}

bool host_file_at(const struct vm_config *machine, const char *guest_path, struct host_file *file)
{
    const char *shortest = NULL;
    struct vm_share innermost;
    struct vm_share share;
    for (size_t i = 0; share_at(machine, i, &share); i++) {
        const char *rest = path_under(guest_path, share.guest_path);
        if (rest && (!shortest || rest > shortest)) {
            shortest = rest;
            innermost = share;
        }
    }
    return shortest && find_in_share(machine, &innermost, shortest, file);
}

char *host_file_guest_path(const struct vm_config *machine, const char *host_path)
{
    AUTO_FREE char *path = realpath(host_path, NULL);
    struct vm_share share;
    uint64_t size;
    for (size_t i = 0; path && is_plain_file(path, &size) && share_at(machine, i, &share); i++) {
        AUTO_FREE char *root = realpath(share.host_path, NULL);
        const char *const rest = root ? path_under(path, root) : NULL;
        if (rest)
            return must_asprintf("%s%s", share.guest_path, rest + ends_with(share.guest_path, "/"));
    }
    return NULL;
}

bool host_file_read(const struct host_file *file, uint64_t offset, void *out, size_t size)
{
    AUTO_CLOSE const int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    for (size_t done = 0; done < size;) {
        const ssize_t got = pread(fd, (uint8_t *)out + done, size - done, (off_t)(offset + done));
        if (got < 0)
            return false;
        if (got == 0) {
            memset((uint8_t *)out + done, 0, size - done);
            break;
        }
        done += got;
    }
    return true;
}

static bool looks_alike(const struct host_file *file, const struct mm_view *space, const struct mapped_file *mapped)
{
    const uint8_t *cached = mm_cached_page(space, mapped, 0);
    const size_t size = MIN(file->size, VM_PAGE_SIZE);
    uint8_t first[VM_PAGE_SIZE];
    return file->size == mapped->size &&
           (!cached || (host_file_read(file, 0, first, size) && memcmp(first, cached, size) == 0));
}

/* A guest may mount a share anywhere, so each is tried, and the file must be in one only. */
bool host_file_behind(const struct vm_config *machine, const struct mm_view *space, const struct mapped_file *mapped,
                      struct host_file *file)
{
    AUTO_TEXT struct text path = {0};
    if (mapped->home != FILE_ON_HOST || !mm_file_path(space, mapped, &path))
        return false;

    struct host_file found = {0}, candidate;
    bool ambiguous = false;
    struct vm_share share;
    for (size_t i = 0; share_at(machine, i, &share); i++) {
        if (!find_in_share(machine, &share, path.data, &candidate))
            continue;
        const bool alike = looks_alike(&candidate, space, mapped);
        if (alike && !found.path) {
            found = candidate;
            continue;
        }
        ambiguous |= alike && !streq(found.path, candidate.path);
        free(candidate.path);
    }
    if (!found.path || ambiguous) {
        free(found.path);
        return false;
    }
    *file = found;
    return true;
}
