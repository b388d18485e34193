#include "os/linux/builtins.h"

#include "os/linux/providers/providers.h"
#include "os/linux/read/module_files.h"
#include "os/linux/read/sockets.h"
#include "os/linux/watch/watches.h"

/* The low bits of a lock's owner are flags. */
#define OWNER_FLAGS UINT64_C(7)
#define RWSEM_WRITER UINT64_C(1)
#define RWSEM_WAITERS UINT64_C(2)
#define RWSEM_READER_SHIFT 8
#define RT_NO_WRITER (UINT32_C(1) << 31)
#define RT_WRITTEN (UINT32_C(1) << 30)
#define MINOR_BITS 20
#define FIRST_PER_CPU_CHUNK (256 * KIB)

static struct guest_view *query_view(const struct dif_query *query)
{
    return &((struct firing *)query->context)->view;
}

/* Returns false, and warns of what is missing, if this kernel cannot support the feature. */
static bool require(const struct dif_query *query, enum linux_feature feature)
{
    return linux_require(query_view(query)->guest, feature);
}

/* Fails with a fault at the first argument. */
static bool bad_address(struct dif_query *query)
{
    *query->fault = (struct dif_fault){DIF_FAULT_BADADDR, query->arguments[0]};
    return false;
}

static bool answer(struct dif_query *query, uint64_t value)
{
    query->value = value;
    return true;
}

/* ---- The current thread ---- */

static bool task_member(struct dif_query *query, enum linux_fact member)
{
    return require(query, LINUX_IDENTITY) && linux_current_get(query_view(query), member, &query->value);
}

static bool member_behind(struct dif_query *query, enum linux_fact pointer, enum linux_fact member)
{
    return task_member(query, pointer) && linux_load(query_view(query), query->value, member, &query->value);
}

static bool pid(struct dif_query *query)
{
    return task_member(query, LINUX_TASK_TGID);
}

static bool tid(struct dif_query *query)
{
    return task_member(query, LINUX_TASK_PID);
}

static bool ppid(struct dif_query *query)
{
    return member_behind(query, LINUX_TASK_PARENT, LINUX_TASK_TGID);
}

static bool uid(struct dif_query *query)
{
    return member_behind(query, LINUX_TASK_CRED, LINUX_CRED_UID);
}

static bool gid(struct dif_query *query)
{
    return member_behind(query, LINUX_TASK_CRED, LINUX_CRED_GID);
}

static bool curthread(struct dif_query *query)
{
    return require(query, LINUX_THREAD_VARIABLES) && (query->value = linux_current(query_view(query))) != 0;
}

static bool vtimestamp(struct dif_query *query)
{
    return require(query, LINUX_RUN_TIMES) && answer(query, run_times_of_current(query->context).time);
}

static bool vinstrs(struct dif_query *query)
{
    return firing_instructions(query->context, &query->value) && require(query, LINUX_RUN_TIMES) &&
           answer(query, run_times_of_current(query->context).instructions);
}

static bool threadname(struct dif_query *query)
{
    const char *const name = require(query, LINUX_IDENTITY) ? linux_current_name(query_view(query)) : NULL;
    return name && dif_answer_name(query, name);
}

/* A thread may rename itself; its process keeps the leader's name. */
static bool execname(struct dif_query *query)
{
    struct guest_view *const view = query_view(query);
    if (!task_member(query, LINUX_TASK_LEADER))
        return false;
    const uint64_t leader = query->value;
    if (likely(leader == linux_current(view)))
        return threadname(query);
    char name[LINUX_COMM_SIZE];
    return view_read_string(view, leader + linux_offset(view->guest, LINUX_TASK_COMM), name, sizeof name) &&
           dif_answer_string(query, name);
}

static bool progenyof(struct dif_query *query)
{
    return require(query, LINUX_ANCESTRY) &&
           answer(query, lives_descends_from(query->context, (uint32_t)query->arguments[0]));
}

