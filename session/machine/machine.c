#include "session/machine/machine.h"

#include <stdatomic.h>
#include <unistd.h>

#include "os/os.h"
#include "session/machine/config.h"

void machine_init(struct machine *machine, const struct options *options)
{
    *machine = (struct machine){.options = options};
    machine->data_dir = config_find_data_dir(&machine->arena);
    machine->config.guest_dir = arena_printf(&machine->arena, "%s/guest", machine->data_dir);
}

void machine_deinit(struct machine *machine)
{
    probes_destroy(machine->boot_watch);
    probes_destroy(machine->probes);
    if (machine->host)
        machine_part(machine);
    disks_forget_guest(machine);
    if (machine->vm)
        vm_destroy(machine->vm);
    if (machine->kernel)
        kernel_close(machine->kernel);
    console_free(&machine->console);
    modprobe_free(&machine->modprobe);
    module_set_free(&machine->modules);
    if (machine->owns_disks)
        disks_destroy(machine->disks);
    VEC_FREE(&machine->joined);
    VEC_FREE(&machine->commands);
    arena_free(&machine->arena);
}

/* ---- Commands ---- */

bool machine_has_init(const struct machine *machine)
{
    return machine->os->runs_bundled_init && vm_runs_commands(&machine->config);
}

/* This is asked before the machine is open. */
static bool boots_system(const struct machine *machine)
{
    const struct options *const options = (machine->host ?: machine)->options;
    return option_is_set(options, OPT_IMAGE) || option_is_set(options, OPT_INITRD) || option_is_set(options, OPT_ROOT);
}

pid_t machine_init_pid(const struct machine *machine)
{
    return boots_system(machine) ? VM_HELPER_PID : VM_INIT_PID;
}

/* The probes read a command's program on the host, so that its pid probes can be matched before it runs. */
static void announce_command(struct machine *machine, const struct machine_command *command)
{
    probes_expect_command(machine->probes, command->pid, command->argv[0]);
}

