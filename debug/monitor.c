/* gdb's `monitor` commands. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "debug/internal.h"

static const char help[] = "monitor timestamp       D's timestamp on this thread's CPU\n"
                           "monitor goto TIMESTAMP  go back or forward until that CPU's clock shows this\n"
                           "monitor stack           its kernel stack, which needs no DWARF\n"
                           "monitor info version    vdtrace's version\n";

static void go_to(struct debugger *debugger, const char *argument, struct text *out)
{
    char *end;
    errno = 0;
    const uint64_t time = strtoull(argument, &end, 10);
    if (!isdigit((uint8_t)*argument) || *end || errno || time > INT64_MAX)
        text_puts(out, "goto takes a timestamp, in nanoseconds\n");
    else if (!debugger->host.config->history)
        text_puts(out, "goto needs the emulator\n");
    else if (time < vm_history_start(debugger->host.vm).time)
        text_printf(out, "the history starts at %" PRIu64 "\n", vm_history_start(debugger->host.vm).time);
    else
        motion_go_to_time(debugger, time);
}

void monitor_run(struct debugger *debugger, const char *command, struct text *out)
{
    if (streq(command, "timestamp")) {
        text_printf(out, "%" PRIu64 "\n", vcpu_time(debugger_selected_cpu(debugger)));
    } else if (streq(command, "goto") || starts_with(command, "goto ")) {
        const char *const rest = command + strlen("goto");
        go_to(debugger, rest + strspn(rest, " "), out);
    } else if (streq(command, "stack")) {
        debugger->host.describe_stack(debugger->host.context, debugger->selection.cpu, out);
    } else if (streq(command, "info version")) {
        text_puts(out, "vdtrace " VDTRACE_VERSION "\n");
    } else {
        text_puts(out, help);
    }
}

/* The protocol has no way to tell gdb that the guest has moved. */
void monitor_arrive(struct debugger *debugger, struct text *out)
{
    text_printf(out, "The guest stands at %" PRIu64 ". Type stepi, which this once only has gdb look again.\n",
                vcpu_time(debugger_selected_cpu(debugger)));
}
