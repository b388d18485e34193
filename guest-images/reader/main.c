/* Requests, and their answers. */
#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guest-images/reader/reader.h"

#define OPEN_FOLDERS 32

static int root;
static const struct volume *root_volume;
static char failure[PATH_MAX + 256];

PRINTF_LIKE(1) static void fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!*failure)
        vsnprintf(failure, sizeof failure, format, args);
    va_end(args);
}

/* ---- Members ---- */

static void put_padded(const void *data, size_t size)
{
    fwrite(data, 1, size, stdout);
    for (size_t i = size; i % READER_ALIGNMENT; i++)
        putchar('\0');
}

static void begin_member(const char *name, uint64_t size)
{
    put_padded(&(struct reader_member){strlen(name) + 1, size}, sizeof(struct reader_member));
    put_padded(name, strlen(name) + 1);
}

static void put_text(const char *name, const char *text)
{
    begin_member(name, strlen(text));
    put_padded(text, strlen(text));
}

/* Returns false, and sends nothing, unless it is a regular file. It is closed either way. */
static bool put_file(const char *name, int fd)
{
    struct stat status;
    const bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    if (is_file) {
        off_t done = 0;
        begin_member(name, status.st_size);
        fflush(stdout);
        while (done < status.st_size && sendfile(STDOUT_FILENO, fd, &done, status.st_size - done) > 0)
            continue;
        if (done < status.st_size)
            fail("its file %s cannot be read: %m", name);
        for (; (uint64_t)done < align_up(status.st_size, READER_ALIGNMENT); done++)
            putchar('\0');
    }
    close(fd);
    return is_file;
}

static int open_file(int top, const char *path)
{
    return open_under(top, path, O_RDONLY | O_NONBLOCK);
}

static bool real_path(int fd, char path[PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    const ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[MAX(length, 0)] = '\0';
    return length > 0;
}

/* ---- The boot ---- */

/* Number 0 is the root, and the others are the first disk's volumes. Returns -1 for any other. */
static int boot_place(size_t number)
{
    return number == 0 ? root : streq(volumes[number - 1].disk, "vda") ? volumes[number - 1].top : -1;
}

/* GRUB may put a device in parentheses before the path. */
static void put_boot_file(const char *name, int near, const char *path)
{
    path = *path == '(' && strchr(path, ')') ? strchr(path, ')') + 1 : path;
    char under_boot[PATH_MAX + 8];
    snprintf(under_boot, sizeof under_boot, "/boot/%s", path);
    if (put_file(name, open_file(near, path)) || put_file(name, open_file(near, under_boot)))
        return;
    for (size_t i = 0; i <= volume_count; i++)
        if (put_file(name, open_file(boot_place(i), path)))
            return;
    fail("its boot menu names the %s %s, which it does not hold", name, path);
}

static int find_entry(struct boot_entry *entry)
{
    bool (*const finders[])(int top, struct boot_entry *entry) = {find_configured_entry, find_newest_kernel};
    for (size_t i = 0; i < ARRAY_LEN(finders); i++)
        for (size_t place = 0; place <= volume_count; place++)
            if (boot_place(place) >= 0 && finders[i](boot_place(place), entry))
                return boot_place(place);
    return -1;
}

static void answer_boot(void)
{
    static struct boot_entry entry;
    const int near = find_entry(&entry);
    if (root >= 0)
        put_text("root", root_volume->device);
    put_text("line", near < 0 ? "rw" : entry.line);
    if (!volume_count || !streq(volumes[0].disk, "vda"))
        fail("it holds no file system that can be read");
    if (near < 0)
        return;
    put_boot_file("kernel", near, entry.kernel);
    for (char *rest = entry.initrds, *path; (path = strsep(&rest, " "));)
        if (*path)
            put_boot_file("initrd", near, path);
}

/* ---- Files ---- */

static int put_module(const char *path, __attribute__((unused)) const struct stat *status, int kind, struct FTW *place)
{
    const char *const name = path + place->base;
    if (kind == FTW_F && (strstr(name, ".ko") || streq(name, "modules.builtin")))
        put_file(path, open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    return 0;
}

static void answer_modules(const char *release)
{
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "/lib/modules/%s", release);
    const int folder = open_under(root, path, O_PATH | O_DIRECTORY);
    if (folder >= 0 && real_path(folder, path))
        nftw(path, put_module, OPEN_FOLDERS, FTW_PHYS);
    close(folder);
}

static bool identify(int fd, struct reader_inode *inode)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    *inode = (struct reader_inode){status.st_ino, status.st_size, status.st_mtim.tv_nsec};
    return true;
}

static void put_identified_file(const char *path, int fd, const struct reader_inode *inode)
{
    begin_member("inode", sizeof *inode);
    put_padded(inode, sizeof *inode);
    put_file(path, fd);
}

static void answer_path(const char *path)
{
    char real[PATH_MAX], top[PATH_MAX];
    struct reader_inode inode;
    const int fd = open_file(root, path);
    if (identify(fd, &inode) && real_path(fd, real) && real_path(root, top) && starts_with(real, top))
        put_identified_file(real + strlen(top), fd, &inode);
    else
        close(fd);
}

static void answer_inode(const struct reader_request *request)
{
    for (size_t i = 0; i < volume_count; i++) {
        const int fd = open_file(volumes[i].top, request->path);
        struct reader_inode inode;
        if (identify(fd, &inode) && memcmp(&inode, &request->inode, sizeof inode) == 0) {
            put_identified_file(request->path, fd, &inode);
            return;
        }
        close(fd);
    }
}

int main(int argc, char **argv)
{
    static struct reader_request request;
    mount_volumes();
    root = find_root(argc > 1 ? argv[1] : NULL, &root_volume);
    fcntl(STDOUT_FILENO, F_SETPIPE_SZ, MIB);
    while (fread(&request, sizeof request, 1, stdin) == 1) {
        *failure = '\0';
        switch (request.question) {
        case READER_BOOT: answer_boot(); break;
        case READER_MODULES: answer_modules(request.path); break;
        case READER_PATH: answer_path(request.path); break;
        default: answer_inode(&request); break;
        }
        put_text(READER_END, failure);
        fflush(stdout);
    }
    return 0;
}
