/* TCP's segments and connections. */
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>

#include "os/linux/providers/packets.h"
#include "probes/guest/scratch.h"

#define TH_CWR 0x80
#define CONTROL_FLAGS (TH_SYN | TH_ACK | TH_RST | TH_FIN)
#define MAX_SEGMENTS_OF_A_PACKET 65536

static void fire_segment(struct probe *probe, struct firing *firing, uint64_t socket, const struct ip_packet *packet)
{
    socket = socket_of(&firing->view, socket, IPPROTO_TCP);
    PROBE_FIRE(probe, firing, packet->buffer, socket, packet->buffer, socket, packet->transport);
}

/* The hooks come before a change of state, and the Guide's probes after it. */
static void show_state(struct firing *firing, uint64_t socket, uint8_t state)
{
    scratch_write(firing_overlay(firing), socket + linux_offset(firing->view.guest, LINUX_SOCK_STATE), &state,
                  sizeof state);
}

/* ---- Sending ---- */

static bool read_own_segment(struct firing *firing, struct tcp_segment *segment)
{
    const uint64_t buffer = trap_argument(firing, OUTPUT_PACKET);
    return packet_is_own(&firing->view, buffer) && packet_read_segment(&firing->view, buffer, segment);
}

/* Gives the headers what they will hold in one of the segments into which the packet is cut later. */
static void show_part(struct firing *firing, const struct tcp_segment *whole, uint32_t offset, uint32_t size)
{
    const struct ip_packet *const packet = &whole->packet;
    const bool is_four = packet->version == IPVERSION;
    const uint16_t length =
        htons(packet->transport - packet->network + whole->header_size + size - (is_four ? 0 : sizeof(struct ip6_hdr)));
    const uint32_t sequence = htonl(whole->sequence + offset);
    const uint8_t flags =
        whole->flags & ~(offset ? TH_CWR : 0) & ~(offset + size < whole->data_size ? TH_FIN | TH_PUSH : 0);
    struct scratch *const scratch = firing_overlay(firing);
    scratch_write(scratch,
                  packet->network + (is_four ? offsetof(struct iphdr, tot_len) : offsetof(struct ip6_hdr, ip6_plen)),
                  &length, sizeof length);
    scratch_write(scratch, packet->transport + offsetof(struct tcphdr, th_seq), &sequence, sizeof sequence);
    scratch_write(scratch, packet->transport + offsetof(struct tcphdr, th_flags), &flags, sizeof flags);
}

TRAP(on_send)
{
    struct guest_view *const view = &firing->view;
    struct tcp_segment segment;
    if (!read_own_segment(firing, &segment))
        return;
    const uint64_t socket = packet_sender(firing), buffer = segment.packet.buffer;
    const uint32_t most = linux_get(
        view, linux_get(view, buffer, LINUX_SKB_HEAD) + linux_get(view, buffer, LINUX_SKB_END), LINUX_SKB_SEGMENT_SIZE);
    if (!most || segment.data_size <= most || segment.data_size / most > MAX_SEGMENTS_OF_A_PACKET) {
        fire_segment(context, firing, socket, &segment.packet);
        return;
    }
    for (uint64_t offset = 0; offset < segment.data_size; offset += most) {
        show_part(firing, &segment, offset, MIN(most, segment.data_size - offset));
        fire_segment(context, firing, socket, &segment.packet);
    }
}

TRAP(on_first_syn)
{
    const uint64_t socket = socket_of(&firing->view, packet_sender(firing), IPPROTO_TCP);
    struct tcp_segment segment;
    if (socket && read_own_segment(firing, &segment) && (segment.flags & CONTROL_FLAGS) == TH_SYN &&
        linux_get(&firing->view, socket, LINUX_TCP_RETRANSMITTED) == 0)
        fire_segment(context, firing, socket, &segment.packet);
}

/* (socket, packet to answer) */
TRAP(on_reset_wanted)
{
    struct tcp_segment segment;
    if (packet_read_segment(&firing->view, trap_argument(firing, 1), &segment) &&
        (segment.flags & CONTROL_FLAGS) == TH_SYN)
        stable_note(context, firing->view.cpu->index, true);
    else
        stable_forget(context, firing->view.cpu->index);
}

TRAP(on_reset_sent)
{
    struct tcp_segment segment;
    if (!stable_note(context, firing->view.cpu->index, false) || !read_own_segment(firing, &segment) ||
        (segment.flags & CONTROL_FLAGS) != (TH_RST | TH_ACK) || segment.sequence != 0)
        return;
    stable_forget(context, firing->view.cpu->index);
    fire_segment(context, firing, 0, &segment.packet);
}

/* ---- Receiving: a segment is told once its socket has been found, or it is known to have none ---- */

