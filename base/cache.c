#include "base/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/checksum.h"
#include "base/file.h"
#include "base/vec.h"

#define KEY_DIGITS 32

/* It ends each entry, so that one that was cut short, damaged or renamed is never taken for whole. */
struct trailer {
    uint64_t hash[2];
    uint64_t size;
    uint64_t checksum;
};

void cache_key_add(struct cache_key *key, const void *data, size_t size)
{
    const XXH128_hash_t part = XXH3_128bits(data, size);
    const uint64_t chain[] = {key->hash[0], key->hash[1], part.low64, part.high64};
    const XXH128_hash_t sum = XXH3_128bits(chain, sizeof chain);
    key->hash[0] = sum.low64;
    key->hash[1] = sum.high64;
}

void cache_key_add_u64(struct cache_key *key, uint64_t value)
{
    cache_key_add(key, &value, sizeof value);
}

void cache_key_add_string(struct cache_key *key, const char *string)
{
    cache_key_add(key, string ? string : "", string ? strlen(string) + 1 : 0);
}

bool cache_key_add_file(struct cache_key *key, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    const uint64_t identity[] = {
        status.st_dev,          status.st_ino,         status.st_size,         status.st_mtim.tv_sec,
        status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec,
    };
    cache_key_add(key, identity, sizeof identity);
    return true;
}

char *cache_directory(void)
{
    const char *const cache = secure_getenv("XDG_CACHE_HOME"), *const home = secure_getenv("HOME");
    if (cache && cache[0] == '/')
        return must_asprintf("%s/vdtrace", cache);
    return home && home[0] == '/' ? must_asprintf("%s/.cache/vdtrace", home) : NULL;
}

static char *entry_path(const char *folder, const struct cache_key *key)
{
    return must_asprintf("%s/%s-%016" PRIx64 "%016" PRIx64, folder, key->kind, key->hash[0], key->hash[1]);
}

/* The trailer that belongs after the file's first `size` bytes. */
static bool make_trailer(int fd, const struct cache_key *key, uint64_t size, struct trailer *trailer)
{
    *trailer = (struct trailer){.hash = {key->hash[0], key->hash[1]}, .size = size};
    return checksum_file(fd, size, &trailer->checksum);
}

static bool map_entry(int fd, const struct cache_key *key, struct span *contents)
{
    struct stat status;
    struct trailer found, expected;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || (size_t)status.st_size < sizeof found)
        return false;
    const size_t size = (size_t)status.st_size - sizeof found;
    if (pread(fd, &found, sizeof found, (off_t)size) != sizeof found || found.size != size ||
        !make_trailer(fd, key, size, &expected) || memcmp(&found, &expected, sizeof found) != 0)
        return false;
    const void *const data = mmap(NULL, size + sizeof found, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return false;
    *contents = (struct span){data, size};
    return true;
}

bool cache_open(const struct cache_key *key, struct cache_entry *entry)
{
    *entry = (struct cache_entry){0};
    AUTO_FREE char *const folder = cache_directory();
    AUTO_FREE char *const path = folder ? entry_path(folder, key) : NULL;
    const int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    if (!map_entry(fd, key, &entry->contents)) {
        close(fd);
        return false;
    }
    futimens(fd, NULL); /* the time of the last use, for eviction */
    entry->fd = fd;
    return true;
}

void cache_close(struct cache_entry *entry)
{
    if (entry->contents.data) {
        munmap((void *)entry->contents.data, entry->contents.size + sizeof(struct trailer));
        close(entry->fd);
    }
    *entry = (struct cache_entry){0};
}

static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    mkdir(path, 0700);
}

struct resident {
    char *name;
    uint64_t size;
    time_t used;
};

static int most_recent_first(const void *left, const void *right)
{
    const struct resident *const a = left, *const b = right;
    return (a->used < b->used) - (a->used > b->used);
}

static bool is_entry_name(const char *name)
{
    const char *const dash = strrchr(name, '-');
    return dash && strspn(dash + 1, "0123456789abcdef") == KEY_DIGITS;
}

static void evict(const char *folder, uint64_t room)
{
    DIR *const directory = opendir(folder);
    if (!directory)
        return;
    VEC(struct resident) residents = {0};
    struct stat status;
    for (const struct dirent *file; (file = readdir(directory));)
        if (is_entry_name(file->d_name) && fstatat(dirfd(directory), file->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            VEC_PUSH(&residents, (struct resident){must_strdup(file->d_name), status.st_size, status.st_mtime});
    VEC_SORT(&residents, most_recent_first);

    uint64_t total = room;
    VEC_FOREACH (resident, &residents) {
        total += resident->size;
        if (total > CACHE_MAX_SIZE)
            unlinkat(dirfd(directory), resident->name, 0);
        free(resident->name);
    }
    VEC_FREE(&residents);
    closedir(directory);
}

static uint64_t total_size(const struct span *parts, size_t count)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    return size;
}

/* The sync keeps a power failure from leaving a name whose contents never reached the disk. */
static bool write_entry(int fd, const struct cache_key *key, const struct span *parts, size_t count)
{
    struct trailer trailer;
    for (size_t i = 0; i < count; i++)
        if (!file_write_all(fd, parts[i].data, parts[i].size))
            return false;
    return make_trailer(fd, key, total_size(parts, count), &trailer) && file_write_all(fd, &trailer, sizeof trailer) &&
           fsync(fd) == 0;
}

static bool give_name(int fd, const char *path)
{
    AUTO_FREE char *const handle = must_asprintf("/proc/self/fd/%d", fd);
    unlink(path);
    return linkat(AT_FDCWD, handle, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 || errno == EEXIST;
}

/* For file systems without O_TMPFILE. What a killed process leaves here is evicted in its turn. */
static bool store_by_rename(const char *path, const struct cache_key *key, const struct span *parts, size_t count)
{
    AUTO_FREE char *const temporary = must_asprintf("%s.XXXXXX", path);
    AUTO_CLOSE const int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return false;
    if (write_entry(fd, key, parts, count) && rename(temporary, path) == 0)
        return true;
    unlink(temporary);
    return false;
}

bool cache_store(const struct cache_key *key, const struct span *parts, size_t count)
{
    const uint64_t size = total_size(parts, count) + sizeof(struct trailer);
    AUTO_FREE char *const folder = cache_directory();
    if (!folder || size > CACHE_MAX_SIZE)
        return false;
    make_folders(folder);
    evict(folder, size);

    AUTO_FREE char *const path = entry_path(folder, key);
    AUTO_CLOSE const int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return store_by_rename(path, key, parts, count);
    return write_entry(fd, key, parts, count) && give_name(fd, path);
}
