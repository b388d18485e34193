#include "consumer/cli/serve/server.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/thread.h"
#include "consumer/cli/modes.h"
#include "consumer/cli/say.h"
#include "consumer/cli/serve/socket.h"
#include "consumer/cli/serve/wire.h"
#include "consumer/cli/watchdog.h"

#define MAX_CLIENTS 64
#define REQUEST_PATIENCE_MS 10000
#define ACCEPT_PAUSE_MS 100

struct server {
    dtrace_hdl_t *host;
    struct served_socket socket;
    int end; /* an eventfd that is ready once the server ends */
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* guards the count */
    pthread_cond_t client_left;
    uint32_t client_count;
};

struct client {
    struct server *server;
    bool has_room;
    int socket;
    int descriptors[WIRE_DESCRIPTOR_COUNT];
    dtrace_hdl_t *dtp;
    struct cli_request request;
    atomic_bool is_done;
};

/* ---- A client's request ---- */

static bool await_bytes(const struct client *client)
{
    struct pollfd watched[] = {{client->socket, .events = POLLIN}, {client->server->end, .events = POLLIN}};
    return poll(watched, ARRAY_LEN(watched), REQUEST_PATIENCE_MS) > 0 && watched[0].revents;
}

static bool receive_header(struct client *client, struct wire_header *header)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof client->descriptors)];
    struct msghdr message = {.msg_iov = &(struct iovec){header, sizeof *header},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    const ssize_t size = await_bytes(client) ? recvmsg(client->socket, &message, MSG_CMSG_CLOEXEC) : -1;
    const struct cmsghdr *const rights = size > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS)
        memcpy(client->descriptors, CMSG_DATA(rights), MIN(rights->cmsg_len - CMSG_LEN(0), sizeof client->descriptors));
    return size == sizeof *header && client->descriptors[WIRE_DESCRIPTOR_COUNT - 1] >= 0;
}

static bool receive_request(struct client *client, const struct wire_header *header)
{
    AUTO_TEXT struct text bytes = {0};
    char chunk[16 * KIB];
    if (strncmp(header->release, WIRE_RELEASE, sizeof header->release) != 0)
        return complain("the server is %s, and this client is another release", WIRE_RELEASE);
    if (header->size > WIRE_MAX_REQUEST)
        return complain("the scripts are over %d MiB in all", (int)(WIRE_MAX_REQUEST / MIB));
    if (!client->has_room)
        return complain("the server has %d clients already", MAX_CLIENTS);
    for (ssize_t size; bytes.length < header->size; text_append(&bytes, chunk, size))
        if (!await_bytes(client) ||
            (size = read(client->socket, chunk, MIN(sizeof chunk, header->size - bytes.length))) <= 0)
            return complain("the request has been cut short");
    return wire_decode((struct span){(const uint8_t *)bytes.data, bytes.length}, &client->request) ||
           complain("the server does not understand the request");
}

/* ---- A client's run ---- */

/* Passes on the client's signals and its death, and the server's end. */
static void *mind_client(void *argument)
{
    struct client *const client = argument;
    struct pollfd watched[] = {{client->socket, .events = POLLIN}, {client->server->end, .events = POLLIN}};
    for (bool is_there = true; is_there;) {
        uint8_t signal;
        poll(watched, ARRAY_LEN(watched), -1);
        is_there = !watched[0].revents || read(client->socket, &signal, sizeof signal) > 0;
        if (client->is_done)
            break;
        if (!is_there)
            watchdog_drop_outputs(client->request.watchdog);
        watchdog_note_signal(client->request.watchdog);
        if (watched[0].revents)
            vdtrace_interrupt(client->dtp);
        watched[1].fd = watched[1].revents ? -1 : watched[1].fd;
    }
    return NULL;
}

static int carry_out(struct client *client)
{
    const int *const descriptors = client->descriptors;
    struct cli_request *const request = &client->request;
    pthread_t minder;
    int status = STATUS_ERROR;
    vdtrace_set_streams(client->dtp, descriptors[WIRE_STDIN], descriptors[WIRE_STDOUT], descriptors[WIRE_STDERR]);
    request->watchdog = watchdog_start(descriptors[WIRE_STDOUT], descriptors[WIRE_STDERR], true);
    if (thread_start(&minder, mind_client, client) ||
        complain("the server cannot start a thread: %s", strerror(errno))) {
        status = watchdog_judge(request->watchdog, cli_carry_out(client->dtp, request));
        client->is_done = true;
        shutdown(client->socket, SHUT_RD);
        pthread_join(minder, NULL);
    }
    watchdog_stop(request->watchdog);
    return status;
}