void machine_note_command(struct machine *machine, const char *const *argv, pid_t pid)
{
    size_t count = 0;
    while (argv[count])
        count++;
    const char **const copy = ARENA_ARRAY(&machine->arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        copy[i] = arena_strdup(&machine->arena, argv[i]);
    VEC_PUSH(&machine->commands, (struct machine_command){copy, pid});
    if (machine->probes)
        announce_command(machine, &VEC_LAST(&machine->commands));
}

pid_t machine_add_command(struct machine *machine, const char *const *argv)
{
    if (!machine->commands.count)
        machine->config.first_pid = boots_system(machine) ? VM_FIRST_SYSTEM_COMMAND_PID : VM_FIRST_COMMAND_PID;
    machine_note_command(machine, argv, (pid_t)(machine->config.first_pid + machine->commands.count));
    return VEC_LAST(&machine->commands).pid;
}

bool machine_add_shell_command(struct machine *machine, const char *command, struct error *err)
{
    if (!machine_has_init(machine))
        return error_set(err, "system() needs the bundled init");
    if (machine->down)
        return error_set(err, "system() cannot run: the guest has ended");
    if (!machine->host)
        return vm_init_system(machine->vm, command, err);
    return machine_party(machine, false, err) && vm_party_system(machine->party, command, err);
}

void machine_copy_set_up(struct machine *machine, const struct machine *model)
{
    machine->model = model->probes;
    machine->disks = model->disks;
    machine->needs_shell = model->needs_shell;
    machine->config.first_pid = model->config.first_pid;
    VEC_FOREACH (command, &model->commands)
        machine_note_command(machine, command->argv, command->pid);
}

/* ---- Calls from the VM and the probes ---- */

static void on_output(void *context, enum vm_stream stream, const void *data, size_t size)
{
    struct machine *const machine = context;
    const bool was_out_of_memory = machine->console.out_of_memory;
    if (stream == VM_STREAM_CONSOLE)
        console_append(&machine->console, data, size);
    machine->listener->output(machine->listener_context, stream, data, size);
    if (machine->console.out_of_memory && !was_out_of_memory)
        machine->listener->out_of_memory(machine->listener_context);
    for (size_t i = 0; stream == VM_STREAM_CONSOLE && i < machine->joined.count; i++)
        on_output(machine->joined.items[i], stream, data, size);
}

void machine_foresee_console(struct machine *machine)
{
    AUTO_TEXT struct text unprinted = {0};
    const bool was_out_of_memory = machine->console.out_of_memory;
    if (machine->vm && machine_watcher(machine))
        probes_unprinted_messages(machine_watcher(machine), &unprinted);
    console_foresee(&machine->console, &unprinted);
    if (machine->console.out_of_memory && !was_out_of_memory)
        machine->listener->out_of_memory(machine->listener_context);
}

static ptrdiff_t on_input(void *context, void *data, size_t size)
{
    const struct machine *const machine = context;
    return machine->listener->input(machine->listener_context, data, size);
}

static void on_command_exited(void *context, uint32_t pid, int wait_status)
{
    const struct machine *const machine = context;
    machine->listener->command_exited(machine->listener_context, pid, wait_status);
}

static bool on_find_module(void *context, const char *name, struct vm_module *module)
{
    struct machine *const machine = context;
    struct modprobe_module found;
    if (!modprobe_find(&machine->modprobe, &machine->modules, name, &found))
        return false;
    *module = (struct vm_module){found.name, found.path, found.depends, found.image};
    return true;
}

static bool on_kernel_has(void *context, const char *function)
{
    const struct machine *const machine = context;
    struct error ignored;
    const struct symtab *const symbols = kernel_symbols(machine->kernel, &ignored);
    return symbols && symtab_address(symbols, function);
}

struct vm_hooks machine_hooks(struct machine *machine)
{
    return (struct vm_hooks){machine, on_output, on_input, on_command_exited, on_find_module, on_kernel_has};
}

/* The probes may warn while they are only being matched, when no session need be listening. */
static void on_probes_event(void *context, enum probes_event event, const char *message)
{
    const struct machine *const machine = context;
    if (machine->listener)
        machine->listener->probes_event(machine->listener_context, event, message);
}

/* ---- The kernel ---- */

static bool open_kernel_file(struct machine *machine, const char *path, struct error *err)
{
    machine->kernel = kernel_open(path, option_string(machine->options, OPT_DEBUGINFO), err);
    if (!machine->kernel && !option_is_set(machine->options, OPT_KERNEL) && access(path, R_OK) != 0)
        return error_prefix(err, "the bundled guest is not in place (build it with make, or set VDTRACE_DATA)");
    const char *const modules = machine->kernel ? kernel_default_modules(machine->kernel) : NULL;
    if (modules)
        module_set_add_own(&machine->modules, modules);
    return machine->kernel;
}

static bool open_kernel(struct machine *machine, struct error *err)
{
    const bool has_image = option_is_set(machine->options, OPT_IMAGE);
    if (has_image &&
        !(disks_open(machine->disks, machine->options, &machine->config, err) && image_read_boot(machine, err)))
        return false;
    const char *const path = config_kernel_path(machine);
    if (has_image && !option_is_set(machine->options, OPT_KERNEL) ? !image_open_kernel(machine, err)
                                                                  : !open_kernel_file(machine, path, err))
        return false;
    machine->os = os_for_image(machine->kernel);
    machine->console.phrases = machine->os->console;
    const struct kernel_info *const info = kernel_info(machine->kernel);
    machine->config.kernel = (struct vm_kernel){
        .path = path,
        .release = info->release,
        .elf = info->elf,
        .setup_header = info->setup_header,
        .relocations = info->relocations,
        .digest = info->digest,
    };
    return true;
}

static struct probes *create_probes(struct machine *machine, struct error *err)
{
    const struct probes_config config = {
        .kernel = machine->kernel,
        .os = machine->os,
        .modules = &(machine->host ?: machine)->modules,
        .machine = &machine->config,
        .mangled = option_is_set(machine->options, OPT_MANGLED),
        .destructive = option_is_set(machine->options, OPT_DESTRUCTIVE),
        .model = machine->model,
        .host = machine->host ? machine->host->probes : NULL,
        .context = machine,
        .disk_file = image_disk_file,
        .event = on_probes_event,
    };
    return probes_create(&config, err);
}

static bool open_probes(struct machine *machine, struct error *err)
{
    machine->probes = create_probes(machine, err);
    for (size_t i = 0; machine->probes && i < machine->commands.count; i++)
        announce_command(machine, &machine->commands.items[i]);
    return machine->probes != NULL;
}

bool machine_open(struct machine *machine, struct error *err)
{
    if (machine->probes)
        return true;
    if (machine->host)
        return open_probes(machine, err) && probes_attach(machine->probes, machine->vm, PROBES_AT_INIT, err);
    machine->owns_disks |= !machine->disks;
    machine->disks = machine->disks ?: disks_create();
    if ((!machine->kernel && !open_kernel(machine, err)) ||
        !config_kernel_slide(machine, &machine->config.kernel_slide, err) || !config_from_options(machine, err))
        return false;
    kernel_set_slide(machine->kernel, machine->config.kernel_slide);
    return open_probes(machine, err);
}

bool machine_configure(struct machine *machine, struct error *err)
{
    uint64_t slide;
    if (!machine_open(machine, err) || !config_kernel_slide(machine, &slide, err))
        return false;
    if (slide != machine->config.kernel_slide || !streq(config_kernel_path(machine), machine->config.kernel.path) ||
        option_is_set(machine->options, OPT_IMAGE) != (machine->image.line != NULL))
        return error_set(err,
                         "the options image, kernel, kaslr and its seed must be set before, or in, the first program");
    return config_from_options(machine, err);
}

/* ---- The VM ---- */

bool machine_check_init(const struct machine *machine, struct error *err)
{
    const char *const flag = machine->commands.count > 0                    ? "-c"
                             : option_is_set(machine->options, OPT_SERVE)   ? "--serve"
                             : option_is_set(machine->options, OPT_WORKDIR) ? "--workdir"
                             : option_is_set(machine->options, OPT_ENV)     ? "--env"
                                                                            : NULL;
    return !flag || machine_has_init(machine) ||
           error_set(err,
                     machine->os->runs_bundled_init
                         ? "%s is for commands, and there are none"
                         : "%s needs the bundled init, which does not run on a bare ELF kernel",
                     flag);
}

static const char *flag_for_emulator(const struct options *options)
{
    static const char *const flags[OPT_COUNT] = {
        [OPT_SEED] = "--seed",   [OPT_ISA] = "--isa",           [OPT_REWIND] = "--rewind",      [OPT_SEEDS] = "--seeds",
        [OPT_CHAOS] = "--chaos", [OPT_MINIMIZE] = "--minimize", [OPT_SCHEDULE] = "-x schedule",
    };
    for (enum option option = 0; option < OPT_COUNT; option++)
        if (flags[option] && option_is_set(options, option))
            return flags[option];
    return NULL;
}

bool machine_choose_engine(struct machine *machine, struct text *note, struct error *err)
{
    const enum engine_choice choice = option_number(machine->options, OPT_ENGINE, ENGINE_AUTO);
    const char *const emulated = flag_for_emulator(machine->options);
    if (choice == ENGINE_KVM && emulated)
        return error_set(err, "%s needs the emulator, but the engine is kvm", emulated);

    machine->config.engine = choice == ENGINE_EMU || emulated ? VM_ENGINE_EMU : VM_ENGINE_KVM;
    if (machine->config.engine == VM_ENGINE_EMU || vm_kvm_self_test(err))
        return true;
    if (choice == ENGINE_KVM)
        return error_prefix(err, "KVM cannot be used");
    text_printf(note, "using the emulator: %s", err->message);
    machine->config.engine = VM_ENGINE_EMU;
    return true;
}

bool machine_power_on(struct machine *machine, bool has_input, struct error *err)
{
    const char *const log = option_string(machine->options, OPT_CONSOLE_LOG);
    if (log && !machine->console.log_path && !console_open_log(&machine->console, log, err))
        return false;

    machine->config.input = has_input;
    machine->config.history = machine->config.engine == VM_ENGINE_EMU &&
                              (option_is_set(machine->options, OPT_GDB) || option_is_set(machine->options, OPT_REWIND));
    const struct vm_hooks hooks = machine_hooks(machine);
    machine->vm = disks_lock(machine->disks, err) ? vm_create(&machine->config, &hooks, err) : NULL;
    if (machine->vm == NULL)
        return false;
    kernel_forget_pages(machine->kernel);
    VEC_FOREACH (command, &machine->commands)
        if (!vm_add_command(machine->vm, command->argv, err))
            return false;
    return true;
}

void machine_power_off(struct machine *machine)
{
    probes_destroy(machine->boot_watch);
    machine->boot_watch = NULL;
    disks_forget_guest(machine);
    struct vm *const vm = atomic_exchange(&machine->vm, NULL);
    if (vm)
        vm_destroy(vm);
    machine->down = false;
    console_forget(&machine->console);
}

bool machine_restart(struct machine *machine, const struct vm_variation *variation, struct error *err)
{
    probes_destroy(machine->boot_watch);
    probes_destroy(machine->probes);
    machine->boot_watch = NULL;
    disks_forget_guest(machine);
    vm_restart(machine->vm, variation);
    machine->config.seed = variation->seed;
    machine->down = false;
    console_forget(&machine->console);
    return open_probes(machine, err);
}

bool machine_watch_boot(struct machine *machine, struct error *err)
{
    machine->boot_watch = create_probes(machine, err);
    return machine->boot_watch && probes_attach(machine->boot_watch, machine->vm, PROBES_BEFORE_INIT, err);
}

void machine_end_boot(struct machine *machine)
{
    probes_destroy(machine->boot_watch);
    machine->boot_watch = NULL;
    vm_get_stats(machine->vm, &machine->boot_stats);
}
