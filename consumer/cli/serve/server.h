/* --serve: each client's request is carried out on a thread and a handle of its own. Failures are said here. */
#pragma once

#include <stdbool.h>
#include <vdtrace.h>

/* The first comes before the boot, the second after it, and the third once the process is confined. */
struct server *server_prepare(dtrace_hdl_t *host, const char *path);
bool server_listen(struct server *server);
bool server_start(struct server *server);
/* Ends the host's tracing, and returns when every client has had its status. It takes NULL too. */
void server_stop(struct server *server);
