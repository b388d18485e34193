/* The arguments of the tcp provider. */

/* tcp_flags */
inline int TH_FIN = 0x01;
inline int TH_SYN = 0x02;
inline int TH_RST = 0x04;
inline int TH_PUSH = 0x08;
inline int TH_ACK = 0x10;
inline int TH_URG = 0x20;
inline int TH_ECE = 0x40;
inline int TH_CWR = 0x80;

/* tcps_state. Linux has neither IDLE nor BOUND. */
inline int32_t TCP_STATE_CLOSED = -6;
inline int32_t TCP_STATE_IDLE = -5;
inline int32_t TCP_STATE_BOUND = -4;
inline int32_t TCP_STATE_LISTEN = -3;
inline int32_t TCP_STATE_SYN_SENT = -2;
inline int32_t TCP_STATE_SYN_RECEIVED = -1;
inline int32_t TCP_STATE_ESTABLISHED = 0;
inline int32_t TCP_STATE_CLOSE_WAIT = 1;
inline int32_t TCP_STATE_FIN_WAIT_1 = 2;
inline int32_t TCP_STATE_CLOSING = 3;
inline int32_t TCP_STATE_LAST_ACK = 4;
inline int32_t TCP_STATE_FIN_WAIT_2 = 5;
inline int32_t TCP_STATE_TIME_WAIT = 6;

inline string tcp_state_string[int32_t S] =
    S == TCP_STATE_CLOSED ? "state-closed" : S == TCP_STATE_IDLE ? "state-idle" : S == TCP_STATE_BOUND ? "state-bound" :
    S == TCP_STATE_LISTEN ? "state-listen" : S == TCP_STATE_SYN_SENT ? "state-syn-sent" :
    S == TCP_STATE_SYN_RECEIVED ? "state-syn-received" : S == TCP_STATE_ESTABLISHED ? "state-established" :
    S == TCP_STATE_CLOSE_WAIT ? "state-close-wait" : S == TCP_STATE_FIN_WAIT_1 ? "state-fin-wait-1" :
    S == TCP_STATE_CLOSING ? "state-closing" : S == TCP_STATE_LAST_ACK ? "state-last-ack" :
    S == TCP_STATE_FIN_WAIT_2 ? "state-fin-wait-2" : S == TCP_STATE_TIME_WAIT ? "state-time-wait" : "<unknown>";

typedef struct tcpinfo {
    uint16_t tcp_sport;
    uint16_t tcp_dport;
    uint32_t tcp_seq;
    uint32_t tcp_ack;
    uint8_t tcp_offset; /* in bytes */
    uint8_t tcp_flags;
    uint16_t tcp_window;
    uint16_t tcp_checksum;
    uint16_t tcp_urgent;
    struct tcphdr *tcp_hdr;
} tcpinfo_t;

/* Linux does not keep what the last four hold, so no translator fills them. */
typedef struct tcpsinfo {
    uintptr_t tcps_addr; /* the struct sock, or 0 if the segment has none */
    int tcps_local;
    uint16_t tcps_lport;
    uint16_t tcps_rport;
    string tcps_laddr;
    string tcps_raddr;
    int32_t tcps_state;
    uint32_t tcps_suna; /* from here on 0 for a request, and in TIME_WAIT */
    uint32_t tcps_snxt;
    uint32_t tcps_rack;
    uint32_t tcps_rnxt;
    uint32_t tcps_swnd;
    int32_t tcps_snd_ws;
    uint32_t tcps_rwnd;
    int32_t tcps_rcv_ws;
    uint32_t tcps_cwnd; /* in bytes */
    uint32_t tcps_cwnd_ssthresh;
    uint32_t tcps_rto; /* in milliseconds */
    uint32_t tcps_mss;
    int tcps_retransmit;
    int tcps_active;
    uint32_t tcps_iss;
    uint32_t tcps_sack_fack;
    uint32_t tcps_sack_snxt;
} tcpsinfo_t;

