/* The network's counters under the Guide's names. arg0 is the amount. Linux does not count TCP's bytes, so hooks do. */
#include <netinet/ip_icmp.h>

#include "os/linux/providers/packets.h"

/* The counters of the messages that are sent follow those of the ones that are received. */
#define ICMP_TYPE_COUNT 256

enum arrival {
    IN_ORDER,
    OUT_OF_ORDER,
    DUPLICATE,
};

/* How many of the segment's bytes lie before the sequence number that this member of its socket holds. */
static uint32_t bytes_before(struct guest_view *view, const struct tcp_segment *segment, uint64_t socket,
                             enum linux_fact member, bool *starts_later)
{
    const int32_t behind = (int32_t)(linux_get(view, socket, member) - segment->sequence);
    *starts_later = behind < 0;
    return behind < 0 ? 0 : MIN((uint32_t)behind, segment->data_size);
}

/* `datum` is whether the probe is for the bytes that have been sent before. */
TRAP(on_data_sent)
{
    struct guest_view *const view = &firing->view;
    const uint64_t socket = socket_of(view, packet_sender(firing), IPPROTO_TCP);
    struct tcp_segment segment;
    bool unused;
    if (!socket_is_whole(view, socket) || !packet_read_segment(view, trap_argument(firing, OUTPUT_PACKET), &segment))
        return;
    const uint32_t old = bytes_before(view, &segment, socket, LINUX_TCP_NEXT_SENT, &unused);
    const uint32_t amount = datum ? old : segment.data_size - old;
    if (amount)
        PROBE_FIRE(context, firing, amount);
}

/* (socket, packet). The kernel may have joined later segments to it, and has not put that in its header. */
TRAP(on_data_received)
{
    struct guest_view *const view = &firing->view;
    const uint64_t socket = trap_argument(firing, 0), buffer = trap_argument(firing, 1);
    struct tcp_segment segment;
    bool is_early;
    if (!packet_read_segment(view, buffer, &segment))
        return;
    const uint32_t size = linux_get(view, buffer, LINUX_SKB_LENGTH);
    segment.data_size = size - MIN(size, segment.header_size);
    const uint32_t old = bytes_before(view, &segment, socket, LINUX_TCP_NEXT_RECEIVED, &is_early);
    const uint32_t amount = datum == DUPLICATE                    ? old
                            : (datum == OUT_OF_ORDER) == is_early ? segment.data_size - old
                                                                  : 0;
    if (amount)
        PROBE_FIRE(context, firing, amount);
}

/* clang-format off */
#define OF(array, index) {LINUX_MIB_##array, LINUX_MIB_##index, 0}
#define COUNTS(name, ...) {name, AMOUNT, .counters = {__VA_ARGS__}, .feature = LINUX_NETWORK_COUNTERS}
#define BY_TYPE(name, type) COUNTS("icmpIn" name, {LINUX_MIB_ICMP_TYPES, .number = (type)}), \
                            COUNTS("icmpOut" name, {LINUX_MIB_ICMP_TYPES, .number = ICMP_TYPE_COUNT + (type)})
#define BYTES(name, ...) {name, AMOUNT, .hooks = {__VA_ARGS__}, PACKET_NEEDS}
#define AT_INPUT(arrival) AT(FN_TCP_ESTABLISHED, on_data_received, arrival), AT(FN_TCP_OTHER_STATES, on_data_received, arrival)

