/*
 * System calls. Where it can be, each is trapped at its own handler, so that one that no script names costs nothing.
 * Attempts that may never reach a handler come from os/linux/watch/attempts.h, and so do all if a probe has no handler.
 */
#include <errno.h>

#include "os/linux/providers/providers.h"
#include "os/linux/read/call_text.h"
#include "os/linux/watch/attempts.h"
#include "probes/code/function_code.h"
#include "probes/firing/changes.h"

/* With these the kernel tells itself to deliver a signal, and then perhaps to restart the call. */
#define FIRST_RESTART_ERROR 512
#define LAST_RESTART_ERROR 516
/* The slot after the last number is that of the probe for all numbers that have no name. */
#define UNNAMED LINUX_SYSTEM_CALLS
#define SLOTS (UNNAMED + 1)
#define ID_COUNT (LINUX_ABI_COUNT * SLOTS * 2)
_Static_assert(FIRST_SYSCALL_ID + ID_COUNT <= FIRST_STABLE_ID, "the ids fit");

static const char *const modules[LINUX_ABI_COUNT] = {
    [LINUX_ABI_NATIVE] = LINUX_CORE_NAME,
    [LINUX_ABI_IA32] = "ia32",
    [LINUX_ABI_X32] = "x32",
};

struct syscall_state {
    struct linux_system_calls table;
    struct probe *probes[LINUX_ABI_COUNT][SLOTS][2];
    /* Whether an enabled probe lacks a handler, as of so many enablings. */
    bool lacks_handler;
    size_t enablings_seen;

    /* Calls that were overridden before their handlers. */
    struct skipped_call {
        struct skipped_call *next;
        uint64_t task, value; /* the task is 0 once the call is over */
        int32_t number;
    } * skipped;
    bool is_at_handler; /* the entry probe that fires now */
};

static struct syscall_state *state_of(struct probes *probes)
{
    struct syscall_state **const state = &linux_of(&probes->guest)->syscall;
    if (unlikely(!*state)) {
        *state = ARENA_NEW(&probes->arena, struct syscall_state);
        linux_system_calls_read(probes, &(*state)->table);
    }
    return *state;
}

/* A probe's id says all about it. */
struct syscall_slot {
    enum linux_abi abi;
    uint32_t slot;
    bool is_return;
};

static struct syscall_slot call_of(uint32_t id)
{
    const uint32_t index = id - FIRST_SYSCALL_ID;
    return (struct syscall_slot){index / 2 / SLOTS, index / 2 % SLOTS, index % 2};
}

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    if (!pattern_field_matches(pattern->provider, "syscall") ||
        !(pattern_field_matches(pattern->name, "entry") || pattern_field_matches(pattern->name, "return")))
        return;
    struct syscall_state *const state = state_of(probes);
    for (uint32_t id = FIRST_SYSCALL_ID; id < FIRST_SYSCALL_ID + ID_COUNT; id++) {
        const struct syscall_slot call = call_of(id);
        const struct probe_info info = {id, "syscall", modules[call.abi],
                                        call.slot == UNNAMED ? "unknown" : state->table.calls[call.abi][call.slot].name,
                                        call.is_return ? "return" : "entry"};
        if (info.function && pattern_matches(pattern, &info) && (call.abi != LINUX_ABI_IA32 || state->table.has_ia32))
            state->probes[call.abi][call.slot][call.is_return] =
                probe_add(probes, &(struct probe){info, .provider = &syscall_provider});
    }
}

/* ---- Types ---- */

/* Some compilers leave "__attribute__((btf_type_tag("user")))" where the source has __user. */
static const char *without_attributes(struct probes *probes, const char *type)
{
    AUTO_TEXT struct text plain = {0};
    for (const char *start, *end; (start = strstr(type, "__attribute__")) && (end = strrchr(start, ')'));) {
        const char *const star = strchr(start, '*');
        text_printf(&plain, "%.*s", (int)(start - type), type);
        type = star && star < end ? star : end + 1;
    }
    text_puts(&plain, type);
    return probes_intern(probes, text_string(&plain));
}

static void argument_types(struct probe *probe, struct probe_args *args)
{
    struct probes *const probes = probe->probes;
    const struct syscall_slot call = call_of(probe->info.id);
    struct linux_call_types types;
    if (call.is_return) {
        args->count = 2;
        args->args[0] = args->args[1] = (struct probe_arg){.native = "long"};
    } else if (call.slot != UNNAMED &&
               linux_system_call_types(&probes->guest, &state_of(probes)->table, call.abi, call.slot, &types)) {
        args->count = types.count;
        for (uint32_t i = 0; i < types.count; i++)
            args->args[i] = (struct probe_arg){.native = without_attributes(probes, types.types[i])};
        /* No clause reads args[] before the compiler has asked for their types. */
        probe->number = types.misfits;
    } else {
        args->why_untyped = "the kernel does not describe this call: it lacks the call, or CONFIG_FTRACE_SYSCALLS";
    }
}

