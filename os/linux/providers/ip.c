/* IP's packets and UDP's datagrams, before they are fragmented on the way out. */
#include "os/linux/providers/packets.h"

#define ROUTE_FLAGS UINT64_C(1)

static void fire_packet(struct probe *probe, struct firing *firing, uint64_t buffer, uint64_t socket, uint64_t device)
{
    struct ip_packet packet;
    packet_read(&firing->view, buffer, &packet);
    PROBE_FIRE(probe, firing, buffer, socket, buffer, device, packet.version == 4 ? packet.network : 0,
               packet.version == 6 ? packet.network : 0);
}

TRAP(on_packet_sent)
{
    const uint64_t buffer = trap_argument(firing, OUTPUT_PACKET);
    const uint64_t route = linux_get(&firing->view, buffer, LINUX_SKB_ROUTE) & ~ROUTE_FLAGS;
    fire_packet(context, firing, buffer, packet_sender(firing), linux_get(&firing->view, route, LINUX_ROUTE_DEVICE));
}

TRAP(on_packet_received)
{
    const uint64_t buffer = trap_argument(firing, 0);
    if (packet_is_for_host(&firing->view, buffer, true))
        fire_packet(context, firing, buffer, 0, linux_get(&firing->view, buffer, LINUX_SKB_DEVICE));
}

TRAP(on_datagram_sent)
{
    const uint64_t buffer = trap_argument(firing, OUTPUT_PACKET), socket = packet_sender(firing);
    struct ip_packet packet;
    if (packet_is_own(&firing->view, buffer) && packet_read(&firing->view, buffer, &packet) &&
        packet.protocol == IPPROTO_UDP)
        PROBE_FIRE(context, firing, buffer, socket, buffer, socket_of(&firing->view, socket, IPPROTO_UDP),
                   packet.transport);
}

TRAP(on_datagram_received)
{
    const uint64_t socket = trap_argument(firing, 0), buffer = trap_argument(firing, 1);
    struct ip_packet packet;
    if (packet_read(&firing->view, buffer, &packet) && packet.protocol == IPPROTO_UDP)
        PROBE_FIRE(context, firing, buffer, socket, buffer, socket, packet.transport);
}

/* clang-format off */
#define IP_ARGS {ARG_PACKET, ARG_CONNECTION, ARG_IP, {"struct net_device *", "ifinfo_t *"}, \
                 {"struct iphdr *", "ipv4info_t *"}, {"struct ipv6hdr *", "ipv6info_t *"}}
#define UDP_ARGS {ARG_PACKET, ARG_CONNECTION, ARG_IP, {"struct sock *", "udpsinfo_t *"}, {"struct udphdr *", "udpinfo_t *"}}

const struct stable_probe ip_probes[] = {
    {"send", IP_ARGS, .hooks = {AT_OUTPUT(on_packet_sent)}, PACKET_NEEDS},
    {"receive", IP_ARGS, .hooks = {AT(FN_IP_INPUT, on_packet_received), AT(FN_IP6_INPUT, on_packet_received)}, PACKET_NEEDS,
        .needs = {LINUX_FN_IP_INPUT}},
    {0},
};

const struct stable_probe udp_probes[] = {
    {"send", UDP_ARGS, .hooks = {AT_OUTPUT(on_datagram_sent)}, PACKET_NEEDS},
    {"receive", UDP_ARGS, .hooks = {AT(FN_UDP_QUEUE, on_datagram_received)}, PACKET_NEEDS},
    {0},
};
/* clang-format on */
