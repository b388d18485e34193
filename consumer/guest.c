#include "consumer/guest.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include "consumer/environment.h"
#include "consumer/handle.h"
#include "os/os.h"

#define DEFAULT_MEMORY (512 * MIB)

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

static const char *find_data_dir(struct arena *arena)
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

const char *guest_library_dir(struct guest *guest)
{
    if (!guest->library_dir)
        guest->library_dir = arena_printf(&guest->arena, "%s/dlib", find_data_dir(&guest->arena));
    return guest->library_dir;
}

/* Cuts ":rw" or ":ro" off the end. */
static bool take_mode(char *argument)
{
    const bool writable = ends_with(argument, ":rw");
    if (writable || ends_with(argument, ":ro"))
        argument[strlen(argument) - 3] = '\0';
    return writable;
}

static void configure_disks(struct guest *guest, const struct option_value *option)
{
    struct vm_disk *const disks = ARENA_ARRAY(&guest->arena, struct vm_disk, option->strings.count);
    for (size_t i = 0; i < option->strings.count; i++) {
        char *const path = arena_strdup(&guest->arena, option->strings.items[i]);
        disks[i] = (struct vm_disk){.path = path, .writable = take_mode(path)};
    }
    guest->config.disks = disks;
    guest->config.disk_count = option->strings.count;
}

/* DIR[:GUESTDIR][:rw]. A folder whose own name has a colon is taken whole. */
static bool parse_share(struct arena *arena, const char *argument, struct vm_share *share, struct error *err)
{
    char *const folder = arena_strdup(arena, argument);
    share->writable = take_mode(folder);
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

static bool configure_files(struct guest *guest, const struct options *options, struct error *err)
{
    struct vm_config *const config = &guest->config;
    const struct option_value *const option = &options->values[OPT_SHARE];
    struct vm_share *const shares = ARENA_ARRAY(&guest->arena, struct vm_share, option->strings.count);
    for (size_t i = 0; i < option->strings.count; i++)
        if (!parse_share(&guest->arena, option->strings.items[i], &shares[i], err))
            return false;
    config->shares = shares;
    config->share_count = option->strings.count;
    configure_disks(guest, &options->values[OPT_DISK]);

    config->host_root = option_is_set(options, OPT_HOST);
    return environment_configure(&guest->arena, options, config, err);
}

static const char *joined_words(struct arena *arena, const struct option_value *option)
{
    AUTO_TEXT struct text words = {0};
    VEC_FOREACH (word, &option->strings)
        text_printf(&words, "%s%s", words.length ? " " : "", *word);
    return option->set ? arena_strdup(arena, text_string(&words)) : NULL;
}

static bool configure_machine(struct guest *guest, const struct options *options, struct error *err)
{
    struct vm_config *const config = &guest->config;
    config->jit = option_number(options, OPT_JIT, true);
    config->cpus = option_number(options, OPT_CPUS, 1);
    config->memory = option_number(options, OPT_MEMORY, DEFAULT_MEMORY);
    config->seed = option_number(options, OPT_SEED, 0);
    config->realtime = option_number(options, OPT_REALTIME, true);
    config->boot_cache = option_number(options, OPT_BOOTCACHE, true) && !option_is_set(options, OPT_FROM_BOOT);
    config->append = joined_words(&guest->arena, &options->values[OPT_APPEND]);
    config->initrd = option_string(options, OPT_INITRD);
    config->root = option_string(options, OPT_ROOT);
    config->modules = option_string(options, OPT_MODULES) ?: kernel_default_modules(guest->kernel);
    config->console_shell = option_is_set(options, OPT_CONSOLE);
    if (option_is_set(options, OPT_MODULES) && !is_folder(config->modules))
        return error_set(err, "--modules: %s is not a folder", config->modules);
    return configure_files(guest, options, err);
}

static const char *kernel_path(struct guest *guest, const struct options *options)
{
    return option_string(options, OPT_KERNEL)
               ?: arena_printf(&guest->arena, "%s/boot/vmlinuz", guest->config.guest_dir);
}

static bool wanted_slide(const struct guest *guest, const struct options *options, uint64_t *slide, struct error *err)
{
    *slide = 0;
    return !option_is_set(options, OPT_KASLR) ||
           vm_kaslr_slide(&guest->config.kernel, option_number(options, OPT_SEED, 0), slide, err);
}

static bool open_kernel(struct guest *guest, const struct options *options, struct error *err)
{
    guest->config.guest_dir = arena_printf(&guest->arena, "%s/guest", find_data_dir(&guest->arena));
    const char *const path = kernel_path(guest, options);
    guest->kernel = kernel_open(path, option_string(options, OPT_DEBUGINFO), err);
    if (!guest->kernel && !option_is_set(options, OPT_KERNEL) && access(path, R_OK) != 0)
        return error_prefix(err, "the bundled guest is not in place (build it with make, or set VDTRACE_DATA)");
    if (!guest->kernel)
        return false;

    const struct kernel_info *const info = kernel_info(guest->kernel);
    guest->config.kernel = (struct vm_kernel){
        .path = path,
        .release = info->release,
        .elf = info->elf,
        .setup_header = info->setup_header,
        .relocations = info->relocations,
        .digest = info->digest,
    };
    return true;
}

static bool open_probes(dtrace_hdl_t *dtp, struct error *err)
{
    struct guest *const guest = &dtp->guest;
    if ((!guest->kernel && !open_kernel(guest, &dtp->options, err)) ||
        !wanted_slide(guest, &dtp->options, &guest->config.kernel_slide, err) ||
        !configure_machine(guest, &dtp->options, err))
        return false;
    kernel_set_slide(guest->kernel, guest->config.kernel_slide);

    const struct probes_config config = {
        .kernel = guest->kernel,
        .os = os_for_image(guest->kernel),
        .machine = &guest->config,
        .mangled = option_is_set(&dtp->options, OPT_MANGLED),
        .destructive = option_is_set(&dtp->options, OPT_DESTRUCTIVE),
        .context = &dtp->session,
        .event = session_on_probes_event,
    };
    guest->probes = probes_create(&config, err);
    processes_announce(dtp);
    return guest->probes != NULL;
}

bool guest_open(dtrace_hdl_t *dtp, struct error *err)
{
    struct guest *const guest = &dtp->guest;
    guest->failed = !guest->probes && !open_probes(dtp, &guest->failure);
    if (guest->failed)
        *err = guest->failure;
    return !guest->failed;
}

bool guest_configure(dtrace_hdl_t *dtp, struct error *err)
{
    struct guest *const guest = &dtp->guest;
    uint64_t slide;
    if (!guest_open(dtp, err) || !wanted_slide(guest, &dtp->options, &slide, err))
        return false;
    if (slide != guest->config.kernel_slide || !streq(kernel_path(guest, &dtp->options), guest->config.kernel.path))
        return error_set(err, "the options kernel, kaslr and its seed must be set before, or in, the first program");
    return configure_machine(guest, &dtp->options, err);
}

bool guest_has_init(const struct guest *guest)
{
    return guest->config.kernel.release && !guest->config.initrd && !guest->config.root;
}

void guest_destroy_probes(struct guest *guest)
{
    if (guest->probes)
        probes_destroy(guest->probes);
    guest->probes = NULL;
}

void guest_deinit(struct guest *guest)
{
    if (guest->kernel)
        kernel_close(guest->kernel);
    modules_free(&guest->modules);
    arena_free(&guest->arena);
}
