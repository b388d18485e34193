#include "consumer/cli/serve/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "consumer/cli/serve/wire.h"

static bool make_room(const struct sockaddr_un *address, struct error *err)
{
    const char *const path = address->sun_path;
    AUTO_FREE char *const copy = must_strdup(path);
    AUTO_CLOSE const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct stat status;
    if (lstat(path, &status) != 0)
        return access(dirname(copy), W_OK | X_OK) == 0 || error_errno(err, "its folder cannot be written");
    if (!S_ISSOCK(status.st_mode))
        return error_set(err, "a file that is no socket is there");
    if (connect(fd, (const struct sockaddr *)address, sizeof *address) == 0 || errno != ECONNREFUSED)
        return error_set(err, "it is in use");
    return unlink(path) == 0 || error_errno(err, "the old socket cannot be removed");
}

/* It is told the socket's inode, so that it spares a later server's. */
__attribute__((noreturn)) static void remove_at_end(const char *path, int from_server)
{
    sigset_t all;
    ino_t inode;
    struct stat status;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    dup2(from_server, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    if (read(STDIN_FILENO, &inode, sizeof inode) == sizeof inode && read(STDIN_FILENO, &status, 1) == 0 &&
        lstat(path, &status) == 0 && status.st_ino == inode)
        unlink(path);
    _exit(0);
}

bool served_socket_prepare(struct served_socket *served, const char *path, struct error *err)
{
    int ends[2];
    *served = (struct served_socket){.listener = -1};
    if (!wire_address(path, &served->address, err) || !make_room(&served->address, err))
        return false;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(err, "cannot make a pipe");
    served->remover = fork();
    if (served->remover == 0)
        remove_at_end(path, ends[0]);
    served->to_remover = ends[1];
    close(ends[0]);
    return served->remover > 0 || error_errno(err, "cannot fork");
}

/* Linux gives the new file the mode of the descriptor. */
bool served_socket_listen(struct served_socket *served, struct error *err)
{
    struct stat status;
    const int fd = served->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return (fchmod(fd, S_IRUSR | S_IWUSR) == 0 &&
            bind(fd, (const struct sockaddr *)&served->address, sizeof served->address) == 0 &&
            listen(fd, SOMAXCONN) == 0 && lstat(served->address.sun_path, &status) == 0 &&
            file_write_all(served->to_remover, &status.st_ino, sizeof status.st_ino)) ||
           error_errno(err, "cannot listen");
}

void served_socket_close(struct served_socket *served)
{
    close(served->to_remover);
    TEMP_FAILURE_RETRY(waitpid(served->remover, NULL, 0));
    file_close_indirect(&served->listener);
}
