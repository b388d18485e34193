#include "os/linux/watch/tracepoints.h"

#include <inttypes.h>

#include "os/linux/read/module.h"
#include "probes/code/function_code.h"
#include "probes/guest/scratch.h"
#include "vmm/x86.h"

#define CALL_SIZE 5
#define MAX_STEPS 20000
#define MAX_STEPS_OF_A_ROUND 64
#define MAX_EVENTS_OF_A_RUN 4096
#define MAX_KEYS 4
#define MAX_ARGUMENTS 12
#define MAX_FORESEEN 65536
#define MAX_USUAL_STEPS 12

/* Where the guest goes from a branch that is off, up to its first choice or call. */
struct usual_way {
    uint64_t steps[MAX_USUAL_STEPS];
    uint32_t count;
};

/* One trap on one tracepoint, for all of its uses in one module. */
struct subscription {
    struct subscription *next;
    const char *name;
    uint64_t handlers; /* the address of the tracepoint's pointer to them */
    uint64_t setup;    /* a function that the kernel calls before the first handler, and that turns no key on; or 0 */
    struct trap trap;
    struct linux_jump *uses; /* of its own key, and of those that its set-up turns on */
    struct usual_way *ways;  /* one for each use, which is found at its first hit */
    size_t use_count;
    /*
     * `if (trace_x_enabled()) trace_x(...)` has two branches, and the run from the first goes on through the second.
     * Should the guest then come to the second too, the event has been told: stack pointer -> union foreseen.
     */
    struct map foreseen;
    uint64_t failures;
};