TRAP(on_arrival)
{
    if (packet_is_for_host(&firing->view, trap_argument(firing, 0), false))
        stable_note(context, trap_argument(firing, 0), true);
}

/* `datum` is the packet's place among the arguments. If that is the second, the first is its socket. */
TRAP(on_looked_up)
{
    const uint64_t buffer = trap_argument(firing, datum);
    struct ip_packet packet;
    if (!stable_note(context, buffer, false))
        return;
    stable_forget(context, buffer);
    packet_read(&firing->view, buffer, &packet);
    fire_segment(context, firing, datum ? trap_argument(firing, 0) : 0, &packet);
}

/* ---- Connections ---- */

/* (socket, packet). `datum` has the state that the socket is to be in, and above it the flags that the segment has. */
TRAP(on_handshake)
{
    struct guest_view *const view = &firing->view;
    const uint64_t socket = trap_argument(firing, 0);
    const uint8_t state = datum, flags = datum >> 8;
    struct tcp_segment segment;
    if (linux_get(view, socket, LINUX_SOCK_STATE) != state ||
        !packet_read_segment(view, trap_argument(firing, 1), &segment) ||
        (segment.flags & (TH_SYN | TH_ACK | TH_RST)) != flags)
        return;
    const uint32_t oldest = linux_get(view, socket, LINUX_TCP_UNACKNOWLEDGED), news = segment.acknowledged - oldest;
    if (news > (uint32_t)(linux_get(view, socket, LINUX_TCP_NEXT_SENT) - oldest) || (!news && state == STATE_SYN_SENT))
        return;
    if (!(flags & TH_RST))
        show_state(firing, socket, STATE_ESTABLISHED);
    fire_segment(context, firing, socket, &segment.packet);
}

/* (socket, new state) */
TRAP(on_state_change)
{
    const uint64_t socket = socket_of(&firing->view, trap_argument(firing, 0), IPPROTO_TCP);
    const uint8_t old = linux_get(&firing->view, socket, LINUX_SOCK_STATE), state = trap_argument(firing, 1);
    if (!socket || old == state)
        return;
    show_state(firing, socket, state);
    PROBE_FIRE(context, firing, 0, socket, 0, socket, 0, old);
}

/* clang-format off */
#define ARG_TCP_SOCKET {"struct sock *", "tcpsinfo_t *"}
#define SEGMENT_ARGS {ARG_PACKET, ARG_CONNECTION, ARG_IP, ARG_TCP_SOCKET, {"struct tcphdr *", "tcpinfo_t *"}}
#define HANDSHAKE(state, flags) .hooks = {AT(FN_TCP_OTHER_STATES, on_handshake, (state) | (flags) << 8)}

const struct stable_probe tcp_probes[] = {
    {"send", SEGMENT_ARGS, .hooks = {AT_OUTPUT(on_send)}, PACKET_NEEDS},
    {"receive", SEGMENT_ARGS, PACKET_NEEDS, .needs = {LINUX_FN_TCP_INPUT, LINUX_FN_TCP_FOUND}, .hooks = {
        AT(FN_TCP_INPUT, on_arrival), AT(FN_TCP6_INPUT, on_arrival),
        AT(FN_TCP_FOUND, on_looked_up, 1), AT(FN_TCP_RESET, on_looked_up, 1), AT(FN_TCP6_RESET, on_looked_up, 1),
        AT(FN_PACKET_DROP, on_looked_up, 0), AT(FN_SOCKET_DROP, on_looked_up, 1)}},
    {"connect-request", SEGMENT_ARGS, .hooks = {AT_OUTPUT(on_first_syn)}, PACKET_NEEDS},
    {"connect-established", SEGMENT_ARGS, HANDSHAKE(STATE_SYN_SENT, TH_SYN | TH_ACK), PACKET_NEEDS},
    {"connect-refused", SEGMENT_ARGS, HANDSHAKE(STATE_SYN_SENT, TH_RST | TH_ACK), PACKET_NEEDS},
    {"accept-established", SEGMENT_ARGS, HANDSHAKE(STATE_SYN_RECEIVED, TH_ACK), PACKET_NEEDS},
    {"accept-refused", SEGMENT_ARGS, PACKET_NEEDS, .needs = {LINUX_FN_TCP_RESET},
        .hooks = {AT(FN_TCP_RESET, on_reset_wanted), AT(FN_TCP6_RESET, on_reset_wanted), AT_OUTPUT(on_reset_sent)}},
    {"state-change", {ARG("void *"), ARG_CONNECTION, ARG("void *"), ARG_TCP_SOCKET, ARG("void *"), {"int", "tcplsinfo_t *"}},
        .hooks = {AT(FN_SOCKET_STATE, on_state_change)}, PACKET_NEEDS},
    {0},
};
/* clang-format on */
