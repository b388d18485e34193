/* A machine that has joined another: it has that one's VM and kernel, and probes and commands of its own. */
#include "session/machine/environment.h"
#include "session/machine/machine.h"

void machine_join(struct machine *machine, struct machine *host)
{
    machine->host = host;
    machine->kernel = host->kernel;
    machine->os = host->os;
    machine->vm = host->vm;
    machine->config = host->config;
    machine->config.console_shell = false;
    machine->console.phrases = host->console.phrases;
    text_append(&machine->console.tail, text_string(&host->console.tail), host->console.tail.length);
    machine->console.reported = machine->console.tail.length;
    VEC_PUSH(&host->joined, machine);
}

void machine_leave_party(struct machine *machine)
{
    if (machine->party)
        vm_party_leave(machine->party);
    machine->party = NULL;
}

void machine_part(struct machine *machine)
{
    size_t kept = 0;
    machine_leave_party(machine);
    VEC_FOREACH (other, &machine->host->joined)
        if (*other != machine)
            machine->host->joined.items[kept++] = *other;
    machine->host->joined.count = kept;
    machine->vm = NULL;
    machine->kernel = NULL;
}

static bool is_behind(void *context)
{
    const struct machine *const machine = context;
    return machine->listener->is_behind(machine->listener_context);
}

static void on_news(void *context, enum vm_party_news news, uint32_t pid, const char *message)
{
    const struct machine *const machine = context;
    machine->listener->party_news(machine->listener_context, news, pid, message);
}

struct vm_party *machine_party(struct machine *machine, bool has_input, struct error *err)
{
    if (machine->party || !environment_amend(&machine->arena, machine->options, &machine->config, err))
        return machine->party;
    machine->config.input = has_input;
    return machine->party = vm_party_join(machine->vm, &machine->config,
                                          &(struct vm_party_hooks){machine_hooks(machine), is_behind, on_news}, err);
}
