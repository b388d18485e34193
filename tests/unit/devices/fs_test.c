/* The FUSE server, as a client that keeps to no rule sees it. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "tests/unit/devices/folder.h"
#include "tests/unit/unit.h"
#include "vmm/devices/fs/server.h"

#define ROOT FUSE_ROOT_ID
#define GUEST_SECONDS 1234

/* The scratch folder holds `secret` and `share`, and that holds `file`, `folder/inner` and the hidden `cache`. */
static struct folder host;
static struct fs_server *server;
static struct {
    struct fuse_out_header header;
    union {
        struct fuse_entry_out entry;
        struct fuse_attr_out attr;
        struct fuse_open_out open;
        char bytes[8192];
    };
} reply;

/* Returns the errno of the reply. */
static int request(uint32_t opcode, uint64_t node, const void *in, size_t size, const char *name, const char *other)
{
    AUTO_TEXT struct text message = {0};
    const struct fuse_in_header header = {.opcode = opcode, .nodeid = node, .unique = 7};
    text_append(&message, &header, sizeof header);
    if (size)
        text_append(&message, in, size);
    if (name)
        text_append(&message, name, strlen(name) + 1);
    if (other)
        text_append(&message, other, strlen(other) + 1);

    memset(&reply, 0, sizeof reply);
    const struct fs_exchange exchange = {
        {(uint8_t *)message.data, message.length}, (uint8_t *)&reply, sizeof reply, GUEST_SECONDS * NS_PER_SECOND};
    const size_t reply_size = fs_serve(server, &exchange);
    assert_int_equal(reply_size, reply.header.len);
    return -reply.header.error;
}

#define IN(type, ...) &(struct fuse_##type##_in){__VA_ARGS__}, sizeof(struct fuse_##type##_in)
#define NO_IN NULL, 0

static void mount_share(bool writable)
{
    struct error err;
    AUTO_FREE char *share = folder_path(&host, "share");
    AUTO_FREE char *cache = folder_path(&host, "share/cache");
    if (server)
        fs_server_destroy(server);
    server = fs_server_create(share, writable, cache, &err);
    assert_non_null(server);
    assert_int_equal(request(FUSE_INIT, 0, IN(init, .major = 7, .minor = 37), NULL, NULL), 0);
}

static int set_up(__attribute__((unused)) void **state)
{
    folder_create(&host);
    mkdirat(host.fd, "share", 0755);
    mkdirat(host.fd, "share/folder", 0755);
    mkdirat(host.fd, "share/cache", 0755);
    folder_write(&host, "secret", "secret", 6);
    folder_write(&host, "share/file", "hello", 5);
    folder_write(&host, "share/folder/inner", "inner", 5);
    mount_share(true);
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    fs_server_destroy(server);
    server = NULL;
    assert_true(folder_holds(&host, "secret", "secret"));
    folder_remove(&host);
    return 0;
}

/* 0 if there is no such entry. */
static uint64_t lookup(uint64_t folder, const char *name)
{
    assert_int_equal(request(FUSE_LOOKUP, folder, NO_IN, name, NULL), 0);
    return reply.entry.nodeid;
}

static uint64_t create(uint64_t folder, const char *name, uint32_t mode)
{
    assert_int_equal(request(FUSE_CREATE, folder, IN(create, .flags = O_WRONLY, .mode = mode), name, NULL), 0);
    return reply.entry.nodeid;
}

static int open_node(uint64_t node, uint32_t flags)
{
    return request(FUSE_OPEN, node, IN(open, .flags = flags), NULL, NULL);
}

static int read_node(uint64_t node)
{
    return request(FUSE_READ, node, IN(read, .size = 100), NULL, NULL);
}

static int write_node(uint64_t node, const char *text)
{
    return request(FUSE_WRITE, node, IN(write, .size = strlen(text)), text, NULL);
}

static int rename_node(uint64_t from, const char *name, uint64_t to, const char *new_name, uint32_t flags)
{
    return request(FUSE_RENAME2, from, IN(rename2, .newdir = to, .flags = flags), name, new_name);
}

static void assert_reads(uint64_t node, const char *text)
{
    assert_int_equal(read_node(node), 0);
    assert_string_equal(reply.bytes, text);
}

