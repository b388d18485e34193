#include "probes/tracepoints.h"

#include <inttypes.h>

#include "probes/scratch.h"

#define MAX_STEPS 20000
#define MAX_ARGUMENTS 12
#define MAX_FORESEEN 65536

/* One trap on one tracepoint, for all of its uses in one module. */
struct subscription {
    struct subscription *next;
    const char *name;
    uint64_t handlers; /* the address of the tracepoint's pointer to them */
    struct trap trap;
    struct linux_jump *uses;
    size_t use_count;
    /*
     * `if (trace_x_enabled()) trace_x(...)` has two branches, and the run from the first goes on through the second.
     * Should the guest then come to the second too, the event has been told: stack pointer -> that branch.
     */
    struct map foreseen;
    uint64_t failures;
};

struct tracepoints {
    struct subscription *subscriptions;
};

struct tracepoints *tracepoints_create(void)
{
    return must_calloc(1, sizeof(struct tracepoints));
}

void tracepoints_destroy(struct tracepoints *tracepoints)
{
    for (struct subscription *each = tracepoints->subscriptions; each; each = each->next)
        map_free(&each->foreseen);
    free(tracepoints);
}

/* ---- Running the block ---- */

enum outcome {
    CALLS_HANDLERS,
    SKIPS_HANDLERS, /* the tracepoint's condition is false */
    CANNOT_TELL,
};

struct block_run {
    struct subscription *subscription;
    const struct linux_jump *start;
    const struct linux_jump *last; /* the last of the tracepoint's branches that it took */
    uint64_t last_stack;
};

static const struct linux_jump *use_at(const struct subscription *subscription, uint64_t address)
{
    for (size_t i = 0; i < subscription->use_count; i++)
        if (subscription->uses[i].code == address)
            return &subscription->uses[i];
    return NULL;
}

/* An int3 is a call that the kernel is rewriting. */
static bool is_call(const struct insn *insn)
{
    return insn->op == OP_CALL || insn->op == OP_CALL_INDIRECT || insn->op == OP_INT3;
}

/*
 * A handler is a pair of a function and its first argument. Ours overlaps the pointer that leads to it, so that the
 * argument is the pair's own address, which marks the call.
 */
static enum outcome run_block(struct scratch *scratch, struct block_run *run)
{
    struct step_regs *const regs = scratch_regs(scratch);
    const uint64_t handler = run->subscription->handlers - sizeof(uint64_t), stack = regs->gpr[VM_RSP];
    if (!scratch_write(scratch, run->subscription->handlers, &handler, sizeof handler))
        return CANNOT_TELL;

    regs->rip = run->start->target;
    for (uint32_t step = 0, depth = 0; step < MAX_STEPS; step++) {
        const struct linux_jump *const use = use_at(run->subscription, regs->rip);
        /* The branch takes two bytes or five. */
        const bool rejoined = regs->rip == run->start->code + 2 || regs->rip == run->start->code + 5;
        if (use == run->start || (rejoined && regs->gpr[VM_RSP] == stack))
            return SKIPS_HANDLERS;
        if (use) {
            run->last = use;
            run->last_stack = regs->gpr[VM_RSP];
            regs->rip = use->target;
        }

        struct insn insn;
        const bool runnable = scratch_fetch(scratch, &insn);
        if (is_call(&insn) && regs->gpr[VM_RDI] == handler)
            return CALLS_HANDLERS;
        if (insn.op == OP_RET && depth-- == 0)
            return SKIPS_HANDLERS;
        depth += is_call(&insn);
        if (!runnable || !scratch_execute(scratch, &insn))
            break;
    }
    return CANNOT_TELL;
}

