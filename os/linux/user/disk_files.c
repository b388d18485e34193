#include "os/linux/user/disk_files.h"

bool disk_file_at(const struct probes_config *config, const char *path, const char **name, struct span *bytes)
{
    struct probes_disk_file file = {.path = path};
    if (!config->disk_file || !config->disk_file(config->context, &file))
        return false;
    *name = file.path;
    *bytes = file.bytes;
    return true;
}

static bool agrees(const struct mm_view *space, const struct mapped_file *mapped, struct span bytes)
{
    for (uint64_t offset = 0; offset < bytes.size; offset += VM_PAGE_SIZE) {
        const uint8_t *const page = mm_cached_page(space, mapped, offset / VM_PAGE_SIZE);
        if (page && memcmp(page, bytes.data + offset, MIN(VM_PAGE_SIZE, bytes.size - offset)) != 0)
            return false;
    }
    return true;
}

/* Most files are as they were when the guest started, and those are read only once for all runs. */
bool disk_file_behind(const struct probes_config *config, const struct mm_view *space, const struct mapped_file *mapped,
                      struct span *bytes)
{
    AUTO_TEXT struct text path = {0};
    if (!config->disk_file || !config->machine->disk_count || mapped->home != FILE_ON_DISK || !mapped->number ||
        !mm_file_path(space, mapped, &path))
        return false;
    for (int as_left = false; as_left <= true; as_left++) {
        struct probes_disk_file file = {path.data, mapped->number, mapped->size, mapped->nanoseconds,
                                        .as_left = as_left};
        if (config->disk_file(config->context, &file) && agrees(space, mapped, file.bytes)) {
            *bytes = file.bytes;
            return true;
        }
    }
    return false;
}
