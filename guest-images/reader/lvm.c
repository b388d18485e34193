/*
 * LVM's logical volumes, as installers make them: linear, on one physical volume. Its label leads to a text that
 * describes them, and the device mapper does the rest.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/dm-ioctl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guest-images/reader/reader.h"

#define SECTOR 512
#define LABEL_SECTORS 4
#define LABEL_OFFSET_PLACE 20
#define AREAS_PLACE 40    /* in the header of the physical volume */
#define LOCATION_PLACE 40 /* in the header of the area with the text */
#define MAX_TEXT MIB
#define MAX_SEGMENTS 256

struct area {
    uint64_t offset, size;
};

struct linear_target {
    struct dm_target_spec spec;
    char parameters[64];
};

struct volume_table {
    struct dm_ioctl header;
    struct linear_target targets[MAX_SEGMENTS];
};

struct volume_group {
    const char *device, *disk;
    void (*found)(const char *node, const char *name, const char *disk);
    char name[NAME_MAX], volume[NAME_MAX];
    uint64_t extent_size, first_extent; /* in sectors */
    uint32_t physical_volumes;
    bool is_linear;
    struct volume_table table;
};

/* ---- The text ---- */

/* Two lists follow the header, each ending in a zeroed area: those with data, and those with the text. */
static bool find_text_area(int fd, struct area *area)
{
    uint8_t label[SECTOR];
    uint32_t sector = 0;
    while (pread(fd, label, SECTOR, (off_t)sector * SECTOR) == SECTOR && memcmp(label, "LABELONE", 8) != 0)
        if (++sector == LABEL_SECTORS)
            return false;
    bool is_past_data = false;
    for (uint64_t at = (uint64_t)load_u32(label + LABEL_OFFSET_PLACE) + AREAS_PLACE; at + sizeof *area <= SECTOR;
         at += sizeof *area) {
        memcpy(area, label + at, sizeof *area);
        if (is_past_data)
            return area->offset;
        is_past_data = !area->offset;
    }
    return false;
}

/* The area is a ring, after its header. */
static char *read_text(int fd)
{
    struct area area, text;
    if (!find_text_area(fd, &area) ||
        pread(fd, &text, sizeof text, (off_t)area.offset + LOCATION_PLACE) != sizeof text || text.size > MAX_TEXT ||
        text.offset >= area.size)
        return NULL;
    char *const bytes = calloc(1, text.size + 1);
    const size_t first = MIN(text.size, area.size - text.offset);
    if (bytes && pread(fd, bytes, first, (off_t)(area.offset + text.offset)) >= 0 &&
        pread(fd, bytes + first, text.size - first, (off_t)area.offset + SECTOR) >= 0)
        return bytes;
    free(bytes);
    return NULL;
}

/* ---- Mapping ---- */

static bool ask_mapper(int mapper, unsigned long request, struct dm_ioctl *header, uint32_t size, uint32_t targets)
{
    static uint32_t serial;
    serial += request == DM_DEV_CREATE;
    *header = (struct dm_ioctl){{DM_VERSION_MAJOR}, size, sizeof *header, .target_count = targets};
    snprintf(header->name, sizeof header->name, "volume%" PRIu32, serial);
    return ioctl(mapper, request, header) == 0;
}

static void map_volume(struct volume_group *group)
{
    struct dm_ioctl *const header = &group->table.header;
    const uint32_t targets = header->target_count;
    char node[PATH_MAX], name[PATH_MAX];
    if (!group->is_linear || !targets || group->physical_volumes != 1 ||
        system("modprobe -q dm_mod") != 0) /* NOLINT(cert-env33-c) */
        return;
    const int mapper = open("/dev/mapper/control", O_RDWR | O_CLOEXEC);
    if (ask_mapper(mapper, DM_DEV_CREATE, header, sizeof *header, 0) &&
        ask_mapper(mapper, DM_TABLE_LOAD, header, sizeof group->table, targets) &&
        ask_mapper(mapper, DM_DEV_SUSPEND, header, sizeof *header, 0)) {
        snprintf(node, sizeof node, "/dev/%s", header->name);
        snprintf(name, sizeof name, "/dev/%s/%s", group->name, group->volume);
        mknod(node, S_IFBLK | 0600, header->dev);
        group->found(node, name, group->disk);
    }
    close(mapper);
}

static bool has_number(const char *line, const char *prefix, uint64_t *number)
{
    if (!starts_with(line, prefix))
        return false;
    *number = strtoull(line + strlen(prefix), NULL, 10);
    return true;
}

static void take_segment_line(struct volume_group *group, const char *line)
{
    uint32_t *const count = &group->table.header.target_count;
    struct linear_target *const target = &group->table.targets[*count % MAX_SEGMENTS];
    uint64_t number;
    if (has_number(line, "start_extent = ", &number))
        target->spec =
            (struct dm_target_spec){number * group->extent_size, .next = sizeof *target, .target_type = "linear"};
    else if (has_number(line, "extent_count = ", &number))
        target->spec.length = number * group->extent_size;
    else if (starts_with(line, "type = "))
        group->is_linear &= streq(line, "type = \"striped\"");
    else if (has_number(line, "stripe_count = ", &number))
        group->is_linear &= number == 1;
    else if (has_number(line, "\"pv0\", ", &number)) {
        snprintf(target->parameters, sizeof target->parameters, "%.32s %" PRIu64, group->device,
                 group->first_extent + number * group->extent_size);
        group->is_linear &= ++*count < MAX_SEGMENTS;
    }
}

/* The sections are nested: the group, the physical or the logical volumes, one of those, and its segments. */
static void read_group(struct volume_group *group, char *text)
{
    uint32_t depth = 0;
    bool in_logical = false;
    for (char *line; (line = strsep(&text, "\n"));) {
        line += strspn(line, " \t");
        const int word = (int)strcspn(line, " ");
        if (ends_with(line, " {")) {
            in_logical = depth == 1 ? starts_with(line, "logical_volumes ") : in_logical;
            group->physical_volumes += depth == 2 && !in_logical;
            if (depth == 0 || depth == 2)
                snprintf(depth ? group->volume : group->name, NAME_MAX, "%.*s", word, line);
            if (depth++ == 2) {
                group->is_linear = true;
                group->table.header.target_count = 0;
            }
        } else if (streq(line, "}")) {
            if (depth && --depth == 2 && in_logical)
                map_volume(group);
        } else if (in_logical) {
            take_segment_line(group, line);
        } else if (!has_number(line, "extent_size = ", &group->extent_size)) {
            has_number(line, "pe_start = ", &group->first_extent);
        }
    }
}

void map_logical_volumes(const char *device, const char *disk,
                         void (*found)(const char *node, const char *name, const char *disk))
{
    const int fd = open(device, O_RDONLY | O_CLOEXEC);
    char *const text = read_text(fd);
    close(fd);
    if (text)
        read_group(&(struct volume_group){device, disk, .found = found}, text);
    free(text);
}