/* ---- Arguments of processes ---- */

static bool execargs(struct dif_query *query)
{
    struct guest_view *const view = query_view(query);
    return require(query, LINUX_ARGUMENTS) &&
           linux_task_arguments(view, linux_current(view), query->buffer, query->size);
}

static bool psargs(struct dif_query *query)
{
    return require(query, LINUX_ARGUMENTS) &&
           (linux_task_arguments(query_view(query), query->arguments[0], query->buffer, query->size) ||
            bad_address(query));
}

static bool psargc(struct dif_query *query)
{
    return require(query, LINUX_ARGUMENTS) &&
           (linux_task_argument_count(query_view(query), query->arguments[0], &query->value) || bad_address(query));
}

/* ---- Files and devices ---- */

static bool directory_name(struct dif_query *query, enum linux_fact which)
{
    struct guest_view *const view = query_view(query);
    uint64_t fs;
    if (!require(query, LINUX_PATHS) || !linux_current_get(view, LINUX_TASK_FS, &fs))
        return false;
    if (!fs)
        return dif_answer_string(query, "<none>");
    AUTO_TEXT struct text name = {0};
    return linux_path_name(view, fs + linux_offset(view->guest, which), &name) &&
           dif_answer_string(query, text_string(&name));
}

static bool cwd(struct dif_query *query)
{
    return directory_name(query, LINUX_FS_PWD);
}

static bool root(struct dif_query *query)
{
    return directory_name(query, LINUX_FS_ROOT);
}

static bool d_path(struct dif_query *query)
{
    AUTO_TEXT struct text name = {0};
    if (!require(query, LINUX_PATHS))
        return false;
    if (!linux_path_name(query_view(query), query->arguments[0], &name))
        return bad_address(query);
    return dif_answer_string(query, text_string(&name));
}

static bool dentry_path(struct dif_query *query)
{
    AUTO_TEXT struct text name = {0};
    if (!require(query, LINUX_PATHS))
        return false;
    if (!linux_dentry_name(query_view(query), query->arguments[0], query->arguments[1], &name))
        return bad_address(query);
    return dif_answer_string(query, text_string(&name));
}

static bool getf(struct dif_query *query)
{
    return require(query, LINUX_DESCRIPTORS) &&
           answer(query, linux_file_of_descriptor(query_view(query), (uint32_t)query->arguments[0]));
}

static bool getmajor(struct dif_query *query)
{
    return answer(query, (uint32_t)query->arguments[0] >> MINOR_BITS);
}

static bool getminor(struct dif_query *query)
{
    return answer(query, query->arguments[0] & ((1u << MINOR_BITS) - 1));
}

/* The pages of direct I/O are a process's, and say nothing about the file. */
static bool direct_file(struct dif_query *query)
{
    struct guest_view *const view = query_view(query);
    const uint64_t bio = query->arguments[0];
    const bool is_direct =
        linux_has(view->guest, LINUX_FN_DIRECT_END) &&
        linux_get(view, bio, LINUX_BIO_ENDING) == linux_fact(view->guest, LINUX_FN_DIRECT_END)->value;
    const uint64_t request =
        is_direct ? linux_get(view, linux_get(view, bio, LINUX_BIO_DATA), LINUX_DIRECT_REQUEST) : 0;
    return answer(query, request ? linux_get(view, request, LINUX_REQUEST_FILE) : 0);
}

/* ---- Sockets ---- */

static bool socket_addresses(struct dif_query *query)
{
    AUTO_TEXT struct text addresses = {0};
    linux_describe_socket(query_view(query), query->arguments[0], &addresses);
    return dif_answer_string(query, text_string(&addresses));
}

static bool socket_holder(struct dif_query *query)
{
    return require(query, LINUX_SOCKETS) && require(query, LINUX_DESCRIPTORS) &&
           answer(query, linux_socket_holder(query_view(query), query->arguments[0]));
}