/* The stream takes the descriptor over. */
static FILE *open_stream(const struct client *client, enum wire_descriptor which)
{
    FILE *const stream = fdopen(client->descriptors[which], "w");
    if (stream && which == WIRE_STDERR)
        setvbuf(stream, NULL, _IONBF, 0);
    return stream;
}

static int serve_request(struct client *client, const struct wire_header *header)
{
    int error;
    if (!receive_request(client, header))
        return STATUS_ERROR;
    if (!(client->dtp = vdtrace_open_beside(client->server->host, &error))) {
        say("%s", error == ESRCH ? "the server has ended" : dtrace_errmsg(NULL, error));
        return STATUS_ERROR;
    }
    const int status = carry_out(client);
    dtrace_close(client->dtp);
    return status;
}

static void count_client(struct server *server, int change, bool *has_room)
{
    pthread_mutex_lock(&server->lock);
    server->client_count += change;
    *has_room = server->client_count <= MAX_CLIENTS;
    pthread_cond_signal(&server->client_left);
    pthread_mutex_unlock(&server->lock);
}

/* The status comes last, so a client that has it knows that its probes are gone and its outputs closed. */
static void *serve_client(void *argument)
{
    struct client *const client = argument;
    struct server *const server = client->server;
    struct wire_header header;
    FILE *streams[WIRE_DESCRIPTOR_COUNT] = {0};
    uint8_t status = STATUS_ERROR;
    if (receive_header(client, &header) && (streams[WIRE_STDERR] = open_stream(client, WIRE_STDERR)) &&
        (client->request.client_out = streams[WIRE_RECORDS] = open_stream(client, WIRE_RECORDS))) {
        say_to(streams[WIRE_STDERR]);
        status = (uint8_t)serve_request(client, &header);
    }
    for (int i = 0; i < WIRE_DESCRIPTOR_COUNT; i++) {
        if (streams[i])
            fclose(streams[i]);
        else if (client->descriptors[i] >= 0)
            close(client->descriptors[i]);
    }
    send(client->socket, &status, sizeof status, MSG_DONTWAIT);
    close(client->socket);
    request_free(&client->request);
    free(client);
    count_client(server, -1, &(bool){0});
    return NULL;
}

/* ---- The server ---- */

static void take_client(struct server *server, int socket)
{
    struct client *const client = must_malloc(sizeof *client);
    pthread_t thread;
    *client = (struct client){server, .socket = socket, .descriptors = {-1, -1, -1, -1}};
    count_client(server, 1, &client->has_room);
    if (wire_peer_is_own(socket) && thread_start(&thread, serve_client, client)) {
        pthread_detach(thread);
        return;
    }
    count_client(server, -1, &client->has_room);
    close(socket);
    free(client);
}

static void *accept_clients(void *argument)
{
    struct server *const server = argument;
    struct pollfd watched[] = {{server->end, .events = POLLIN}, {server->socket.listener, .events = POLLIN}};
    while (poll(watched, ARRAY_LEN(watched), -1) < 0 || !watched[0].revents) {
        const int socket = accept4(server->socket.listener, NULL, NULL, SOCK_CLOEXEC);
        if (socket >= 0)
            take_client(server, socket);
        else
            poll(watched, 1, ACCEPT_PAUSE_MS); /* for a descriptor to come free */
    }
    return NULL;
}

struct server *server_prepare(dtrace_hdl_t *host, const char *path)
{
    struct server *const server = must_malloc(sizeof *server);
    struct error err;
    *server = (struct server){host, .lock = PTHREAD_MUTEX_INITIALIZER, .client_left = PTHREAD_COND_INITIALIZER};
    if (!served_socket_prepare(&server->socket, path, &err)) {
        say("cannot serve on %s: %s", path, err.message);
        free(server);
        return NULL;
    }
    server->end = eventfd(0, EFD_CLOEXEC);
    return server;
}

bool server_listen(struct server *server)
{
    struct error err;
    return served_socket_listen(&server->socket, &err) ||
           complain("cannot serve on %s: %s", server->socket.address.sun_path, err.message);
}

bool server_start(struct server *server)
{
    const char *const path = server->socket.address.sun_path;
    if (!(server->has_thread = server->end >= 0 && thread_start(&server->thread, accept_clients, server)))
        return complain("cannot serve on %s: %s", path, strerror(errno));
    if (!option_on(server->host, "quiet"))
        say("the guest is ready for --attach %s", path);
    return true;
}

void server_stop(struct server *server)
{
    if (!server)
        return;
    eventfd_write(server->end, 1);
    if (server->has_thread) {
        dtrace_stop(server->host);
        pthread_join(server->thread, NULL);
    }
    served_socket_close(&server->socket);
    pthread_mutex_lock(&server->lock);
    while (server->client_count)
        pthread_cond_wait(&server->client_left, &server->lock);
    pthread_mutex_unlock(&server->lock);
    close(server->end);
    free(server);
}
