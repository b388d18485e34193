/* A user breakpoint was hit: by a process that has probes there, or by one that merely runs the same code. */
#include <xxhash.h>

#include "os/linux/user/traps.h"
#include "os/linux/user/user.h"
#include "probes/firing/changes.h"
#include "symbols/types/abi.h"

#define MAX_TAIL_CALLS 4096
#define MAX_INTRUSIONS 65536
#define MAX_LOOPING_THREADS 4096

struct hit {
    struct user *user;
    struct process *process;
    struct firing firing;
    const uint64_t *gpr;
    uint64_t bias;
    bool is_32_bit;
};

/* ---- USDT ---- */

static bool argument_value(struct hit *hit, const struct stapsdt_argument *argument, uint64_t *value)
{
    struct vcpu *cpu = hit->firing.view.cpu;
    uint64_t sum = argument->displacement + (argument->relocated ? hit->bias : 0);
    if (argument->in_vector) {
        struct vm_float_registers floats;
        if (!vcpu_float_registers(cpu, &floats))
            return false;
        sum = floats.xmm[argument->base][0];
    } else if (argument->base != STAPSDT_NO_REGISTER) {
        sum += hit->gpr[argument->base] >> (argument->high_byte ? 8 : 0);
    }
    if (argument->index != STAPSDT_NO_REGISTER)
        sum += hit->gpr[argument->index] * argument->scale;
    if (argument->in_memory && hit->is_32_bit)
        sum = (uint32_t)sum;
    if (argument->in_memory && user_read(&hit->firing, sum, &sum, argument->size) != argument->size)
        return false;
    const uint32_t bits = 8 * argument->size;
    *value = argument->is_signed ? (uint64_t)sign_extend(sum, bits) : sum << (64 - bits) >> (64 - bits);
    return true;
}

static void fire_usdt(struct hit *hit, const struct user_binding *binding)
{
    const struct user_probe *own = binding->probe->data;
    struct firing *firing = &hit->firing;
    uint64_t values[PROBE_MAX_ARGS] = {0};
    firing->why_unknown = "its operand is not understood, or lies in memory that is not there";
    for (uint32_t i = 0; i < binding->argument_count; i++)
        if (!binding->arguments[i].readable || !argument_value(hit, &binding->arguments[i], &values[i]))
            firing->unknown |= UINT32_C(1) << i;
    for (uint32_t i = 0; i < own->argument_count; i++)
        if (i >= binding->argument_count || !stapsdt_type_holds(&own->arguments[i], &binding->arguments[i]))
            firing->untyped |= UINT32_C(1) << i;
    probe_fire_with(binding->probe, firing, values, binding->argument_count);
}

/* ---- Returns ---- */

static void fire_return(struct hit *hit, const struct user_binding *exit, uint64_t value)
{
    hit->firing.copy = exit->copy;
    PROBE_FIRE(exit->probe, &hit->firing, exit->address - exit->function.parts[0].start, value);
}

static uint64_t return_slot(const struct hit *hit, const struct user_binding *exit)
{
    return hit->gpr[VM_RSP] + exit->exit.freed;
}

/* Code such as _start or the end of a signal handler has nowhere to return to. */
static bool was_called(struct hit *hit, const struct user_binding *exit)
{
    uint64_t address;
    uint8_t last_of_call;
    return view_read_u64(&hit->firing.view, return_slot(hit, exit), &address) &&
           user_read(&hit->firing, address - 1, &last_of_call, 1) == 1;
}

static struct tail_call *find_tail_call(struct user_trap *trap, const struct probe *probe, uint64_t stack)
{
    VEC_FOREACH (call, &trap->tail_calls)
        if (call->stack == stack && call->exit->probe == probe)
            return call;
    return NULL;
}

static void remove_tail_call(struct user *user, struct user_trap *trap, struct tail_call *call)
{
    memmove(call, call + 1, (size_t)(&VEC_LAST(&trap->tail_calls) - call) * sizeof *call);
    trap->tail_calls.count--;
    user->tail_call_count--;
}

/*
 * The trap at the return address of a function that is being left. If an earlier call with this frame still waits
 * there, an exception or a longjmp has ended it.
 */
static struct user_trap *trap_at_caller(struct hit *hit, const struct user_binding *exit, bool create)
{
    const struct probe *probe = exit->probe;
    uint64_t address;
    struct image *caller = view_read_u64(&hit->firing.view, return_slot(hit, exit), &address)
                               ? process_image_at(hit->process, address)
                               : NULL;
    if (!caller)
        return NULL;
    struct user_trap *trap = create ? user_trap_at(hit->user, caller, address) : map_get(&caller->traps, address);
    if (create && !user_page_plant_if_private(hit->user, caller, trap, probe, &hit->firing.view))
        return NULL;
    struct tail_call *stale = trap ? find_tail_call(trap, probe, return_slot(hit, exit) + sizeof address) : NULL;
    if (stale)
        remove_tail_call(hit->user, trap, stale);
    return trap;
}

