/* The arguments of the ip provider, some of which tcp and udp share. */

typedef struct pktinfo {
    uintptr_t pkt_addr; /* the struct sk_buff */
} pktinfo_t;

typedef struct csinfo {
    uintptr_t cs_addr; /* the struct sock */
    uint64_t cs_cid;   /* the same, so it may recur once the connection is gone */
    pid_t cs_pid;      /* of a process that has the socket open, or 0 */
    id_t cs_zoneid;    /* always 0 */
} csinfo_t;

typedef struct ipinfo {
    uint8_t ip_ver;
    uint32_t ip_plength;
    string ip_saddr;
    string ip_daddr;
} ipinfo_t;

typedef struct ifinfo {
    string if_name;
    int8_t if_local;
    int if_ipstack; /* the inode number of its network namespace */
    uintptr_t if_addr; /* the struct net_device */
} ifinfo_t;

typedef struct ipv4info {
    uint8_t ipv4_ver;
    uint8_t ipv4_ihl;
    uint8_t ipv4_tos;
    uint16_t ipv4_length;
    uint16_t ipv4_ident;
    uint8_t ipv4_flags;
    uint16_t ipv4_offset;
    uint8_t ipv4_ttl;
    uint8_t ipv4_protocol;
    string ipv4_protostr;
    uint16_t ipv4_checksum;
    ipaddr_t ipv4_src;
    ipaddr_t ipv4_dst;
    string ipv4_saddr;
    string ipv4_daddr;
    struct iphdr *ipv4_hdr;
} ipv4info_t;

typedef struct ipv6info {
    uint8_t ipv6_ver;
    uint8_t ipv6_tclass;
    uint32_t ipv6_flow;
    uint16_t ipv6_plen;
    uint8_t ipv6_nexthdr;
    string ipv6_nextstr;
    uint8_t ipv6_hlim;
    in6_addr_t *ipv6_src;
    in6_addr_t *ipv6_dst;
    string ipv6_saddr;
    string ipv6_daddr;
    struct ipv6hdr *ipv6_hdr;
} ipv6info_t;

inline string __protocol_name[int P] = P == IPPROTO_TCP ? "TCP" : P == IPPROTO_UDP ? "UDP" : P == IPPROTO_ICMP ? "ICMP" :
    P == IPPROTO_ICMPV6 ? "ICMPV6" : P == 2 ? "IGMP" : P == 132 ? "SCTP" : lltostr(P);

inline uint8_t *__ip_header[struct sk_buff *S] = S->head + S->network_header;
inline int __ip_version[struct sk_buff *S] = S == NULL ? 0 : *__ip_header[S] >> 4;
inline uint32_t __ip_header_size[struct sk_buff *S] = __ip_version[S] == 4 ? (*__ip_header[S] & 0xf) * 4 : 40;
inline uint32_t __ip_stated_size[struct sk_buff *S] = ntohs(*(uint16_t *)(__ip_header[S] + (__ip_version[S] == 4 ? 2 : 4)));

/* A request and a socket in TIME_WAIT have only the members that all sockets start with. */
inline int __is_whole_socket[struct sock *K] = K != NULL && K->__sk_common.skc_state != 6 && K->__sk_common.skc_state != 12;
inline string __local_address[struct sock *K] = K == NULL ? "<unknown>" :
    K->__sk_common.skc_family == AF_INET ? inet_ntoa(&K->__sk_common.skc_rcv_saddr) :
    __has_member(struct sock_common, skc_v6_daddr) ? inet_ntoa6(&K->__sk_common.skc_v6_rcv_saddr) : "<unknown>";
inline string __remote_address[struct sock *K] = K == NULL ? "<unknown>" :
    K->__sk_common.skc_family == AF_INET ? inet_ntoa(&K->__sk_common.skc_daddr) :
    __has_member(struct sock_common, skc_v6_daddr) ? inet_ntoa6(&K->__sk_common.skc_v6_daddr) : "<unknown>";
