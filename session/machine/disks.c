#include "session/machine/disks.h"

#include <pthread.h>

#include "session/machine/machine.h"
#include "session/machine/reader.h"
#include "symbols/kernel/package.h"
#include "vmm/disk_image.h"

/* Of the answers that the cache has not taken. */
#define MAX_KEPT_BYTES (2 * READER_MAX_ANSWER)

struct disk_answer {
    struct span members;
    struct cache_entry entry; /* one of these two holds them */
    struct text bytes;
};

struct disks {
    struct arena arena;
    VEC(struct vm_disk) list;
    VEC(struct disk_image *) images;

    pthread_mutex_t lock;  /* guards the members below */
    struct reader *reader; /* of the disks as they were given */
    VEC(struct disk_answer *) answers;
    struct map by_request;
    uint64_t kept_bytes;
};

/* ---- Images ---- */

struct disks *disks_create(void)
{
    struct disks *const disks = must_calloc(1, sizeof *disks);
    pthread_mutex_init(&disks->lock, NULL);
    return disks;
}

void disks_destroy(struct disks *disks)
{
    reader_stop(disks->reader);
    VEC_FOREACH (answer, &disks->answers) {
        cache_close(&(*answer)->entry);
        text_free(&(*answer)->bytes);
        free(*answer);
    }
    VEC_FOREACH (image, &disks->images)
        disk_image_close(*image);
    VEC_FREE(&disks->answers);
    VEC_FREE(&disks->images);
    VEC_FREE(&disks->list);
    map_free(&disks->by_request);
    arena_free(&disks->arena);
    free(disks);
}

bool take_write_mode(char *argument)
{
    const bool writable = ends_with(argument, ":rw");
    if (writable || ends_with(argument, ":ro"))
        argument[strlen(argument) - strlen(":rw")] = '\0';
    return writable;
}

static bool open_disk(struct disks *disks, const char *argument, struct error *err)
{
    char *const path = arena_strdup(&disks->arena, argument);
    const bool writable = take_write_mode(path);
    struct disk_image *const image = disk_image_open(path, writable, err);
    if (!image)
        return false;
    VEC_PUSH(&disks->images, image);
    VEC_PUSH(&disks->list, (struct vm_disk){path, writable, image});
    reader_stop(disks->reader);
    disks->reader = NULL;
    return true;
}

bool disks_open(struct disks *disks, const struct options *options, struct vm_config *config, struct error *err)
{
    const struct option_value *const others = &options->values[OPT_DISK];
    const size_t first = option_is_set(options, OPT_IMAGE);
    for (size_t i = disks->list.count; i < first + others->strings.count; i++)
        if (!open_disk(disks, i < first ? option_string(options, OPT_IMAGE) : others->strings.items[i - first], err))
            return false;
    config->disks = disks->list.items;
    config->disk_count = disks->list.count;
    return true;
}

bool disks_lock(const struct disks *disks, struct error *err)
{
    VEC_FOREACH (image, &disks->images)
        if (!disk_image_lock(*image, err))
            return false;
    return true;
}

/* ---- Answers ---- */

static struct cache_key key_of(const struct reader_request *request)
{
    struct cache_key key = {.kind = "disk"};
    cache_key_add(&key, request, offsetof(struct reader_request, path));
    cache_key_add_string(&key, request->path);
    return key;
}

/* A file that was found by its path is the answer for its inode too. */
static void remember(struct disks *disks, const struct reader_request *request, struct disk_answer *answer)
{
    struct span rest = answer->members;
    struct package_member inode, file;
    map_put(&disks->by_request, key_of(request).hash[0], answer);
    if (request->question != READER_PATH || !package_next_member(&rest, &inode) || !package_next_member(&rest, &file) ||
        inode.contents.size != sizeof request->inode)
        return;
    struct reader_request twin = {.question = READER_INODE};
    memcpy(&twin.inode, inode.contents.data, sizeof twin.inode);
    snprintf(twin.path, sizeof twin.path, "%s", file.path);
    map_put(&disks->by_request, key_of(&twin).hash[0], answer);
}