/* The return address is trapped, never changed. */
static void follow_tail_call(struct hit *hit, const struct user_binding *exit)
{
    struct probes *probes = hit->user->probes;
    struct user_trap *trap = trap_at_caller(hit, exit, true);
    if (!trap && !was_called(hit, exit))
        return;
    if (!trap) {
        probes_warn(probes, PROBE_FORMAT " fires before its tail call: its caller cannot be trapped",
                    PROBE_FIELDS(exit->probe));
        hit->firing.unknown = hit->firing.untyped = UINT32_C(1) << 1;
        hit->firing.why_unknown = "the tail call that gives the value has yet to be made";
        fire_return(hit, exit, 0);
        return;
    }
    if (trap->tail_calls.count == MAX_TAIL_CALLS)
        remove_tail_call(hit->user, trap, trap->tail_calls.items);
    VEC_PUSH(&trap->tail_calls,
             (struct tail_call){exit, exit->address + hit->bias, return_slot(hit, exit) + sizeof(uint64_t)});
    hit->user->tail_call_count++;
}

static void finish_tail_calls(struct hit *hit, struct user_trap *trap)
{
    for (size_t i = trap->tail_calls.count; i-- > 0;) {
        const struct tail_call call = trap->tail_calls.items[i];
        if (call.stack != hit->gpr[VM_RSP])
            continue;
        remove_tail_call(hit->user, trap, &trap->tail_calls.items[i]);
        hit->firing.place = FIRING_JUST_AFTER;
        hit->user->tail_jump = call.jump;
        fire_return(hit, call.exit, hit->gpr[VM_RAX]);
        hit->user->tail_jump = 0;
    }
}

static bool is_taken(struct hit *hit, const struct instruction *jump)
{
    return jump->flow != FLOW_BRANCH ||
           decode_condition_holds(jump->condition, vcpu_register(hit->firing.view.cpu, VM_RFLAGS));
}

static bool jump_leaves(struct hit *hit, const struct user_binding *exit)
{
    const struct instruction *jump = &exit->exit;
    if (jump->flow != FLOW_INDIRECT)
        return is_taken(hit, jump);
    const bool from_rip = jump->operand.base == NO_REGISTER && jump->operand.index == NO_REGISTER;
    uint64_t target = decode_operand_value(&jump->operand, hit->gpr) + (from_rip ? hit->bias : 0);
    if (jump->operand.in_memory && user_read(&hit->firing, target, &target, sizeof target) != sizeof target)
        return false;
    return !user_code_holds(&exit->function, target - hit->bias);
}

static uint64_t call_key(const struct hit *hit, const struct user_binding *binding)
{
    const uint64_t parts[] = {binding->probe->info.id, return_slot(hit, binding)};
    return XXH3_64bits(parts, sizeof parts);
}

static void note_intrusion(struct hit *hit, const struct user_binding *jump)
{
    if (is_taken(hit, &jump->exit) && hit->user->intrusions.count < MAX_INTRUSIONS)
        map_put(&hit->user->intrusions, call_key(hit, jump), hit->user);
}

static void fire_exit(struct hit *hit, const struct user_binding *exit)
{
    const bool returns = exit->exit.flow == FLOW_RETURN;
    if ((!returns && !jump_leaves(hit, exit)) ||
        (hit->user->intrusions.count && map_remove(&hit->user->intrusions, call_key(hit, exit))))
        return;
    if (!returns) {
        follow_tail_call(hit, exit);
        return;
    }
    if (hit->user->tail_call_count)
        trap_at_caller(hit, exit, false);
    fire_return(hit, exit, hit->gpr[VM_RAX]);
}

static void return_at_once(struct firing *firing, void *context)
{
    struct hit *const hit = CONTAINER_OF(firing, struct hit, firing);
    const struct probe *const probe = probe_sibling(context, "return");
    const uint64_t start = vcpu_register(firing->view.cpu, VM_RIP) - hit->bias;
    const struct user_binding *exit = probe ? ((const struct user_probe *)probe->data)->bindings : NULL;
    while (exit && (exit->kind != BINDING_EXIT || exit->function.parts[0].start != start))
        exit = exit->next;
    firing->copy = exit ? exit->copy : NULL;
    if (exit)
        PROBE_FIRE(exit->probe, firing, 0, hit->gpr[VM_RAX]);
}

const char *user_override(struct firing *firing, uint64_t value)
{
    return ((const struct user_probe *)firing->probe->data)->kind == BINDING_ENTRY
               ? firing_skip_call(firing, value, return_at_once, firing->probe)
               : "a USDT probe is no call";
}