/* One entry to a request, to try the offsets. */
static void assert_lists(uint64_t folder, const char *expected)
{
    AUTO_TEXT struct text names = {0};
    assert_int_equal(request(FUSE_OPENDIR, folder, IN(open, 0), NULL, NULL), 0);
    struct fuse_read_in in = {.fh = reply.open.fh, .size = FUSE_NAME_OFFSET + 8};
    while (request(FUSE_READDIR, folder, &in, sizeof in, NULL, NULL) == 0 && reply.header.len > sizeof reply.header) {
        const struct fuse_dirent *entry = (void *)reply.bytes;
        text_printf(&names, "%.*s ", (int)entry->namelen, entry->name);
        in.offset = entry->off;
    }
    assert_string_equal(text_string(&names), expected);
    assert_int_equal(request(FUSE_RELEASEDIR, folder, IN(release, .fh = in.fh), NULL, NULL), 0);
}

static uint32_t host_mode(const char *name)
{
    struct stat status;
    return fstatat(host.fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_mode & ALLPERMS : UINT32_MAX;
}

static size_t open_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        count++;
    assert_true(folder && closedir(folder) == 0);
    return count;
}

UNIT_TEST(reads_and_writes)
{
    assert_reads(lookup(lookup(ROOT, "folder"), "inner"), "inner");
    const uint64_t made = create(ROOT, "made", 0444);
    assert_int_equal(write_node(made, "written"), 0);
    assert_true(folder_holds(&host, "share/made", "written"));
    assert_int_equal(request(FUSE_SETATTR, made, IN(setattr, .valid = FATTR_SIZE, .size = 5), NULL, NULL), 0);
    assert_reads(made, "writt");
    assert_int_equal(write_node(lookup(ROOT, "file"), "not open"), EBADF);
}

UNIT_TEST(refuses_names_that_are_paths)
{
    static const char *const names[] = {"..", ".", "", "../secret", "folder/inner", "/"};
    const uint64_t file = lookup(ROOT, "file");
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        assert_int_equal(request(FUSE_LOOKUP, ROOT, NO_IN, names[i], NULL), EINVAL);
        assert_int_equal(request(FUSE_CREATE, ROOT, IN(create, 0), names[i], NULL), EINVAL);
        assert_int_equal(request(FUSE_MKDIR, ROOT, IN(mkdir, 0), names[i], NULL), EINVAL);
        assert_int_equal(request(FUSE_UNLINK, ROOT, NO_IN, names[i], NULL), EINVAL);
        assert_int_equal(request(FUSE_SYMLINK, ROOT, NO_IN, names[i], "target"), EINVAL);
        assert_int_equal(request(FUSE_LINK, ROOT, IN(link, file), names[i], NULL), EINVAL);
        assert_int_equal(rename_node(ROOT, "file", ROOT, names[i], 0), EINVAL);
        assert_int_equal(rename_node(ROOT, names[i], ROOT, "new", 0), EINVAL);
    }
    assert_int_equal(request(FUSE_LOOKUP, ROOT, "file", 4, NULL, NULL), EINVAL); /* not terminated */
}

UNIT_TEST(follows_no_symlink)
{
    struct stat before, after;
    assert_int_equal(fstatat(host.fd, "secret", &before, 0), 0);
    assert_int_equal(request(FUSE_SYMLINK, ROOT, NO_IN, "up", ".."), 0);
    assert_int_equal(request(FUSE_LOOKUP, reply.entry.nodeid, NO_IN, "secret", NULL), ENOTDIR);
    assert_int_equal(request(FUSE_SYMLINK, ROOT, NO_IN, "link", "../secret"), 0);
    const uint64_t link = reply.entry.nodeid;

    assert_int_equal(open_node(link, O_RDWR), EPERM);
    assert_int_equal(read_node(link), EPERM);
    assert_int_equal(request(FUSE_CREATE, ROOT, IN(create, .flags = O_WRONLY | O_TRUNC), "link", NULL), ESTALE);
    assert_int_equal(request(FUSE_SETATTR, link, IN(setattr, .valid = FATTR_SIZE), NULL, NULL), EPERM);
    assert_int_equal(request(FUSE_SETATTR, link, IN(setattr, .valid = FATTR_MODE), NULL, NULL), EOPNOTSUPP);
    assert_int_equal(request(FUSE_SETATTR, link, IN(setattr, .valid = FATTR_MTIME, .mtime = 5), NULL, NULL), 0);
    assert_int_equal(request(FUSE_LINK, ROOT, IN(link, link), "second", NULL), 0);
    assert_true(S_ISLNK(reply.entry.attr.mode));
    assert_int_equal(request(FUSE_READLINK, link, NO_IN, NULL, NULL), 0);
    assert_string_equal(reply.bytes, "../secret");

    assert_int_equal(fstatat(host.fd, "secret", &after, 0), 0);
    assert_memory_equal(&before, &after, sizeof before);
}

