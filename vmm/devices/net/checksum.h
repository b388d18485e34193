#pragma once

#include "base/util.h"

/* RFC 1071. The size is even, and the checksum's place holds zeros. */
static inline void put_checksum(uint8_t *bytes, size_t size, size_t place)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < size; i += 2)
        sum += load_u16(bytes + i);
    while (sum >> 16)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    memcpy(bytes + place, &(uint16_t){(uint16_t)~sum}, sizeof(uint16_t));
}