static void take_arguments(struct firing *firing, struct scratch *scratch)
{
    static const uint8_t in_registers[] = {VM_RSI, VM_RDX, VM_RCX, VM_R8, VM_R9};
    const uint64_t *const gpr = scratch_regs(scratch)->gpr;
    for (size_t i = 0; i < ARRAY_LEN(in_registers); i++)
        firing->args[i] = gpr[in_registers[i]];
    const size_t stacked = scratch_read(scratch, gpr[VM_RSP], &firing->args[ARRAY_LEN(in_registers)],
                                        (MAX_ARGUMENTS - ARRAY_LEN(in_registers)) * sizeof(uint64_t));
    firing->arg_count = ARRAY_LEN(in_registers) + stacked / sizeof(uint64_t);
    firing->scratch = scratch;
}

TRAP(on_branch)
{
    struct subscription *const subscription = context;
    struct block_run run = {subscription, &subscription->uses[datum], .last = &subscription->uses[datum]};
    if (subscription->foreseen.count && map_remove(&subscription->foreseen, firing->view.cpu->gpr[VM_RSP]) == run.start)
        return;

    struct scratch *const scratch = firing->probes->scratch;
    scratch_begin(scratch, &firing->view);
    const enum outcome outcome = run_block(scratch, &run);
    subscription->failures += outcome == CANNOT_TELL;
    if (outcome != CALLS_HANDLERS)
        return;
    if (run.last != run.start && subscription->foreseen.count < MAX_FORESEEN)
        map_put(&subscription->foreseen, run.last_stack, (void *)run.last);
    take_arguments(firing, scratch);
    subscription->trap.run(firing, subscription->trap.context, subscription->trap.datum);
}

/* ---- Planting ---- */

static void subscribe(struct probes *probes, const struct subscription *model, uint64_t key,
                      const struct linux_module *user)
{
    VEC(struct linux_jump) uses = {0};
    for (size_t at = 0; user->loaded && at + LINUX_JUMP_ENTRY_SIZE <= user->jumps.size; at += LINUX_JUMP_ENTRY_SIZE) {
        const struct linux_jump jump = linux_jump_of(user->jumps.data + at, user->jumps_address + at);
        if (jump.key == key)
            VEC_PUSH(&uses, jump);
    }
    if (uses.count == 0)
        return;

    struct subscription *const subscription = arena_memdup(&probes->arena, model, sizeof *model);
    subscription->uses = arena_memdup(&probes->arena, uses.items, uses.count * sizeof *uses.items);
    subscription->use_count = uses.count;
    subscription->next = probes->tracepoints->subscriptions;
    probes->tracepoints->subscriptions = subscription;
    for (size_t i = 0; i < uses.count; i++)
        trap_instruction(probes, uses.items[i].code, TRAP_INSTRUCTION,
                         (struct trap){on_branch, subscription, i, model->trap.watch});
    VEC_FREE(&uses);
}

bool trap_tracepoint(struct probes *probes, const struct linux_module *owner, const char *name,
                     const struct linux_module *user, struct trap trap)
{
    AUTO_FREE char *symbol = must_asprintf(TRACEPOINT_PREFIX "%s", name);
    const uint64_t address = symtab_address(owner->symbols, symbol);
    const struct linux_field handlers = linux_field(&probes->guest, LINUX_TRACEPOINT_FUNCS);
    if (!address || !handlers.size)
        return false;
    if (!probes->modules.core.jumps.size)
        probes_warn(probes, "tracepoints do not fire: the kernel lacks CONFIG_JUMP_LABEL");

    const struct subscription model = {.name = name, .handlers = address + handlers.offset, .trap = trap};
    const uint64_t key = address + linux_field(&probes->guest, LINUX_TRACEPOINT_KEY).offset;
    subscribe(probes, &model, key, user ?: &probes->modules.core);
    for (size_t i = 0; !user && i < probes->modules.all.count; i++)
        subscribe(probes, &model, key, probes->modules.all.items[i]);
    return true;
}

void tracepoints_report(struct probes *probes)
{
    for (const struct subscription *each = probes->tracepoints->subscriptions; each; each = each->next)
        if (each->failures)
            probes_warn(probes,
                        "the tracepoint %s may have been missed %" PRIu64 " times: its code could not be run aside",
                        each->name, each->failures);
}
