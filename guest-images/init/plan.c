/* Reading what the machine wants run. */
#include <stdlib.h>
#include <unistd.h>

#include "guest-images/init/init.h"

static char *take_string(char **cursor)
{
    char *const string = *cursor;
    *cursor += strlen(string) + 1;
    return string;
}

static void *allocate(size_t count, size_t size)
{
    void *const memory = calloc(count + 1, size);
    if (!memory)
        fail("the guest needs more --memory");
    return memory;
}

static char **take_list(char **cursor)
{
    const size_t count = strtoul(take_string(cursor), NULL, 10);
    char **const words = allocate(count, sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = take_string(cursor);
    return words;
}

static char *keep_answer(void)
{
    return memcpy(allocate(message->header.size, 1), message->data, message->header.size);
}

char **take_command(void)
{
    return take_list(&(char *){keep_answer()});
}

bool get_plan(struct plan *plan)
{
    if (host_call(CHANNEL_GET_PLAN, party ? getpid() : 0, NULL, 0) != 0)
        return false;
    char *cursor = keep_answer();
    memcpy(&plan->fixed, cursor, sizeof plan->fixed);
    cursor += sizeof plan->fixed;

    plan->working_dir = take_string(&cursor);
    environ = take_list(&cursor);
    plan->shares = allocate(plan->fixed.share_count, sizeof *plan->shares);
    for (uint32_t i = 0; i < plan->fixed.share_count; i++) {
        plan->shares[i].path = take_string(&cursor);
        plan->shares[i].writable = streq(take_string(&cursor), "rw");
    }
    for (uint32_t i = 0; i < plan->fixed.command_count; i++)
        plan->commands[i] = take_list(&cursor);
    return true;
}

void enter_working_dir(const struct plan *plan)
{
    if (chdir(plan->working_dir) != 0)
        fail("the guest cannot enter the working directory %s: %m", plan->working_dir);
}