bool syscall_put_arguments(struct firing *firing, struct text *out)
{
    struct probes *const probes = firing->probes;
    if (!firing->probe || firing->probe->provider != &syscall_provider) {
        probes_warn(probes, "syscallargs can be read only at a syscall probe");
        return false;
    }
    const struct syscall_slot slot = call_of(firing->probe->info.id);
    struct linux_call call = {firing->probe->info.function, .has_returned = slot.is_return,
                              .result = (int64_t)firing->args[0]};
    if (slot.slot == UNNAMED ||
        !linux_system_call_types(&probes->guest, &state_of(probes)->table, slot.abi, slot.slot, &call.types))
        call.types = (struct linux_call_types){.count = LINUX_SYSTEM_CALL_ARGS, .misfits = UINT32_MAX};
    memcpy(call.args, firing->args, sizeof call.args);
    if (slot.is_return) {
        /* The kernel has saved the registers of the call, and changes only that of the result. */
        struct guest_regs saved;
        if (!linux_user_regs(&firing->view, &saved))
            return false;
        linux_system_call_arguments(&saved, slot.abi, call.args);
    }
    linux_put_call(firing, &call, out);
    return true;
}

/* ---- Firing ---- */

static struct probe *planted_probe(struct probes *probes, const struct attempt *attempt, bool is_return)
{
    const struct syscall_state *const state = state_of(probes);
    const uint32_t number = (uint32_t)attempt->number - (attempt->abi == LINUX_ABI_X32 ? LINUX_X32_BIT : 0);
    const bool named = number < LINUX_SYSTEM_CALLS && state->table.calls[attempt->abi][number].name;
    struct probe *const probe = state->probes[attempt->abi][named ? number : UNNAMED][is_return];
    return probe && probe->planted ? probe : NULL;
}

static struct skipped_call *skipped_call_of(const struct syscall_state *state, uint64_t task)
{
    struct skipped_call *call = state->skipped;
    while (call && call->task != task)
        call = call->next;
    return call;
}

static void fire_entry(struct probe *probe, struct firing *firing, const struct attempt *attempt, bool is_at_handler)
{
    const uint64_t *const args = attempt->args;
    struct syscall_state *const state = state_of(firing->probes);
    /* A check may have refused the last call before its handler. */
    struct skipped_call *const stale =
        unlikely(state->skipped) ? skipped_call_of(state, linux_current(&firing->view)) : NULL;
    if (stale)
        stale->task = 0;
    state->is_at_handler = is_at_handler;
    firing->untyped = (uint32_t)probe->number;
    PROBE_FIRE(probe, firing, args[0], args[1], args[2], args[3], args[4], args[5], (uint64_t)attempt->number);
    firing->untyped = 0;
}

static void fire_return(struct probe *probe, struct firing *firing, uint64_t raw)
{
    const bool narrow = call_of(probe->info.id).abi == LINUX_ABI_IA32;
    const int64_t value = narrow ? (int32_t)raw : (int64_t)raw;
    const bool failed = value < 0 && value >= -LINUX_MAX_ERRNO;
    if (failed)
        firing->error_number = -value >= FIRST_RESTART_ERROR && -value <= LAST_RESTART_ERROR ? EINTR : (int32_t)-value;
    const uint64_t result = failed ? UINT64_MAX : narrow ? (uint32_t)raw : raw;
    PROBE_FIRE(probe, firing, result, result);
    firing->error_number = 0;
}

static bool on_begun(struct firing *firing, const struct attempt *attempt)
{
    struct probe *const entry = planted_probe(firing->probes, attempt, false);
    if (entry)
        fire_entry(entry, firing, attempt, false);
    /* While an attempt is followed, the trap at its handler keeps quiet. */
    return planted_probe(firing->probes, attempt, true) ||
           (entry && !attempts_see_all(linux_of(firing->view.guest)->attempts));
}

static void on_ended(struct firing *firing, const struct attempt *attempt, uint64_t result)
{
    struct probe *const probe = planted_probe(firing->probes, attempt, true);
    if (probe)
        fire_return(probe, firing, result);
}

static void on_replaced(struct firing *firing, const struct attempt *attempt)
{
    on_ended(firing, attempt, -(uint64_t)ENOSYS);
}

TRAP(on_handler_return)
{
    firing->result_is_in_rax = true;
    fire_return(context, firing, firing->args[0]);
}

/* A handler may serve several numbers and both ABIs. */
TRAP(on_handler)
{
    struct attempt attempt;
    if (!attempt_is_untold(firing, &attempt) || attempt.abi == LINUX_ABI_X32)
        return;
    struct probe *const probe = planted_probe(firing->probes, &attempt, datum);
    if (!probe || probe != context)
        return;
    if (datum)
        trap_return(firing, (struct trap){on_handler_return, .context = context});
    else
        fire_entry(probe, firing, &attempt, true);
}

static uint64_t handler_of(struct probes *probes, struct syscall_slot call)
{
    return call.slot == UNNAMED ? 0 : state_of(probes)->table.calls[call.abi][call.slot].handler;
}

/* ---- Overriding ---- */