/* A socket that is closing has given its port back, but remembers it. */
inline uint16_t __local_port[struct sock *K] =
    K == NULL ? 0 : __is_whole_socket[K] ? ntohs(((struct inet_sock *)K)->inet_sport) : K->__sk_common.skc_num;
inline uint16_t __remote_port[struct sock *K] = K == NULL ? 0 : ntohs(K->__sk_common.skc_dport);

translator pktinfo_t < struct sk_buff *S > {
    pkt_addr = (uintptr_t)S;
};

translator csinfo_t < struct sock *K > {
    cs_addr = (uintptr_t)K;
    cs_cid = (uintptr_t)K;
    cs_pid = __is_whole_socket[K] ? __socket_holder(K) : 0;
    cs_zoneid = 0;
};

/* A size of 0 in the header stands for more than fits there. */
translator ipinfo_t < struct sk_buff *S > {
    ip_ver = __ip_version[S];
    ip_plength = __ip_version[S] == 0 ? 0 :
        __ip_stated_size[S] == 0 ? S->len + (S->data - __ip_header[S]) - __ip_header_size[S] :
        __ip_stated_size[S] - (__ip_version[S] == 4 ? __ip_header_size[S] : 0);
    ip_saddr = __ip_version[S] == 4 ? inet_ntoa(__ip_header[S] + 12) :
        __ip_version[S] == 6 ? inet_ntop(AF_INET6, __ip_header[S] + 8) : "<unknown>";
    ip_daddr = __ip_version[S] == 4 ? inet_ntoa(__ip_header[S] + 16) :
        __ip_version[S] == 6 ? inet_ntop(AF_INET6, __ip_header[S] + 24) : "<unknown>";
};

translator ifinfo_t < struct net_device *D > {
    if_name = D ? stringof(D->name) : "<null>";
    if_local = D ? (D->flags & 0x8) != 0 : 0;
    if_ipstack = !__has_member(struct net_device, nd_net.net) ? 0 : D ? D->nd_net.net->ns.inum : 0;
    if_addr = (uintptr_t)D;
};

translator ipv4info_t < struct iphdr *H > {
    ipv4_ver = H ? H->version : 0;
    ipv4_ihl = H ? H->ihl : 0;
    ipv4_tos = H ? H->tos : 0;
    ipv4_length = H ? ntohs(H->tot_len) : 0;
    ipv4_ident = H ? ntohs(H->id) : 0;
    ipv4_flags = H ? ntohs(H->frag_off) >> 12 & 0xe : 0;
    ipv4_offset = H ? ntohs(H->frag_off) & 0x1fff : 0;
    ipv4_ttl = H ? H->ttl : 0;
    ipv4_protocol = H ? H->protocol : 0;
    ipv4_protostr = H ? __protocol_name[H->protocol] : "<null>";
    ipv4_checksum = H ? ntohs(H->check) : 0;
    ipv4_src = H ? H->saddr : 0;
    ipv4_dst = H ? H->daddr : 0;
    ipv4_saddr = H ? inet_ntoa(&H->saddr) : "<null>";
    ipv4_daddr = H ? inet_ntoa(&H->daddr) : "<null>";
    ipv4_hdr = H;
};

translator ipv6info_t < struct ipv6hdr *H > {
    ipv6_ver = H ? H->version : 0;
    ipv6_tclass = H ? ntohl(*(uint32_t *)H) >> 20 : 0;
    ipv6_flow = H ? ntohl(*(uint32_t *)H) & 0xfffff : 0;
    ipv6_plen = H ? ntohs(H->payload_len) : 0;
    ipv6_nexthdr = H ? H->nexthdr : 0;
    ipv6_nextstr = H ? __protocol_name[H->nexthdr] : "<null>";
    ipv6_hlim = H ? H->hop_limit : 0;
    ipv6_src = H ? (in6_addr_t *)&H->saddr : NULL;
    ipv6_dst = H ? (in6_addr_t *)&H->daddr : NULL;
    ipv6_saddr = H ? inet_ntop(AF_INET6, &H->saddr) : "<null>";
    ipv6_daddr = H ? inet_ntop(AF_INET6, &H->daddr) : "<null>";
    ipv6_hdr = H;
};