/* ---- Loops ---- */

/* Whether this thread has come by a jump of a loop. */
static bool take_loop(const struct hit *hit, struct user_trap *head)
{
    VEC_FOREACH (stack, &head->loops) {
        if (*stack == hit->gpr[VM_RSP]) {
            *stack = head->loops.items[--head->loops.count];
            return true;
        }
    }
    return false;
}

static void note_loop(struct hit *hit, const struct user_binding *loop)
{
    const struct instruction *jump = &loop->exit;
    struct user_trap *head = map_get(&loop->image->traps, jump->target + hit->bias);
    if (!head || !is_taken(hit, jump))
        return;
    take_loop(hit, head);
    if (head->loops.count < MAX_LOOPING_THREADS)
        VEC_PUSH(&head->loops, hit->gpr[VM_RSP]);
}

/* ---- Hits ---- */

static void check_resolver(struct hit *hit, const struct user_binding *binding)
{
    const uint64_t choice = hit->gpr[VM_RAX];
    if (binding_find(binding->image, binding->probe, BINDING_CHOICE, choice - hit->bias))
        return;
    const struct probes_symbol symbol = user_symbol(hit->user->probes, hit->process->space->key, choice);
    probes_warn(hit->user->probes, PROBE_FORMAT " will not fire: this IFUNC has chosen %s`%s",
                PROBE_FIELDS(binding->probe), symbol.module ?: "?", symbol.name ?: "?");
}

/* argN is Go's nth register, so a string takes two and a slice three. */
static void take_arguments(struct hit *hit, const struct user_binding *binding)
{
    struct firing *const firing = &hit->firing;
    const struct go_table *const go = &binding->image->at.object->go;
    struct go_function function;
    if (likely(!go_function_at(go, binding->address, &function) && !go->is_old)) {
        firing->arg_source = ARGS_OF_CALL;
        return;
    }
    for (firing->arg_count = 0; firing->arg_count < ABI_GO_REGISTER_COUNT; firing->arg_count++)
        firing->args[firing->arg_count] = hit->gpr[abi_go_registers[firing->arg_count]];
    firing->unknown = go->is_old || function.is_assembly ? UINT32_MAX : UINT32_MAX << ABI_GO_REGISTER_COUNT;
    firing->why_unknown = "Go may pass it on the stack";
}

static void fire_binding(struct hit *hit, const struct user_binding *binding)
{
    struct firing *firing = &hit->firing;
    firing_reset(firing);
    firing->place = binding->kind == BINDING_ENTRY || binding->kind == BINDING_EXIT ? FIRING_AT_EDGE : FIRING_IN_BODY;
    switch (binding->kind) {
    case BINDING_ENTRY:
    case BINDING_INSTRUCTION:
        take_arguments(hit, binding);
        firing->copy = binding->copy;
        probe_fire(binding->probe, firing);
        break;
    case BINDING_LINE:
        firing->function_line = binding->function_line;
        for (uint32_t i = 0; i < binding->starts; i++)
            probe_fire(binding->probe, firing);
        break;
    case BINDING_USDT: fire_usdt(hit, binding); break;
    case BINDING_EXIT: fire_exit(hit, binding); break;
    case BINDING_LOOP: note_loop(hit, binding); break;
    case BINDING_INTRUSION: note_intrusion(hit, binding); break;
    case BINDING_RESOLVED: check_resolver(hit, binding); break;
    case BINDING_UNDECODED:
        probes_warn(hit->user->probes, PROBE_FORMAT " may miss returns: its function cannot be decoded to its end",
                    PROBE_FIELDS(binding->probe));
        break;
    case BINDING_CHOICE: break;
    }
}

void user_hit(void *context, struct vcpu *cpu)
{
    struct hit hit;
    uint64_t pid;
    hit.user = context;
    firing_init(&hit.firing, hit.user->probes, cpu);
    if (!linux_current_get(&hit.firing.view, LINUX_TASK_TGID, &pid) ||
        !(hit.process = map_get(&hit.user->processes, pid)))
        return;
    const uint64_t address = vcpu_register(cpu, VM_RIP);
    const struct image *image = process_image_at(hit.process, address);
    struct user_trap *trap = image ? map_get(&image->traps, address) : NULL;
    if (!trap)
        return;

    hit.gpr = cpu->gpr;
    hit.bias = image->at.bias;
    hit.is_32_bit = !image->at.object->elf.is_64_bit;
    finish_tail_calls(&hit, trap);
    const bool looped = take_loop(&hit, trap);
    VEC_FOREACH (binding, &trap->bindings)
        if ((*binding)->kind == BINDING_ENTRY ? !looped : !hit.firing.diversion.is_due)
            fire_binding(&hit, *binding);
    if (unlikely(hit.firing.diversion.is_due))
        firing_divert(&hit.firing);
}
