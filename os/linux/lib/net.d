/* Address families, for inet_ntop() and for the arguments of system calls. */
inline int AF_UNSPEC = 0;
inline int AF_UNIX = 1;
inline int AF_INET = 2;
inline int AF_INET6 = 10;
inline int AF_NETLINK = 16;
inline int AF_PACKET = 17;

inline int IPPROTO_ICMP = 1;
inline int IPPROTO_TCP = 6;
inline int IPPROTO_UDP = 17;
inline int IPPROTO_ICMPV6 = 58;

/* With the member names of Linux, of its C library and of illumos. */
struct in6_addr {
    union {
        union {
            uint8_t u6_addr8[16];
            uint16_t u6_addr16[8];
            uint32_t u6_addr32[4];
        } in6_u;
        uint8_t s6_addr[16];
        union {
            uint8_t _S6_u8[16];
            uint16_t _S6_u16[8];
            uint32_t _S6_u32[4];
        } _S6_un;
    };
};

typedef struct in6_addr in6_addr_t;
