#include "os/linux/providers/packets.h"

#include <linux/if_packet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>

#define PACKET_TYPE_MASK 7
#define IPV6_VERSION 6
#define MAX_EXTENSION_HEADERS 8

/* A length of 0 in the header stands for more than fits there. */
static uint32_t whole_size(struct guest_view *view, const struct ip_packet *packet, uint32_t stated, uint32_t unstated)
{
    return stated ? stated + unstated
                  : linux_get(view, packet->buffer, LINUX_SKB_LENGTH) +
                        (linux_get(view, packet->buffer, LINUX_SKB_DATA) - packet->network);
}

static void skip_extensions(struct guest_view *view, struct ip_packet *packet)
{
    struct ip6_ext extension;
    for (int i = 0; i < MAX_EXTENSION_HEADERS &&
                    (packet->protocol == IPPROTO_HOPOPTS || packet->protocol == IPPROTO_ROUTING ||
                     packet->protocol == IPPROTO_DSTOPTS) &&
                    view_read(view, packet->transport, &extension, sizeof extension) == sizeof extension;
         i++) {
        packet->protocol = extension.ip6e_nxt;
        packet->transport += (extension.ip6e_len + 1) * sizeof(uint64_t);
    }
}

bool packet_read(struct guest_view *view, uint64_t buffer, struct ip_packet *packet)
{
    union {
        struct iphdr four;
        struct ip6_hdr six;
    } header;
    uint32_t size;
    *packet = (struct ip_packet){buffer, .network = linux_get(view, buffer, LINUX_SKB_HEAD) +
                                                    linux_get(view, buffer, LINUX_SKB_NETWORK)};
    if (view_read(view, packet->network, &header, sizeof header) != sizeof header)
        return false;
    packet->version = header.four.version;
    if (packet->version == IPVERSION) {
        packet->protocol = ntohs(header.four.frag_off) & IP_OFFMASK ? 0 : header.four.protocol;
        packet->transport = packet->network + header.four.ihl * sizeof(uint32_t);
        size = whole_size(view, packet, ntohs(header.four.tot_len), 0);
    } else {
        packet->protocol = header.six.ip6_nxt;
        packet->transport = packet->network + sizeof header.six;
        size = whole_size(view, packet, ntohs(header.six.ip6_plen), sizeof header.six);
        skip_extensions(view, packet);
    }
    packet->transport_size = size - MIN(size, packet->transport - packet->network);
    return packet->version == IPVERSION || packet->version == IPV6_VERSION;
}

bool packet_read_segment(struct guest_view *view, uint64_t buffer, struct tcp_segment *segment)
{
    struct ip_packet packet;
    struct tcphdr header;
    if (!packet_read(view, buffer, &packet) || packet.protocol != IPPROTO_TCP ||
        view_read(view, packet.transport, &header, sizeof header) != sizeof header)
        return false;
    const uint32_t header_size = MIN(header.th_off * sizeof(uint32_t), packet.transport_size);
    *segment = (struct tcp_segment){
        packet,         ntohl(header.th_seq), ntohl(header.th_ack), header_size, packet.transport_size - header_size,
        header.th_flags};
    return true;
}

bool packet_is_for_host(struct guest_view *view, uint64_t buffer, bool or_group)
{
    const uint64_t type = linux_get(view, buffer, LINUX_SKB_TYPE) & PACKET_TYPE_MASK;
    return or_group ? type != PACKET_OTHERHOST : type == PACKET_HOST;
}

bool packet_is_own(struct guest_view *view, uint64_t buffer)
{
    return linux_get(view, buffer, LINUX_SKB_INPUT_DEVICE) == 0;
}

uint64_t packet_sender(struct firing *firing)
{
    return linux_get(&firing->view, trap_argument(firing, OUTPUT_PACKET), LINUX_SKB_SOCKET) ?: trap_argument(firing, 1);
}

bool socket_is_whole(struct guest_view *view, uint64_t socket)
{
    const uint64_t state = linux_get(view, socket, LINUX_SOCK_STATE);
    return state && state != STATE_TIME_WAIT && state != STATE_REQUEST;
}

/* The kernel sends some resets and acknowledgements from a raw socket of its own. */
uint64_t socket_of(struct guest_view *view, uint64_t socket, uint8_t protocol)
{
    if (!socket_is_whole(view, socket))
        return protocol == IPPROTO_TCP ? socket : 0;
    return linux_get(view, socket, LINUX_SOCK_PROTOCOL) == protocol &&
                   linux_get(view, socket, LINUX_SOCK_TYPE) != SOCK_RAW
               ? socket
               : 0;
}
