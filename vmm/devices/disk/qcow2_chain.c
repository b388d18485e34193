/* The format is in QEMU's docs/interop/qcow2.rst. */
#include <endian.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "vmm/devices/disk/qcow2.h"

#define MAX_FILES 16
#define MAX_NAME 1023
#define VERSION_2_HEADER_SIZE 72
#define EXTERNAL_DATA_FILE (1 << 2)
#define EXTENSION_OF_BACKING_FORMAT 0xe2792aca
#define MAX_EXTENSIONS 64

/* Its numbers are big-endian. The last five came with version 3. */
struct qcow2_header {
    char magic[4];
    uint32_t version;
    uint64_t backing_name_offset;
    uint32_t backing_name_size, cluster_bits;
    uint64_t size;
    uint32_t encryption;
    uint8_t tables[36];
    uint64_t incompatible_features, compatible_features, autoclear_features;
    uint32_t refcount_order, header_size;
};

struct lower_image {
    char name[MAX_NAME + 1]; /* empty if there is none */
    char format[16];         /* empty if the image does not say */
};

static bool read_at(int fd, uint64_t offset, void *out, size_t size)
{
    return pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

static void find_backing_format(int fd, uint64_t offset, struct lower_image *backing)
{
    uint32_t extension[2];
    for (int i = 0; i < MAX_EXTENSIONS && read_at(fd, offset, extension, sizeof extension) && extension[0]; i++) {
        const uint32_t size = be32toh(extension[1]);
        offset += sizeof extension;
        if (be32toh(extension[0]) == EXTENSION_OF_BACKING_FORMAT)
            read_at(fd, offset, backing->format, MIN(size, sizeof backing->format - 1));
        offset += align_up(size, sizeof(uint64_t));
    }
}

/* These strings go into messages. */
static bool is_printable(const char *string)
{
    while ((uint8_t)*string >= ' ' && *string != '\x7f')
        string++;
    return !*string;
}

static bool read_header(int fd, struct lower_image *backing, struct error *err)
{
    struct qcow2_header header;
    *backing = (struct lower_image){0};
    if (!read_at(fd, 0, &header, sizeof header) || memcmp(header.magic, QCOW2_MAGIC, sizeof header.magic) != 0)
        return error_set(err, "it has no whole qcow2 header");
    const uint32_t version = be32toh(header.version);
    const uint32_t name_size = header.backing_name_offset ? be32toh(header.backing_name_size) : 0;
    if (version != 2 && version != 3)
        return error_set(err, "it has version %u of the format, not 2 or 3", version);
    if (header.encryption)
        return error_set(err, "it is encrypted");
    if (version == 3 && be64toh(header.incompatible_features) & EXTERNAL_DATA_FILE)
        return error_set(err, "it keeps its data in another file");
    find_backing_format(fd, version == 3 ? be32toh(header.header_size) : VERSION_2_HEADER_SIZE, backing);
    if (name_size > MAX_NAME || !read_at(fd, be64toh(header.backing_name_offset), backing->name, name_size) ||
        !is_printable(backing->name) || !is_printable(backing->format))
        return error_set(err, "the name of its backing file is damaged");
    return !*backing->format || streq(backing->format, "raw") || streq(backing->format, "qcow2") ||
           error_set(err, "its backing file has the format %s, not raw or qcow2", backing->format);
}

static char *folder_of(const char *path)
{
    AUTO_FREE char *copy = must_strdup(path);
    return realpath(dirname(copy), NULL);
}

static bool is_inside(const char *path, const char *folder)
{
    return starts_with(path, folder) && (path[strlen(folder)] == '/' || ends_with(folder, "/"));
}

/* `path` is that of the chain's last file, and becomes the backing file's. */
static bool add_backing_file(struct qcow2_chain *chain, const char *home, const char *name, char **path,
                             struct error *err)
{
    AUTO_FREE char *folder = folder_of(*path);
    AUTO_FREE char *joined = *name == '/' ? must_strdup(name) : must_asprintf("%s/%s", folder ?: home, name);
    struct stat status;
    free(*path);
    if (!(*path = realpath(joined, NULL)))
        return error_errno(err, "its backing file %s cannot be found", name);
    if (!is_inside(*path, home))
        return error_set(err, "its backing file %s is outside its folder", name);
    if (chain->files.count == MAX_FILES)
        return error_set(err, "it has more than %d backing files", MAX_FILES - 1);
    if (stat(*path, &status) != 0 || !S_ISREG(status.st_mode))
        return error_set(err, "its backing file %s is no regular file", name);
    const int fd = open(*path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK);
    if (fd >= 0)
        VEC_PUSH(&chain->files, fd);
    return fd >= 0 || error_errno(err, "its backing file %s cannot be opened", name);
}

static bool is_raw(int fd, const struct lower_image *backing)
{
    char magic[sizeof QCOW2_MAGIC] = "";
    read_at(fd, 0, magic, sizeof magic - 1);
    return *backing->format ? streq(backing->format, "raw") : !streq(magic, QCOW2_MAGIC);
}

bool qcow2_chain_open(struct qcow2_chain *chain, const char *path, int fd, struct error *err)
{
    AUTO_FREE char *last = realpath(path, NULL);
    AUTO_FREE char *home = folder_of(last ?: path);
    *chain = (struct qcow2_chain){0};
    last = last ?: must_strdup(path);
    if (!home || (fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return error_errno(err, "it cannot be opened");
    VEC_PUSH(&chain->files, fd);
    while (!chain->ends_raw) {
        struct lower_image backing;
        if (!read_header(VEC_LAST(&chain->files), &backing, err))
            return chain->files.count > 1 ? error_prefix(err, "its backing file %s", basename(last)) : false;
        if (!*backing.name)
            break;
        if (!add_backing_file(chain, home, backing.name, &last, err))
            return false;
        chain->ends_raw = is_raw(VEC_LAST(&chain->files), &backing);
    }
    return true;
}

void qcow2_chain_close(struct qcow2_chain *chain)
{
    VEC_FOREACH (fd, &chain->files)
        close(*fd);
    VEC_FREE(&chain->files);
}
