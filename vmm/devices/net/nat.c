#include "vmm/devices/net/nat.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <slirp/libslirp.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/vec.h"
#include "vmm/devices/net/addresses.h"
#include "vmm/devices/net/fragments.h"

/* Newer versions have another name for slirp_pollfds_fill, which differs only on Windows. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* Frames for the guest beyond this many are lost, as at a switch. The host's sockets are left unread well before. */
#define QUEUE_SIZE 4096
#define BUSY_QUEUE_SIZE (QUEUE_SIZE / 4)
#define BUSY_WAIT_MS 1
#define LONGEST_WAIT_MS 1000

struct queued_frame {
    size_t size;
    uint8_t bytes[ETH_FRAME_LEN];
};

struct nat {
    const struct vm_network *config;
    void (*arrived)(void *context);
    void *context;
    pthread_t thread;
    bool has_thread;
    int bell;
    int last_descriptor; /* that the guest may use up */
    VEC(struct pollfd) watched;

    pthread_mutex_t lock; /* guards the members below */
    Slirp *slirp;
    enum net_reach reach;
    bool is_ending;
    struct fragments fragments;
    size_t first, count;
    struct queued_frame queue[QUEUE_SIZE];
};

/* ---- What libslirp calls ---- */

static ssize_t queue_frame(const void *data, size_t size, void *context)
{
    struct nat *const nat = context;
    if (size <= ETH_FRAME_LEN && nat->count < QUEUE_SIZE) {
        struct queued_frame *const frame = &nat->queue[(nat->first + nat->count++) % QUEUE_SIZE];
        frame->size = size;
        memcpy(frame->bytes, data, size);
    }
    return (ssize_t)size;
}

static int64_t read_clock(__attribute__((unused)) void *context)
{
    return (int64_t)host_time_ns();
}

static void ignore_complaint(__attribute__((unused)) const char *message, __attribute__((unused)) void *context)
{
}

static void ignore_descriptor(__attribute__((unused)) int fd, __attribute__((unused)) void *context)
{
}

static void ring(void *context)
{
    const struct nat *const nat = context;
    eventfd_write(nat->bell, 1);
}

static const struct {
    int slirp;
    short poll;
} event_bits[] = {{SLIRP_POLL_IN, POLLIN},
                  {SLIRP_POLL_OUT, POLLOUT},
                  {SLIRP_POLL_PRI, POLLPRI},
                  {SLIRP_POLL_ERR, POLLERR},
                  {SLIRP_POLL_HUP, POLLHUP}};

static int watch(int fd, int events, void *context)
{
    struct nat *const nat = context;
    int wanted = 0;
    for (size_t i = 0; i < ARRAY_LEN(event_bits); i++)
        wanted |= events & event_bits[i].slirp ? event_bits[i].poll : 0;
    VEC_PUSH(&nat->watched, (struct pollfd){.fd = fd, .events = (short)wanted});
    return (int)nat->watched.count - 1;
}

/* The event may be stale, since a send takes a socket's pending error away. libslirp leaves its UDP sockets blocking.
 */
static int events_of(int index, void *context)
{
    const struct nat *const nat = context;
    int events = 0;
    if (nat->watched.items[index].revents)
        fcntl(nat->watched.items[index].fd, F_SETFL, O_NONBLOCK);
    for (size_t i = 0; i < ARRAY_LEN(event_bits); i++)
        events |= nat->watched.items[index].revents & event_bits[i].poll ? event_bits[i].slirp : 0;
    return events;
}

/* ---- The thread ---- */

static void *serve_sockets(void *argument)
{
    struct nat *const nat = argument;
    pthread_mutex_lock(&nat->lock);
    while (!nat->is_ending) {
        const bool is_busy = nat->count >= BUSY_QUEUE_SIZE, looks = nat->reach > REACH_NOTHING && !is_busy;
        uint32_t timeout = is_busy ? BUSY_WAIT_MS : LONGEST_WAIT_MS;
        eventfd_t rings;
        nat->watched.count = 0;
        watch(nat->bell, SLIRP_POLL_IN, nat);
        if (looks)
            slirp_pollfds_fill(nat->slirp, &timeout, watch, nat);
        pthread_mutex_unlock(&nat->lock);
        const int ready = poll(nat->watched.items, nat->watched.count, (int)timeout);
        if (nat->watched.items[0].revents)
            eventfd_read(nat->bell, &rings);
        pthread_mutex_lock(&nat->lock);
        const size_t before = nat->count;
        if (looks)
            slirp_pollfds_poll(nat->slirp, ready < 0, events_of, nat);
        if (nat->count > before)
            nat->arrived(nat->context);
    }
    pthread_mutex_unlock(&nat->lock);
    return NULL;
}

/* ---- Frames ---- */

