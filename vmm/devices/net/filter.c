#include "vmm/devices/net/filter.h"

#include <arpa/inet.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "vmm/devices/net/addresses.h"
#include "vmm/devices/net/checksum.h"

#define DNS_PORT 53
#define DHCP_PORT 67
/* Of what follows its header, an ICMP error quotes this much of a packet. */
#define QUOTED_BYTES 8

struct packet {
    uint32_t destination;
    uint8_t protocol;
    size_t header_size;
    struct span payload;
};

/* The host itself, link-local addresses such as a cloud's metadata service, multicast, and what is reserved. */
static const struct {
    uint32_t first, bits;
} closed_ranges[] = {{0x00000000, 8}, {0x7f000000, 8}, {0xa9fe0000, 16}, {0xe0000000, 3}};

static bool parse(struct span frame, struct packet *packet)
{
    struct iphdr header;
    if (frame.size < ETH_HLEN + sizeof header)
        return false;
    memcpy(&header, frame.data + ETH_HLEN, sizeof header);
    const size_t header_size = header.ihl * sizeof(uint32_t), size = ntohs(header.tot_len);
    if (header.version != IPVERSION || header_size < sizeof header || header_size > size ||
        size > frame.size - ETH_HLEN || ntohs(header.frag_off) & ~IP_DF)
        return false;
    *packet = (struct packet){ntohl(header.daddr), header.protocol, header_size,
                              (struct span){frame.data + ETH_HLEN + header_size, size - header_size}};
    return true;
}

static bool has_header(const struct packet *packet, uint8_t protocol, size_t size)
{
    return packet->protocol == protocol && packet->payload.size >= size;
}

static bool goes_to_port(const struct packet *packet, uint8_t protocol, uint16_t port)
{
    return has_header(packet, protocol, sizeof(struct udphdr)) &&
           ntohs(load_u16(packet->payload.data + offsetof(struct udphdr, dest))) == port;
}

/* Only a segment with SYN and no ACK opens a connection. */
static bool continues_connection(const struct packet *packet)
{
    return has_header(packet, IPPROTO_TCP, sizeof(struct tcphdr)) &&
           (packet->payload.data[offsetof(struct tcphdr, th_flags)] & (TH_SYN | TH_ACK)) != TH_SYN;
}

static bool is_ping(const struct packet *packet)
{
    return has_header(packet, IPPROTO_ICMP, sizeof(struct icmphdr)) && packet->payload.data[0] == ICMP_ECHO;
}

static bool is_outside(uint32_t address)
{
    for (size_t i = 0; i < ARRAY_LEN(closed_ranges); i++)
        if ((address ^ closed_ranges[i].first) >> (32 - closed_ranges[i].bits) == 0)
            return false;
    return (address & NET_MASK) != NET_SUBNET;
}

static enum frame_verdict judge_packet(const struct packet *packet, enum net_reach reach)
{
    const uint32_t to = packet->destination;
    if ((to == NET_GATEWAY || to == INADDR_BROADCAST) && goes_to_port(packet, IPPROTO_UDP, DHCP_PORT))
        return FRAME_PASSES;
    if (reach >= REACH_FORWARDS && to == NET_GATEWAY && (continues_connection(packet) || is_ping(packet)))
        return FRAME_PASSES;
    const bool asks_resolver = to == NET_RESOLVER && (goes_to_port(packet, IPPROTO_UDP, DNS_PORT) ||
                                                      goes_to_port(packet, IPPROTO_TCP, DNS_PORT));
    if (reach == REACH_OUTSIDE && (asks_resolver || is_outside(to)))
        return continues_connection(packet) ? FRAME_PASSES : FRAME_MAY_OPEN_SOCKET;
    const bool may_be_answered = !IN_MULTICAST(to) && !IN_BADCLASS(to) && to != (NET_SUBNET | ~NET_MASK) &&
                                 (packet->protocol != IPPROTO_ICMP || is_ping(packet));
    return may_be_answered ? FRAME_IS_REFUSED : FRAME_IS_DROPPED;
}

enum frame_verdict filter_judge(struct span frame, enum net_reach reach)
{
    struct packet packet;
    const uint16_t type = frame.size >= ETH_HLEN ? ntohs(load_u16(frame.data + offsetof(struct ethhdr, h_proto))) : 0;
    if (type == ETH_P_ARP)
        return FRAME_PASSES;
    return type == ETH_P_IP && parse(frame, &packet) ? judge_packet(&packet, reach) : FRAME_IS_DROPPED;
}

size_t filter_refusal(struct span frame, uint8_t answer[ETH_FRAME_LEN])
{
    struct packet packet = {0};
    struct ethhdr link = {.h_proto = htons(ETH_P_IP)};
    parse(frame, &packet);
    const size_t quoted = packet.header_size + align_down(MIN(packet.payload.size, QUOTED_BYTES), 2);
    const struct icmphdr message = {.type = ICMP_DEST_UNREACH, .code = ICMP_PKT_FILTERED};
    const struct iphdr header = {
        .version = IPVERSION,
        .ihl = sizeof header / sizeof(uint32_t),
        .tot_len = htons(sizeof header + sizeof message + quoted),
        .ttl = IPDEFTTL,
        .protocol = IPPROTO_ICMP,
        .saddr = htonl(NET_GATEWAY),
        .daddr = load_u32(frame.data + ETH_HLEN + offsetof(struct iphdr, saddr)),
    };
    memcpy(link.h_dest, frame.data + offsetof(struct ethhdr, h_source), ETH_ALEN);
    memcpy(link.h_source, frame.data + offsetof(struct ethhdr, h_dest), ETH_ALEN);
    uint8_t *const ip = mempcpy(answer, &link, sizeof link), *const icmp = mempcpy(ip, &header, sizeof header);
    memcpy(mempcpy(icmp, &message, sizeof message), frame.data + ETH_HLEN, quoted);
    put_checksum(ip, sizeof header, offsetof(struct iphdr, check));
    put_checksum(icmp, sizeof message + quoted, offsetof(struct icmphdr, checksum));
    return (size_t)(icmp - answer) + sizeof message + quoted;
}
