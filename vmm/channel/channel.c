#include "vmm/channel/channel.h"

#include <sys/random.h>

#include "base/random.h"
#include "vmm/boot/boot.h"
#include "vmm/channel/call.h"
#include "vmm/devices/storage.h"
#include "vmm/devices/uart.h"
#include "vmm/history/internal.h"
#include "vmm/memory/virtual.h"

#define MAX_DELAY (10 * NS_PER_MS)
#define MAX_MODULE_NAME 256
#define MAX_COMPLAINT 1024

_Static_assert(CHANNEL_FIRST_PID == VM_FIRST_COMMAND_PID && CHANNEL_HELPER_PID == VM_HELPER_PID,
               "init gives out the pids that vm.h promises");

enum channel_phase {
    PHASE_BOOTING,
    PHASE_READY,
    PHASE_SETTING_UP,
    PHASE_RUNNING,
    PHASE_HANDED_OVER,
};

#define IN(phase) (1u << (phase))
#define WHILE_INIT_RUNS (IN(PHASE_HANDED_OVER) - 1)

struct channel {
    struct device device;
    struct vm *vm;
    struct uart *doorbell;
    enum channel_phase phase;

    struct text commands; /* as in the plan */
    uint32_t command_count, exit_count;
    bool exited[CHANNEL_MAX_COMMANDS];
    bool done;
    bool started; /* a command, a script or the shell, which may have written since */
    uint32_t cleared_breakpoints;
    bool flush_wanted;
    struct vm_breakpoint *exec_breakpoint;

    struct text scripts; /* strings, of which init has had the first `scripts_taken` bytes */
    size_t scripts_taken, scripts_running;

    struct text boot_modules; /* paths, as strings */
    struct parties parties;
    struct channel_input input;
    struct channel_message message;
};

static void put_string(struct text *strings, const char *string)
{
    text_append(strings, string, strlen(string) + 1);
}

void channel_put_list(struct text *strings, const char *const *words)
{
    size_t count = 0;
    while (words && words[count])
        count++;
    text_printf(strings, "%zu%c", count, '\0');
    for (size_t i = 0; i < count; i++)
        put_string(strings, words[i]);
}

int32_t channel_answer(struct channel_call *call, const void *data, size_t size)
{
    if (size > CHANNEL_DATA_SIZE)
        return REFUSED;
    memcpy(call->data, data, size);
    call->answer_size = size;
    return 0;
}

static int32_t get_needs(struct channel_call *call)
{
    const struct vm_config *const config = &call->vm->config;
    return (config->share_count || config->host_root ? NEED_SHARES : 0) | (config->host_root ? NEED_OVERLAY : 0) |
           (config->disk_count ? NEED_DISKS : 0) | (config->network.has_card ? NEED_CARD : 0) |
           (boot_has_own_initrd(config) ? NEED_INITRD
            : vm_boots_system(config)   ? NEED_ROOT
                                        : 0) |
           (config->has_helper ? NEED_HELPER : 0) | (config->engine == VM_ENGINE_EMU ? NEED_SETTLE : 0);
}

static int32_t ready(struct channel_call *call)
{
    call->channel->phase = vm_runs_commands(&call->vm->config) ? PHASE_READY : PHASE_HANDED_OVER;
    if (call->channel->phase == PHASE_READY)
        vmm_stop(call->vm, call->cpu, VM_STOP_INIT_READY);
    return 0;
}

static void apply_seed(const struct vm_config *config, struct channel_plan *plan)
{
    uint64_t entropy = random_start(config->seed, RANDOM_GUEST_ENTROPY);
    uint64_t timing = random_start(config->seed, RANDOM_GUEST_TIMING);
    for (size_t i = 0; i < ARRAY_LEN(plan->entropy); i++)
        plan->entropy[i] = random_next(&entropy);
    /* KVM promises no repetition, so runs from one saved machine should not share their random numbers. */
    if (config->engine == VM_ENGINE_EMU || getrandom(plan->entropy, sizeof plan->entropy, 0) < 0)
        plan->delay = random_next(&timing) % MAX_DELAY;
}