void disks_forget_guest(struct machine *machine)
{
    reader_stop(machine->reader);
    machine->reader = NULL;
}

/* A reader keeps what it has read, so it lasts only while the guest stores nothing more. */
static struct reader **reader_of_guest(struct machine *machine)
{
    struct vm_stats stats = {0};
    if (machine->vm)
        vm_get_stats(machine->vm, &stats);
    if (stats.bytes_stored != machine->stored_when_read)
        disks_forget_guest(machine);
    machine->stored_when_read = stats.bytes_stored;
    return &machine->reader;
}

static bool ask_reader(struct machine *machine, const struct reader_request *request, bool as_left,
                       struct text *members, struct error *err)
{
    struct reader **const reader = as_left ? reader_of_guest(machine) : &machine->disks->reader;
    if (machine->disks->kept_bytes > MAX_KEPT_BYTES)
        return error_set(err, "%d GiB of files have been read from it already", (int)(MAX_KEPT_BYTES / GIB));
    if (!*reader)
        *reader = reader_start(&machine->config, as_left ? machine->vm : NULL,
                               option_string(machine->options, OPT_ROOT), err);
    if (*reader && reader_ask(*reader, request, members, err))
        return true;
    reader_stop(*reader);
    *reader = NULL;
    return false;
}

static struct disk_answer *find_answer(struct machine *machine, const struct reader_request *request,
                                       enum disk_view view, struct error *err)
{
    struct disks *const disks = machine->disks;
    const bool is_of_image = request->question == READER_BOOT || request->question == READER_MODULES;
    AUTO_FREE char *const program = must_asprintf("%s/reader", machine->config.guest_dir);
    struct cache_key key = key_of(request);
    bool as_left = view == DISKS_AS_LEFT, is_lasting = !as_left && cache_key_add_file(&key, program);
    cache_key_add_string(&key, option_string(machine->options, OPT_ROOT));
    for (size_t i = 0; i < (is_of_image ? 1 : disks->list.count); i++) {
        is_lasting &= disk_image_identify(disks->list.items[i].image, &key);
        as_left |= disks->list.items[i].writable;
    }

    struct disk_answer answer = {0};
    if (!is_lasting || !cache_open(&key, &answer.entry)) {
        if (!ask_reader(machine, request, as_left, &answer.bytes, err)) {
            text_free(&answer.bytes);
            return NULL;
        }
        answer.members = (struct span){(const uint8_t *)text_string(&answer.bytes), answer.bytes.length};
        if (is_lasting && answer.members.size <= CACHE_MAX_SIZE / 2 && cache_store(&key, &answer.members, 1) &&
            cache_open(&key, &answer.entry))
            text_free(&answer.bytes);
    }
    answer.members = answer.entry.contents.data ? answer.entry.contents : answer.members;
    disks->kept_bytes += answer.bytes.length;
    VEC_PUSH(&disks->answers, memcpy(must_malloc(sizeof answer), &answer, sizeof answer));
    /* The guest may yet write what is missing. */
    if (!as_left || answer.members.size)
        remember(disks, request, VEC_LAST(&disks->answers));
    return VEC_LAST(&disks->answers);
}

bool disks_ask(struct machine *machine, const struct reader_request *request, enum disk_view view, struct span *members,
               struct error *err)
{
    struct disks *const disks = machine->disks;
    pthread_mutex_lock(&disks->lock);
    const struct disk_answer *answer = map_get(&disks->by_request, key_of(request).hash[0]);
    if (!answer || (view == DISKS_AS_LEFT && !answer->members.size))
        answer = find_answer(machine, request, view, err);
    *members = answer ? answer->members : (struct span){0};
    pthread_mutex_unlock(&disks->lock);
    return answer;
}
