/* Calls fsync on a socket with a path, on one with an abstract name that is connected to it, and on a nameless one. */
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int main(void)
{
    const struct sockaddr_un path = {AF_UNIX, "/tmp/door"}, abstract = {AF_UNIX, "\0guest"};
    const int server = socket(AF_UNIX, SOCK_DGRAM, 0), named = socket(AF_UNIX, SOCK_DGRAM, 0),
              nameless = socket(AF_UNIX, SOCK_DGRAM, 0);
    if (bind(server, (const struct sockaddr *)&path, sizeof path) != 0 ||
        bind(named, (const struct sockaddr *)&abstract, offsetof(struct sockaddr_un, sun_path) + sizeof "guest") != 0 ||
        connect(named, (const struct sockaddr *)&path, sizeof path) != 0 ||
        connect(nameless, (const struct sockaddr *)&path, sizeof path) != 0)
        return 1;
    fsync(server);
    fsync(named);
    fsync(nameless);
    return 0;
}
