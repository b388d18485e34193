/* A qemu-nbd that serves one image to us alone, for reading. It ends when its connection does, however we end. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libnbd.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "vmm/devices/disk/qcow2.h"

/* The server finds its socket at this descriptor, as if systemd had started it, and the files after that. */
#define LISTENER_FD 3
#define SCRIPT "LISTEN_FDS=1 LISTEN_PID=$$ exec qemu-nbd --read-only --format=raw \"$0\""
#define NOT_FOUND_STATUS 127

#define LIBRARY_CALLS(X) X(nbd_create) X(nbd_connect_socket) X(nbd_get_size) X(nbd_pread) X(nbd_get_error) X(nbd_close)

struct qcow2_server {
    /* libnbd brings a TLS library, so linking it would slow the start of every run by a twentieth. */
#define X(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    LIBRARY_CALLS(X)
#undef X
    struct nbd_handle *connection;
    pid_t pid;
    int complaints; /* a file with its stderr */
};

static bool load_library(struct qcow2_server *server, struct error *err)
{
    void *const library = dlopen("libnbd.so.0", RTLD_NOW | RTLD_LOCAL);
    bool has_all = library;
#define X(name) has_all = has_all && (server->name = dlsym(library, #name));
    LIBRARY_CALLS(X)
#undef X
    return has_all || error_set(err, "that needs libnbd (Debian's libnbd0): %s", dlerror());
}

/* The socket has a name only for a moment, and in a folder that nobody else can enter. */
static bool connect_privately(int listener, int client)
{
    struct sockaddr_un address = {AF_UNIX, P_tmpdir "/vdtrace-XXXXXX"};
    const size_t length = strlen(address.sun_path);
    if (!mkdtemp(address.sun_path))
        return false;
    memcpy(address.sun_path + length, "/s", sizeof "/s");
    const bool connected = bind(listener, (const struct sockaddr *)&address, sizeof address) == 0 &&
                           listen(listener, 1) == 0 &&
                           connect(client, (const struct sockaddr *)&address, sizeof address) == 0;
    unlink(address.sun_path);
    address.sun_path[length] = '\0';
    rmdir(address.sun_path);
    return connected;
}

/* The server is told that the outermost layer is raw, so that it guesses no format. */
static char *describe(const struct qcow2_chain *chain)
{
    struct text name = {0};
    text_puts(&name, "json:{\"file\":");
    for (size_t i = 0; i < chain->files.count; i++)
        text_printf(&name,
                    "{\"driver\":\"%s\",\"file\":{\"driver\":\"file\",\"locking\":\"off\","
                    "\"filename\":\"/proc/self/fd/%zu\"}%s",
                    chain->ends_raw && i + 1 == chain->files.count ? "raw" : "qcow2", LISTENER_FD + 1 + i,
                    i + 1 < chain->files.count ? ",\"backing\":"
                    : chain->ends_raw          ? ""
                                               : ",\"backing\":null");
    text_repeat(&name, '}', chain->files.count + 1);
    return text_take(&name);
}

/* Each descriptor first moves out of the way of the others' places. A process group of its own spares it Ctrl-C. */
static int spawn(struct qcow2_server *server, const struct qcow2_chain *chain, int listener)
{
    AUTO_FREE char *name = describe(chain);
    const int count = (int)chain->files.count + 1;
    int spare = MAX(listener, LISTENER_FD + count) + 1;
    VEC_FOREACH (fd, &chain->files)
        spare = MAX(spare, *fd + 1);

    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, server->complaints, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, server->complaints, STDERR_FILENO);
    for (int i = 0; i < count; i++)
        posix_spawn_file_actions_adddup2(&actions, i ? chain->files.items[i - 1] : listener, spare + i);
    for (int i = 0; i < count; i++)
        posix_spawn_file_actions_adddup2(&actions, spare + i, LISTENER_FD + i);
    posix_spawn_file_actions_addclosefrom_np(&actions, LISTENER_FD + count);
    const int result = posix_spawn(&server->pid, "/bin/sh", &actions, &attributes,
                                   (char *[]){"sh", "-c", SCRIPT, name, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

/* It repeats the image's whole description before the cause. */
static bool explain_end(struct qcow2_server *server, struct error *err)
{
    char said[4 * KIB] = "";
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(server->pid, &status, 0));
    server->pid = 0;
    if (WIFEXITED(status) && WEXITSTATUS(status) == NOT_FOUND_STATUS)
        return error_set(err, "that needs qemu-nbd (Debian's qemu-utils)");
    const char *cause = pread(server->complaints, said, sizeof said - 1, 0) > 0 ? said : "qemu-nbd has ended";
    cause = strstr(cause, "}': ") ? strstr(cause, "}': ") + strlen("}': ") : cause;
    size_t length = 0;
    while (cause[length] >= ' ' && cause[length] <= '~')
        length++;
    return error_set(err, "%.*s", (int)length, cause);
}

static bool start(struct qcow2_server *server, const struct qcow2_chain *chain, struct error *err)
{
    const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    AUTO_CLOSE const int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int cause = connect_privately(listener, client) ? spawn(server, chain, listener) : errno;
    close(listener);
    errno = cause;
    if (cause || !(server->connection = server->nbd_create()))
        return error_errno(err, "qemu-nbd cannot be started");
    if (server->nbd_connect_socket(server->connection, fcntl(client, F_DUPFD_CLOEXEC, 0)) == 0)
        return true;
    shutdown(client, SHUT_RDWR);
    return explain_end(server, err);
}

struct qcow2_server *qcow2_server_start(const struct qcow2_chain *chain, uint64_t *size, struct error *err)
{
    struct qcow2_server *const server = must_calloc(1, sizeof *server);
    server->complaints = memfd_create("qemu-nbd", MFD_CLOEXEC);
    if (!load_library(server, err) || !start(server, chain, err)) {
        qcow2_server_stop(server);
        return NULL;
    }
    const int64_t measured = server->nbd_get_size(server->connection);
    *size = MAX(measured, 0);
    return server;
}

bool qcow2_server_read(struct qcow2_server *server, uint64_t offset, uint8_t *out, size_t size, struct error *err)
{
    return server->nbd_pread(server->connection, out, size, offset, 0) == 0 ||
           error_set(err, "%s", server->nbd_get_error());
}

void qcow2_server_stop(struct qcow2_server *server)
{
    if (!server)
        return;
    if (server->connection)
        server->nbd_close(server->connection);
    if (server->pid)
        TEMP_FAILURE_RETRY(waitpid(server->pid, NULL, 0));
    close(server->complaints);
    free(server);
}
