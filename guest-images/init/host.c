/* Init's end of the channel. */
#include <stdarg.h>
#include <stdio.h>
#include <sys/io.h>
#include <sys/mman.h>
#include <sys/user.h>
#include <unistd.h>

#include "guest-images/init/init.h"

struct channel_message *message;

bool host_connect(void)
{
    if (ioperm(CHANNEL_PORT, sizeof(uint32_t), true) != 0)
        return false;
    void *const pages = mmap(NULL, sizeof *message, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT | MAP_POPULATE, -1, 0);
    if (pages == MAP_FAILED)
        return false;
    /* A fork would leave the pages read-only, for copy-on-write. */
    madvise(pages, sizeof *message, MADV_DONTFORK);
    message = pages;
    return true;
}

void host_disconnect(void)
{
    ioperm(CHANNEL_PORT, sizeof(uint32_t), false);
    message = NULL;
}

static void touch_message(void)
{
    volatile char *const bytes = (volatile char *)message;
    for (size_t offset = 0; offset < sizeof *message; offset += PAGE_SIZE)
        bytes[offset] = bytes[offset];
}

int32_t host_call(enum channel_request request, uint32_t argument, const void *data, size_t size)
{
    if (size && data != message->data)
        memcpy(message->data, data, size);
    message->header = (struct channel_header){request, argument, size, CHANNEL_UNANSWERED, party};
    for (;; touch_message()) {
        __asm__ volatile("outl %0, %1" : : "a"((uint32_t)(uintptr_t)message), "d"((uint16_t)CHANNEL_PORT) : "memory");
        if (message->header.result != CHANNEL_UNANSWERED)
            return message->header.result;
    }
}

void fail(const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (message && !party)
        flush_storage();
    if (message)
        host_call(CHANNEL_FAIL, 0, text, strlen(text));
    if (party)
        _exit(1);
    dprintf(STDERR_FILENO, INIT_CONSOLE_PREFIX "%s\n", text);
    for (;;)
        pause();
}