/* ---- System calls ---- */

static bool syscallargs(struct dif_query *query)
{
    AUTO_TEXT struct text arguments = {0};
    return require(query, LINUX_DESCRIPTORS) && syscall_put_arguments(query->context, &arguments) &&
           dif_answer_string(query, text_string(&arguments));
}

static bool errname(struct dif_query *query)
{
    AUTO_FREE char *number = must_asprintf("%d", (int)query->arguments[0]);
    return dif_answer_string(query, strerrorname_np((int)query->arguments[0]) ?: number);
}

/* ---- Locks ---- */

/* Loads a member of the lock that the first argument points to, into query->value. */
static bool load_lock_word(struct dif_query *query, enum linux_feature feature, enum linux_fact member)
{
    return require(query, feature) &&
           (linux_load(query_view(query), query->arguments[0], member, &query->value) || bad_address(query));
}

static bool mutex_owner(struct dif_query *query)
{
    return load_lock_word(query, LINUX_MUTEXES, LINUX_MUTEX_OWNER) && answer(query, query->value & ~OWNER_FLAGS);
}

static bool mutex_owned(struct dif_query *query)
{
    return mutex_owner(query) && answer(query, query->value != 0);
}

/* Every mutex is adaptive. These two read it only to fault on a bad address, as DTrace does. */
static bool mutex_type_adaptive(struct dif_query *query)
{
    return mutex_owner(query) && answer(query, true);
}

static bool mutex_type_spin(struct dif_query *query)
{
    return mutex_owner(query) && answer(query, false);
}

struct semaphore_state {
    bool has_readers, has_writer, writer_waits;
};

static bool load_semaphore(struct dif_query *query, struct semaphore_state *out)
{
    if (!load_lock_word(query, LINUX_SEMAPHORES, LINUX_RWSEM_COUNT))
        return false;
    if (linux_has(query_view(query)->guest, LINUX_RT_SEMAPHORE)) {
        const uint32_t word = (uint32_t)query->value;
        *out =
            (struct semaphore_state){word & ~(RT_NO_WRITER | RT_WRITTEN), word == RT_WRITTEN, !(word & RT_NO_WRITER)};
        return true;
    }
    out->has_writer = query->value & RWSEM_WRITER;
    out->has_readers = query->value >> RWSEM_READER_SHIFT && !out->has_writer;
    /* Whoever waits for a semaphore that readers hold is a writer, or is queued behind one. */
    out->writer_waits = out->has_readers && query->value & RWSEM_WAITERS;
    return true;
}

static bool rw_read_held(struct dif_query *query)
{
    struct semaphore_state semaphore;
    return load_semaphore(query, &semaphore) && answer(query, semaphore.has_readers);
}

static bool rw_write_held(struct dif_query *query)
{
    struct semaphore_state semaphore;
    return load_semaphore(query, &semaphore) && answer(query, semaphore.has_writer);
}

static bool rw_iswriter(struct dif_query *query)
{
    struct semaphore_state semaphore;
    return load_semaphore(query, &semaphore) && answer(query, semaphore.has_writer || semaphore.writer_waits);
}

/* ---- Per-CPU variables ---- */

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
    if (address < linux_find(guest, LINUX_TEXT_START)->value || address >= linux_find(guest, LINUX_IMAGE_END)->value)
        return true;
    /* Where per-CPU variables have addresses in the image, the first that are allocated seem to lie just after them. */
    struct symbol symbol;
    return address - linux_find(guest, LINUX_PER_CPU_END)->value < FIRST_PER_CPU_CHUNK &&
           !(symtab_at(guest->symbols, address, &symbol) && symbol.address == address);
}

