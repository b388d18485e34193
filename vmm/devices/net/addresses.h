/* The guest's little network. The bundled init uses this header too. Addresses are in the host's byte order. */
#pragma once

#define NET_SUBNET 0x0a000200u /* 10.0.2.0 */
#define NET_MASK 0xffffff00u
#define NET_GATEWAY (NET_SUBNET + 2)
#define NET_RESOLVER (NET_SUBNET + 3)
#define NET_GUEST (NET_SUBNET + 15)
#define NET_CARD_ADDRESS "\x52\x54\x00\x12\x34\x56"
