#include "dif/runtime.h"
#include "probes/crash.h"
#include "probes/guest/scratch.h"
#include "probes/window.h"

static inline void run_clauses(struct probe *probe, struct firing *firing)
{
    struct probes *const probes = probe->probes;
    firing->probe = probe;
    if (unlikely(probes->window.since) && !window_lets_fire(probes, firing))
        return;
    probe->firings++;
    probes->firings++;
    const uint32_t requests = dif_fire(probes->runtime, probe->clauses, firing->view.cpu->index, firing);
    if (unlikely(requests & probes->stop_requests) && !probes->between_runs)
        vm_request_stop(probes->vm);
    if (unlikely(probes->panic_requested))
        crash_on_request(firing);
}

void probe_run_clauses(struct probe *probe, struct firing *firing)
{
    run_clauses(probe, firing);
}

void probe_fire(struct probe *probe, struct firing *firing)
{
    if (likely(probe->planted))
        run_clauses(probe, firing);
}

void probe_fire_with(struct probe *probe, struct firing *firing, const uint64_t *args, uint32_t count)
{
    firing->arg_source = ARGS_LISTED;
    firing->arg_count = count;
    memmove(firing->args, args, count * sizeof *args);
    probe_fire(probe, firing);
}

/* ---- Memory ---- */

struct scratch *firing_overlay(struct firing *firing)
{
    struct scratch *const scratch = firing->probes->scratch;
    scratch_begin(scratch, &firing->view);
    firing->scratch = scratch;
    return scratch;
}

size_t firing_read(void *context, uint64_t address, void *buffer, size_t size)
{
    struct firing *const firing = context;
    if (guest_is_user_address(firing->view.guest, address))
        return firing->view.guest->os->programs->read(firing, address, buffer, size);
    if (unlikely(firing->scratch))
        return scratch_read(firing->scratch, address, buffer, size);
    return view_read(&firing->view, address, buffer, size);
}

size_t firing_write(void *context, uint64_t address, const void *data, size_t size)
{
    struct firing *const firing = context;
    if (!firing->probes->config.destructive || !guest_is_user_address(firing->view.guest, address))
        return 0;
    return vcpu_write(firing->view.cpu, view_page_table(&firing->view), address, data, size);
}

uint64_t firing_time(const struct firing *firing)
{
    return unlikely(firing->probes->between_runs) ? vm_latest_time(firing->probes->vm) : vcpu_time(firing->view.cpu);
}

bool firing_instructions(struct firing *firing, uint64_t *count)
{
    if (vcpu_instructions(firing->view.cpu, count))
        return true;
    probes_warn(firing->probes, "vinstrs needs the emulator: KVM does not count instructions");
    return false;
}