typedef struct tcplsinfo {
    int32_t tcps_state; /* the previous one */
} tcplsinfo_t;

inline int32_t __tcp_state[int S] =
    S == 1 ? TCP_STATE_ESTABLISHED : S == 2 ? TCP_STATE_SYN_SENT : S == 3 || S == 12 ? TCP_STATE_SYN_RECEIVED :
    S == 4 ? TCP_STATE_FIN_WAIT_1 : S == 5 ? TCP_STATE_FIN_WAIT_2 : S == 6 ? TCP_STATE_TIME_WAIT :
    S == 8 ? TCP_STATE_CLOSE_WAIT : S == 9 ? TCP_STATE_LAST_ACK : S == 10 ? TCP_STATE_LISTEN :
    S == 11 ? TCP_STATE_CLOSING : TCP_STATE_CLOSED;
/* The clock that counts ticks turns them into nanoseconds. */
inline uint64_t __tick_length =
    ((struct clocksource *)&`clocksource_jiffies)->mult >> ((struct clocksource *)&`clocksource_jiffies)->shift;
inline struct tcp_sock *__tcp[struct sock *K] = __is_whole_socket[K] ? (struct tcp_sock *)K : NULL;
inline uint32_t __segment_bytes[struct tcp_sock *T, uint64_t N] = N * T->mss_cache >> 32 ? 0xffffffff : N * T->mss_cache;

translator tcpinfo_t < struct tcphdr *H > {
    tcp_sport = ntohs(H->source);
    tcp_dport = ntohs(H->dest);
    tcp_seq = ntohl(H->seq);
    tcp_ack = ntohl(H->ack_seq);
    tcp_offset = H->doff * 4;
    tcp_flags = ((uint8_t *)H)[13];
    tcp_window = ntohs(H->window);
    tcp_checksum = ntohs(H->check);
    tcp_urgent = ntohs(H->urg_ptr);
    tcp_hdr = H;
};

translator tcpsinfo_t < struct sock *K > {
    tcps_addr = (uintptr_t)K;
    tcps_local = K != NULL && __remote_port[K] != 0 &&
        (__local_address[K] == __remote_address[K] || index(__remote_address[K], "127.") == 0);
    tcps_lport = __local_port[K];
    tcps_rport = __remote_port[K];
    tcps_laddr = __local_address[K];
    tcps_raddr = __remote_address[K];
    tcps_state = __tcp_state[K ? K->__sk_common.skc_state : 0];
    tcps_suna = __tcp[K] ? __tcp[K]->snd_una : 0;
    tcps_snxt = __tcp[K] ? __tcp[K]->snd_nxt : 0;
    tcps_rack = __tcp[K] ? __tcp[K]->rcv_wup : 0;
    tcps_rnxt = __tcp[K] ? __tcp[K]->rcv_nxt : 0;
    tcps_swnd = __tcp[K] ? __tcp[K]->snd_wnd : 0;
    tcps_snd_ws = __tcp[K] ? __tcp[K]->rx_opt.snd_wscale : 0;
    tcps_rwnd = __tcp[K] ? __tcp[K]->rcv_wnd : 0;
    tcps_rcv_ws = __tcp[K] ? __tcp[K]->rx_opt.rcv_wscale : 0;
    tcps_cwnd = __tcp[K] ? __segment_bytes[__tcp[K], __tcp[K]->snd_cwnd] : 0;
    tcps_cwnd_ssthresh = __tcp[K] ? __segment_bytes[__tcp[K], __tcp[K]->snd_ssthresh] : 0;
    tcps_rto = __tcp[K] ? __tcp[K]->inet_conn.icsk_rto * __tick_length / 1000000 : 0;
    tcps_mss = __tcp[K] ? __tcp[K]->mss_cache : 0;
    tcps_retransmit = __tcp[K] ? __tcp[K]->retrans_out != 0 || __tcp[K]->inet_conn.icsk_retransmits != 0 : 0;
};

translator tcplsinfo_t < int S > {
    tcps_state = __tcp_state[S];
};
