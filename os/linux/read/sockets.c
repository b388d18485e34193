#include "os/linux/read/sockets.h"

#include <arpa/inet.h>
#include <linux/magic.h>
#include <sys/un.h>

/* A search for a socket's holder reads so many descriptors in all, and a process counts for some more. */
#define MAX_DESCRIPTORS (INT64_C(1) << 22)
#define COST_OF_PROCESS 128

static void put_endpoint(int family, const void *address, uint16_t port, struct text *out)
{
    char name[INET6_ADDRSTRLEN];
    text_printf(out, family == AF_INET ? "%s:%u" : "[%s]:%u", inet_ntop(family, address, name, sizeof name),
                ntohs(port));
}

/* An abstract name starts with a zero, which is shown as by ss(8). */
static void put_unix_name(const char *name, size_t size, struct text *out)
{
    const bool is_abstract = size && !*name;
    text_puts(out, is_abstract ? "@" : "");
    linux_put_printable(out, name + is_abstract, strnlen(name + is_abstract, size - is_abstract));
}

bool linux_put_socket_address(struct span bytes, struct text *out)
{
    union {
        struct sockaddr_in four;
        struct sockaddr_in6 six;
        struct sockaddr_un local;
    } address = {0};
    const size_t size = MIN(bytes.size, sizeof address.local);
    memcpy(&address, bytes.data, size);
    switch (size < sizeof(sa_family_t) ? AF_UNSPEC : address.local.sun_family) {
    case AF_INET: put_endpoint(AF_INET, &address.four.sin_addr, address.four.sin_port, out); return true;
    case AF_INET6: put_endpoint(AF_INET6, &address.six.sin6_addr, address.six.sin6_port, out); return true;
    case AF_UNIX: put_unix_name(address.local.sun_path, size - sizeof(sa_family_t), out); return true;
    default: return false;
    }
}

static void put_end(struct guest_view *view, uint64_t socket, int family, enum linux_fact member, uint16_t port,
                    struct text *out)
{
    struct in6_addr address = {0};
    view_read(view, socket + linux_offset(view->guest, member), &address, sizeof address);
    put_endpoint(family, &address, port, out);
}

static void describe_internet(struct guest_view *view, uint64_t socket, int family, struct text *out)
{
    const uint64_t protocol = linux_get(view, socket, LINUX_SOCK_PROTOCOL);
    const uint16_t remote_port = linux_get(view, socket, LINUX_SOCK_REMOTE_PORT);
    text_puts(out, protocol == IPPROTO_TCP ? " TCP " : protocol == IPPROTO_UDP ? " UDP " : " IP ");
    put_end(view, socket, family, family == AF_INET ? LINUX_SOCK_LOCAL : LINUX_SOCK_LOCAL6,
            linux_get(view, socket, LINUX_SOCK_LOCAL_PORT), out);
    if (!remote_port)
        return;
    text_puts(out, "->");
    put_end(view, socket, family, family == AF_INET ? LINUX_SOCK_REMOTE : LINUX_SOCK_REMOTE6, remote_port, out);
}

static bool put_unix_end(struct guest_view *view, uint64_t socket, const char *prefix, struct text *out)
{
    const uint64_t address = linux_get(view, socket, LINUX_UNIX_ADDRESS);
    uint8_t bytes[sizeof(struct sockaddr_un)];
    const size_t size = MIN(linux_get(view, address, LINUX_UNIX_NAME_SIZE), sizeof bytes);
    if (!size || view_read(view, address + linux_offset(view->guest, LINUX_UNIX_NAME), bytes, size) != size)
        return false;
    text_puts(out, prefix);
    return linux_put_socket_address((struct span){bytes, size}, out);
}

void linux_describe_socket(struct guest_view *view, uint64_t file, struct text *out)
{
    if (!linux_supports(view->guest, LINUX_SOCKETS) ||
        linux_get(view, linux_get(view, linux_get(view, file, LINUX_FILE_INODE), LINUX_INODE_SUPER),
                  LINUX_SUPER_MAGIC) != SOCKFS_MAGIC)
        return;
    const uint64_t socket = linux_get(view, linux_get(view, file, LINUX_FILE_DATA), LINUX_SOCKET_INNER);
    const int family = (int)linux_get(view, socket, LINUX_SOCK_FAMILY);
    if (family == AF_INET || family == AF_INET6)
        describe_internet(view, socket, family, out);
    if (family != AF_UNIX || !linux_has(view->guest, LINUX_UNIX_ADDRESS))
        return;
    const bool is_named = put_unix_end(view, socket, " UNIX ", out);
    put_unix_end(view, linux_get(view, socket, LINUX_UNIX_PEER), is_named ? "->" : " UNIX ->", out);
}

/* ---- Holders ---- */

static bool holds(struct guest_view *view, uint64_t task, uint64_t file, int64_t *allowance)
{
    const uint64_t table = linux_get(view, linux_get(view, task, LINUX_TASK_FILES), LINUX_FILES_TABLE);
    const uint64_t count = MIN(linux_get(view, table, LINUX_FDTABLE_SIZE), (uint64_t)*allowance);
    const uint64_t first = linux_get(view, table, LINUX_FDTABLE_FILES);
    uint64_t files[64];
    *allowance -= (int64_t)count + COST_OF_PROCESS;
    for (uint64_t done = 0, got; done < count; done += got) {
        got = view_read(view, first + done * sizeof file, files, MIN(count - done, ARRAY_LEN(files)) * sizeof file) /
              sizeof file;
        for (uint64_t i = 0; i < got; i++)
            if (files[i] == file)
                return true;
        if (!got)
            break;
    }
    return false;
}

uint32_t linux_socket_holder(struct guest_view *view, uint64_t socket)
{
    const uint64_t file = linux_get(view, linux_get(view, socket, LINUX_SOCK_OUTER), LINUX_SOCKET_FILE);
    uint64_t task = linux_current(view);
    int64_t allowance = MAX_DESCRIPTORS;
    if (!file || holds(view, task, file, &allowance))
        return file ? linux_get(view, task, LINUX_TASK_TGID) : 0;
    task = 0;
    while (allowance > 0 && (task = linux_next_process(view, task)))
        if (holds(view, task, file, &allowance))
            return linux_get(view, task, LINUX_TASK_TGID);
    return 0;
}
