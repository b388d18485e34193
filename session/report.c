/* What is told about a run once it is over: the crash report, the core and the statistics. */
#include <inttypes.h>

#include "session/internal.h"

#define CONSOLE_LINES 40
#define SHOWN_FRAMES 48
/* More than the stacks of a task, an interrupt and an exception hold together. */
#define STACK_FRAMES 8192

static void describe_cpu(struct session *session, uint32_t index, struct text *out)
{
    if (!vcpu_online(vm_cpu(session->machine->vm, index))) {
        text_printf(out, "\n  CPU %" PRIu32 " has not been started", index);
        return;
    }
    uint64_t frames[STACK_FRAMES] = {vcpu_register(vm_cpu(session->machine->vm, index), VM_RIP)};
    AUTO_TEXT struct text task = {0};
    const size_t count = !session_state_has_begun(session->state)
                             ? 1
                             : probes_cpu_stack(session->machine->probes, index, frames, ARRAY_LEN(frames), &task);
    text_printf(out, "\n  CPU %" PRIu32 "%s%s:", index, task.length ? ", " : "", text_string(&task));
    for (size_t i = 0; i < MIN(count, SHOWN_FRAMES); i++) {
        text_puts(out, "\n    ");
        session->consumer.name_frame(session->consumer.context, frames[i], out);
    }
    if (count > SHOWN_FRAMES)
        text_printf(out, "\n    and %zu more", count - SHOWN_FRAMES);
}

void session_write_report(struct session *session)
{
    struct text *const out = &session->report;
    text_puts(out, session->failure.message);
    if (session->machine->console.tail.length > 0) {
        text_puts(out, "\n  the console's last lines:");
        console_quote_last(&session->machine->console, CONSOLE_LINES, out);
    }
    for (uint32_t i = 0; i < session->machine->config.cpus; i++)
        describe_cpu(session, i, out);
}

void session_write_core(struct session *session)
{
    const char *const path = option_string(session->options, OPT_CORE);
    struct error err;
    if (!path)
        return;
    if (probes_write_core(session->machine->probes, session->machine->vm, path, &err))
        session_notify(session, VDTRACE_NOTICE_INFO, "wrote the guest's core to %s", path);
    else
        session_warn(session, "%s", err.message);
}

static void describe_input(void *context, const char *name, uint64_t digest)
{
    text_printf(context, "%s digest: %016" PRIx64 "\n", name, digest);
}

static void describe_machine(const struct machine *machine, struct text *out)
{
    struct vm *const vm = machine->vm;
    struct vm_stats stats;
    vm_get_stats(vm, &stats);
    if (machine->config.engine == VM_ENGINE_KVM) {
        text_printf(out, "engine: kvm\nexits: %" PRIu64 "\n", stats.exits);
        text_printf(out, "breakpoint exits: %" PRIu64 "\n", stats.breakpoint_exits);
    } else {
        text_printf(out, "engine: emu\ninstructions: %" PRIu64 "\n", stats.instructions);
        vm_visit_inputs(vm, describe_input, out);
        text_printf(out, "input digest: %016" PRIx64 "\n", vm_input_digest(vm));
        text_printf(out, "state digest: %016" PRIx64 "\n", vm_state_digest(vm));
    }
    text_printf(out, "hits: %" PRIu64 "\n", stats.breakpoint_hits);
}

void session_describe_statistics(const struct session *session, uint64_t own_drops, struct text *out)
{
    describe_machine(session->machine, out);
    const struct dif_statistics traced = dif_statistics(session->runtime);
    text_printf(out, "firings: %" PRIu64 "\nrecords: %" PRIu64 "\ndrops: %" PRIu64 "\nfaults: %" PRIu64 "\n",
                traced.firings, traced.records, traced.drops + own_drops, traced.faults);
}
