/*
 * Known traffic on the loopback device, for IPv4 and then IPv6: a transfer by TCP that loses some segments, a
 * connection that is refused, and datagrams to an open and to a closed port.
 */
#include <linux/filter.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPEN_PORT 4000
#define CLOSED_PORT 4001
#define CHUNKS 30
#define DATAGRAMS 5

static char chunk[10000];

static void require(bool holds)
{
    if (!holds)
        exit(EXIT_FAILURE);
}

static int socket_at(sa_family_t family, int type, uint16_t port, bool connects)
{
    const struct sockaddr_in four = {AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const struct sockaddr_in6 six = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    const struct sockaddr *const address = family == AF_INET ? (const void *)&four : (const void *)&six;
    const socklen_t size = family == AF_INET ? sizeof four : sizeof six;
    const int fd = socket(family, type, 0);
    return (connects ? connect(fd, address, size) : bind(fd, address, size)) == 0 ? fd : -1;
}

static void lose_segments(int fd)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_RANDOM),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 7, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, 0),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
    };
    const struct sock_fprog program = {sizeof code / sizeof *code, code};
    require(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0);
}

static void transfer(sa_family_t family)
{
    const int listener = socket_at(family, SOCK_STREAM, OPEN_PORT, false);
    require(listen(listener, 1) == 0);
    const int sender = socket_at(family, SOCK_STREAM, OPEN_PORT, true), receiver = accept(listener, NULL, NULL);
    lose_segments(receiver);
    for (int i = 0; i < CHUNKS; i++)
        require(send(sender, chunk, sizeof chunk, 0) == sizeof chunk &&
                recv(receiver, chunk, sizeof chunk, MSG_WAITALL) == sizeof chunk);
    require(setsockopt(receiver, SOL_SOCKET, SO_DETACH_FILTER, &(int){0}, sizeof(int)) == 0);
    close(sender);
    close(receiver);
    close(listener);
    require(socket_at(family, SOCK_STREAM, CLOSED_PORT, true) < 0);
}

static void send_datagrams(sa_family_t family)
{
    const int receiver = socket_at(family, SOCK_DGRAM, OPEN_PORT, false);
    const int sender = socket_at(family, SOCK_DGRAM, OPEN_PORT, true);
    for (int i = 0; i < DATAGRAMS; i++)
        require(send(sender, chunk, 100, 0) == 100 && recv(receiver, chunk, sizeof chunk, 0) == 100);
    send(socket_at(family, SOCK_DGRAM, CLOSED_PORT, true), chunk, 100, 0);
    close(receiver);
}

int main(void)
{
    transfer(AF_INET);
    send_datagrams(AF_INET);
    transfer(AF_INET6);
    send_datagrams(AF_INET6);
    return 0;
}