static bool percpu(struct dif_query *query)
{
    struct guest_view *const view = query_view(query);
    const uint64_t cpu = query->count > 1 ? query->arguments[1] : view->cpu->index;
    uint64_t area, offset;
    if (cpu != view->cpu->index && !require(query, LINUX_PER_CPU_VARIABLES))
        return false;
    if (cpu >= VM_MAX_CPUS || !linux_cpu_area(view, (uint32_t)cpu, &area))
        return false;
    return per_cpu_offset(view, query->arguments[0], &offset) ? answer(query, area + offset) : bad_address(query);
}

/* ---- Modules ---- */

/* The compiler calls this for module`symbol. */
static bool module_address(struct dif_query *query)
{
    return module_files_address(((struct firing *)query->context)->probes, query->arguments[0], &query->value);
}

/* ---- The tables ---- */

static const struct dif_dialect_builtin variables[] = {
    {"vtimestamp", "uint64_t", "1.0", .compute = vtimestamp},
    {"curthread", "struct task_struct *", "1.0", .compute = curthread},
    {"pid", "pid_t", "1.0", .compute = pid},
    {"tid", "id_t", "1.0", .compute = tid},
    {"ppid", "pid_t", "1.0", .compute = ppid},
    {"uid", "uid_t", "1.0", .compute = uid},
    {"gid", "gid_t", "1.0", .compute = gid},
    {"execname", "string", "1.0", .compute = execname},
    {"execargs", "string", NULL, .compute = execargs},
    {"threadname", "string", NULL, .compute = threadname},
    {"cwd", "string", NULL, .compute = cwd},
    {"root", "string", NULL, .compute = root},
    {"vinstrs", "uint64_t", NULL, .compute = vinstrs},
    {"syscallargs", "string", NULL, .compute = syscallargs},
};

static const struct dif_dialect_builtin subroutines[] = {
    {"getmajor", "uint32_t (uint64_t)", "1.0", .compute = getmajor, .is_evolving = true},
    {"getminor", "uint32_t (uint64_t)", "1.0", .compute = getminor, .is_evolving = true},
    {"progenyof", "int (pid_t)", "1.0", .compute = progenyof},
    {"getf", "struct file *(int)", "1.10", .compute = getf},
    {"percpu", "void *(&, ?int)", NULL, .compute = percpu},
    {"mutex_owned", "int (&)", "1.0", .compute = mutex_owned, .is_evolving = true},
    {"mutex_owner", "struct task_struct *(&)", "1.0", .compute = mutex_owner},
    {"mutex_type_adaptive", "int (&)", "1.0", .compute = mutex_type_adaptive, .is_evolving = true},
    {"mutex_type_spin", "int (&)", "1.0", .compute = mutex_type_spin, .is_evolving = true},
    {"rw_read_held", "int (&)", "1.0", .compute = rw_read_held, .is_evolving = true},
    {"rw_write_held", "int (&)", "1.0", .compute = rw_write_held, .is_evolving = true},
    {"rw_iswriter", "int (&)", "1.0", .compute = rw_iswriter, .is_evolving = true},
    {"psargc", "int (struct task_struct *)", NULL, .compute = psargc},
    {"d_path", "string (struct path *)", NULL, .compute = d_path},
    {"psargs", "string (struct task_struct *)", NULL, .compute = psargs},
    {"dentry_path", "string (struct dentry *, ?struct vfsmount *)", NULL, .compute = dentry_path},
    {"errname", "string (int)", NULL, .compute = errname},
    {"__direct_file", "uintptr_t (&)", NULL, .compute = direct_file},
    {"__socket_addresses", "string (&)", NULL, .compute = socket_addresses},
    {"__socket_holder", "pid_t (&)", NULL, .compute = socket_holder},
    {"__module_address", "uint64_t (uint64_t)", NULL, .compute = module_address},
};

const struct dif_dialect linux_dialect = {
    .variables = variables,
    .variable_count = ARRAY_LEN(variables),
    .subroutines = subroutines,
    .subroutine_count = ARRAY_LEN(subroutines),
    .af_inet6 = 10,
    .cpp_macro = "__linux__",
};