void channel_put_plan(struct text *bytes, const struct channel_plan *plan, const struct vm_config *config)
{
    text_append(bytes, plan, sizeof *plan);
    put_string(bytes, config->working_dir ?: "/");
    channel_put_list(bytes, config->environment);
}

static int32_t get_plan(struct channel_call *call)
{
    struct channel *const channel = call->channel;
    const struct vm_config *const config = &call->vm->config;
    const bool input = config->input && !config->console_shell && call->vm->hooks.input;
    struct channel_plan plan = {
        .walltime = vm_boot_walltime(call->vm) + vm_time(call->vm),
        .flags = (config->host_root ? PLAN_HOST_ROOT : 0) | (input ? PLAN_INPUT : 0) |
                 (config->console_shell && !config->has_helper ? PLAN_SHELL : 0) |
                 (storage_is_writable(config) ? PLAN_SYNC : 0) | (config->has_parties ? PLAN_PARTIES : 0),
        .share_count = config->share_count,
        .command_count = channel->command_count,
        .first_pid = config->first_pid,
    };
    apply_seed(config, &plan);

    AUTO_TEXT struct text bytes = {0};
    channel_put_plan(&bytes, &plan, config);
    for (size_t i = 0; i < config->share_count; i++) {
        put_string(&bytes, config->shares[i].guest_path);
        put_string(&bytes, config->shares[i].writable ? "rw" : "ro");
    }
    text_append(&bytes, text_string(&channel->commands), channel->commands.length);
    if (bytes.length > CHANNEL_DATA_SIZE)
        vmm_fail(call->vm, "the commands, their environment and the shares' paths are over %d bytes in all",
                 CHANNEL_DATA_SIZE);
    vmm_note_input(call->vm, INPUT_PLAN, bytes.data, bytes.length);
    vmm_note_input(call->vm, INPUT_COMMANDS, text_string(&channel->commands), channel->commands.length);
    channel->phase = PHASE_SETTING_UP;
    return channel_answer(call, bytes.data, bytes.length);
}

static void on_exec(void *context, struct vcpu *cpu)
{
    struct channel *const channel = context;
    if (cpu->gpr[VM_RCX]) /* the number of a party */
        return;
    vm_breakpoint_clear(channel->vm, channel->exec_breakpoint);
    channel->exec_breakpoint = NULL;
    channel->started = true;
    vmm_stop(channel->vm, cpu, VM_STOP_EXEC);
}

/* A command that announced its execve itself would need the port, and would keep that permission for good. */
static int32_t set_up(struct channel_call *call)
{
    struct channel *const channel = call->channel;
    const struct vm_config *const config = &call->vm->config;
    struct error err;
    channel->phase = PHASE_RUNNING;
    channel->started |= (config->console_shell && !channel->command_count) || config->has_helper || config->has_parties;
    if (channel->command_count && !vm_in_past(call->vm)) {
        channel->exec_breakpoint =
            vm_breakpoint_set(call->vm, vcpu_register(call->cpu, VM_CR3), call->argument, on_exec, channel, &err);
        if (!channel->exec_breakpoint)
            vmm_fail(call->vm, "cannot wait for the command's execve: %s", err.message);
    }
    vmm_stop(call->vm, call->cpu, VM_STOP_INIT_SET_UP);
    return 0;
}

void channel_pass_output(const struct channel_call *call, const struct vm_hooks *hooks)
{
    const bool known = call->argument >= VM_STREAM_STDOUT && call->argument <= VM_STREAM_SYSTEM_STDERR;
    if (hooks->output && call->size && !vm_in_past(call->vm))
        hooks->output(hooks->context, known ? (enum vm_stream)call->argument : VM_STREAM_STDERR, call->data,
                      call->size);
}

static int32_t output(struct channel_call *call)
{
    channel_pass_output(call, &call->vm->hooks);
    return 0;
}

static int32_t get_input(struct channel_call *call)
{
    struct vm *const vm = call->vm;
    if (!vm->config.input || !vm->hooks.input)
        return 0;
    const ptrdiff_t size =
        channel_input_next(&call->channel->input, vm, vm->config.engine == VM_ENGINE_EMU, call->data);
    call->answer_size = MAX(size, 0);
    vmm_note_input(vm, INPUT_STDIN, call->data, call->answer_size);
    return (int32_t)size;
}