UNIT_TEST(loses_a_folder_that_leaves_the_share)
{
    const uint64_t folder = lookup(ROOT, "folder"), inner = lookup(folder, "inner");
    assert_int_equal(renameat(host.fd, "share/folder", host.fd, "outside"), 0);
    assert_int_equal(symlinkat("../outside", host.fd, "share/folder"), 0);
    assert_int_equal(request(FUSE_LOOKUP, folder, NO_IN, "inner", NULL), ESTALE);
    assert_int_equal(request(FUSE_CREATE, folder, IN(create, 0), "new", NULL), ESTALE);
    assert_int_equal(open_node(inner, O_RDWR), ESTALE);
    assert_int_equal(read_node(inner), ESTALE);
}

UNIT_TEST(hides_the_cache_and_special_files)
{
    assert_int_equal(mkfifoat(host.fd, "share/fifo", 0666), 0);
    assert_int_equal(mknodat(host.fd, "share/socket", S_IFSOCK | 0666, 0), 0);
    assert_lists(ROOT, ". .. file folder ");
    static const char *const names[] = {"cache", "fifo", "socket"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        assert_int_equal(lookup(ROOT, names[i]), 0);
        assert_int_equal(request(FUSE_CREATE, ROOT, IN(create, .flags = O_WRONLY), names[i], NULL), EPERM);
        assert_int_equal(request(i ? FUSE_UNLINK : FUSE_RMDIR, ROOT, NO_IN, names[i], NULL), ENOENT);
        assert_int_equal(rename_node(ROOT, names[i], ROOT, "shown", 0), ENOENT);
        assert_int_equal(rename_node(ROOT, "folder", ROOT, names[i], RENAME_EXCHANGE), EPERM);
    }

    assert_int_equal(request(FUSE_MKNOD, ROOT, IN(mknod, .mode = S_IFIFO | 0600), "own", NULL), 0);
    assert_int_equal(open_node(reply.entry.nodeid, O_RDWR), EPERM);
    assert_lists(ROOT, ". .. file folder own ");
}

UNIT_TEST(makes_no_device_and_no_setuid_file)
{
    assert_int_equal(request(FUSE_MKNOD, ROOT, IN(mknod, .mode = S_IFCHR | 0600), "device", NULL), EPERM);
    assert_int_equal(request(FUSE_MKNOD, ROOT, IN(mknod, .mode = S_IFBLK | 0600), "device", NULL), EPERM);
    assert_int_equal(rename_node(ROOT, "file", ROOT, "new", RENAME_WHITEOUT), EINVAL);

    const uint64_t made = create(ROOT, "made", 06777);
    assert_int_equal(host_mode("share/made"), 0777);
    assert_int_equal(request(FUSE_MKNOD, ROOT, IN(mknod, .mode = S_IFREG | 06755), "node", NULL), 0);
    assert_int_equal(host_mode("share/node"), 0755);
    assert_int_equal(request(FUSE_SETATTR, made, IN(setattr, .valid = FATTR_MODE, .mode = 06711), NULL, NULL), 0);
    assert_int_equal(host_mode("share/made"), 0711);

    const uint64_t file = lookup(ROOT, "file");
    assert_int_equal(fchmodat(host.fd, "share/file", 04755, 0), 0);
    assert_int_equal(request(FUSE_LINK, ROOT, IN(link, file), "copy", NULL), EPERM);
    assert_int_equal(open_node(file, O_WRONLY), 0);
    assert_int_equal(host_mode("share/file"), 0755);
}

UNIT_TEST(changes_nothing_when_read_only)
{
    static const uint32_t changes[] = {FUSE_WRITE,  FUSE_FALLOCATE, FUSE_SETATTR, FUSE_CREATE,
                                       FUSE_MKNOD,  FUSE_MKDIR,     FUSE_LINK,    FUSE_SYMLINK,
                                       FUSE_UNLINK, FUSE_RMDIR,     FUSE_RENAME,  FUSE_RENAME2};
    mount_share(false);
    const uint64_t file = lookup(ROOT, "file");
    for (size_t i = 0; i < ARRAY_LEN(changes); i++)
        assert_int_equal(request(changes[i], ROOT, NO_IN, "file", "other"), EROFS);
    assert_int_equal(open_node(file, O_WRONLY), EROFS);
    assert_int_equal(open_node(file, O_RDWR), EROFS);
    assert_int_equal(open_node(file, O_RDONLY | O_TRUNC), 0);
    assert_true(folder_holds(&host, "share/file", "hello"));
}

