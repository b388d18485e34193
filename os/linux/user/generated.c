/* The file is read whenever a name is wanted and it has changed, and a last time as the process exits. */
#include "os/linux/user/generated.h"

#include <inttypes.h>

#include "os/linux/user/traps.h"
#include "symbols/perf_map.h"

#define MAX_MAP_SIZE (256 * MIB)
#define MAX_PID_LEVEL 32

struct generated_code {
    const struct process *process;
    uint64_t start_time; /* of that process, whose pid may come again */
    uint64_t identity;   /* of the file when it was last read */
    uint64_t looked_at;  /* in guest time */
    struct perf_map map;
};

/* A process names the file by the pid that it has in its own namespace. */
static uint32_t own_pid(struct guest_view *view)
{
    const uint64_t leader = linux_get(view, linux_current(view), LINUX_TASK_LEADER);
    const uint64_t record = linux_get(view, leader, LINUX_TASK_PID_RECORD);
    const uint64_t level = MIN(linux_get(view, record, LINUX_PID_LEVEL), MAX_PID_LEVEL);
    uint32_t pid = 0;
    view_read(view,
              record + linux_offset(view->guest, LINUX_PID_NUMBERS) +
                  level * linux_fact(view->guest, LINUX_PID_NUMBER_SIZE)->value,
              &pid, sizeof pid);
    return pid;
}

static void read_map(struct user *user, struct generated_code *code, struct guest_view *view)
{
    struct mm_view space = {.view = view};
    struct mapped_file file;
    AUTO_FREE char *path = must_asprintf("/tmp/perf-%" PRIu32 ".map", own_pid(view));
    if (process_start_time(view) != code->start_time || !mm_look_up(&space, path, &file) ||
        file.identity == code->identity || !file.size)
        return;
    code->identity = file.identity;
    if (file.size > MAX_MAP_SIZE) {
        probes_warn(user->probes, "%s is not read: it is larger than the limit of 256 MiB", path);
        return;
    }
    AUTO_FREE uint8_t *bytes = must_malloc(file.size);
    if (!objects_read_file(&user->objects, &space, &file, 0, bytes, file.size)) {
        probes_warn(user->probes, "%s is not read: the guest has only part of it in memory", path);
        return;
    }
    perf_map_read(&code->map, (struct span){bytes, file.size});
    user->names_version++;
}

static void look_again(struct user *user, struct generated_code *code)
{
    struct guest_view view;
    const uint64_t now = vm_time(user->probes->vm);
    if (code->looked_at != now && code->process->generated == code && user_view_of(user, code->process->pid, &view))
        read_map(user, code, &view);
    code->looked_at = now;
}

TRAP(on_exiting)
{
    struct user *const user = context;
    uint64_t pid;
    const struct process *const process =
        linux_current_get(&firing->view, LINUX_TASK_TGID, &pid) ? map_get(&user->processes, pid) : NULL;
    if (process && process->generated)
        read_map(user, process->generated, &firing->view);
}

void generated_follow(struct user *user, struct process *process)
{
    if (!process->generated) {
        if (!user->generated.count)
            linux_trap(user->probes, LINUX_FN_TASK_LEAVES_MEMORY, (struct trap){on_exiting, user, .watch = true});
        process->generated = must_calloc(1, sizeof *process->generated);
        *process->generated = (struct generated_code){process, .start_time = process->latest_start_time};
        VEC_PUSH(&user->generated, process->generated);
    }
    process->space->generated = process->generated;
}

bool generated_symbol(struct user *user, struct generated_code *code, uint64_t address, struct probes_symbol *symbol)
{
    AUTO_TEXT struct text name = {0};
    look_again(user, code);
    if (!perf_map_find(&code->map, address, &symbol->start, &name))
        return false;
    *symbol = (struct probes_symbol){"jit", probes_intern(user->probes, name.data), .start = symbol->start,
                                     .is_generated = true};
    return true;
}

uint64_t user_names_version(struct probes *probes)
{
    struct user *const user = user_of(probes);
    VEC_FOREACH (code, &user->generated)
        look_again(user, *code);
    return user->names_version;
}

void generated_free(struct user *user)
{
    VEC_FOREACH (code, &user->generated) {
        perf_map_free(&(*code)->map);
        free(*code);
    }
    VEC_FREE(&user->generated);
}