static int32_t exited(struct channel_call *call)
{
    struct channel *const channel = call->channel;
    const uint32_t pid = call->argument, index = pid - call->vm->config.first_pid;
    if (call->size != sizeof(int32_t))
        return REFUSED;
    if (pid == 0 && channel->scripts_running) {
        channel->scripts_running--;
    } else if (index < channel->command_count && !channel->exited[index]) {
        channel->exited[index] = true;
        channel->exit_count++;
    } else {
        return REFUSED;
    }
    if (call->vm->hooks.command_exited && !vm_in_past(call->vm))
        call->vm->hooks.command_exited(call->vm->hooks.context, pid, (int)load_u32(call->data));
    return 0;
}

static int32_t commands_done(struct channel_call *call)
{
    struct channel *const channel = call->channel;
    if (channel->done || !channel->command_count || channel->exit_count < channel->command_count)
        return REFUSED;
    channel->done = true;
    vmm_stop(call->vm, call->cpu, VM_STOP_COMMANDS_DONE);
    return 0;
}

static int32_t get_job(struct channel_call *call)
{
    struct channel *const channel = call->channel;
    if (channel->flush_wanted)
        return JOB_FLUSH;
    if (!channel->scripts.length || call->argument)
        return parties_job(&channel->parties, call);
    channel->started = true;
    const char *const script = channel->scripts.data + channel->scripts_taken;
    channel_answer(call, script, strlen(script) + 1);
    vmm_note_input(call->vm, INPUT_COMMANDS, call->data, call->answer_size);
    channel->scripts_running++;
    channel->scripts_taken += call->answer_size;
    if (channel->scripts_taken == channel->scripts.length) {
        text_free(&channel->scripts);
        channel->scripts_taken = 0;
    }
    return JOB_SCRIPT;
}

static int32_t flushed(struct channel_call *call)
{
    if (!call->channel->flush_wanted)
        return REFUSED;
    vmm_stop(call->vm, call->cpu, VM_STOP_FLUSHED);
    return 0;
}

static bool named_module(const struct channel_call *call, struct vm_module *module)
{
    const struct vm_hooks *const hooks = &call->vm->hooks;
    return call->size && call->size <= MAX_MODULE_NAME && call->data[call->size - 1] == '\0' && hooks->find_module &&
           hooks->find_module(hooks->context, call->data, module) && module->image.size <= INT32_MAX;
}

static int32_t find_module(struct channel_call *call)
{
    struct vm_module module = {0};
    if (!named_module(call, &module))
        return REFUSED;
    if (module.image.size && call->vm->cacheable)
        put_string(&call->channel->boot_modules, module.path);

    AUTO_TEXT struct text strings = {0};
    put_string(&strings, module.name);
    put_string(&strings, module.depends ?: "");
    return channel_answer(call, strings.data, strings.length) ?: (int32_t)module.image.size;
}

static int32_t read_module(struct channel_call *call)
{
    struct vm_module module = {0};
    if (!named_module(call, &module) || call->argument >= module.image.size)
        return REFUSED;
    channel_answer(call, module.image.data + call->argument,
                   MIN(module.image.size - call->argument, CHANNEL_DATA_SIZE));
    vmm_digest_input(call->vm, INPUT_MODULES, call->data, call->answer_size);
    return 0;
}

static int32_t reaped(struct channel_call *call)
{
    parties_note_reaped(&call->channel->parties, call->argument);
    return 0;
}

const char *channel_complaint(struct channel_call *call)
{
    call->data[MIN(call->size, MAX_COMPLAINT)] = '\0';
    call->data[printable_length(call->data)] = '\0';
    return call->data;
}

static int32_t fail(struct channel_call *call)
{
    vmm_fail(call->vm, "%s", channel_complaint(call));
    return 0;
}

