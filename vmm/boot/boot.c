#include <inttypes.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/alloc.h"
#include "base/file.h"
#include "vmm/boot/loader.h"
#include "vmm/channel/protocol.h"

#define INITRD_LIMIT (2 * GIB)
#define INITRD_PIECE (16 * MIB)

/*
 * Left to itself, Linux resets hardware-reduced ACPI through EFI, and in the end by a triple fault. The self-tests of
 * its ciphers would take more than half of the boot.
 */
#define LINUX_WORDS "console=ttyS0 reboot=acpi cryptomgr.notests"

static bool map_bundled(const struct vm_config *config, const char *name, struct span *contents, struct error *err)
{
    AUTO_FREE char *const path = must_asprintf("%s/%s", config->guest_dir, name);
    return file_map(path, contents, err) || error_prefix(err, "the bundled guest is not in place");
}

/* An initrd may be larger than all our own memory, so only one piece of it is resident. The first is given as empty. */
static bool next_of_initrd(const struct boot_files *files, struct span *piece)
{
    const size_t done = piece->size ? (size_t)(piece->data - files->initrd.data) + piece->size : 0;
    if (files->maps_initrd)
        file_forget(*piece);
    if (done < files->initrd.size)
        *piece = (struct span){files->initrd.data + done, MIN(files->initrd.size - done, INITRD_PIECE)};
    return done < files->initrd.size;
}

static uint64_t digest_initrd(const struct boot_files *files)
{
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    for (struct span piece = {0}; next_of_initrd(files, &piece);)
        XXH3_64bits_update(&state, piece.data, piece.size);
    return files->initrd.size ? XXH3_64bits_digest(&state) : 0;
}

bool boot_files_open(struct boot_files *files, const struct vm_config *config, struct error *err)
{
    files->initrd = config->initrd ? (struct span){0} : config->image_initrd;
    files->maps_initrd = config->initrd;
    if (config->initrd && !(file_map(config->initrd, &files->initrd, err) &&
                            (files->initrd.size || error_set(err, "the initrd %s is empty", config->initrd))))
        return false;
    files->initrd_digest = digest_initrd(files);
    return !boot_uses_bundled_init(config) ||
           (map_bundled(config, "init", &files->init, err) &&
            (files->initrd.size || map_bundled(config, "busybox", &files->busybox, err)) &&
            (!config->program || map_bundled(config, config->program, &files->program, err)));
}

void boot_files_close(struct boot_files *files)
{
    if (files->maps_initrd)
        file_unmap(&files->initrd);
    file_unmap(&files->init);
    file_unmap(&files->busybox);
    file_unmap(&files->program);
}

static void make_memory_map(struct loader *loader)
{
    const struct ram *const ram = loader->ram;
    loader->map[0] = (struct memory_region){0, BASE_MEMORY_END, MEMORY_USABLE};
    loader->map[1] = (struct memory_region){BASE_MEMORY_END, HIGH_MEMORY_START - BASE_MEMORY_END, MEMORY_RESERVED};
    loader->map[2] = (struct memory_region){HIGH_MEMORY_START, ram->low_size - HIGH_MEMORY_START, MEMORY_USABLE};
    loader->map[3] = (struct memory_region){RAM_HOLE_END, ram->high_size, MEMORY_USABLE};
    loader->map_count = ram->high_size ? 4 : 3;
}

/* Linux gives what follows " -- " to init, so each part is cut there. */
static void add_words(struct text *line, struct text *for_init, const char *words)
{
    AUTO_FREE char *const fenced = must_asprintf(" %s ", words);
    const char *const cut = strstr(fenced, " -- ");
    const size_t length = cut ? MAX((size_t)(cut - fenced), 1) - 1 : strlen(words);
    if (length)
        text_printf(line, "%s%.*s", line->length ? " " : "", (int)length, words);
    if (cut)
        text_printf(for_init, "%s%s", for_init->length ? "" : " --", words + (cut - fenced) + strlen("--"));
}

/* Of two words for one parameter, the later counts. */
static void build_command_line(const struct vm_config *config, struct text *line)
{
    AUTO_TEXT struct text for_init = {0};
    AUTO_FREE char *const root =
        config->root ? must_asprintf("root=%s%s", config->root, config->image_line ? "" : " rw") : NULL;
    const char *const parts[] = {
        config->image_line,
        config->kernel.release ? LINUX_WORDS : NULL,
        root,
        config->append,
        boot_uses_bundled_init(config) && boot_has_own_initrd(config) ? "rdinit=/" INIT_BESIDE_INITRD : NULL,
    };
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        if (parts[i])
            add_words(line, &for_init, parts[i]);
    text_puts(line, text_string(&for_init) + (for_init.length && !line->length));
}

static bool place_command_line(const struct loader *loader, struct error *err)
{
    AUTO_TEXT struct text line = {0};
    build_command_line(loader->config, &line);
    if (line.length >= COMMAND_LINE_SIZE)
        return error_set(err, "the kernel's command line has %zu bytes, and the limit is %d", line.length,
                         COMMAND_LINE_SIZE - 1);
    memcpy(loader->ram->base + COMMAND_LINE_ADDRESS, text_string(&line), line.length + 1);
    return true;
}

/* The kernel unpacks one archive after another. */
static bool place_initrd(struct loader *loader, const struct boot_files *files, struct error *err)
{
    AUTO_TEXT struct text archive = {0};
    if (boot_uses_bundled_init(loader->config))
        initramfs_build(files, loader->config->program, &archive);
    const size_t size = archive.length + files->initrd.size;
    if (!size)
        return true;

    const uint64_t top = MIN(loader->ram->low_size, INITRD_LIMIT);
    if (!range_within(align_up(loader->kernel_end, VM_PAGE_SIZE), size, top))
        return error_set(err, "the kernel and its initrd need %" PRIu64 "M under 2G: raise --memory",
                         (loader->kernel_end + size) / MIB + 1);
    loader->initrd_start = align_down(top - size, VM_PAGE_SIZE);
    loader->initrd_size = size;
    uint8_t *const start = loader->ram->base + loader->initrd_start;
    if (archive.length)
        memcpy(start, archive.data, archive.length);
    for (struct span piece = {0}; next_of_initrd(files, &piece);)
        memcpy(start + archive.length + (piece.data - files->initrd.data), piece.data, piece.size);
    return true;
}

static bool prepare_entry(const struct loader *loader, struct error *err)
{
    const struct vm_kernel *const kernel = &loader->config->kernel;
    if (kernel->release)
        return linux_boot_prepare(loader, err);

    uint32_t entry;
    const int multiboot = multiboot_version(kernel->elf);
    if (pvh_find_entry(kernel->elf, &entry))
        pvh_prepare(loader, entry);
    else if (multiboot)
        multiboot_prepare(loader, multiboot);
    else
        return error_set(err, "it is not Linux, and has neither a PVH note nor a Multiboot header");
    return true;
}

bool boot_load(const struct vm_config *config, const struct boot_files *files, const struct ram *ram,
               struct boot_state *state, struct error *err)
{
    struct loader loader = {.config = config, .ram = ram, .state = state};
    make_memory_map(&loader);
    acpi_write_tables(config, ram);
    if (!image_load(&loader, err) || !place_command_line(&loader, err) || !place_initrd(&loader, files, err) ||
        !prepare_entry(&loader, err))
        return error_prefix(err, "cannot boot %s", config->kernel.path);
    return true;
}
