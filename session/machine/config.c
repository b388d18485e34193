#include "session/machine/config.h"

#include <ctype.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>

#include "session/machine/environment.h"

#define DEFAULT_MEMORY (512 * MIB)
#define DEFAULT_IMAGE_MEMORY GIB

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* The shared library's file, or the program's if it is linked in. */
static char *own_file(void)
{
    Dl_info info;
    struct link_map *object = NULL;
    dladdr1((void *)own_file, &info, (void **)&object, RTLD_DL_LINKMAP);
    return realpath(object && object->l_name[0] ? object->l_name : "/proc/self/exe", NULL);
}

const char *config_find_data_dir(struct arena *arena)
{
    const char *const named = secure_getenv("VDTRACE_DATA");
    if (named && *named)
        return arena_strdup(arena, named);

    /* In the build folder, in bin/ or lib/, or in lib/x86_64-linux-gnu/. */
    AUTO_FREE char *const folder = own_file();
    for (int up = 0; folder && up < 3 && strrchr(folder, '/'); up++) {
        *strrchr(folder, '/') = '\0';
        const char *const candidate = arena_printf(arena, "%s/share/vdtrace", folder);
        if (is_folder(candidate))
            return candidate;
    }
    return is_folder("/usr/local/share/vdtrace") ? "/usr/local/share/vdtrace" : "/usr/share/vdtrace";
}

/* DIR[:GUESTDIR][:rw]. A folder whose own name has a colon is taken whole. */
static bool parse_share(struct arena *arena, const char *argument, struct vm_share *share, struct error *err)
{
    char *const folder = arena_strdup(arena, argument);
    share->writable = take_write_mode(folder);
    char *const colon = is_folder(folder) ? NULL : strrchr(folder, ':');
    if (colon)
        *colon = '\0';
    if (colon && colon[1] != '/')
        return error_set(err, "cannot share %s: the guest's folder must be an absolute path", argument);

    AUTO_FREE char *const resolved = realpath(folder, NULL);
    if (!resolved)
        return error_errno(err, "cannot share %s", folder);
    if (!is_folder(resolved))
        return error_set(err, "cannot share %s: it is not a folder", folder);
    share->host_path = arena_strdup(arena, resolved);
    share->guest_path = colon ? colon + 1 : folder[0] == '/' ? folder : share->host_path;
    /* A mount on the root is seen by no process that runs already, or by its children. */
    if (!share->guest_path[strspn(share->guest_path, "/")])
        return error_set(err, "cannot share %s as the guest's root: name a folder in the guest, or use --host", folder);
    return true;
}

static bool configure_files(struct machine *machine, const struct options *options, struct error *err)
{
    struct vm_config *const config = &machine->config;
    const struct option_value *const option = &options->values[OPT_SHARE];
    struct vm_share *const shares = ARENA_ARRAY(&machine->arena, struct vm_share, option->strings.count);
    for (size_t i = 0; i < option->strings.count; i++)
        if (!parse_share(&machine->arena, option->strings.items[i], &shares[i], err))
            return false;
    config->shares = shares;
    config->share_count = option->strings.count;
    config->host_root = option_is_set(options, OPT_HOST);
    return environment_configure(&machine->arena, options, config, err);
}

static bool configure_modules(struct machine *machine, const struct option_value *option, struct error *err)
{
    for (; machine->added_modules < option->strings.count; machine->added_modules++)
        if (!module_set_add(&machine->modules, option->strings.items[machine->added_modules], err))
            return error_prefix(err, "--modules");
    AUTO_TEXT struct text sources = {0};
    VEC_FOREACH (source, &machine->modules.sources)
        text_printf(&sources, "%s\n", source->path);
    machine->config.module_sources = arena_strdup(&machine->arena, text_string(&sources));
    return true;
}

static bool parse_port(const char **text, char end, uint16_t *port)
{
    char *rest;
    const unsigned long number = strtoul(*text, &rest, 10);
    const bool is_port = isdigit((unsigned char)**text) && *rest == end && number && number <= UINT16_MAX;
    *port = (uint16_t)number;
    *text = rest + 1;
    return is_port;
}

