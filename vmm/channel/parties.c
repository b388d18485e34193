#include "vmm/channel/call.h"
#include "vmm/vm/internal.h"

_Static_assert(sizeof(struct vm_page_of_process) == sizeof(struct channel_page), "the pages are passed on as they are");

/* In the queue, each job's data follows this. */
struct queued_job {
    uint32_t kind, size;
};

struct vm_party {
    struct vm *vm;
    struct vm_party_hooks hooks;
    uint32_t number;
    bool is_called;     /* init has been asked for an attendant */
    uint32_t attendant; /* its pid, or 0 until it is there */
    bool needs_waking, has_failed;

    struct text plan, jobs;
    size_t jobs_taken;
    enum channel_job under_way; /* that CHANNEL_JOB_DONE may end */
    uint32_t commands, scripts; /* that have not ended */
    bool has_started;
    struct vm_breakpoint *exec_breakpoint;
};

static void tell(const struct vm_party *party, enum vm_party_news news, uint32_t pid, const char *message)
{
    party->hooks.news(party->hooks.streams.context, news, pid, message);
}

static void forget_exec(struct vm_party *party)
{
    if (party->exec_breakpoint)
        vm_breakpoint_clear(party->vm, party->exec_breakpoint);
    party->exec_breakpoint = NULL;
}

static void free_party(struct vm_party *party)
{
    forget_exec(party);
    text_free(&party->plan);
    text_free(&party->jobs);
    free(party);
}

void parties_free(struct parties *parties)
{
    VEC_FOREACH (party, &parties->list)
        free_party(*party);
    VEC_FREE(&parties->list);
    VEC_FREE(&parties->dismissed);
}

/* ---- What a party asks for ---- */

struct vm_party *vm_party_join(struct vm *vm, const struct vm_config *config, const struct vm_party_hooks *hooks,
                               struct error *err)
{
    struct parties *const parties = channel_parties(vm->channel);
    struct vm_party *const party = must_malloc(sizeof *party);
    *party = (struct vm_party){vm, *hooks, .number = ++parties->last_number};
    channel_put_plan(
        &party->plan,
        &(struct channel_plan){.flags = (config->input ? PLAN_INPUT : 0) | (config->host_root ? PLAN_HOST_ROOT : 0)},
        config);
    if (party->plan.length > CHANNEL_DATA_SIZE) {
        error_format(err, "the commands' environment is over %d bytes", CHANNEL_DATA_SIZE);
        free_party(party);
        return NULL;
    }
    VEC_PUSH(&parties->list, party);
    channel_ring(vm->channel);
    return party;
}

/* A party that is not known gets JOB_LEAVE, so only the pid to wake has to be kept. */
void vm_party_leave(struct vm_party *party)
{
    struct parties *const parties = channel_parties(party->vm->channel);
    size_t kept = 0;
    VEC_FOREACH (other, &parties->list)
        if (*other != party)
            parties->list.items[kept++] = *other;
    parties->list.count = kept;
    if (party->attendant && !party->has_failed)
        VEC_PUSH(&parties->dismissed, party->attendant);
    channel_ring(party->vm->channel);
    free_party(party);
}

static void queue_job(struct vm_party *party, enum channel_job kind, const void *data, size_t size)
{
    text_append(&party->jobs, &(struct queued_job){kind, size}, sizeof(struct queued_job));
    text_append(&party->jobs, data, size);
    party->needs_waking = true;
    channel_ring(party->vm->channel);
}

bool vm_party_add_command(struct vm_party *party, const char *const *argv, struct error *err)
{
    AUTO_TEXT struct text words = {0};
    channel_put_list(&words, argv);
    if (party->commands == CHANNEL_MAX_COMMANDS)
        return error_set(err, "there can be at most %d commands", CHANNEL_MAX_COMMANDS);
    if (words.length > CHANNEL_DATA_SIZE)
        return error_set(err, "a command must be under %d bytes", CHANNEL_DATA_SIZE);
    queue_job(party, JOB_COMMAND, words.data, words.length);
    return true;
}

void vm_party_start(struct vm_party *party)
{
    queue_job(party, JOB_START, "", 0);
}

bool vm_party_system(struct vm_party *party, const char *script, struct error *err)
{
    if (!channel_check_script(script, party->jobs.length, err))
        return false;
    queue_job(party, JOB_SCRIPT, script, strlen(script) + 1);
    return true;
}

size_t vm_party_copy_pages(struct vm_party *party, const struct vm_page_of_process *pages, size_t count)
{
    count = MIN(count, CHANNEL_DATA_SIZE / sizeof *pages);
    queue_job(party, JOB_COPY, pages, count * sizeof *pages);
    return count;
}

/* ---- What init is asked for ---- */

