#include "os/linux/builtins.h"

#include "os/linux/watch/watches.h"

/* The low bits of a lock's owner are flags. */
#define OWNER_FLAGS UINT64_C(7)
#define RWSEM_WRITER UINT64_C(1)
#define RWSEM_WAITERS UINT64_C(2)
#define RWSEM_READER_SHIFT 8

/* ---- Variables ---- */

static bool indirect(struct guest_view *view, enum linux_fact pointer, enum linux_fact member, uint64_t *value)
{
    return linux_current_get(view, pointer, value) && linux_load(view, *value, member, value);
}

bool linux_variable(struct firing *firing, enum dif_builtin which, uint64_t *value)
{
    struct guest_view *const view = &firing->view;
    if (which == DIF_VAR_VTIMESTAMP) {
        if (!linux_require(view->guest, LINUX_RUN_TIMES))
            return false;
        *value = run_times_of_current(firing);
        return true;
    }
    if (!linux_require(view->guest, which == DIF_VAR_CURTHREAD ? LINUX_THREAD_VARIABLES : LINUX_IDENTITY))
        return false;
    switch (which) {
    case DIF_VAR_PID: return linux_current_get(view, LINUX_TASK_TGID, value);
    case DIF_VAR_TID: return linux_current_get(view, LINUX_TASK_PID, value);
    case DIF_VAR_PPID: return indirect(view, LINUX_TASK_PARENT, LINUX_TASK_TGID, value);
    case DIF_VAR_UID: return indirect(view, LINUX_TASK_CRED, LINUX_CRED_UID, value);
    case DIF_VAR_GID: return indirect(view, LINUX_TASK_CRED, LINUX_CRED_GID, value);
    case DIF_VAR_CURTHREAD: return (*value = linux_current(view)) != 0;
    default: return false;
    }
}

static bool copy_string(char *buffer, size_t size, const char *string)
{
    const size_t length = strnlen(string, size - 1);
    memcpy(buffer, string, length);
    buffer[length] = '\0';
    return true;
}

/* A thread may rename itself; its process keeps the leader's name. */
static bool task_name(struct guest_view *view, bool of_process, char *buffer, size_t size)
{
    char name[LINUX_COMM_SIZE];
    uint64_t task = linux_current(view);
    if (!linux_require(view->guest, LINUX_IDENTITY) ||
        (of_process && !linux_current_get(view, LINUX_TASK_LEADER, &task)))
        return false;
    const bool known =
        likely(task == linux_current(view))
            ? linux_current_name(view, name)
            : view_read_string(view, task + linux_offset(view->guest, LINUX_TASK_COMM), name, sizeof name);
    return known && copy_string(buffer, size, name);
}

static bool directory_name(struct guest_view *view, enum linux_fact which, char *buffer, size_t size)
{
    uint64_t fs;
    if (!linux_require(view->guest, LINUX_PATHS) || !linux_current_get(view, LINUX_TASK_FS, &fs))
        return false;
    if (!fs)
        return copy_string(buffer, size, "<none>");
    AUTO_TEXT struct text name = {0};
    return linux_path_name(view, fs + linux_offset(view->guest, which), &name) &&
           copy_string(buffer, size, text_string(&name));
}

bool linux_string_variable(struct firing *firing, enum dif_builtin which, char *buffer, size_t size)
{
    struct guest_view *const view = &firing->view;
    switch (which) {
    case DIF_VAR_EXECNAME: return task_name(view, true, buffer, size);
    case DIF_VAR_THREADNAME: return task_name(view, false, buffer, size);
    case DIF_VAR_EXECARGS:
        return linux_require(view->guest, LINUX_ARGUMENTS) &&
               linux_task_arguments(view, linux_current(view), buffer, size);
    case DIF_VAR_CWD: return directory_name(view, LINUX_FS_PWD, buffer, size);
    case DIF_VAR_ROOT: return directory_name(view, LINUX_FS_ROOT, buffer, size);
    default: return false;
    }
}

/* ---- Subroutines ---- */

static bool bad_address(struct dif_fault *fault, uint64_t address)
{
    *fault = (struct dif_fault){DIF_FAULT_BADADDR, address};
    return false;
}

static bool ask_mutex(struct firing *firing, enum dif_subroutine question, uint64_t lock, uint64_t *value,
                      struct dif_fault *fault)
{
    uint64_t owner;
    if (!linux_require(firing->view.guest, LINUX_MUTEXES))
        return false;
    if (!linux_load(&firing->view, lock, LINUX_MUTEX_OWNER, &owner))
        return bad_address(fault, lock);
    owner &= ~OWNER_FLAGS;
    *value = question == DIF_SUBR_MUTEX_OWNER   ? owner
             : question == DIF_SUBR_MUTEX_OWNED ? owner != 0
                                                : question == DIF_SUBR_MUTEX_TYPE_ADAPTIVE;
    return true;
}