const struct stable_probe mib_probes[] = {
    COUNTS("ipInReceives", OF(IP, IP_INPKTS)),
    COUNTS("ipInHdrErrors", OF(IP, IP_INHDRERRORS)),
    COUNTS("ipInAddrErrors", OF(IP, IP_INADDRERRORS)),
    COUNTS("ipForwDatagrams", OF(IP, IP_OUTFORWDATAGRAMS)),
    COUNTS("ipInUnknownProtos", OF(IP, IP_INUNKNOWNPROTOS)),
    COUNTS("ipInDiscards", OF(IP, IP_INDISCARDS)),
    COUNTS("ipInDelivers", OF(IP, IP_INDELIVERS)),
    COUNTS("ipOutRequests", OF(IP, IP_OUTREQUESTS)),
    COUNTS("ipOutDiscards", OF(IP, IP_OUTDISCARDS)),
    COUNTS("ipOutNoRoutes", OF(IP, IP_OUTNOROUTES)),
    COUNTS("ipReasmReqds", OF(IP, IP_REASMREQDS)),
    COUNTS("ipReasmOKs", OF(IP, IP_REASMOKS)),
    COUNTS("ipReasmFails", OF(IP, IP_REASMFAILS)),
    COUNTS("ipFragOKs", OF(IP, IP_FRAGOKS)),
    COUNTS("ipFragFails", OF(IP, IP_FRAGFAILS)),
    COUNTS("ipFragCreates", OF(IP, IP_FRAGCREATES)),
    COUNTS("ipInCksumErrs", OF(IP, IP_CSUMERRORS)),
    COUNTS("ipv6InReceives", OF(IP6, IP_INPKTS)),
    COUNTS("ipv6InHdrErrors", OF(IP6, IP_INHDRERRORS)),
    COUNTS("ipv6InAddrErrors", OF(IP6, IP_INADDRERRORS)),
    COUNTS("ipv6OutForwDatagrams", OF(IP6, IP_OUTFORWDATAGRAMS)),
    COUNTS("ipv6InUnknownProtos", OF(IP6, IP_INUNKNOWNPROTOS)),
    COUNTS("ipv6InDiscards", OF(IP6, IP_INDISCARDS)),
    COUNTS("ipv6InDelivers", OF(IP6, IP_INDELIVERS)),
    COUNTS("ipv6OutRequests", OF(IP6, IP_OUTREQUESTS)),
    COUNTS("ipv6OutDiscards", OF(IP6, IP_OUTDISCARDS)),
    COUNTS("ipv6OutNoRoutes", OF(IP6, IP_OUTNOROUTES)),
    COUNTS("ipv6ReasmReqds", OF(IP6, IP_REASMREQDS)),
    COUNTS("ipv6ReasmOKs", OF(IP6, IP_REASMOKS)),
    COUNTS("ipv6ReasmFails", OF(IP6, IP_REASMFAILS)),
    COUNTS("ipv6OutFragOKs", OF(IP6, IP_FRAGOKS)),
    COUNTS("ipv6OutFragFails", OF(IP6, IP_FRAGFAILS)),
    COUNTS("ipv6OutFragCreates", OF(IP6, IP_FRAGCREATES)),

    COUNTS("icmpInMsgs", OF(ICMP, ICMP_INMSGS)),
    COUNTS("icmpInErrors", OF(ICMP, ICMP_INERRORS)),
    COUNTS("icmpInCksumErrs", OF(ICMP, ICMP_CSUMERRORS)),
    COUNTS("icmpOutMsgs", OF(ICMP, ICMP_OUTMSGS)),
    COUNTS("icmpOutErrors", OF(ICMP, ICMP_OUTERRORS)),
    BY_TYPE("EchoReps", ICMP_ECHOREPLY),
    BY_TYPE("DestUnreachs", ICMP_DEST_UNREACH),
    BY_TYPE("Redirects", ICMP_REDIRECT),
    BY_TYPE("Echos", ICMP_ECHO),
    BY_TYPE("TimeExcds", ICMP_TIME_EXCEEDED),
    BY_TYPE("ParmProbs", ICMP_PARAMETERPROB),

    COUNTS("tcpActiveOpens", OF(TCP, TCP_ACTIVEOPENS)),
    COUNTS("tcpPassiveOpens", OF(TCP, TCP_PASSIVEOPENS)),
    COUNTS("tcpAttemptFails", OF(TCP, TCP_ATTEMPTFAILS)),
    COUNTS("tcpEstabResets", OF(TCP, TCP_ESTABRESETS)),
    COUNTS("tcpInSegs", OF(TCP, TCP_INSEGS)),
    COUNTS("tcpOutSegs", OF(TCP, TCP_OUTSEGS)),
    COUNTS("tcpRetransSegs", OF(TCP, TCP_RETRANSSEGS)),
    COUNTS("tcpInErrs", OF(TCP, TCP_INERRS)),
    COUNTS("tcpOutRsts", OF(TCP, TCP_OUTRSTS)),
    COUNTS("tcpListenDrop", OF(MORE, MORE_LISTENOVERFLOWS)),
    COUNTS("tcpListenDropQ0", OF(MORE, MORE_TCPREQQFULLDROP)),
    COUNTS("tcpOutAckDelayed", OF(MORE, MORE_DELAYEDACKS)),
    COUNTS("tcpTimRetrans", OF(MORE, MORE_TCPTIMEOUTS)),
    COUNTS("tcpTimKeepaliveProbe", OF(MORE, MORE_TCPKEEPALIVE)),
    BYTES("tcpOutDataBytes", AT_OUTPUT(on_data_sent, false)),
    BYTES("tcpRetransBytes", AT_OUTPUT(on_data_sent, true)),
    BYTES("tcpInDataInorderBytes", AT_INPUT(IN_ORDER)),
    BYTES("tcpInDataUnorderBytes", AT_INPUT(OUT_OF_ORDER)),
    BYTES("tcpInDataDupBytes", AT_INPUT(DUPLICATE)),

    COUNTS("udpInDatagrams", OF(UDP, UDP_INDATAGRAMS), OF(UDP6, UDP_INDATAGRAMS)),
    COUNTS("udpOutDatagrams", OF(UDP, UDP_OUTDATAGRAMS), OF(UDP6, UDP_OUTDATAGRAMS)),
    COUNTS("udpNoPorts", OF(UDP, UDP_NOPORTS), OF(UDP6, UDP_NOPORTS)),
    COUNTS("udpInErrors", OF(UDP, UDP_INERRORS), OF(UDP6, UDP_INERRORS)),
    COUNTS("udpInCksumErrs", OF(UDP, UDP_CSUMERRORS), OF(UDP6, UDP_CSUMERRORS)),
    COUNTS("udpInOverflows", OF(UDP, UDP_RCVBUFERRORS), OF(UDP6, UDP_RCVBUFERRORS)),
    COUNTS("udpOutErrors", OF(UDP, UDP_SNDBUFERRORS), OF(UDP6, UDP_SNDBUFERRORS)),
    {0},
};
/* clang-format on */