TRAP(on_handler_of_skipped)
{
    struct skipped_call *const call = skipped_call_of(context, linux_current(&firing->view));
    struct guest_regs regs;
    if (!call || !linux_user_frame(&firing->view, &regs) || (int32_t)regs.orig_ax != call->number)
        return;
    call->task = 0;
    firing_skip_call(firing, call->value, NULL, NULL);
}

/* It is always the handler that is skipped, so that the guest runs the same wherever the probe has fired. */
static const char * override(struct firing *firing, uint64_t value)
{
    struct probes *const probes = firing->probes;
    struct syscall_state *const state = state_of(probes);
    const struct syscall_slot slot = call_of(firing->probe->info.id);
    const uint64_t handler = slot.abi == LINUX_ABI_X32 ? 0 : handler_of(probes, slot),
                   task = linux_current(&firing->view);
    if (state->is_at_handler)
        return firing_skip_call(firing, value, NULL, NULL);
    if (!handler)
        return "the kernel has no handler for that call";
    const struct trap trap = {on_handler_of_skipped, .context = state};
    if (!trap_is_planted(probes, code_body(probes, handler), trap))
        trap_instruction(probes, code_body(probes, handler), TRAP_ENTRY, trap);
    struct skipped_call *call = skipped_call_of(state, task) ?: skipped_call_of(state, 0);
    if (!call)
        call = state->skipped =
            arena_memdup(&probes->arena, &(struct skipped_call){.next = state->skipped}, sizeof *call);
    *call = (struct skipped_call){call->next, task, value, (int32_t)firing->args[LINUX_SYSTEM_CALL_ARGS]};
    return NULL;
}

/* ---- Planting ---- */

static bool lacks_handler(struct probes *probes, const struct probe *probe)
{
    const struct syscall_slot call = call_of(probe->info.id);
    return call.slot == UNNAMED || (call.abi != LINUX_ABI_X32 && !handler_of(probes, call));
}

static enum attempt_scope scope_needed(struct probe *planted)
{
    struct probes *const probes = planted->probes;
    struct syscall_state *const state = state_of(probes);
    if (state->enablings_seen != probes->enablings.count) {
        state->enablings_seen = probes->enablings.count;
        VEC_FOREACH (probe, &probes->all)
            state->lacks_handler |=
                (*probe)->provider == &syscall_provider && (*probe)->clauses && lacks_handler(probes, *probe);
    }
    return state->lacks_handler || lacks_handler(probes, planted) ? ATTEMPTS_ALL : ATTEMPTS_IRREGULAR;
}

static void plant(struct probe *probe)
{
    static const struct attempt_watch watch = {.begun = on_begun, .replaced = on_replaced, .ended = on_ended};
    struct probes *const probes = probe->probes;
    const struct syscall_slot call = call_of(probe->info.id);
    const struct probe *const compiled =
        probes->config.model ? map_get(&probes->config.model->by_id, probe->info.id) : NULL;
    probe->number = compiled ? compiled->number : probe->number;
    attempts_watch(probes, &watch, scope_needed(probe));
    if (!attempts_see_all(linux_of(&probes->guest)->attempts) && handler_of(probes, call))
        trap_instruction(probes, code_body(probes, handler_of(probes, call)), TRAP_ENTRY,
                         (struct trap){on_handler, probe, .datum = call.is_return});
}

/* A call is seen at its gate, a moment before its handler. */
static enum probe_lead lead(const struct probe *probe)
{
    return call_of(probe->info.id).is_return ? LEAD_WHOLE_PAST : LEAD_BRIEF;
}

/* ---- Hints ---- */

static bool is_named_by_script(struct probes *probes, const char *name)
{
    VEC_FOREACH (enabling, &probes->enablings)
        if (streq(enabling->pattern.provider, "syscall") && streq(enabling->pattern.function, name))
            return true;
    return false;
}

static bool any_probe(struct probes *probes, const char *name, bool fired)
{
    VEC_FOREACH (probe, &probes->all)
        if ((*probe)->provider == &syscall_provider && (*probe)->clauses && (!fired || (*probe)->firings) &&
            streq((*probe)->info.function, name))
            return true;
    return false;
}

static void report(struct probes *probes)
{
    static const struct {
        const char *old, *modern;
    } successors[] = {
        {"open", "openat"}, {"stat", "newfstatat"}, {"lstat", "newfstatat"}, {"fstat", "newfstatat"}, {"fork", "clone"},
    };
    for (size_t i = 0; i < ARRAY_LEN(successors); i++)
        if (is_named_by_script(probes, successors[i].old) && !any_probe(probes, successors[i].old, true) &&
            !any_probe(probes, successors[i].modern, false))
            probes_hint(probes, "syscall::%s never fired: today's libc calls %s in its place", successors[i].old,
                        successors[i].modern);
}

const struct provider syscall_provider = {
    .provide = provide,
    .argument_types = argument_types,
    .lead = lead,
    .override = override,
    .plant = plant,
    .report = report,
    .in_kernel_text = true,
};