enum channel_job parties_job(struct parties *parties, struct channel_call *call)
{
    if (parties->dismissed.count) {
        channel_answer(call, &parties->dismissed.items[--parties->dismissed.count], sizeof(uint32_t));
        return JOB_WAKE;
    }
    VEC_FOREACH (each, &parties->list) {
        struct vm_party *const party = *each;
        const bool is_new = !party->is_called, wakes = party->attendant && party->needs_waking && !party->has_failed;
        if (!is_new && !wakes)
            continue;
        party->is_called = true;
        party->needs_waking = false;
        channel_answer(call, is_new ? &party->number : &party->attendant, sizeof(uint32_t));
        return is_new ? JOB_ATTEND : JOB_WAKE;
    }
    return JOB_NONE;
}

static void fail(struct vm_party *party, const char *message)
{
    if (!party->has_failed)
        tell(party, PARTY_FAILED, 0, message);
    party->has_failed = true;
}

void parties_note_reaped(struct parties *parties, uint32_t pid)
{
    VEC_FOREACH (party, &parties->list)
        if (pid && (*party)->attendant == pid)
            fail(*party, "the process that runs this script's commands has been killed in the guest");
}

/* ---- What an attendant asks for ---- */

static enum channel_job next_job(struct vm_party *party, struct channel_call *call)
{
    struct queued_job job;
    if (!party->jobs.length)
        return JOB_NONE;
    memcpy(&job, party->jobs.data + party->jobs_taken, sizeof job);
    if (job.kind == JOB_SCRIPT && call->argument)
        return JOB_NONE;
    channel_answer(call, party->jobs.data + party->jobs_taken + sizeof job, job.size);
    party->jobs_taken += sizeof job + job.size;
    if (party->jobs_taken == party->jobs.length) {
        text_free(&party->jobs);
        party->jobs_taken = 0;
    }
    party->scripts += job.kind == JOB_SCRIPT;
    party->has_started |= job.kind == JOB_START;
    return party->under_way = job.kind;
}

static int32_t job_done(struct vm_party *party, uint32_t pid)
{
    const enum channel_job job = party->under_way;
    party->under_way = JOB_NONE;
    if (job != JOB_COPY && (job != JOB_COMMAND || !pid || pid > INT32_MAX))
        return REFUSED;
    party->commands += job == JOB_COMMAND;
    tell(party, job == JOB_COPY ? PARTY_COPIED : PARTY_FORKED, pid, NULL);
    return 0;
}

/* The first commands of all parties run the same instruction, each with its party's number in RCX. */
static void on_exec(void *context, struct vcpu *cpu)
{
    struct vm_party *const party = context;
    if (cpu->gpr[VM_RCX] != party->number)
        return;
    forget_exec(party);
    tell(party, PARTY_EXEC, 0, NULL);
}

static int32_t set_up(struct vm_party *party, const struct channel_call *call)
{
    struct error err;
    if (party->under_way != JOB_START)
        return REFUSED;
    party->under_way = JOB_NONE;
    party->exec_breakpoint =
        vm_breakpoint_set(party->vm, vcpu_register(call->cpu, VM_CR3), call->argument, on_exec, party, &err);
    if (!party->exec_breakpoint)
        fail(party, err.message);
    return 0;
}

static int32_t exited(struct vm_party *party, const struct channel_call *call)
{
    uint32_t *const count = call->argument ? &party->commands : &party->scripts;
    if (call->size != sizeof(int32_t) || !*count)
        return REFUSED;
    --*count;
    party->hooks.streams.command_exited(party->hooks.streams.context, call->argument, (int)load_u32(call->data));
    return 0;
}

static int32_t serve(struct vm_party *party, enum channel_request request, struct channel_call *call)
{
    const struct vm_hooks *const streams = &party->hooks.streams;
    switch (request) {
    case CHANNEL_GET_PLAN:
        party->attendant = party->attendant ?: call->argument;
        return channel_answer(call, party->plan.data, party->plan.length);
    case CHANNEL_GET_JOB: return next_job(party, call);
    case CHANNEL_JOB_DONE: return job_done(party, call->argument);
    case CHANNEL_SET_UP: return set_up(party, call);
    case CHANNEL_OUTPUT:
        if (party->hooks.is_behind(streams->context))
            return CHANNEL_LATER;
        channel_pass_output(call, streams);
        return 0;
    case CHANNEL_GET_INPUT: {
        const ptrdiff_t size = streams->input(streams->context, call->data, CHANNEL_DATA_SIZE);
        call->answer_size = MAX(size, 0);
        return (int32_t)size;
    }
    case CHANNEL_EXITED: return exited(party, call);
    case CHANNEL_COMMANDS_DONE:
        if (party->commands || !party->has_started)
            return REFUSED;
        tell(party, PARTY_DONE, 0, NULL);
        return 0;
    case CHANNEL_FAIL: fail(party, channel_complaint(call)); return 0;
    default: return REFUSED;
    }
}

int32_t parties_serve(struct parties *parties, uint64_t number, enum channel_request request, struct channel_call *call)
{
    VEC_FOREACH (party, &parties->list)
        if ((*party)->number == number && !(*party)->has_failed)
            return serve(*party, request, call);
    return request == CHANNEL_GET_JOB ? JOB_LEAVE : REFUSED;
}