static const struct {
    int32_t (*handle)(struct channel_call *call);
    uint32_t phases;
} requests[] = {
    [CHANNEL_GET_NEEDS] = {get_needs, IN(PHASE_BOOTING)},
    [CHANNEL_READY] = {ready, IN(PHASE_BOOTING)},
    [CHANNEL_GET_PLAN] = {get_plan, IN(PHASE_READY)},
    [CHANNEL_SET_UP] = {set_up, IN(PHASE_SETTING_UP)},
    [CHANNEL_OUTPUT] = {output, IN(PHASE_RUNNING)},
    [CHANNEL_GET_INPUT] = {get_input, IN(PHASE_RUNNING)},
    [CHANNEL_EXITED] = {exited, IN(PHASE_RUNNING)},
    [CHANNEL_COMMANDS_DONE] = {commands_done, IN(PHASE_RUNNING)},
    [CHANNEL_GET_JOB] = {get_job, IN(PHASE_RUNNING)},
    [CHANNEL_FIND_MODULE] = {find_module, WHILE_INIT_RUNS},
    [CHANNEL_READ_MODULE] = {read_module, WHILE_INIT_RUNS},
    [CHANNEL_FLUSHED] = {flushed, IN(PHASE_RUNNING)},
    [CHANNEL_REAPED] = {reaped, IN(PHASE_RUNNING)},
    [CHANNEL_FAIL] = {fail, WHILE_INIT_RUNS},
};

static void serve(struct channel *channel, struct vcpu *cpu, uint64_t address)
{
    struct channel_message *const message = &channel->message;
    struct channel_header *const header = &message->header;
    const uint64_t cr3 = vcpu_register(cpu, VM_CR3);
    if (!vcpu_can_write(cpu, cr3, address, sizeof *message) ||
        vcpu_read(cpu, cr3, address, header, sizeof *header) != sizeof *header)
        return;

    struct channel_call call = {channel, channel->vm, cpu, header->argument, message->data, header->size, 0};
    const bool is_due = header->request < ARRAY_LEN(requests) && requests[header->request].phases & IN(channel->phase);
    if (call.size > CHANNEL_DATA_SIZE ||
        vcpu_read(cpu, cr3, address + sizeof *header, call.data, call.size) != call.size)
        header->result = REFUSED;
    else if (header->party)
        header->result = parties_serve(&channel->parties, header->party, header->request, &call);
    else
        header->result = is_due ? requests[header->request].handle(&call) : REFUSED;
    header->size = call.answer_size;
    vmm_write_virtual(cpu, cr3, address, message, sizeof *header + call.answer_size);
}

static void handle(void *context, struct bus_access *access)
{
    if (access->write && access->size == sizeof(uint32_t))
        serve(context, access->cpu, access->value);
}

bool channel_booting(const struct channel *channel)
{
    return channel->phase == PHASE_BOOTING;
}

struct parties *channel_parties(struct channel *channel)
{
    return &channel->parties;
}

bool vm_init_is_up(const struct vm *vm)
{
    return vm->channel && vm->channel->phase == PHASE_RUNNING;
}

static bool require_init(const struct vm *vm, struct error *err)
{
    return vm_runs_commands(&vm->config) || error_set(err, "a command needs Linux, and the bundled init or its helper");
}

bool vm_add_command(struct vm *vm, const char *const *argv, struct error *err)
{
    struct channel *const channel = vm->channel;
    if (!require_init(vm, err))
        return false;
    if (channel->phase > PHASE_READY)
        return error_set(err, "the guest's commands have started, and no more can be added");
    if (channel->command_count == CHANNEL_MAX_COMMANDS)
        return error_set(err, "there can be at most %d commands", CHANNEL_MAX_COMMANDS);
    if (!argv[0])
        return error_set(err, "the command is empty");

    channel_put_list(&channel->commands, argv);
    channel->command_count++;
    return true;
}

void channel_ring(struct channel *channel)
{
    if (channel->phase == PHASE_RUNNING)
        uart_receive(channel->doorbell, (const uint8_t *)"\n", 1);
}

static void queue_script(struct vm *vm, struct span script)
{
    text_append(&vm->channel->scripts, script.data, script.size);
    channel_ring(vm->channel);
}

