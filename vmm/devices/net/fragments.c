#include "vmm/devices/net/fragments.h"

#include <arpa/inet.h>

#include "vmm/devices/net/checksum.h"

#define HEADERS_SIZE (ETH_HLEN + sizeof(struct iphdr))
#define OFFSET_UNIT 8

static bool is_same_packet(const struct iphdr *header, const uint8_t *other_bytes)
{
    struct iphdr other;
    memcpy(&other, other_bytes, sizeof other);
    return header->id == other.id && header->protocol == other.protocol && header->saddr == other.saddr &&
           header->daddr == other.daddr;
}

struct span fragments_join(struct fragments *fragments, struct span frame)
{
    struct iphdr header;
    if (frame.size < HEADERS_SIZE || ntohs(load_u16(frame.data + offsetof(struct ethhdr, h_proto))) != ETH_P_IP)
        return frame;
    memcpy(&header, frame.data + ETH_HLEN, sizeof header);
    const size_t end = ETH_HLEN + ntohs(header.tot_len);
    const size_t offset = (size_t)(ntohs(header.frag_off) & IP_OFFMASK) * OFFSET_UNIT;
    const bool is_last = !(ntohs(header.frag_off) & IP_MF);
    if ((is_last && !offset) || header.ihl * sizeof(uint32_t) != sizeof header || end < HEADERS_SIZE ||
        end > frame.size)
        return frame;

    struct partial_frame *const whole = &fragments->by_id[ntohs(header.id) % FRAGMENTED_PACKETS];
    if (!offset) {
        memcpy(whole->bytes, frame.data, HEADERS_SIZE);
        whole->size = HEADERS_SIZE;
    }
    if (whole->size != HEADERS_SIZE + offset || !is_same_packet(&header, whole->bytes + ETH_HLEN) ||
        end + offset > sizeof whole->bytes)
        return frame;
    memcpy(whole->bytes + whole->size, frame.data + HEADERS_SIZE, end - HEADERS_SIZE);
    whole->size = is_last ? 0 : end + offset;
    if (!is_last)
        return frame;

    header.tot_len = htons(end + offset - ETH_HLEN);
    header.frag_off = header.check = 0;
    memcpy(whole->bytes + ETH_HLEN, &header, sizeof header);
    put_checksum(whole->bytes + ETH_HLEN, sizeof header, offsetof(struct iphdr, check));
    return (struct span){whole->bytes, end + offset};
}
