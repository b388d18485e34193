/* The packets that the network's providers see, read from a struct sk_buff, and the hooks that they share. */
#pragma once

#include <netinet/in.h>

#include "os/linux/providers/stable.h"

/* Linux's numbers. A request and a socket in TIME_WAIT have only the members that all sockets start with. */
enum socket_state {
    STATE_ESTABLISHED = 1,
    STATE_SYN_SENT = 2,
    STATE_SYN_RECEIVED = 3,
    STATE_TIME_WAIT = 6,
    STATE_REQUEST = 12,
};

struct ip_packet {
    uint64_t buffer;
    uint64_t network, transport; /* the addresses of its headers */
    uint8_t version, protocol;   /* the second is 0 for a fragment after the first */
    uint32_t transport_size;
};

/* The fields of a TCP header, in the host's byte order. */
struct tcp_segment {
    struct ip_packet packet;
    uint32_t sequence, acknowledged, header_size, data_size;
    uint8_t flags;
};

/* Each is false unless the packet is of that kind. */
bool packet_read(struct guest_view *view, uint64_t buffer, struct ip_packet *packet);
bool packet_read_segment(struct guest_view *view, uint64_t buffer, struct tcp_segment *segment);
/* Whether its frame was addressed to this machine alone, or with `or_group` to a group of machines. */
bool packet_is_for_host(struct guest_view *view, uint64_t buffer, bool or_group);
/* At IP's output: whether it was made here, and is not being forwarded. */
bool packet_is_own(struct guest_view *view, uint64_t buffer);
/* At IP's output: the socket that sends it, or 0. */
uint64_t packet_sender(struct firing *firing);

bool socket_is_whole(struct guest_view *view, uint64_t socket);
/* The socket if it is one of that protocol, and else 0. */
uint64_t socket_of(struct guest_view *view, uint64_t socket, uint8_t protocol);

/* The hooks at IP's output have the packet as this argument. */
#define OUTPUT_PACKET 2

/* clang-format off */
#define AT_OUTPUT(...) AT(FN_IP_OUTPUT, __VA_ARGS__), AT(FN_IP6_OUTPUT, __VA_ARGS__)
#define ARG_PACKET {"struct sk_buff *", "pktinfo_t *"}
#define ARG_CONNECTION {"struct sock *", "csinfo_t *"}
#define ARG_IP {"struct sk_buff *", "ipinfo_t *"}
#define PACKET_NEEDS .feature = LINUX_PACKETS
/* clang-format on */
