/* Runs as root under the bundled init, and sends the machine forged and broken messages. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/io.h>
#include <sys/mman.h>

#include "base/random.h"
#include "base/util.h"
#include "vmm/channel/protocol.h"

#define ROUNDS 3000

static struct channel_message *message;

static int32_t send(uint32_t request, uint32_t argument, uint32_t size)
{
    message->header = (struct channel_header){request, argument, size, .result = CHANNEL_UNANSWERED};
    __asm__ volatile("" : : : "memory");
    outl((uint32_t)(uintptr_t)message, CHANNEL_PORT);
    __asm__ volatile("" : : : "memory");
    return message->header.result;
}

static void expect_refusal(const char *what, uint32_t request, uint32_t argument, uint32_t size)
{
    printf("%s: %s\n", what, send(request, argument, size) == -1 ? "refused" : "ACCEPTED");
}

static void send_out_of_turn(void)
{
    expect_refusal("a second boot", CHANNEL_READY, 0, 0);
    expect_refusal("a second plan", CHANNEL_GET_PLAN, 0, 0);
    expect_refusal("a second set-up", CHANNEL_SET_UP, 0x1000, 0);
    expect_refusal("an early end", CHANNEL_COMMANDS_DONE, 0, 0);
    expect_refusal("a stranger's exit", CHANNEL_EXITED, CHANNEL_FIRST_PID + 1, sizeof(int32_t));
    expect_refusal("a script's exit", CHANNEL_EXITED, 0, sizeof(int32_t));
    expect_refusal("too much output", CHANNEL_OUTPUT, 1, CHANNEL_DATA_SIZE + 1);
    expect_refusal("an unknown request", UINT32_MAX, 0, 0);

    const size_t size = sprintf(message->data, "../../../../../../../../etc/passwd") + 1;
    expect_refusal("a host file", CHANNEL_FIND_MODULE, 0, size);
    expect_refusal("a name with no end", CHANNEL_FIND_MODULE, 0, size - 1);
    expect_refusal("bytes past a module", CHANNEL_READ_MODULE, UINT32_MAX, sprintf(message->data, "fuse") + 1);
}

/* Output and failures are left out, as they would rightly be passed on. */
static void send_noise(void)
{
    uint64_t random = 1;
    for (int round = 0; round < ROUNDS; round++) {
        const uint32_t request = random_next(&random) % (CHANNEL_FAIL + 4);
        for (size_t i = 0; i < 16; i++)
            message->data[i] = (char)(random_next(&random) % 4 ? random_next(&random) : 0);
        const uint32_t size = random_next(&random) % 2 ? random_next(&random) % 16 : random_next(&random);
        if (request != CHANNEL_OUTPUT && request != CHANNEL_FAIL)
            send(request, random_next(&random), size);
        outl(random_next(&random), CHANNEL_PORT);
    }
    outl((uint32_t)(uintptr_t)message + sizeof *message - 1, CHANNEL_PORT);
}

int main(int argc, char **argv)
{
    message = mmap(NULL, sizeof *message, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT | MAP_POPULATE, -1, 0);
    if (message == MAP_FAILED || ioperm(CHANNEL_PORT, sizeof(uint32_t), 1) != 0)
        return EXIT_FAILURE;
    if (argc > 1 && streq(argv[1], "fail"))
        send(CHANNEL_FAIL, 0, sprintf(message->data, "forged\033]0;owned\a"));
    send_out_of_turn();
    send_noise();
    puts("survived");
    return EXIT_SUCCESS;
}