void nat_open(struct nat *nat)
{
    pthread_mutex_lock(&nat->lock);
    nat->reach = nat->config->reaches_out ? REACH_OUTSIDE : REACH_FORWARDS;
    pthread_mutex_unlock(&nat->lock);
    ring(nat);
}

static bool has_spare_descriptor(const struct nat *nat)
{
    const int lowest = fcntl(nat->bell, F_DUPFD_CLOEXEC, 0);
    return lowest >= 0 && close(lowest) == 0 && lowest <= nat->last_descriptor;
}

void nat_send(struct nat *nat, struct span frame)
{
    uint8_t refusal[ETH_FRAME_LEN];
    pthread_mutex_lock(&nat->lock);
    frame = fragments_join(&nat->fragments, frame);
    const enum frame_verdict verdict = filter_judge(frame, nat->reach);
    if (verdict == FRAME_PASSES || (verdict == FRAME_MAY_OPEN_SOCKET && has_spare_descriptor(nat)))
        slirp_input(nat->slirp, frame.data, (int)frame.size);
    else if (verdict == FRAME_IS_REFUSED)
        queue_frame(refusal, filter_refusal(frame, refusal), nat);
    pthread_mutex_unlock(&nat->lock);
}

void nat_flush(struct nat *nat)
{
    ring(nat);
}

ptrdiff_t nat_receive(struct nat *nat, uint8_t frame[ETH_FRAME_LEN])
{
    ptrdiff_t size = -1;
    pthread_mutex_lock(&nat->lock);
    if (nat->count) {
        size = (ptrdiff_t)nat->queue[nat->first].size;
        memcpy(frame, nat->queue[nat->first].bytes, size);
        nat->first = --nat->count ? (nat->first + 1) % QUEUE_SIZE : 0;
    }
    pthread_mutex_unlock(&nat->lock);
    return size;
}

/* ---- Set-up ---- */

/* libslirp leaves room for only one connection to wait at a port. */
static bool listen_on_ports(struct nat *nat, struct error *err)
{
    for (size_t i = 0; i < nat->config->forward_count; i++) {
        const struct vm_forward *const forward = &nat->config->forwards[i];
        if (slirp_add_hostfwd(nat->slirp, false, (struct in_addr){htonl(INADDR_LOOPBACK)}, forward->host_port,
                              (struct in_addr){htonl(NET_GUEST)}, forward->guest_port) != 0)
            return error_errno(err, "--forward cannot listen on port %u", forward->host_port);
    }
    slirp_pollfds_fill(nat->slirp, &(uint32_t){0}, watch, nat);
    VEC_FOREACH (listener, &nat->watched)
        listen(listener->fd, SOMAXCONN);
    return true;
}

static bool start(struct nat *nat, struct error *err)
{
    static const SlirpCb callbacks = {
        .send_packet = queue_frame,
        .guest_error = ignore_complaint,
        .clock_get_ns = read_clock,
        .register_poll_fd = ignore_descriptor,
        .unregister_poll_fd = ignore_descriptor,
        .notify = ring,
    };
    const SlirpConfig config = {
        .version = 1,
        .in_enabled = true,
        .vnetwork = {htonl(NET_SUBNET)},
        .vnetmask = {htonl(NET_MASK)},
        .vhost = {htonl(NET_GATEWAY)},
        .vdhcp_start = {htonl(NET_GUEST)},
        .vnameserver = {htonl(NET_RESOLVER)},
        .disable_host_loopback = true,
    };
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    nat->last_descriptor = (int)(MIN(limit.rlim_cur, INT32_MAX) / 4 * 3);
    if (nat->bell < 0 || !(nat->slirp = slirp_new(&config, &callbacks, nat)))
        return error_errno(err, "cannot set the network up");
    return listen_on_ports(nat, err) && ((nat->has_thread = thread_start(&nat->thread, serve_sockets, nat)) ||
                                         error_errno(err, "cannot start the network's thread"));
}

struct nat *nat_create(const struct vm_network *config, void (*arrived)(void *context), void *context,
                       struct error *err)
{
    struct nat *const nat = must_calloc(1, sizeof *nat);
    nat->config = config;
    nat->arrived = arrived;
    nat->context = context;
    nat->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&nat->lock, NULL);
    if (start(nat, err))
        return nat;
    nat_destroy(nat);
    return NULL;
}

void nat_destroy(struct nat *nat)
{
    if (!nat)
        return;
    pthread_mutex_lock(&nat->lock);
    nat->is_ending = true;
    pthread_mutex_unlock(&nat->lock);
    ring(nat);
    if (nat->has_thread)
        pthread_join(nat->thread, NULL);
    if (nat->slirp)
        slirp_cleanup(nat->slirp);
    close(nat->bell);
    VEC_FREE(&nat->watched);
    free(nat);
}