bool channel_check_script(const char *script, size_t queued, struct error *err)
{
    if (strlen(script) >= CHANNEL_DATA_SIZE)
        return error_set(err, "a command for the guest's shell must be under %d bytes", CHANNEL_DATA_SIZE);
    return queued <= MAX_QUEUED_JOBS || error_set(err, "too many commands are waiting for the guest's shell");
}

bool vm_init_system(struct vm *vm, const char *script, struct error *err)
{
    if (!require_init(vm, err) || !channel_check_script(script, vm->channel->scripts.length, err))
        return false;
    return history_intervene(vm, INTERVENTION_AS_REQUEST, queue_script,
                             (struct span){(const uint8_t *)script, strlen(script) + 1}, err);
}

static void ask_for_flush(struct vm *vm, __attribute__((unused)) struct span nothing)
{
    vm->channel->flush_wanted = true;
    channel_ring(vm->channel);
}

bool vm_init_flush(struct vm *vm)
{
    struct channel *const channel = vm->channel;
    if (!channel || !channel->started || !storage_is_writable(&vm->config))
        return false;
    struct error err;
    if (!history_intervene(vm, INTERVENTION_AS_REQUEST, ask_for_flush, (struct span){(const uint8_t *)"", 0}, &err))
        vmm_fail(vm, "%s", err.message);
    return true;
}

static struct cache_key identify_files(const struct text *paths)
{
    struct cache_key key = {0};
    for (size_t offset = 0; offset < paths->length; offset += strlen(paths->data + offset) + 1)
        cache_key_add_file(&key, paths->data + offset);
    return key;
}

void channel_transfer_modules(struct channel *channel, struct snapshot *snapshot)
{
    snapshot_text(snapshot, &channel->boot_modules);
    const struct cache_key now = identify_files(&channel->boot_modules);
    struct cache_key then = now;
    SNAPSHOT_FIELD(snapshot, then.hash);
    snapshot->failed |= memcmp(now.hash, then.hash, sizeof now.hash) != 0;
}

static void transfer(struct device *device, struct snapshot *snapshot)
{
    struct channel *const channel = CONTAINER_OF(device, struct channel, device);
    SNAPSHOT_FIELD(snapshot, channel->phase);
    SNAPSHOT_FIELD(snapshot, channel->exit_count);
    SNAPSHOT_FIELD(snapshot, channel->exited);
    SNAPSHOT_FIELD(snapshot, channel->done);
    SNAPSHOT_FIELD(snapshot, channel->flush_wanted);
    snapshot_text(snapshot, &channel->scripts);
    SNAPSHOT_FIELD(snapshot, channel->scripts_taken);
    SNAPSHOT_FIELD(snapshot, channel->scripts_running);
    SNAPSHOT_FIELD(snapshot, channel->input.pieces);
    if (!snapshot->is_checkpoint)
        return;
    SNAPSHOT_FIELD(snapshot, channel->input.ended);
    SNAPSHOT_FIELD(snapshot, channel->input.length);
    snapshot_bytes(snapshot, channel->input.buffer, channel->input.length);
}

static void restart(struct device *device)
{
    struct channel *const channel = CONTAINER_OF(device, struct channel, device);
    if (channel->exec_breakpoint)
        vm_breakpoint_clear(channel->vm, channel->exec_breakpoint);
    channel->exec_breakpoint = NULL;
}

static void destroy(struct device *device)
{
    struct channel *const channel = CONTAINER_OF(device, struct channel, device);
    text_free(&channel->commands);
    text_free(&channel->scripts);
    text_free(&channel->boot_modules);
    parties_free(&channel->parties);
    free(channel);
}

struct channel *channel_create(struct vm *vm)
{
    struct channel *const channel = must_calloc(1, sizeof *channel);
    channel->device = (struct device){transfer, destroy, .restart = restart};
    channel->vm = vm;
    vmm_add_device(vm, &channel->device);
    vmm_claim(vm, BUS_PORT, CHANNEL_PORT, sizeof(uint32_t), handle, channel);
    channel->doorbell = uart_create(vm, DOORBELL_PORT, DOORBELL_IRQ, NULL, NULL);
    return channel;
}
