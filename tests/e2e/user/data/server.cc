// Serves three endpoints over a socket pair. Endpoint n takes 10 * n milliseconds to reply.
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <thread>

#include "server.h"

struct Message {
    int endpoint;
    char text[16];
};

static int descriptions;

static std::string describe(const Message &message)
{
    descriptions++;
    return std::string("got ") + message.text;
}

class Server
{
  public:
    explicit Server(int socket) : socket(socket)
    {
    }

    __attribute__((noipa)) void serve()
    {
        for (Message message; read(socket, &message, sizeof message) == sizeof message;) {
            if (SERVER_RECEIVE_ENABLED())
                SERVER_RECEIVE(message.endpoint, describe(message).c_str());
            std::this_thread::sleep_for(std::chrono::milliseconds(10 * message.endpoint));
            const long length = write(socket, &message, sizeof message);
            if (SERVER_SEND_REPLY_ENABLED())
                SERVER_SEND_REPLY(message.endpoint, length);
        }
    }

  private:
    int socket;
};

int main()
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0)
        return 1;
    std::thread server([&] { Server(ends[0]).serve(); });
    for (int i = 0; i < 12; i++) {
        Message message = {1 + i % 3, "ping"};
        if (write(ends[1], &message, sizeof message) < 0 || read(ends[1], &message, sizeof message) < 0)
            return 1;
    }
    close(ends[1]);
    server.join();
    std::printf("%d described\n", descriptions);
}