bool config_parse_forward(const char *text, struct vm_forward *forward, struct error *err)
{
    const char *rest = text;
    return (parse_port(&rest, ':', &forward->host_port) && parse_port(&rest, '\0', &forward->guest_port)) ||
           error_set(err, "forward takes HOSTPORT:GUESTPORT, each from 1 to 65535, not '%s'", text);
}

static bool configure_network(struct machine *machine, const struct options *options, struct error *err)
{
    const struct option_value *const option = &options->values[OPT_FORWARD];
    struct vm_forward *const forwards = ARENA_ARRAY(&machine->arena, struct vm_forward, option->strings.count);
    for (size_t i = 0; i < option->strings.count; i++)
        if (!config_parse_forward(option->strings.items[i], &forwards[i], err))
            return false;
    const bool reaches_out = option_is_set(options, OPT_NET);
    machine->config.network = (struct vm_network){reaches_out || option->set, reaches_out, forwards,
                                                  option->strings.count, option_string(options, OPT_PCAP)};
    return machine->config.network.has_card || !option_is_set(options, OPT_PCAP) ||
           error_set(err, "--pcap needs a network card: give one with --net or --forward");
}

/* A system that nothing asks to run a command is left quite alone, and is traced from its first instruction. */
static bool configure_system(struct machine *machine, const struct options *options, struct error *err)
{
    struct vm_config *const config = &machine->config;
    config->initrd = option_string(options, OPT_INITRD);
    config->root = option_string(options, OPT_ROOT);
    config->has_parties = option_is_set(options, OPT_SERVE);
    if (!disks_open(machine->disks, options, config, err) || (machine->image.line && !image_configure(machine, err)))
        return false;
    config->has_helper = vm_boots_system(config) &&
                         (config->image_line || config->has_parties || machine->commands.count || machine->needs_shell);
    return true;
}

static const char *joined_words(struct arena *arena, const struct option_value *option)
{
    AUTO_TEXT struct text words = {0};
    VEC_FOREACH (word, &option->strings)
        text_printf(&words, "%s%s", words.length ? " " : "", *word);
    return option->set ? arena_strdup(arena, text_string(&words)) : NULL;
}

bool config_from_options(struct machine *machine, struct error *err)
{
    const struct options *const options = machine->options;
    struct vm_config *const config = &machine->config;
    config->jit = option_number(options, OPT_JIT, true);
    config->isa = option_number(options, OPT_ISA, VM_ISA_V3);
    config->cpus = option_number(options, OPT_CPUS, 1);
    config->memory = option_number(options, OPT_MEMORY, machine->image.line ? DEFAULT_IMAGE_MEMORY : DEFAULT_MEMORY);
    config->seed = option_number(options, OPT_SEED, 0);
    config->realtime = option_number(options, OPT_REALTIME, true);
    config->boot_cache = option_number(options, OPT_BOOTCACHE, true);
    config->from_boot = option_is_set(options, OPT_FROM_BOOT);
    config->append = joined_words(&machine->arena, &options->values[OPT_APPEND]);
    config->program = option_is_set(options, OPT_CHECK_KERNEL) ? "workload" : NULL;
    config->console_shell = option_is_set(options, OPT_CONSOLE);
    config->schedule = &machine->schedule;
    return chaos_schedule_parse(option_string(options, OPT_SCHEDULE) ?: "none", &machine->schedule, err) &&
           configure_modules(machine, &options->values[OPT_MODULES], err) && configure_files(machine, options, err) &&
           configure_network(machine, options, err) && configure_system(machine, options, err);
}

const char *config_kernel_path(struct machine *machine)
{
    if (machine->image.line && !option_is_set(machine->options, OPT_KERNEL))
        return machine->config.disks[0].path;
    return option_string(machine->options, OPT_KERNEL)
               ?: arena_printf(&machine->arena, "%s/boot/vmlinuz", machine->config.guest_dir);
}

bool config_kernel_slide(const struct machine *machine, uint64_t *slide, struct error *err)
{
    *slide = 0;
    return !option_is_set(machine->options, OPT_KASLR) ||
           vm_kaslr_slide(&machine->config.kernel, option_number(machine->options, OPT_SEED, 0), slide, err);
}
