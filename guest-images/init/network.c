/* The card's address is always the same, so a guest that has not asked for it by DHCP is simply given it. */
#include <arpa/inet.h>
#include <linux/magic.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <net/route.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "guest-images/init/init.h"
#include "vmm/devices/net/addresses.h"

#define RESOLVERS "/etc/resolv.conf"
#define OWN_RESOLVERS "/run/vdtrace-resolv.conf"
#define MAX_INTERFACES 256

static struct sockaddr address_of(uint32_t number)
{
    const struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(number)}};
    struct sockaddr general;
    memcpy(&general, &address, sizeof general);
    return general;
}

static bool find_card(int fd, struct ifreq *card)
{
    for (int index = 1; index <= MAX_INTERFACES; index++) {
        *card = (struct ifreq){.ifr_ifindex = index};
        if (ioctl(fd, SIOCGIFNAME, card) == 0 && ioctl(fd, SIOCGIFHWADDR, card) == 0 &&
            memcmp(card->ifr_hwaddr.sa_data, NET_CARD_ADDRESS, ETH_ALEN) == 0)
            return true;
    }
    return false;
}

static bool set_address(int fd, struct ifreq *card, unsigned long request, uint32_t number)
{
    card->ifr_addr = address_of(number);
    return ioctl(fd, request, card) == 0;
}

/* A system's own file is covered and not changed, so that nothing is added to its disk. */
static void name_resolver(void)
{
    char line[32];
    struct statfs run;
    snprintf(line, sizeof line, "nameserver %s\n", inet_ntoa((struct in_addr){htonl(NET_RESOLVER)}));
    if (!is_helper)
        write_file(RESOLVERS, line);
    else if (statfs("/run", &run) == 0 && run.f_type == TMPFS_MAGIC && write_file(OWN_RESOLVERS, line))
        mount(OWN_RESOLVERS, RESOLVERS, NULL, MS_BIND, NULL);
}

void configure_card(void)
{
    const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct rtentry route = {.rt_dst = address_of(INADDR_ANY),
                            .rt_genmask = address_of(INADDR_ANY),
                            .rt_gateway = address_of(NET_GATEWAY),
                            .rt_flags = RTF_UP | RTF_GATEWAY};
    struct ifreq card;
    if (fd < 0)
        fail("the network needs a kernel with CONFIG_INET");
    /* A system that has given the card another hardware address, or to a container, is looking after it. */
    if (find_card(fd, &card) && ioctl(fd, SIOCGIFADDR, &card) != 0) {
        if (!set_address(fd, &card, SIOCSIFADDR, NET_GUEST) || !set_address(fd, &card, SIOCSIFNETMASK, NET_MASK) ||
            ioctl(fd, SIOCGIFFLAGS, &card) != 0 || (card.ifr_flags |= IFF_UP, ioctl(fd, SIOCSIFFLAGS, &card)) != 0)
            fail("the guest cannot set its network card up: %m");
        ioctl(fd, SIOCADDRT, &route);
        name_resolver();
    }
    close(fd);
}
