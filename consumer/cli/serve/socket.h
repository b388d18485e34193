/* The socket of --serve. A confined server can remove no file, so a small process waits to remove this one for it. */
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"

struct served_socket {
    struct sockaddr_un address;
    int listener; /* -1 until it listens */
    int to_remover;
    pid_t remover;
};

/* Before the boot: fails if the path is in use, removes a socket that a dead server has left, and starts that process.
 */
bool served_socket_prepare(struct served_socket *served, const char *path, struct error *err);
bool served_socket_listen(struct served_socket *served, struct error *err);
/* Returns once the socket is gone. It goes too if this process is killed. */
void served_socket_close(struct served_socket *served);
