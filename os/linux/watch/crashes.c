/* Panics, and the reports after which the kernel goes on: oopses, warnings and those of sanitizers. */
#include <inttypes.h>

#include "os/linux/watch/watches.h"
#include "probes/providers/dtrace.h"
#include "probes/traps/traps.h"

#define MAX_FILE_NAME 256
#define MAX_DETAILED_WARNINGS 16384

TRAP(on_panic)
{
    AUTO_TEXT struct text message = {0};
    linux_format_message(&firing->view, &message);
    AUTO_FREE char *cause = must_asprintf("kernel panic: %s", text_string(&message));
    dtrace_probe_panic(firing, cause);
}

/* The context of these two is the message. They tell of a report once the kernel has printed it. */
TRAP(on_report_printed)
{
    dtrace_probe_fire(firing, DTRACE_PROBE_OOPS, context);
    probes_tell(firing->probes, PROBES_OOPS, context);
}

TRAP(on_report_begun)
{
    if (!trap_return(firing, (struct trap){on_report_printed, context, .watch = true}))
        on_report_printed(firing, context, 0);
}

/* The function's first arguments are a file, a line and the address of the caller. */
TRAP(on_warning)
{
    const struct vcpu *const cpu = firing->view.cpu;
    const struct probes_symbol caller = probes_kernel_symbol(firing->probes, cpu->gpr[VM_RDX]);
    char file[MAX_FILE_NAME];
    AUTO_TEXT struct text line = {0};
    text_puts(&line, "kernel warning");
    if (caller.name)
        text_printf(&line, " in %s`%s", caller.module, caller.name);
    if (view_read_string(&firing->view, cpu->gpr[VM_RDI], file, sizeof file))
        text_printf(&line, " at %s:%" PRIu32, file, (uint32_t)cpu->gpr[VM_RSI]);
    for (size_t i = 0; i < line.length; i++)
        if (line.data[i] < ' ' || line.data[i] > '~')
            line.data[i] = '?';

    /* A guest can make any number of different messages, and each is kept. */
    const bool has_room = linux_of(firing->view.guest)->warning_count++ < MAX_DETAILED_WARNINGS ||
                          map_get_name(&firing->probes->strings, text_string(&line));
    on_report_begun(firing, (void *)(has_room ? probes_intern(firing->probes, text_string(&line)) : "kernel warning"),
                    0);
}

void crashes_attach(struct probes *probes)
{
    static const struct {
        enum linux_fact function;
        const char *message;
    } reports[] = {
        {LINUX_FN_OOPS, "kernel oops"},
        {LINUX_FN_KASAN_REPORT, "KASAN report"},
        {LINUX_FN_KFENCE_REPORT, "KFENCE report"},
        {LINUX_FN_UBSAN_REPORT, "UBSAN report"},
    };
    for (size_t i = 0; i < ARRAY_LEN(reports); i++)
        linux_trap(probes, reports[i].function,
                   (struct trap){on_report_begun, (void *)reports[i].message, .watch = true});
    linux_trap(probes, LINUX_FN_WARNING, (struct trap){on_warning, .watch = true});
    linux_trap(probes, LINUX_FN_PANIC, (struct trap){on_panic, .watch = true});
}
