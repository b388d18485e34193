#include "session/machine/image.h"

#include "session/machine/machine.h"
#include "symbols/kernel/package.h"

#define MAX_LINE (2 * KIB)
#define MAX_INITRDS 8
/* Linux looks for each archive of an initramfs at a multiple of this. */
#define INITRD_ALIGNMENT 4

static const char *image_path(const struct machine *machine)
{
    return machine->config.disks[0].path;
}

/* ---- The boot ---- */

/* It may go into a message. */
static const char *keep_words(struct machine *machine, struct span text)
{
    char *const words = arena_strndup(&machine->arena, (const char *)text.data, MIN(text.size, MAX_LINE));
    for (char *at = words; *at; at++)
        *at = (char)((uint8_t)*at < ' ' || *at == '\x7f' ? ' ' : *at);
    return words;
}

static struct span joined_initrds(struct machine *machine, struct span first, struct span second)
{
    if (!first.size)
        return second;
    const size_t start = align_up(first.size, INITRD_ALIGNMENT);
    uint8_t *const both = ARENA_ARRAY(&machine->arena, uint8_t, start + second.size);
    memcpy(both, first.data, first.size);
    memcpy(both + start, second.data, second.size);
    return (struct span){both, start + second.size};
}

bool image_read_boot(struct machine *machine, struct error *err)
{
    struct image_boot *const boot = &machine->image;
    struct span members;
    size_t initrds = 0;
    if (!disks_ask(machine, &(struct reader_request){.question = READER_BOOT}, DISKS_AS_GIVEN, &members, err))
        return error_prefix(err, "cannot boot the image %s", image_path(machine));
    *boot = (struct image_boot){.line = ""};
    for (struct package_member member; package_next_member(&members, &member);) {
        if (streq(member.path, "kernel"))
            boot->kernel = member.contents;
        else if (streq(member.path, "initrd") && ++initrds > MAX_INITRDS)
            return error_set(err, "cannot boot the image %s: it has more than %d initrds", image_path(machine),
                             MAX_INITRDS);
        else if (streq(member.path, "initrd"))
            boot->initrd = joined_initrds(machine, boot->initrd, member.contents);
        else if (streq(member.path, "line"))
            boot->line = keep_words(machine, member.contents);
        else if (streq(member.path, "root"))
            boot->root = keep_words(machine, member.contents);
    }
    return true;
}

static void warn(struct machine *machine, struct error *err, const char *what)
{
    error_format_prefix(err, "%s cannot be read from the guest's disk", what);
    if (machine->listener)
        machine->listener->probes_event(machine->listener_context, PROBES_WARNING, err->message);
}

static struct span fetch_modules(void *context)
{
    struct machine *const machine = context;
    struct reader_request request = {.question = READER_MODULES};
    struct span members;
    struct error err;
    snprintf(request.path, sizeof request.path, "%s", kernel_info(machine->kernel)->release ?: "");
    if (!disks_ask(machine, &request, DISKS_AS_GIVEN, &members, &err))
        warn(machine, &err, "the modules");
    return members;
}

bool image_open_kernel(struct machine *machine, struct error *err)
{
    const char *const path = image_path(machine);
    if (!machine->image.kernel.size)
        return error_set(err, "the image %s holds no kernel: name one with --kernel", path);
    machine->kernel =
        kernel_open_bytes(path, machine->image.kernel, option_string(machine->options, OPT_DEBUGINFO), err);
    module_set_add_image(&machine->modules, path, fetch_modules, machine);
    return machine->kernel;
}

/* An installer writes down the name that the disk had then. A UUID or a logical volume's name still holds. */
static bool finds_root(const char *line)
{
    static const char *const gone[] = {"/dev/sd",  "/dev/hd",   "/dev/xvd",         "/dev/nvme",
                                       "/dev/nbd", "/dev/loop", "/dev/mapper/loop", "/dev/mmcblk"};
    AUTO_FREE char *const fenced = must_asprintf(" %s", line);
    const char *root = NULL;
    for (const char *at = fenced; (at = strstr(at, " root=")); at++)
        root = at + strlen(" root=");
    for (size_t i = 0; root && i < ARRAY_LEN(gone); i++)
        if (starts_with(root, gone[i]))
            return false;
    return root;
}

/* The image's initramfs has the modules of its own kernel. Without one, our init mounts the root, by its device. */
bool image_configure(struct machine *machine, struct error *err)
{
    struct vm_config *const config = &machine->config;
    const struct image_boot *const boot = &machine->image;
    config->image_line = boot->line;
    config->image_initrd = option_is_set(machine->options, OPT_KERNEL) ? (struct span){0} : boot->initrd;
    const bool has_initrd = config->initrd || config->image_initrd.size;
    if (!config->root && !(has_initrd && finds_root(boot->line)))
        config->root = boot->root;
    if (!config->kernel.release)
        return error_set(err, "--image needs a kernel that is Linux");
    return config->root || has_initrd ||
           error_set(err, "no system can be found in the image %s: name its device with --root", image_path(machine));
}

/* ---- Programs ---- */

bool image_disk_file(void *context, struct probes_disk_file *file)
{
    struct machine *const own = context, *const machine = own->host ?: own;
    struct reader_request request = {file->inode ? READER_INODE : READER_PATH,
                                     .inode = {file->inode, file->size, file->nanoseconds}};
    struct package_member inode, found;
    struct span members;
    struct error err;
    const bool has_root = machine->config.root || machine->config.image_line;
    if (!machine->config.disk_count || (!file->inode && !has_root) ||
        (size_t)snprintf(request.path, sizeof request.path, "%s", file->path) >= sizeof request.path)
        return false;
    if (!disks_ask(machine, &request, file->as_left ? DISKS_AS_LEFT : DISKS_AS_GIVEN, &members, &err))
        warn(own, &err, "a program");
    if (!package_next_member(&members, &inode) || !package_next_member(&members, &found))
        return false;
    file->path = found.path;
    file->bytes = found.contents;
    return !file->inode || found.contents.size == file->size;
}
