/* The arguments of the udp provider. */

typedef struct udpinfo {
    uint16_t udp_sport;
    uint16_t udp_dport;
    uint16_t udp_length;
    uint16_t udp_checksum;
    struct udphdr *udp_hdr;
} udpinfo_t;

typedef struct udpsinfo {
    uintptr_t udps_addr; /* the struct sock */
    uint16_t udps_lport;
    uint16_t udps_rport;
    string udps_laddr;
    string udps_raddr;
} udpsinfo_t;

translator udpinfo_t < struct udphdr *H > {
    udp_sport = ntohs(H->source);
    udp_dport = ntohs(H->dest);
    udp_length = ntohs(H->len);
    udp_checksum = ntohs(H->check);
    udp_hdr = H;
};

translator udpsinfo_t < struct sock *K > {
    udps_addr = (uintptr_t)K;
    udps_lport = __local_port[K];
    udps_rport = __remote_port[K];
    udps_laddr = __local_address[K];
    udps_raddr = __remote_address[K];
};
