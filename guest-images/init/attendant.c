/* What only an attendant does. The rest of its life is relay.c's loop. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "guest-images/init/init.h"

/* Init has fewer than this many open. */
#define INIT_DESCRIPTORS 32

void start_attendant(uint32_t number)
{
    static struct plan plan;
    const pid_t child = fork();
    if (child < 0) {
        static const char complaint[] = "the guest cannot fork";
        party = number;
        host_call(CHANNEL_FAIL, 0, complaint, strlen(complaint));
        party = 0;
    }
    if (child != 0)
        return;
    party = number;
    for (int fd = STDERR_FILENO + 1; fd < INIT_DESCRIPTORS; fd++)
        if (fd != devices)
            close(fd);
    if (!host_connect() || !get_plan(&plan))
        _exit(1);
    enter_working_dir(&plan);
    prepare_commands();
    relay(&plan);
}

/* A page that cannot be copied is left as it is, and the tracer tells of that. */
void copy_pages(const struct channel_page *pages, size_t count)
{
    for (size_t i = 0, end; i < count; i = end) {
        char path[32], byte;
        snprintf(path, sizeof path, "/proc/%d/mem", (int)pages[i].pid);
        const int memory = open(path, O_RDWR | O_CLOEXEC);
        for (end = i; end < count && pages[end].pid == pages[i].pid; end++)
            if (pread(memory, &byte, 1, (off_t)pages[end].address) == 1 &&
                pwrite(memory, &byte, 1, (off_t)pages[end].address) != 1)
                continue;
        close(memory);
    }
}
