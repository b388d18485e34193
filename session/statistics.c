/* The figures of --stats. */
#include <inttypes.h>

#include "session/internal.h"

static void describe_input(void *context, const char *name, uint64_t digest)
{
    text_printf(context, "%s digest: %016" PRIx64 "\n", name, digest);
}

static void describe_machine(const struct machine *machine, struct text *out)
{
    struct vm *const vm = machine->vm;
    const struct vm_stats *const boot = &machine->boot_stats;
    struct vm_stats stats;
    vm_get_stats(vm, &stats);
    stats.breakpoint_hits -= boot->breakpoint_hits;
    stats.breakpoint_exits -= boot->breakpoint_exits;
    if (machine->config.engine == VM_ENGINE_KVM) {
        text_printf(out, "engine: kvm\nexits: %" PRIu64 "\n", stats.exits);
        text_printf(out, "breakpoint exits: %" PRIu64 "\n", stats.breakpoint_exits);
    } else {
        text_printf(out, "engine: emu\ninstructions: %" PRIu64 "\n", stats.instructions);
        text_printf(out, "boot instructions: %" PRIu64 "\ntraced instructions: %" PRIu64 "\n", boot->instructions,
                    stats.instructions - boot->instructions);
        text_printf(out, "boot nanoseconds: %" PRIu64 "\ntraced nanoseconds: %" PRIu64 "\n", boot->time,
                    stats.time - boot->time);
        vm_visit_inputs(vm, describe_input, out);
        text_printf(out, "input digest: %016" PRIx64 "\n", vm_input_digest(vm));
        text_printf(out, "state digest: %016" PRIx64 "\n", vm_state_digest(vm));
    }
    text_printf(out, "hits: %" PRIu64 "\n", stats.breakpoint_hits);
}

void session_describe_statistics(const struct session *session, uint64_t own_drops, struct text *out)
{
    if (session->host)
        text_printf(out, "engine: %s\n", session->machine->config.engine == VM_ENGINE_KVM ? "kvm" : "emu");
    else
        describe_machine(session->machine, out);
    const struct dif_statistics traced = dif_statistics(session->runtime);
    text_printf(out, "firings: %" PRIu64 "\nrecords: %" PRIu64 "\ndrops: %" PRIu64 "\nfaults: %" PRIu64 "\n",
                traced.firings, traced.records, traced.drops + own_drops, traced.faults);
}