UNIT_TEST(keeps_files_through_renames_and_removal)
{
    const uint64_t file = lookup(ROOT, "file"), folder = lookup(ROOT, "folder"), inner = lookup(folder, "inner");
    assert_int_equal(rename_node(ROOT, "folder", ROOT, "file", RENAME_EXCHANGE), 0);
    assert_int_equal(rename_node(ROOT, "folder", folder, "inner", 0), 0);
    assert_true(folder_holds(&host, "share/file/inner", "hello"));
    assert_reads(inner, "inner");

    assert_int_equal(request(FUSE_LINK, ROOT, IN(link, file), "second", NULL), 0);
    assert_int_equal(lookup(ROOT, "second"), file);
    assert_int_equal(request(FUSE_UNLINK, ROOT, NO_IN, "second", NULL), 0);
    assert_reads(file, "hello");
    assert_int_equal(request(FUSE_GETATTR, file, NO_IN, NULL, NULL), 0);
    assert_int_equal(reply.attr.attr.nlink, 1);
}

UNIT_TEST(gives_descriptors_back)
{
    const size_t before = open_descriptors();
    for (int i = 0; i < 100; i++) {
        const uint64_t made = create(ROOT, "made", 0644);
        const struct fuse_open_out *opened = (void *)(reply.bytes + sizeof reply.entry);
        const struct fuse_release_in release = {.fh = opened->fh};
        assert_int_equal(request(FUSE_UNLINK, ROOT, NO_IN, "made", NULL), 0);
        assert_int_equal(request(FUSE_RELEASE, made, &release, sizeof release, NULL, NULL), 0);
        request(FUSE_FORGET, made, IN(forget, 1), NULL, NULL);
        assert_int_equal(request(FUSE_GETATTR, made, NO_IN, NULL, NULL), ESTALE);
    }
    assert_int_equal(open_descriptors(), before);
}

/* A copy that differs in its inode numbers, its folders' times and its files' times of access and change. */
UNIT_TEST(shows_nothing_that_the_host_changes_by_itself)
{
    struct fuse_attr seen[2][3];
    for (int round = 0; round < 2; round++) {
        const struct timespec times[] = {{.tv_sec = 500 + round}, {.tv_sec = 99, .tv_nsec = 7}};
        folder_write(&host, "share/copy", "hello", 5);
        assert_int_equal(renameat(host.fd, "share/copy", host.fd, "share/file"), 0);
        assert_int_equal(utimensat(host.fd, "share/file", times, 0), 0);
        assert_int_equal(mkdirat(host.fd, round ? "share/folder/a" : "share/folder/b", 0755), 0);
        mount_share(true);
        lookup(ROOT, "file");
        seen[round][0] = reply.entry.attr;
        lookup(ROOT, "folder");
        seen[round][1] = reply.entry.attr;
        create(ROOT, round ? "one" : "two", 0644);
        seen[round][2] = reply.entry.attr;
    }
    assert_memory_equal(seen[0], seen[1], sizeof seen[0]);
    assert_int_equal(seen[0][0].mtime, 99);
    assert_int_equal(seen[0][2].mtime, GUEST_SECONDS);
    assert_lists(lookup(ROOT, "folder"), ". .. a b inner ");
}

UNIT_TEST(names_a_folder_that_cannot_be_shared)
{
    struct error err;
    AUTO_FREE char *file = folder_path(&host, "secret");
    assert_null(fs_server_create(file, false, NULL, &err));
    assert_true(starts_with(err.message, "cannot share ") && ends_with(err.message, "/secret: Not a directory"));
}

#define SHARE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SHARE_TEST(reads_and_writes),
        SHARE_TEST(refuses_names_that_are_paths),
        SHARE_TEST(follows_no_symlink),
        SHARE_TEST(loses_a_folder_that_leaves_the_share),
        SHARE_TEST(hides_the_cache_and_special_files),
        SHARE_TEST(makes_no_device_and_no_setuid_file),
        SHARE_TEST(changes_nothing_when_read_only),
        SHARE_TEST(keeps_files_through_renames_and_removal),
        SHARE_TEST(gives_descriptors_back),
        SHARE_TEST(shows_nothing_that_the_host_changes_by_itself),
        SHARE_TEST(names_a_folder_that_cannot_be_shared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
