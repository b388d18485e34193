/*
 * A frame from the guest, through the filter and into libslirp. That second part needs a network namespace with no way
 * out, and is left out if the host gives none.
 */
#include <arpa/inet.h>
#include <netinet/ip.h>
#include <sched.h>
#include <stdlib.h>

#include "vmm/devices/net/addresses.h"
#include "vmm/devices/net/checksum.h"
#include "vmm/devices/net/nat.h"

#define DESTINATION_PLACE 30

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct nat *nat;

static void ignore_arrival(__attribute__((unused)) void *context)
{
}

int LLVMFuzzerInitialize(__attribute__((unused)) int *argc, __attribute__((unused)) char ***argv)
{
    static const struct vm_network config = {.has_card = true, .reaches_out = true};
    struct error err;
    if ((unshare(CLONE_NEWNET) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0) &&
        (nat = nat_create(&config, ignore_arrival, NULL, &err)))
        nat_open(nat);
    return 0;
}

static void check_destination(uint32_t to, enum net_reach reach)
{
    const uint8_t first = to >> 24;
    if (reach != REACH_OUTSIDE || first == 0 || first == IN_LOOPBACKNET || first >= 224 || to >> 16 == 0xa9fe ||
        ((to & NET_MASK) == NET_SUBNET && to != NET_RESOLVER))
        abort();
}

/* libslirp looks no further into a packet whose header has a wrong checksum. */
static struct span with_checksum(uint8_t bytes[ETH_FRAME_LEN], struct span frame)
{
    uint8_t *const header = bytes + ETH_HLEN;
    memcpy(bytes, frame.data, frame.size);
    memset(header + offsetof(struct iphdr, check), 0, sizeof(uint16_t));
    put_checksum(header, (*header & 0xf) * sizeof(uint32_t), offsetof(struct iphdr, check));
    return (struct span){bytes, frame.size};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct span frame = {data, MIN(size, ETH_FRAME_LEN)};
    uint8_t answer[ETH_FRAME_LEN];
    for (enum net_reach reach = REACH_NOTHING; reach <= REACH_OUTSIDE; reach++) {
        const enum frame_verdict verdict = filter_judge(frame, reach);
        if (verdict == FRAME_MAY_OPEN_SOCKET)
            check_destination(ntohl(load_u32(data + DESTINATION_PLACE)), reach);
        if (verdict == FRAME_IS_REFUSED && filter_refusal(frame, answer) > sizeof answer)
            abort();
    }
    if (nat)
        nat_send(nat, with_checksum((uint8_t[ETH_FRAME_LEN]){0}, frame));
    while (nat && nat_receive(nat, answer) >= 0)
        continue;
    return 0;
}