static bool ask_rwsem(struct firing *firing, enum dif_subroutine question, uint64_t lock, uint64_t *value,
                      struct dif_fault *fault)
{
    uint64_t count;
    if (!linux_require(firing->view.guest, LINUX_SEMAPHORES))
        return false;
    if (!linux_load(&firing->view, lock, LINUX_RWSEM_COUNT, &count))
        return bad_address(fault, lock);
    const bool written = count & RWSEM_WRITER, read = count >> RWSEM_READER_SHIFT && !written;
    /* Whoever waits for a semaphore that readers hold is a writer, or is queued behind one. */
    *value = question == DIF_SUBR_RW_READ_HELD    ? read
             : question == DIF_SUBR_RW_WRITE_HELD ? written
                                                  : written || (read && (count & RWSEM_WAITERS));
    return true;
}

/*
 * The kernel's own per-CPU pointers are offsets. But &`symbol is the copy of the CPU that evaluated it, so the offset
 * is worked out again. False for a symbol that is not per-CPU.
 */
static bool per_cpu_offset(struct guest_view *view, uint64_t address, uint64_t *offset)
{
    struct guest *const guest = view->guest;
    *offset = address;
    if (linux_is_per_cpu(guest, address) || !is_kernel_address(address))
        return true;
    for (uint32_t cpu = 0; cpu < guest->cpu_count; cpu++) {
        uint64_t area;
        if (linux_cpu_area(view, cpu, &area) && linux_is_per_cpu(guest, address - area)) {
            *offset = address - area;
            return true;
        }
    }
    return address < linux_find(guest, LINUX_TEXT_START)->value || address >= linux_find(guest, LINUX_IMAGE_END)->value;
}

static bool per_cpu(struct firing *firing, const uint64_t *arguments, size_t count, uint64_t *value,
                    struct dif_fault *fault)
{
    const uint64_t cpu = count > 1 ? arguments[1] : firing->view.cpu->index;
    uint64_t offset;
    if (cpu != firing->view.cpu->index && !linux_require(firing->view.guest, LINUX_PER_CPU_VARIABLES))
        return false;
    if (cpu >= VM_MAX_CPUS || !linux_cpu_area(&firing->view, (uint32_t)cpu, value))
        return false;
    if (!per_cpu_offset(&firing->view, arguments[0], &offset))
        return bad_address(fault, arguments[0]);
    *value += offset;
    return true;
}

bool linux_call(struct firing *firing, enum dif_subroutine which, const uint64_t *arguments, size_t count,
                uint64_t *value, struct dif_fault *fault)
{
    struct guest_view *const view = &firing->view;
    switch (which) {
    case DIF_SUBR_PROGENYOF:
        if (!linux_require(view->guest, LINUX_ANCESTRY))
            return false;
        *value = lives_descends_from(firing, (uint32_t)arguments[0]);
        return true;
    case DIF_SUBR_GETF:
        if (!linux_require(view->guest, LINUX_DESCRIPTORS))
            return false;
        *value = linux_file_of_descriptor(view, (uint32_t)arguments[0]);
        return true;
    case DIF_SUBR_PSARGC:
        return linux_require(view->guest, LINUX_ARGUMENTS) &&
               (linux_task_argument_count(view, arguments[0], value) || bad_address(fault, arguments[0]));
    case DIF_SUBR_PERCPU: return per_cpu(firing, arguments, count, value, fault);
    case DIF_SUBR_MUTEX_OWNED ... DIF_SUBR_MUTEX_TYPE_SPIN: return ask_mutex(firing, which, arguments[0], value, fault);
    case DIF_SUBR_RW_READ_HELD ... DIF_SUBR_RW_ISWRITER: return ask_rwsem(firing, which, arguments[0], value, fault);
    default: return false;
    }
}

bool linux_string_call(struct firing *firing, enum dif_subroutine which, const uint64_t *arguments, size_t count,
                       char *buffer, size_t size, struct dif_fault *fault)
{
    struct guest_view *const view = &firing->view;
    if (!linux_require(view->guest, which == DIF_SUBR_PSARGS ? LINUX_ARGUMENTS : LINUX_PATHS))
        return false;
    if (which == DIF_SUBR_PSARGS)
        return linux_task_arguments(view, arguments[0], buffer, size) || bad_address(fault, arguments[0]);
    AUTO_TEXT struct text name = {0};
    const bool named = which == DIF_SUBR_D_PATH
                           ? linux_path_name(view, arguments[0], &name)
                           : linux_dentry_name(view, arguments[0], count > 1 ? arguments[1] : 0, &name);
    return named ? copy_string(buffer, size, text_string(&name)) : bad_address(fault, arguments[0]);
}