/* It is kept in place of a pointer. */
union foreseen {
    struct {
        uint32_t use, times;
    };
    void *word;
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

enum block_outcome {
    CALLS_HANDLERS,
    SKIPS_HANDLERS, /* the tracepoint's condition is false */
    CANNOT_TELL,
};

struct block_run {
    struct subscription *subscription;
    const struct linux_jump *start;
    const struct linux_jump *last; /* the last of the tracepoint's branches that it took */
    uint64_t stack, last_stack;    /* the stack pointer at each */
    uint64_t after_call;
    uint32_t depth, events;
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

/* Messages and the guest's own tracers lead into devices and clocks, and have no bearing on the event. */
static bool is_aside(struct probes *probes, const struct insn *insn, uint64_t address)
{
    const struct guest_module *const caller = is_call(insn) ? guest_module_with_code(&probes->guest, address) : NULL;
    if (caller && linux_is_ftrace_site(&probes->guest, caller, address))
        return true;
    const char *const callee = insn->op == OP_CALL ? probes_kernel_symbol(probes, insn->imm).name : NULL;
    return callee && linux_name_in(LINUX_REPORTERS, callee);
}

/*
 * A handler is a pair of a function and its first argument. Ours overlaps the pointer that leads to it, so that the
 * argument is the pair's own address, which marks the call.
 */
static uint64_t handler_of(const struct subscription *subscription)
{
    return subscription->handlers - sizeof(uint64_t);
}

/* The branch takes two bytes or five. The guest's own tracers may have turned it into a jump. */
static void find_usual_way(struct probes *probes, uint64_t branch, struct usual_way *way)
{
    struct instruction insn;
    uint64_t at = branch + (code_decode(probes, branch, &insn) && insn.size == 2 ? 2 : CALL_SIZE);
    for (; way->count < MAX_USUAL_STEPS; at = insn.flow == FLOW_JUMP ? insn.target : at + insn.size) {
        way->steps[way->count++] = at;
        if (!code_decode(probes, at, &insn) || (insn.flow != FLOW_NEXT && insn.flow != FLOW_JUMP))
            return;
    }
}

static bool has_rejoined(const struct block_run *run, const struct step_regs *regs)
{
    const struct usual_way *const way = &run->subscription->ways[run->start - run->subscription->uses];
    for (uint32_t i = 0; i < way->count && regs->gpr[VM_RSP] == run->stack; i++)
        if (way->steps[i] == regs->rip)
            return true;
    return false;
}

/* Runs on to the next call of the handlers, and stops before it. */
static enum block_outcome run_block(struct probes *probes, struct block_run *run, uint32_t most_steps)
{
    struct scratch *const scratch = probes->scratch;
    struct step_regs *const regs = scratch_regs(scratch);
    for (uint32_t step = 0; step < most_steps; step++) {
        const struct linux_jump *const use = use_at(run->subscription, regs->rip);
        if (use == run->start || has_rejoined(run, regs) || (use && run->events && use != run->last))
            return SKIPS_HANDLERS;
        if (use) {
            run->last = use;
            run->last_stack = regs->gpr[VM_RSP];
            regs->rip = use->target;
        }

        struct insn insn;
        const bool runnable = scratch_fetch(scratch, &insn);
        run->after_call = regs->rip + (insn.op == OP_INT3 ? CALL_SIZE : insn.length);
        if (is_call(&insn) && regs->gpr[VM_RDI] == handler_of(run->subscription))
            return CALLS_HANDLERS;
        if (insn.op == OP_RET && run->depth-- == 0)
            return SKIPS_HANDLERS;
        if (is_aside(probes, &insn, regs->rip)) {
            regs->rip = run->after_call;
            continue;
        }
        run->depth += is_call(&insn);
        if (!runnable || !scratch_execute(scratch, &insn))
            break;
    }
    return CANNOT_TELL;
}

/* Leaves the registers as they were. What the set-up has stored decides some arguments, such as a cgroup's path. */
static bool run_setup(struct scratch *scratch, uint64_t setup)
{
    struct step_regs *const regs = scratch_regs(scratch), before = *regs;
    struct insn insn;
    regs->rip = setup;
    bool well = scratch_push(scratch, 0);
    for (uint32_t step = 0; well && regs->rip; step++)
        well = step < MAX_STEPS && scratch_fetch(scratch, &insn) && scratch_execute(scratch, &insn);
    *regs = before;
    return well;
}

static bool prepare(struct firing *firing, struct subscription *subscription)
{
    struct scratch *const scratch = firing->probes->scratch;
    scratch_begin(scratch, &firing->view);
    if (subscription->setup && !run_setup(scratch, subscription->setup)) {
        subscription->setup = 0;
        scratch_begin(scratch, &firing->view);
    }
    const uint64_t handler = handler_of(subscription);
    return scratch_write(scratch, subscription->handlers, &handler, sizeof handler);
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

static bool was_foreseen(struct subscription *subscription, uint64_t stack, uint32_t use)
{
    union foreseen foreseen = {.word = subscription->foreseen.count ? map_get(&subscription->foreseen, stack) : NULL};
    if (!foreseen.word || foreseen.use != use)
        return false;
    if (--foreseen.times)
        map_put(&subscription->foreseen, stack, foreseen.word);
    else
        map_remove(&subscription->foreseen, stack);
    return true;
}

TRAP(on_branch)
{
    struct subscription *const subscription = context;
    const struct linux_jump *const start = &subscription->uses[datum];
    struct block_run run = {subscription, start, .last = start, .stack = firing->view.cpu->gpr[VM_RSP]};
    if (was_foreseen(subscription, run.stack, (uint32_t)datum))
        return;

    if (subscription->ways[datum].count == 0)
        find_usual_way(firing->probes, start->code, &subscription->ways[datum]);
    struct scratch *const scratch = firing->probes->scratch;
    enum block_outcome outcome = CANNOT_TELL;
    if (prepare(firing, subscription)) {
        scratch_regs(scratch)->rip = start->target;
        outcome = run_block(firing->probes, &run, MAX_STEPS);
    }
    subscription->failures += outcome == CANNOT_TELL;

    /* Behind a first branch the second may be in a loop, with an event for each round. */
    while (outcome == CALLS_HANDLERS && run.events++ < MAX_EVENTS_OF_A_RUN) {
        take_arguments(firing, scratch);
        subscription->trap.run(firing, subscription->trap.context, subscription->trap.datum);
        if (run.last == start)
            return;
        scratch_regs(scratch)->rip = run.after_call;
        outcome = run.depth == 0 ? run_block(firing->probes, &run, MAX_STEPS_OF_A_ROUND) : SKIPS_HANDLERS;
    }
    const union foreseen foreseen = {{(uint32_t)(run.last - subscription->uses), run.events}};
    if (run.events && subscription->foreseen.count < MAX_FORESEEN)
        map_put(&subscription->foreseen, run.last_stack, foreseen.word);
}

/* ---- Keys ---- */

struct static_keys {
    uint64_t addresses[MAX_KEYS];
    uint32_t count;
};

static uint64_t pointer_at(struct probes *probes, const struct guest_module *owner, uint64_t base,
                           enum linux_fact member)
{
    struct guest_view view = view_of(&probes->guest, probes->cpu);
    if (!base || owner != probes->guest.core)
        return linux_get(&view, base, member);
    return guest_image_pointer(&probes->guest, base + linux_offset(&probes->guest, member));
}

/* Newer kernels keep a tracepoint's set-up in a struct of its own. */
static uint64_t setup_of(struct probes *probes, const struct guest_module *owner, uint64_t tracepoint)
{
    const bool apart = linux_fact(&probes->guest, LINUX_TRACEPOINT_SETUP)->alternative != 0;
    const uint64_t holder = apart ? pointer_at(probes, owner, tracepoint, LINUX_TRACEPOINT_EXTRA) : tracepoint;
    return pointer_at(probes, owner, holder, LINUX_TRACEPOINT_SETUP);
}

static bool turns_key_on(const struct guest *guest, uint64_t address)
{
    struct symbol callee;
    return symtab_at(guest->symbols, address, &callee) && linux_name_in(LINUX_KEY_ENABLERS, callee.name);
}

/* Some tracepoints stand behind a second static key, which their set-up turns on. Its address is the call's argument.
 */
static void add_keys_of_setup(struct probes *probes, const struct guest_module *owner, uint64_t setup,
                              struct static_keys *keys)
{
    struct symbol function;
    struct insn insn;
    uint8_t bytes[X86_MAX_INSTRUCTION_LENGTH];
    if (!symtab_at(owner->symbols, setup, &function))
        return;
    for (uint64_t at = setup, argument = 0; at < setup + function.size && keys->count < MAX_KEYS; at += insn.length) {
        if (!insn_decode(bytes, code_read(probes, at, bytes, sizeof bytes), at, sizeof at, &insn))
            return;
        if (insn.dst == VM_RDI && insn.op == OP_MOV && insn.src == OPERAND_IMMEDIATE)
            argument = insn.imm;
        else if (insn.dst == VM_RDI && insn.op == OP_LEA && insn.rip_relative)
            argument = (uint64_t)insn.disp;
        else if ((insn.op == OP_CALL || insn.op == OP_JMP) && turns_key_on(&probes->guest, insn.imm))
            keys->addresses[keys->count++] = argument;
    }
}

/* ---- Planting ---- */

static void subscribe(struct probes *probes, const struct subscription *model, const struct static_keys *keys,
                      const struct guest_module *user)
{
    const struct linux_module *const code = linux_module_of(user);
    VEC(struct linux_jump) uses = {0};
    for (size_t at = 0; user->loaded && at + LINUX_JUMP_ENTRY_SIZE <= code->jumps.size; at += LINUX_JUMP_ENTRY_SIZE) {
        const struct linux_jump jump = linux_jump_of(code->jumps.data + at, code->jumps_address + at);
        for (uint32_t i = 0; i < keys->count; i++)
            if (jump.key == keys->addresses[i])
                VEC_PUSH(&uses, jump);
    }
    if (uses.count == 0)
        return;

    struct subscription *const subscription = arena_memdup(&probes->arena, model, sizeof *model);
    subscription->uses = arena_memdup(&probes->arena, uses.items, uses.count * sizeof *uses.items);
    subscription->ways = ARENA_ARRAY(&probes->arena, struct usual_way, uses.count);
    subscription->use_count = uses.count;
    subscription->next = linux_of(&probes->guest)->tracepoints->subscriptions;
    linux_of(&probes->guest)->tracepoints->subscriptions = subscription;
    for (size_t i = 0; i < uses.count; i++)
        trap_instruction(probes, uses.items[i].code, TRAP_INSTRUCTION,
                         (struct trap){on_branch, subscription, i, model->trap.watch});
    VEC_FREE(&uses);
}

bool tracepoints_trap(struct probes *probes, const struct guest_module *owner, const char *name,
                      const struct guest_module *user, struct trap trap)
{
    AUTO_FREE char *symbol = linux_name_for(LINUX_TRACEPOINTS, name);
    const uint64_t address = symtab_address(owner->symbols, symbol);
    if (!address || !linux_require(&probes->guest, LINUX_TRACEPOINT_PROBES))
        return false;

    const uint64_t setup = setup_of(probes, owner, address);
    struct static_keys keys = {{address + linux_offset(&probes->guest, LINUX_TRACEPOINT_KEY)}, 1};
    if (setup)
        add_keys_of_setup(probes, owner, setup, &keys);
    const struct subscription model = {.name = name,
                                       .handlers = address + linux_offset(&probes->guest, LINUX_TRACEPOINT_FUNCS),
                                       .setup = keys.count == 1 ? setup : 0,
                                       .trap = trap};
    subscribe(probes, &model, &keys, user ?: probes->guest.core);
    for (size_t i = 0; !user && i < probes->guest.modules.count; i++)
        subscribe(probes, &model, &keys, probes->guest.modules.items[i]);
    return true;
}

void tracepoints_report(struct probes *probes)
{
    for (const struct subscription *each = linux_of(&probes->guest)->tracepoints->subscriptions; each;
         each = each->next)
        if (each->failures)
            probes_warn(probes,
                        "the tracepoint %s may have been missed %" PRIu64 " times: its code could not be run aside",
                        each->name, each->failures);
}
